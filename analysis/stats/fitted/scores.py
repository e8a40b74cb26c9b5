"""Score predictions within their folds, and test the scores.

Predictions from different folds are never compared. Each fold's would carry the mean of its training stimuli, which
moves against the mean of its own, and one correlation over all folds would lie below 0 by chance.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from analysis.compute.seeds import generator
from analysis.rdm import mean_of_present
from analysis.stats.claims import Evidence
from analysis.stats.p_values import permutation_p, shuffle_scores

# Chance that lets fold A predict fold B also lets B predict A. The folds' errors thus count up to twice, and the same
# holds for two halves of the participants.
WIDENING = math.sqrt(2)
FLAT = 1e-20  # a variance this small, relative to the mean square, is rounding error


def membership(labels: np.ndarray, n_labels: int) -> sparse.csr_array:
    """Return labels × items, with a 1 at each item's label. A product with it sums the items of each label.

    Parameters
    ----------
    labels : (n_items,) array of int
    n_labels : int
    """
    return sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))), (n_labels, len(labels)))


class Scorer:
    """Correlates predictions with observations over held-out items, which are stimuli or pairs of them.

    Parameters
    ----------
    cell : (n_items,) array of int
        Items are compared only with those of the same cell: one fold, or one fold of one set.
    units : (n_items, 1 or 2) array of int
        The unit of each item's stimulus, or of its two.
    n_units : int
    """

    def __init__(self, cell: np.ndarray, units: np.ndarray, n_units: int) -> None:
        _, self.cell, self.sizes = np.unique(cell, return_inverse=True, return_counts=True)
        self.in_cell = membership(self.cell, len(self.sizes))
        self.in_unit = membership(units[:, 0], n_units)  # units × items
        for column in units.T[1:]:
            self.in_unit = self.in_unit + membership(column, n_units)
        n_units_in_cell = ((self.in_unit @ self.in_cell.T) > 0).sum(0)
        self.jackknife_factor = (n_units_in_cell / (n_units_in_cell - 1).clip(1))[self.cell]

    def standardized(self, values: np.ndarray) -> np.ndarray:
        """Z-score `values` of shape (n_items, n_columns) within each cell. Where they are constant, they become 0."""
        mean = self._cell_means(values)
        variance = self._cell_means((values - mean) ** 2)
        return (values - mean) / np.sqrt(np.where(variance > FLAT * (variance + mean**2), variance, np.inf))

    def shares(self, predicted: np.ndarray, observed: np.ndarray, *, at_zero: bool = False) -> np.ndarray:
        """Divide the held-out r among the units.

        That r is the mean of the cells' correlations, weighted by their sizes. A constant prediction scores 0.

        Parameters
        ----------
        predicted : (n_items, n_effects) array
        observed : (n_items, n_effects or 1) array
        at_zero : bool
            Take each influence as it would be if the true r were 0, for a test of that. Otherwise an r that is high
            by chance would also seem precise.

        Returns
        -------
        (n_units, n_effects) array
            Each column adds up to r, and a unit's departure from an equal share is its influence on r. It is NaN
            where the observations vary in no cell.
        """
        x, y = self.standardized(predicted), self.standardized(observed)
        n_scored = (y**2).sum(0)  # the items of the cells in which the observations vary
        n_scored[n_scored == 0] = np.nan
        if at_zero:
            influence = self.jackknife_factor[:, None] * (x * y - (x * y).mean(0))
            influence -= influence.mean(0)
        else:
            influence = self.jackknife_factor[:, None] * (x * y - self._cell_means(x * y) * (x**2 + y**2) / 2)
        is_scored = self.in_unit.sum(1) > 0
        equal_shares = np.outer(is_scored / is_scored.sum(), (x * y).sum(0))
        return (equal_shares + self.in_unit @ influence) / n_scored

    def _cell_means(self, values: np.ndarray) -> np.ndarray:
        return (self.in_cell @ values / self.sizes[:, None])[self.cell]


@dataclass(frozen=True)
class HeldOutScores:
    """Some held-out correlations, or gains in them, with what their tests need."""

    shares: np.ndarray  # n_units × n_effects, from `Scorer.shares`
    tested_shares: np.ndarray  # the same as they would be without the effect, where that is known
    participants: list[str]
    by_participant: np.ndarray  # n_participants × n_effects: in Fisher's z, by weights from the other half of them
    widening: float = 1  # for noise that the order of trials has tied together

    @property
    def values(self) -> np.ndarray:
        """Each effect's size."""
        return self.shares.sum(0)

    @property
    def se(self) -> np.ndarray:
        """Each effect's standard error over the stimuli, with the allowance for shared training data."""
        return WIDENING * self.widening * np.sqrt(len(self.shares) * self.shares.var(0))

    def evidence(self, n_draws: int, seed: int) -> Evidence:
        """Return what `judge` needs.

        Parameters
        ----------
        n_draws : int
            How often the signs of the units' shares are flipped at random. These draws stand in for shuffles, which
            would need every model to be fitted anew, and which could not test a gain.
        seed : int
        """
        signs = generator(seed, "flips of units").choice([-1.0, 1.0], (n_draws, len(self.shares)))
        null = WIDENING * self.widening * (signs @ self.tested_shares)  # draws × effects
        p, _ = permutation_p(self.values, null)
        z, peaks = shuffle_scores(self.values, null)
        return Evidence(p, z, peaks, self.participants, discounted(self.by_participant))


def discounted(by_participant: np.ndarray) -> np.ndarray:
    """Lower the mean of values from two halves that trained each other's weights, so that a t test of them holds.

    A smaller mean has the effect on t that a wider spread has. The halves' means are also nearly equal by symmetry,
    which hides some of the spread between people, and with two people all of it.

    Parameters
    ----------
    by_participant : (n_participants, n_effects) array

    Returns
    -------
    (n_participants, n_effects) array
    """
    count = (~np.isnan(by_participant)).sum(0).clip(2)
    kept = (count - 2) / count / WIDENING
    return by_participant - mean_of_present(by_participant) * (1 - kept)


def halves_of(participants: list[str], seed: int) -> list[set[str]]:
    """Split `participants` at random by the `seed`, or return no halves if there are under two.

    Weights that someone helped to train would fit that person's own tastes, whatever other people do.
    """
    if len(participants) < 2:
        return []
    shuffled = generator(seed, "halves of participants").permutation(sorted(participants)).tolist()
    return [set(shuffled[::2]), set(shuffled[1::2])]
