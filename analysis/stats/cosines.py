"""The cosine between two RDMs, plain or whitened (Diedrichsen et al., 2021).

Two distances that share a stimulus share its noise. With A the pairs × stimuli matrix that flags each pair's two
stimuli, their covariance is V = 2 I + A Aᵀ, and a whitened cosine takes its products through the inverse of V. Up to a
factor, that is I - A (2 I + Aᵀ A)⁻¹ Aᵀ, which needs only a stimuli × stimuli system, also where pairs are missing.
With all pairs, it is the cosine between the double-centred matrices.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from analysis.rdm import Block, pairs_of, to_square
from analysis.rdm.pairs import stimuli_of_pairs
from analysis.stats.correlation import MIN_PAIRS, standardize
from analysis.stats.sums import distinct_rows

BATCH_VALUES = 2**23
CANCELLED = 1e-12  # a squared length this small, relative to that before centring, is rounding error


@dataclass(frozen=True)
class Cosine:
    """One kind of cosine. Its methods take `ends`, the two stimuli of each pair, which by default are all pairs."""

    centred: bool  # whether each RDM's mean is first taken out
    whitened: bool

    def compare(self, x: np.ndarray, y: np.ndarray) -> float:
        """Return the cosine between two RDMs of shape (n_pairs,)."""
        return self.table(x[None], y[None]).item()

    def table(self, first: np.ndarray, second: np.ndarray, ends: np.ndarray | None = None) -> np.ndarray:
        """Compare each of some RDMs with each of some others, over the pairs that the two have.

        Parameters
        ----------
        first : (n_first, n_pairs) array
        second : (n_second, n_pairs) array
        ends : (n_pairs, 2) array of int, optional

        Returns
        -------
        (n_first, n_second) array
            NaN where two RDMs share too few pairs, or one is constant over them.
        """
        return self.table_and_chance(first, second, ends)[0]

    def table_and_chance(
        self, first: np.ndarray, second: np.ndarray, ends: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the `table`, and what each entry is on average once the stimuli are shuffled.

        On average, a shuffled RDM is flat at its own mean. So only a centred cosine is 0 by chance.
        """
        cosines, chance = np.full((2, len(first), len(second)), np.nan)
        for rows, of_rows in _by_pairs(first):
            for columns, of_columns in _by_pairs(second):
                shared = of_rows & of_columns
                if shared.sum() >= MIN_PAIRS:
                    both = np.vstack([first[np.ix_(rows, shared)], second[np.ix_(columns, shared)]])
                    unit, duals = self._unit_and_dual(both, self._ends(ends, shared))
                    x, dual_y = unit[: len(rows)], duals[len(rows) :]
                    cosines[np.ix_(rows, columns)] = (x @ dual_y.T / shared.sum()).clip(-1, 1)
                    chance[np.ix_(rows, columns)] = np.outer(x.mean(1), dual_y.mean(1))
        return cosines, chance

    def scaled(self, values: np.ndarray, ends: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Bring RDMs to one length, each over the pairs that it has.

        Parameters
        ----------
        values : (n_rdms, n_pairs) array
        ends : (n_pairs, 2) array of int, optional

        Returns
        -------
        unit, dual : (n_rdms, n_pairs) arrays
            A cosine is the mean, over the pairs, of one RDM's `unit` times the other's `dual`.
        """
        unit, dual = np.full((2, *values.shape), np.nan)
        for rows, present in _by_pairs(values):
            if present.sum() >= MIN_PAIRS:
                cells = np.ix_(rows, present)
                unit[cells], dual[cells] = self._unit_and_dual(values[cells], self._ends(ends, present))
        return unit, dual

    def resampled(self, x: np.ndarray, layers: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Compare one RDM with some layers in resamples of the stimuli. Copies of one stimulus form no pair.

        Parameters
        ----------
        x : (n_pairs,) array
        layers : (n_layers, n_pairs) array
        counts : (n_resamples, n_stimuli) array
            How often each stimulus is drawn.

        Returns
        -------
        (n_resamples, n_layers) array
        """
        cosines = np.full((len(counts), len(layers)), np.nan)
        for columns, present in _by_pairs(layers):
            shared = present & ~np.isnan(x)
            if shared.sum() >= MIN_PAIRS:
                rdms = np.where(shared, np.vstack([np.ones(len(x)), x, layers[columns]]), 0)
                cosines[:, columns] = self._resampled(rdms, counts.astype(float))
        return cosines

    def _ends(self, ends: np.ndarray | None, kept: np.ndarray) -> np.ndarray | None:
        if not self.whitened:
            return None
        if ends is None:
            ends = pairs_of((1 + math.isqrt(1 + 8 * len(kept))) // 2)
        return ends[kept]

    def _unit_and_dual(self, values: np.ndarray, ends: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Scale RDMs that lack none of these pairs."""
        varies = ~np.isnan(standardize(values)[:, 0])
        if self.centred:
            values = values - values.mean(1, keepdims=True)
        dual = values
        if ends is not None:
            stimuli, columns = np.unique(ends.ravel(), return_inverse=True)
            incidence = sparse.csr_array((np.ones(ends.size), (np.arange(len(ends)).repeat(2), columns)))
            system = 2 * np.eye(len(stimuli)) + (incidence.T @ incidence).toarray()
            dual = values - (incidence @ np.linalg.solve(system, incidence.T @ values.T)).T
        lengths = np.sqrt(np.where(varies, (values * dual).mean(1), np.nan))[:, None]
        return values / lengths, dual / lengths

    def _resampled(self, rdms: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The `rdms` are a flat one, the target and the layers, all with zeros at the same missing pairs."""
        n_stimuli = counts.shape[1]
        first, second = np.triu_indices(n_stimuli, 1)
        squares = np.array([to_square(rdm, n_stimuli) for rdm in rdms]) if self.whitened else None
        factors = np.vstack([rdms, rdms * rdms[1], rdms**2]).T  # pairs × (3 · RDMs)
        parts = [np.empty((0, len(rdms) - 2))]
        step = max(16, BATCH_VALUES // (n_stimuli * max(n_stimuli, len(rdms))))
        for start in range(0, len(counts), step):
            drawn = counts[start : start + step]
            weights = drawn[:, first] * drawn[:, second]  # resamples × pairs
            # Each RDM's product with the flat one, with the target and with itself, as resamples × RDMs.
            with_flat, with_target, with_itself = np.split(weights @ factors, 3, axis=1)
            means = with_flat / with_flat[:, :1].clip(1)
            varies = with_itself - means * with_flat > CANCELLED * with_itself
            if squares is not None:
                sums = drawn[:, :, None] * (squares @ drawn.T).T  # resamples × stimuli × RDMs: over each one's pairs
                system = drawn[:, :, None] * drawn[:, None] * squares[0]
                system[:, range(n_stimuli), range(n_stimuli)] = 2 * drawn.clip(1) + sums[..., 0]
                solved = np.linalg.solve(system, sums)
                with_flat = with_flat - (solved * sums[..., :1]).sum(1)
                with_target = with_target - (solved * sums[..., 1:2]).sum(1)
                with_itself = with_itself - (solved * sums).sum(1)
            if self.centred:
                flat_with_centred = with_flat - means * with_flat[:, :1]
                with_target = with_target - means * with_flat[:, 1:2] - means[:, 1:2] * flat_with_centred
                with_itself = with_itself - means * with_flat - means * flat_with_centred
            has_enough = (weights > 0) @ rdms[0] >= MIN_PAIRS
            lengths = np.sqrt(np.where(varies & has_enough[:, None], with_itself, np.nan))
            parts.append(with_target[:, 2:] / lengths[:, 1:2] / lengths[:, 2:])
        return np.vstack(parts).clip(-1, 1)


def ends_of(block: Block, n_stimuli: int) -> np.ndarray | None:
    """Return the two stimuli of each of a block's pairs, as pairs × 2, or None if it has all pairs of its set."""
    if isinstance(block.pairs, slice):
        return None
    return np.column_stack(stimuli_of_pairs(block.pairs, n_stimuli))


def _by_pairs(values: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Group RDMs by the pairs that they have, and return each group's rows and its flags over the pairs."""
    if not values.size:
        return []
    masks, mask_of = distinct_rows(~np.isnan(values))
    return [(np.flatnonzero(mask_of == index), mask) for index, mask in enumerate(masks)]
