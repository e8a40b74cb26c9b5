"""What all statistics on RDMs share: z-scores, the shuffles and resamples, and p values and SDs over them."""

from collections.abc import Sequence

import numpy as np

from analysis.compute.seeds import generator
from analysis.rdm import mean_of_present

FEWEST_PAIRS = 3
FEWEST_STIMULI = 3
FEWEST_RESAMPLED = 5  # with fewer stimuli, the resamples that have a correlation are nearly all the same one
TIE = 1e-6  # a shuffle that only renames equal stimuli ties, whatever the rounding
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


def mean_of_others(values: np.ndarray) -> np.ndarray:
    """Replace each row by the mean of all other rows, over what is not NaN."""
    filled, present = np.nan_to_num(values), ~np.isnan(values)
    others = present.sum(0) - present
    return (filled.sum(0) - filled) / np.where(others, others, np.nan)


def shuffles(stimuli: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Return count × stimuli orders. Everything that is compared on these stimuli gets the same ones."""
    return generator(seed, "shuffle", list(stimuli)).permuted(np.tile(np.arange(len(stimuli)), (count, 1)), axis=1)


def resamples(stimuli: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Return count × stimuli: how often each bootstrap resample draws each stimulus."""
    n = len(stimuli)
    return generator(seed, "resample", list(stimuli)).multinomial(n, np.full(n, 1 / n), count)


def permutation_p(observed: np.ndarray, null: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return one-tailed p for each column of shuffles × effects, alone and corrected by the maximum statistic."""
    if not len(null):
        return np.full_like(observed, np.nan), np.full_like(observed, np.nan)
    p = (1 + (null >= observed - TIE).sum(0)) / (1 + (~np.isnan(null)).sum(0))
    p[np.isnan(observed)] = np.nan
    return p, np.maximum(p, p_of_peaks(*shuffle_scores(observed, null)))


def shuffle_scores(observed: np.ndarray, null: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each effect in SDs of its own shuffles, and the highest such score in each shuffle."""
    # The observed order counts as one of the shuffles, or it alone could be an outlier of its SD.
    spread = deviation(np.vstack([observed, null]))
    spread[~(spread > TIE)] = np.nan
    return (observed - TIE) / spread, np.fmax.reduce(null / spread, axis=1, initial=np.nan)


def p_of_peaks(z: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    """Return how often the shuffles' highest scores reach each of the scores `z`."""
    peaks = np.sort(peaks[~np.isnan(peaks)])
    reached = len(peaks) - np.searchsorted(peaks, z)
    return np.where(np.isnan(z) | (len(peaks) == 0), np.nan, (1 + reached) / (1 + len(peaks)))


def deviation(draws: np.ndarray) -> np.ndarray:
    """Return the sample SD of each column, over the draws that are not NaN."""
    count = (~np.isnan(draws)).sum(0)
    squares = np.nansum((draws - mean_of_present(draws)) ** 2, axis=0)
    return np.sqrt(squares / np.where(count > 1, count - 1, np.nan))
