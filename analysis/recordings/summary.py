"""What cleaning, hyperalignment and the localizer found, as tables and maps."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.rdm import mean_of_present
from analysis.recordings.alignment import spacing_of
from analysis.recordings.plan import MAIN
from analysis.recordings.settings import Hyperalignment
from analysis.recordings.workspace import SubjectFiles, Workspace, is_thinned

RUN_COLUMNS = [
    *("source", "subject", "run", "volumes", "tr", "start_time", "events", "confounds"),
    *("displacement", "variance_removed", "missing"),
]


@dataclass
class AlignmentSummary:
    """The correlation between a subject's responses and the mean of the others', before and after hyperalignment."""

    subjects: pd.DataFrame  # the rows of `hyperalignment.csv`
    maps: np.ndarray  # 2 × masked vertices: the mean over the subjects
    spacing: float
    n_volumes: int  # of the movie


@dataclass
class LocalizerSummary:
    """The group's t maps."""

    t: dict[str, np.ndarray]  # masked vertices, by category
    peaks: pd.DataFrame  # `category, t, peak, x, y, z`, the highest first


@dataclass
class ScanSummary:
    """One source's way from scans to patterns."""

    runs: pd.DataFrame  # the rows of `runs.csv`
    split_half: pd.DataFrame  # the rows of `split_half.csv`
    run_names: dict[str, list[str]]  # of the runs that were used, by task
    confounds: list[str]
    thinned_space: str  # the finer mesh of which only fsaverage5's vertices were kept, or ""
    notes: list[str]
    separate: bool = False  # whether a GLM fitted each stimulus against the rest
    alignment: AlignmentSummary | None = None
    localizer: LocalizerSummary | None = None


def cleaning_summary(work: Workspace, patterns: SubjectFiles, separate: bool) -> ScanSummary:
    """Sum up the runs of the `work`, from each subject's file of `patterns`, which a GLM may have fitted `separate`."""
    runs, halves = [], []
    for subject, file in patterns.items():
        with np.load(file) as arrays:
            quality = {name: arrays[name] for name in ("halves", "removed", "missing")}
        halves.append((work.name, subject, *quality["halves"]))
        scans = work.plan.tasks[MAIN][subject]
        for scan, removed, missing in zip(scans, quality["removed"], quality["missing"], strict=True):
            counts = scan.n_volumes, scan.tr, scan.start, len(scan.names), scan.confounds.shape[1]
            runs.append((work.name, subject, scan.run.label, *counts, scan.displacement, removed, missing))
    scans = work.plan.scans(MAIN)
    return ScanSummary(
        runs=pd.DataFrame(runs, columns=RUN_COLUMNS),
        split_half=pd.DataFrame(halves, columns=["source", "subject", "same_stimulus", "different_stimuli"]).dropna(),
        run_names={task: [scan.run.name for scan in work.plan.scans(task)] for task in work.plan.tasks},
        confounds=list(dict.fromkeys(name for scan in scans for name in scan.confounds.columns)),
        thinned_space=scans[0].run.space if is_thinned(scans[0], work.settings) else "",
        notes=sorted(work.plan.notes),
        separate=separate,
    )


def alignment_summary(
    work: Workspace, settings: Hyperalignment, before: np.ndarray, after: np.ndarray
) -> AlignmentSummary:
    """Sum up what hyperalignment gained, over the cells that both arrays have.

    Parameters
    ----------
    work : Workspace
    settings : Hyperalignment
    before, after : (n_subjects, n_masked) arrays
        Each subject's correlation with the others, at each vertex.
    """
    both = np.where(np.isnan(before + after), np.nan, [before, after])  # 2 × subjects × masked vertices
    means = mean_of_present(both, 2)
    table = pd.DataFrame({"source": work.name, "subject": work.plan.subjects, "before": means[0], "after": means[1]})
    return AlignmentSummary(table, mean_of_present(both, 1), spacing_of(work, settings), work.plan.n_movie_volumes)
