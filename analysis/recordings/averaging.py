"""From cleaned runs to one pattern for each stimulus."""

from pathlib import Path

import numpy as np

from analysis.compute.cache import Result, save_result
from analysis.compute.progress import Tick
from analysis.recordings.plan import MAIN
from analysis.recordings.workspace import SubjectFiles, Workspace

BYTES_PER_PATTERN_VALUE = 24  # two halves' sums and counts, and their quotient, in float32


def subject_patterns(work: Workspace) -> SubjectFiles:
    """Average each subject's showings of each stimulus.

    Returns
    -------
    dict
        Each subject's file. It holds `patterns` (stimuli × masked vertices), each run's median share of variance
        `removed` and its number of `missing` vertices, and the two split-half correlations in `halves`.
    """
    files = {}
    for subject, scans in work.plan.tasks[MAIN].items():
        key = work.key(__name__, "patterns", scans, subject, work.plan.stimuli, work.settings.remove_run_mean)
        files[subject] = work.cache.file(key)

    def average(subject: str, tick: Tick) -> None:
        save_result(_average(work, subject, tick), files[subject])

    extra_bytes = BYTES_PER_PATTERN_VALUE * len(work.plan.stimuli) * work.n_vertices
    work.for_subjects(MAIN, files, average, "Cleaning the runs", extra_bytes)
    return files


def _average(work: Workspace, subject: str, tick: Tick) -> Result:
    """Each showing counts alike. A vertex that one run lacks takes the showings of the others."""
    rows = {stimulus: row for row, stimulus in enumerate(work.plan.stimuli)}
    # Odd and even runs are summed apart, which gives the patterns' reliability.
    sums = np.zeros((2, len(rows), work.n_vertices), np.float32)  # halves × stimuli × vertices
    counts = np.zeros_like(sums)
    removed, missing = [], []
    for index, scan in enumerate(work.plan.tasks[MAIN][subject]):
        half = index % 2
        series, share_removed = work.cleaned(scan)
        usable = ~np.isnan(share_removed)
        means = [series[window.start : window.stop].mean(0) for window in scan.windows]
        showings = np.nan_to_num(means)  # trials × vertices
        if work.settings.remove_run_mean:
            showings -= showings.mean(0)
        for name, showing in zip(scan.names, showings, strict=True):
            sums[half, rows[name]] += showing
            counts[half, rows[name]] += usable
        removed.append(np.median(share_removed[usable]))
        missing.append((~usable).sum())
        tick(1)
    with np.errstate(invalid="ignore"):
        patterns = sums.sum(0) / counts.sum(0)  # stimuli × vertices
    patterns[:, np.isnan(patterns).any(0)] = np.nan
    return {
        "patterns": patterns,
        "removed": np.array(removed),
        "missing": np.array(missing),
        "halves": _split_half(sums, counts),
    }


def _split_half(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the mean r between odd and even runs' patterns: of the same stimulus, and of different ones."""
    n_stimuli = sums.shape[1]
    usable = counts.all((0, 1))
    if usable.sum() < 3:
        return np.full(2, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        odd, even = sums[..., usable] / counts[..., usable]
        across = np.corrcoef(odd, even, dtype=np.float32)[:n_stimuli, n_stimuli:]  # odd stimuli × even stimuli
    same = np.eye(n_stimuli, dtype=bool)
    return np.array([across[same].mean(), across[~same].mean()])


def read_patterns(file: Path) -> np.ndarray:
    """Return the stimuli × masked vertices in one subject's file."""
    with np.load(file) as arrays:
        return np.asarray(arrays["patterns"])
