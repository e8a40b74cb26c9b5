"""From cleaned runs to one pattern for each stimulus."""

from pathlib import Path

import numpy as np

from analysis.compute.cache import save_result
from analysis.compute.progress import Tick
from analysis.recordings.plan import MAIN
from analysis.recordings.workspace import Workspace


def subject_patterns(work: Workspace) -> dict[str, Path]:
    """Return each subject's file of `patterns` (stimuli × masked places) and of its runs' quality."""
    brain, scans = work.brain, work.plan.tasks[MAIN]
    files = {subject: work.file("patterns", own, brain.delay, brain.remove_run_mean) for subject, own in scans.items()}

    def average(subject: str, tick: Tick) -> None:
        save_result(_average(work, subject, tick), files[subject])

    work.for_subjects(MAIN, files, average, "Cleaning the runs", 24 * len(work.plan.stimuli) * work.mask.sum())
    return work.keep(files)


def _average(work: Workspace, subject: str, tick: Tick) -> dict[str, np.ndarray]:
    """Each showing counts alike. A vertex that one run lacks takes the showings of the others."""
    rows = {stimulus: row for row, stimulus in enumerate(work.plan.stimuli)}
    # Odd and even runs are summed apart, which gives the patterns' reliability.
    sums, counts = (np.zeros((2, len(rows), work.mask.sum()), np.float32) for _ in range(2))
    removed, missing = [], []
    for index, scan in enumerate(work.plan.tasks[MAIN][subject]):
        series, share = work.cleaned(scan)
        usable = ~np.isnan(share)
        showings = np.nan_to_num([series[window.start : window.stop].mean(0) for window in scan.windows])
        if work.brain.remove_run_mean:
            showings -= showings.mean(0)
        for name, showing in zip(scan.names, showings, strict=True):
            sums[index % 2, rows[name]] += showing
            counts[index % 2, rows[name]] += usable
        removed.append(np.median(share[usable]))
        missing.append((~usable).sum())
        tick(1)
    with np.errstate(invalid="ignore"):
        patterns = sums.sum(0) / counts.sum(0)
    patterns[:, np.isnan(patterns).any(0)] = np.nan
    quality = {"removed": np.array(removed), "missing": np.array(missing), "halves": _split_half(sums, counts)}
    return {"patterns": patterns, **quality}


def _split_half(sums: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return the mean r between odd and even runs' patterns: of the same stimulus, and of different ones."""
    usable = counts.all((0, 1))
    if usable.sum() < 3:
        return np.full(2, np.nan)
    with np.errstate(invalid="ignore", divide="ignore"):
        odd, even = sums[..., usable] / counts[..., usable]
        across = np.corrcoef(odd, even, dtype=np.float32)[: len(odd), len(odd) :]
    same = np.eye(len(odd), dtype=bool)
    return np.array([across[same].mean(), across[~same].mean()])


def read_patterns(file: Path) -> np.ndarray:
    with np.load(file) as arrays:
        return np.asarray(arrays["patterns"])
