"""What all statistics on RDMs share: z-scores, the shuffles and resamples, and p values and SDs over them."""

from collections.abc import Sequence

import numpy as np

from analysis.rdm import mean_of_present
from analysis.seeds import generator

FEWEST_PAIRS = 3
FEWEST_STIMULI = 3
FEWEST_RESAMPLED = 5  # with fewer stimuli, the resamples that have a correlation are nearly all the same one
FLAT = 1e-12  # a variance this small, relative to the mean square, is rounding error


def standardize(values: np.ndarray) -> np.ndarray:
    """Z-score each row over the pairs that it has (population SD). A constant row becomes NaN."""
    mean = mean_of_present(values, -1)
    centred = values - mean[..., None]
    variance = mean_of_present(centred**2, -1)
    centred /= np.sqrt(np.where(variance > FLAT**2 * (variance + mean**2), variance, np.nan))[..., None]
    return centred


def correlate_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Correlate each row of one matrix with the same row of another, over the pairs that both have."""
    both = ~(np.isnan(first) | np.isnan(second))
    r = mean_of_present(standardize(np.where(both, first, np.nan)) * standardize(np.where(both, second, np.nan)), -1)
    return np.where(both.sum(-1) >= FEWEST_PAIRS, r, np.nan)


def shuffles(stimuli: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Return count × stimuli orders. Everything that is compared on these stimuli gets the same ones."""
    return generator(seed, "shuffle", list(stimuli)).permuted(np.tile(np.arange(len(stimuli)), (count, 1)), axis=1)


def resamples(stimuli: Sequence[str], count: int, seed: int, stream: str = "resample") -> np.ndarray:
    """Return count × stimuli: how often each bootstrap resample draws each stimulus."""
    n = len(stimuli)
    return generator(seed, stream, list(stimuli)).multinomial(n, np.full(n, 1 / n), count)


def permutation_p(observed: np.ndarray, null: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one-tailed p for each column of `null`, alone and corrected by the maximum statistic."""
    if not len(null):
        return np.full_like(observed, np.nan), np.full_like(observed, np.nan)
    reached = observed - 1e-6  # a shuffle that only renames equal stimuli ties, whatever the rounding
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
