"""Fit an embedding to triplet choices, with its penalty and its dimensions chosen on held-out trials."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np
import pandas as pd

from analysis.behavior.conditions import require_one_condition
from analysis.behavior.parts import require_one
from analysis.behavior.triplets.choices import Choices, choices_of
from analysis.behavior.triplets.likelihood import Likelihood, best_coordinates
from analysis.compute.seeds import generator
from analysis.errors import UserError

HELD_OUT_SHARE = 0.2
MIN_TRIALS_TO_TUNE = 25  # with fewer, the few that are held out say nothing
DIMENSIONS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20, 25, 32)  # those that are tried
MIN_VARIANCE_KEPT = 0.9
USUAL_DIMENSIONS = 2  # where there are too few trials to choose
USUAL_PENALTY = 1.0
PENALTY_STEP = 3.0
MAX_PENALTY_STEPS = 5  # in either direction
SEARCH_TOLERANCE = 5e-5
FINAL_TOLERANCE = 2e-6
JITTER = 0.03  # of the coordinates' spread. A dimension that has shrunk to nothing could otherwise never grow again.


@dataclass(frozen=True)
class Embedding:
    """Coordinates whose distances explain some choices."""

    coordinates: np.ndarray  # stimuli × dimensions, along the principal axes
    penalty: float
    held_out_accuracy: float  # of the fit to the other trials; NaN if none was held out


def triplet_embedding(
    table: pd.DataFrame, *, rule: str, dimensions: int | None = None, penalty: float | None = None, seed: int = 0
) -> pd.DataFrame:
    """Place stimuli in a space whose Euclidean distances explain choices among three of them.

    The pair that a choice keeps together has the probability softmax(-distance) among the pairs on offer.

    Parameters
    ----------
    table : DataFrame of shape (n_trials, n_columns)
        Has `first, second, third, choice`, all ids of stimuli. Rows with no choice, and catch trials that show a
        stimulus twice, are left out.
    rule : {"odd", "match"}
        Whether `choice` is the odd one out, or that of `second` and `third` which is more like `first`.
    dimensions : int, optional
        By default, the fewest that predict held-out trials about as well as many do.
    penalty : float, optional
        The weight of the sum of squared coordinates. By default, the one that predicts held-out trials best.
    seed : int
        Fixes the held-out trials and the start of the search.

    Returns
    -------
    DataFrame of shape (n_stimuli, n_dimensions)
        Indexed by stimulus, with the columns `dimension_1` and so on in falling order of variance. Its `attrs` hold
        the `penalty` and the `held_out_accuracy`.
    """
    require_one(table, "set")
    require_one_condition(table)
    if dimensions is not None and not (isinstance(dimensions, Integral) and dimensions > 0):
        raise UserError(f"`dimensions` is {dimensions!r}. Give a whole number from 1, or leave it out.")
    if penalty is not None and not 0 < penalty < np.inf:
        raise UserError(f"`penalty` is {penalty!r}. Give a number above 0, or leave it out.")
    choices = choices_of(table, rule)
    groups = choices.linked_groups()
    if groups.any():
        raise UserError(
            f"No chain of trials links '{choices.stimuli[0]}' to '{choices.stimuli[groups.argmax()]}', so nothing says "
            "how far apart they are. Fit each set of stimuli by itself."
        )
    embedding = fit_embedding(choices, dimensions=dimensions, penalty=penalty, seed=seed)
    coordinates = coordinate_table(embedding.coordinates, choices.stimuli)
    if pd.api.types.is_numeric_dtype(table["first"]):  # so that the table's own ids find their rows
        numbers = pd.to_numeric(choices.stimuli)
        coordinates.index = pd.Index(numbers, dtype=table["first"].dtype, name="stimulus")
        coordinates = coordinates.sort_index()
    coordinates.attrs = {"penalty": embedding.penalty, "held_out_accuracy": embedding.held_out_accuracy}
    return coordinates


def coordinate_table(coordinates: np.ndarray, stimuli: list[str]) -> pd.DataFrame:
    """Name the rows and columns of `coordinates`, which are `stimuli` × dimensions."""
    columns = [f"dimension_{number}" for number in range(1, coordinates.shape[1] + 1)]
    return pd.DataFrame(coordinates, pd.Index(stimuli, name="stimulus"), columns)


def fit_embedding(
    choices: Choices, *, dimensions: int | None = None, penalty: float | None = None, seed: int = 0
) -> Embedding:
    """Choose what is not given on held-out trials, and then fit all trials.

    Parameters
    ----------
    choices : Choices
    dimensions, penalty, seed
        As for `triplet_embedding`.

    Returns
    -------
    Embedding
    """
    rng = generator(seed, "embedding")
    everything = Likelihood(choices)
    n_possible = len(choices.stimuli) - 1  # that many dimensions hold any distances
    accuracy = np.nan
    if (dimensions and penalty) or len(choices) < MIN_TRIALS_TO_TUNE:
        start = everything.first_guess(min(dimensions or USUAL_DIMENSIONS, n_possible))
        penalty = penalty or USUAL_PENALTY
    else:
        search = _Search(choices, rng)
        best = search.fit(search.training.first_guess(min(dimensions or DIMENSIONS[-1], n_possible)), penalty)
        if not dimensions:
            best = search.with_fewest_dimensions(best, penalty)
        start = best.coordinates
        penalty = best.penalty
        accuracy = search.accuracy(best)
    coordinates = principal_axes(best_coordinates(everything, jittered(start, rng), penalty, FINAL_TOLERANCE))
    n_empty = (dimensions or 0) - coordinates.shape[1]
    return Embedding(np.pad(coordinates, ((0, 0), (0, max(n_empty, 0)))), penalty, accuracy)


def principal_axes(coordinates: np.ndarray) -> np.ndarray:
    """Centre and turn stimuli × dimensions, so that the variance falls from one dimension to the next."""
    left, lengths, _ = np.linalg.svd(coordinates - coordinates.mean(0), full_matrices=False)
    turned = left * lengths
    # An axis has no direction of its own, so its longer tail is made the positive one.
    return turned * np.where((turned**3).sum(0) < 0, -1, 1)


def jittered(coordinates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return stimuli × dimensions with a little noise, as the start of a search."""
    return coordinates + rng.normal(0, JITTER * max(coordinates.std(), 0.1), coordinates.shape)


@dataclass(frozen=True)
class _Candidate:
    coordinates: np.ndarray  # stimuli × dimensions, fitted to the training trials
    penalty: float
    losses: np.ndarray  # of each held-out trial

    @property
    def loss(self) -> float:
        return float(self.losses.sum())


class _Search:
    """Fits to most of the trials, scored on the rest. Each fit starts where the last one ended."""

    def __init__(self, choices: Choices, rng: np.random.Generator) -> None:
        self.is_held_out = rng.permutation(len(choices)) < HELD_OUT_SHARE * len(choices)
        self.training = Likelihood(choices, ~self.is_held_out)
        self.held_out = Likelihood(choices, self.is_held_out)
        self.choices = choices
        self.rng = rng

    def _candidate(self, start: np.ndarray, penalty: float) -> _Candidate:
        coordinates = best_coordinates(self.training, jittered(start, self.rng), penalty, SEARCH_TOLERANCE)
        return _Candidate(coordinates, penalty, self.held_out.trial_losses(coordinates))

    def fit(self, start: np.ndarray, penalty: float | None, first_penalty: float = USUAL_PENALTY) -> _Candidate:
        """Fit with the given penalty, or else step it up or down for as long as the held-out loss falls."""
        best = self._candidate(start, penalty or first_penalty)
        if penalty:
            return best
        for factor in (PENALTY_STEP, 1 / PENALTY_STEP):
            for _ in range(MAX_PENALTY_STEPS):
                candidate = self._candidate(best.coordinates, best.penalty * factor)
                if candidate.loss >= best.loss:
                    break
                best = candidate
            if best.penalty != first_penalty:  # this direction helped, so the other cannot
                break
        return best

    def with_fewest_dimensions(self, generous: _Candidate, penalty: float | None) -> _Candidate:
        """Return the first fit in fewer dimensions that predicts as well as the `generous` one.

        Few held-out trials cannot show that a dimension is of use, and the penalty makes a useless one nearly harmless.
        So much of the variance is dropped only where that predicts clearly better.
        """
        axes = principal_axes(generous.coordinates)
        variances = axes.var(0)
        for n_dimensions in DIMENSIONS:
            if n_dimensions >= axes.shape[1]:
                break
            candidate = self._candidate(axes[:, :n_dimensions], generous.penalty)
            excess = candidate.losses - generous.losses
            se = excess.std() / np.sqrt(len(excess))
            keeps_most = variances[:n_dimensions].sum() >= MIN_VARIANCE_KEPT * variances.sum()
            if excess.mean() <= (se if keeps_most else -2 * se):
                return self.fit(candidate.coordinates, penalty, generous.penalty)
        return generous

    def accuracy(self, candidate: _Candidate) -> float:
        """Return the share of held-out choices that kept the closest pair."""
        layout = self.choices.layout
        offered = layout.offered[layout.triplet_of_trial[self.is_held_out]]  # held-out trials × offered pairs
        closest = self.held_out.distances(candidate.coordinates)[offered].argmin(1)
        return float((closest == self.choices.kept[self.is_held_out]).mean())
