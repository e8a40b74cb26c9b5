"""When a time course begins and peaks, with intervals from resampling the subjects.

The onset is the time at which the course reaches half of its peak. The first significant time is not used, because it
moves earlier with every further subject (Sassenhagen & Draschkow, 2019).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, stdtrit

from analysis.compute.seeds import generator
from analysis.stats.claims import LEVEL

ONSET_HEIGHT = 0.5  # of the peak
MIN_AREA = 0.25  # of the largest stretch above that height; an earlier, smaller one counts as noise
MIN_SUBJECTS = 5  # for intervals


@dataclass(frozen=True)
class Latencies:
    """In seconds, with 95% intervals. An onset is NaN where the course is above half of its peak from the start."""

    onset: float
    onset_low: float
    onset_high: float
    peak: float
    peak_low: float
    peak_high: float


def latencies(values: np.ndarray, times: np.ndarray, n_resamples: int, seed: int) -> Latencies:
    """Estimate the onset and the peak of the subjects' mean time course.

    Parameters
    ----------
    values : (n_subjects, n_times) array
        0 is chance. NaN counts as 0.
    times : (n_times,) array
    n_resamples, seed : int

    Returns
    -------
    Latencies
        The intervals are NaN with under `MIN_SUBJECTS`. They reach half a step further on each side, since the truth
        may lie between two times.
    """
    n_subjects = len(values)
    if n_subjects < MIN_SUBJECTS:
        n_resamples = 0
    counts = generator(seed, "latencies").multinomial(n_subjects, np.full(n_subjects, 1 / n_subjects), n_resamples)
    weights = np.vstack([np.ones(n_subjects), counts]).astype(np.float32)
    courses = np.nan_to_num(values.T).astype(np.float32) @ weights.T  # times × (1 + resamples)
    onsets = _onsets(courses, times)
    peaks = times[courses.argmax(0)]

    bounds = np.full((2, 2), np.nan)  # onset and peak × low and high
    if n_resamples:
        # Plain percentiles are too narrow for few subjects, so they are expanded as a t interval is (Hesterberg, 2015).
        tail = ndtr(np.sqrt(n_subjects / (n_subjects - 1)) * stdtrit(n_subjects - 1, LEVEL / 2))
        half_step = np.median(np.diff(times)) / 2 if len(times) > 1 else 0
        bounds = np.quantile([onsets[1:], peaks[1:]], [tail, 1 - tail], axis=1, method="nearest").T
        bounds = (bounds + np.array([-half_step, half_step])).clip(times[0], times[-1])
    onset = [onsets[0], *bounds[0]] if onsets[0] > times[0] else [np.nan] * 3
    return Latencies(*np.round([*onset, peaks[0], *bounds[1]], 6).tolist())


def _onsets(courses: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return when each column of times × courses first rises above half of its peak for a fair stretch."""
    level = ONSET_HEIGHT * courses.max(0)
    is_above = courses > level
    areas = courses * is_above  # becomes the area so far of the stretch that each time is in
    for index in range(1, len(times)):
        areas[index] += areas[index - 1] * is_above[index]
    within = (areas >= MIN_AREA * areas.max(0)).argmax(0)  # a time in the first fair stretch
    indices = np.arange(len(times))[:, None]
    before = (indices * (~is_above & (indices < within))).max(0)  # the last time ahead of that stretch, or 0
    after = np.minimum(before + 1, len(times) - 1)
    columns = np.arange(courses.shape[1])
    low, high = courses[before, columns], courses[after, columns]
    share = np.divide(level - low, high - low, out=np.zeros_like(low), where=(low <= level) & (level < high))
    return times[before] + share * (times[after] - times[before])
