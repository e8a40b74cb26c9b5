"""Pearson RSA, with permutation tests and a stimulus bootstrap.

Every statistic here is a correlation between rows of two matrices under a weight on each pair: 0 or 1 for a
pair that is missing or present, and the product of two stimuli's counts in a bootstrap resample. So all
layers and a whole batch of shuffles or resamples cost a few matrix products.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from analysis.rdm import RDMs, mean_of_present, to_square
from analysis.seeds import generator

FEWEST_PAIRS = 3
BATCH_VALUES = 2**22
FLAT = 1e-12  # a variance this small, relative to the mean square, is rounding error


def standardize(values: np.ndarray) -> np.ndarray:
    """Z-score each row over the pairs that it has (population SD). A constant row becomes NaN."""
    centred = values - mean_of_present(values, -1)[..., None]
    variance = mean_of_present(centred**2, -1)
    varies = variance > FLAT**2 * mean_of_present(values**2, -1)
    return centred / np.sqrt(np.where(varies, variance, np.nan))[..., None]


class Models:
    """Rows to correlate with, prepared once for all batches."""

    def __init__(self, values: np.ndarray) -> None:
        scores = standardize(values)
        present = ~np.isnan(values)
        self.scores = np.nan_to_num(scores).T
        self.squares = self.scores**2
        # Layers nearly always miss the same pairs, and then one column of counts serves them all.
        self.present = (present[:1] if (present == present[0]).all() else present).T.astype(float)

    def correlate(self, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Return rows × models. `scores` has no NaN; it and `weights` are rows × pairs, or one row for all."""
        weighted = scores * weights
        count = weights @ self.present
        with np.errstate(invalid="ignore", divide="ignore"):
            mean_x, mean_y = weighted @ self.present / count, weights @ self.scores / count
            square_x, square_y = (weighted * scores) @ self.present / count, weights @ self.squares / count
            variance_x, variance_y = square_x - mean_x**2, square_y - mean_y**2
            r = (weighted @ self.scores / count - mean_x * mean_y) / np.sqrt(variance_x * variance_y)
        defined = (count >= FEWEST_PAIRS) & (variance_x > FLAT * square_x) & (variance_y > FLAT * square_y)
        return np.where(defined, r.clip(-1, 1), np.nan)

    def correlate_present(self, scores: np.ndarray) -> np.ndarray:
        """Correlate rows that may hold NaN, over the pairs that both sides have."""
        missing = np.isnan(scores)
        if not missing.any():
            return self.correlate(scores, np.ones((1, scores.shape[1])))
        return self.correlate(np.where(missing, 0, scores), (~missing).astype(float))


def correlate_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Correlate each row of one matrix with the same row of another, over the pairs that both have."""
    both = ~(np.isnan(first) | np.isnan(second))
    r = mean_of_present(standardize(np.where(both, first, np.nan)) * standardize(np.where(both, second, np.nan)), -1)
    return np.where(both.sum(-1) >= FEWEST_PAIRS, r, np.nan)


def shuffles(stimuli: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Return count × stimuli orders. Everything that is compared on these stimuli gets the same ones."""
    return generator(seed, "shuffle", list(stimuli)).permuted(np.tile(np.arange(len(stimuli)), (count, 1)), axis=1)


def resamples(stimuli: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Return count × stimuli: how often each bootstrap resample draws each stimulus."""
    n = len(stimuli)
    return generator(seed, "resample", list(stimuli)).multinomial(n, np.full(n, 1 / n), count)


def _batches(draws: np.ndarray, n_pairs: int) -> Iterator[np.ndarray]:
    size = max(32, BATCH_VALUES // max(n_pairs, 1))
    return (draws[start : start + size] for start in range(0, len(draws), size))


def shuffled_correlations(scores: np.ndarray, models: Models, orders: np.ndarray) -> np.ndarray:
    """Return shuffles × models, for one condensed RDM whose stimuli are put in each of the `orders`."""
    n = orders.shape[1]
    square = to_square(scores, n).ravel()
    first, second = np.triu_indices(n, 1)
    parts = [np.empty((0, models.scores.shape[1]))]
    for batch in _batches(orders, len(scores)):
        parts.append(models.correlate_present(square.take(batch.take(first, 1) * n + batch.take(second, 1))))
    return np.concatenate(parts)


def resampled_correlations(scores: np.ndarray, models: Models, counts: np.ndarray) -> np.ndarray:
    """Return resamples × models. `counts` says how often each resample drew each stimulus.

    Weighting pairs by the product of the counts leaves out the pairs of a stimulus with its own copy.
    """
    first, second = np.triu_indices(counts.shape[1], 1)
    present, filled = ~np.isnan(scores), np.nan_to_num(scores)[None]
    parts = [np.empty((0, models.scores.shape[1]))]
    for batch in _batches(counts.astype(float), len(scores)):
        parts.append(models.correlate(filled, batch.take(first, 1) * batch.take(second, 1) * present))
    return np.concatenate(parts)


def permutation_p(observed: np.ndarray, null: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one-tailed p for each column of `null`, alone and corrected by the maximum statistic."""
    if not len(null):
        return np.full_like(observed, np.nan), np.full_like(observed, np.nan)
    reached = observed - 1e-10  # a shuffle that only renames equal stimuli ties, whatever the rounding
    p = (1 + (null >= reached).sum(0)) / (1 + (~np.isnan(null)).sum(0))
    spread = deviation(null)
    spread[spread == 0] = np.nan
    peaks = np.fmax.reduce(null / spread, axis=1)
    p_fwe = (1 + (peaks[:, None] >= reached / spread).sum(0)) / (1 + (~np.isnan(peaks)).sum())
    return np.where(np.isnan(observed), np.nan, p), np.where(np.isnan(observed + spread), np.nan, np.maximum(p, p_fwe))


def deviation(draws: np.ndarray) -> np.ndarray:
    """Return the sample SD of each column, over the draws that are not NaN."""
    count = (~np.isnan(draws)).sum(0)
    squares = np.nansum((draws - mean_of_present(draws)) ** 2, axis=0)
    return np.sqrt(squares / np.where(count > 1, count - 1, np.nan))


def rsa(
    target: RDMs | Sequence[RDMs],
    model: RDMs | Sequence[RDMs],
    permutations: int = 1000,
    bootstraps: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """Compare participants' RDMs with each layer of a model, matching stimuli by id.

    Either side may be a sequence with one RDMs for each set. Sets are compared one by one and the results
    averaged; stimuli are shuffled and resampled within them. Returns a row for each layer, with `r`,
    `r_individual`, `se`, `p`, `p_fwe` (corrected over these layers) and the number of `sets` behind it.
    """
    targets = [target] if isinstance(target, RDMs) else list(target)
    models = [model] if isinstance(model, RDMs) else list(model)
    layers = models[0].labels
    # Rows: r, r_individual, then the shuffles, then the resamples.
    sums, counts = np.zeros((2, 2 + permutations + bootstraps, len(layers)))
    for people in targets:
        for candidate in models:
            stimuli = sorted(set(people.stimuli) & set(candidate.stimuli))
            if len(stimuli) >= FEWEST_PAIRS:
                rows = _compare_set(people.over(stimuli), candidate.over(stimuli), permutations, bootstraps, seed)
                usable = ~np.isnan(rows) & ~np.isnan(rows[0])
                sums += np.where(usable, rows, 0)
                counts += usable
    (r,), (r_individual,), null, resampled = np.split(sums / np.where(counts, counts, np.nan), [1, 2, 2 + permutations])
    p, p_fwe = permutation_p(r, null)
    columns = {"r": r, "r_individual": r_individual, "se": deviation(resampled), "p": p, "p_fwe": p_fwe}
    return pd.DataFrame({"layer": layers, **columns, "sets": counts[0].astype(int)})


def _compare_set(people: RDMs, model: RDMs, permutations: int, bootstraps: int, seed: int) -> np.ndarray:
    group = standardize(people.mean().values)
    models = Models(model.values)
    orders, counts = shuffles(people.stimuli, permutations, seed), resamples(people.stimuli, bootstraps, seed)
    return np.vstack(
        [
            models.correlate_present(group),
            mean_of_present(models.correlate_present(standardize(people.values))),
            shuffled_correlations(group[0], models, orders),
            resampled_correlations(group[0], models, counts),
        ]
    )
