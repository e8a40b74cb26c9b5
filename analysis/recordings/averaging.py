"""From a subject's runs to their patterns: the mean of each stimulus and, where they are needed, each run's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.format import write_array_header_1_0

from analysis.brain.distances import pattern_distance
from analysis.brain.patterns import Rows
from analysis.compute.cache import Result, save_result
from analysis.compute.files import replacing
from analysis.compute.progress import Tick
from analysis.recordings.estimates import RunPatterns, glm_patterns, window_patterns
from analysis.recordings.plan import MAIN, run_rows
from analysis.recordings.settings import Recordings
from analysis.recordings.workspace import SubjectFiles, Workspace

BYTES_PER_PATTERN_VALUE = 24  # two halves' sums and counts, and their quotient, in float32
BYTES_PER_ROW_VALUE = 8  # each run's patterns, and all of them joined

Append = Callable[[np.ndarray], None]


def is_by_run(settings: Recordings) -> bool:
    """Tell whether a source with these `settings` keeps each run's patterns. The paper's method needs only the mean."""
    return settings.estimate == "glm" or settings.noise != "none" or pattern_distance(settings.distance).between_runs


def _keeps_residuals(settings: Recordings) -> bool:
    return settings.estimate == "glm" and settings.noise != "none"


def subject_patterns(work: Workspace, separate: bool) -> SubjectFiles:
    """Estimate each subject's response to each stimulus.

    Parameters
    ----------
    work : Workspace
    separate : bool
        Whether a GLM fits each stimulus against the rest.

    Returns
    -------
    dict
        Each subject's file. It holds the mean `patterns` (stimuli × masked vertices), each run's median share of
        variance `removed` and its number of `missing` vertices, and the two split-half correlations in `halves`.
        It may also hold each run's patterns in `rows`, and how the betas of a GLM's run n correlate in `noise_n`.
    """
    settings = work.settings
    kept = is_by_run(settings), _keeps_residuals(settings)
    method = settings.estimate, settings.hrf, settings.beta_scaling, separate, settings.remove_run_mean, kept
    files = {
        subject: work.cache.file(work.key(__name__, "patterns", scans, subject, work.plan.stimuli, method))
        for subject, scans in work.plan.tasks[MAIN].items()
    }
    forget_incomplete(work, files)

    def estimate(subject: str, tick: Tick) -> None:
        with new_residuals(work, subject, files[subject]) as add_residuals:
            result = _estimate(work, subject, separate, add_residuals, tick)
        save_result(result, files[subject])

    bytes_per_vertex = BYTES_PER_PATTERN_VALUE * len(work.plan.stimuli)
    if is_by_run(settings):
        n_rows = max(len(run_rows(scans)[0]) for scans in work.plan.tasks[MAIN].values())
        bytes_per_vertex += BYTES_PER_ROW_VALUE * n_rows
    title = "Fitting the runs" if settings.estimate == "glm" else "Cleaning the runs"
    work.for_subjects(MAIN, files, estimate, title, bytes_per_vertex * work.n_vertices)
    return files


def residuals_file(file: Path) -> Path:
    """Return where the residuals of a `file` of patterns lie. They are too large to be held in memory."""
    return file.with_suffix(".npy")


def forget_incomplete(work: Workspace, files: SubjectFiles) -> None:
    """Remove those of the `files` of the `work` whose residuals were deleted, so that they are computed again."""
    for file in files.values():
        if _keeps_residuals(work.settings) and not residuals_file(file).exists():
            file.unlink(missing_ok=True)


@contextmanager
def new_residuals(work: Workspace, subject: str, file: Path) -> Iterator[Append]:
    """Yield a function that adds volumes × vertices to a subject's residuals on disk, if they are kept.

    Parameters
    ----------
    work : Workspace
    subject : str
    file : Path
        Of the patterns that they belong to.
    """
    if not _keeps_residuals(work.settings):
        yield lambda _: None
        return
    shape = _n_volumes(work, subject), int(work.spaces[subject].mask.sum())
    with replacing(residuals_file(file)) as draft, draft.open("wb") as opened:
        write_array_header_1_0(opened, {"descr": "<f4", "fortran_order": False, "shape": shape})
        yield lambda volumes: volumes.astype("<f4", copy=False).tofile(opened)


def _n_volumes(work: Workspace, subject: str) -> int:
    return sum(scan.n_volumes for scan in work.plan.tasks[MAIN][subject] if scan.names)


def _estimate(work: Workspace, subject: str, separate: bool, add_residuals: Append, tick: Tick) -> Result:
    """In the mean, each showing or beta counts alike. A vertex that one run lacks takes those of the others."""
    settings = work.settings
    row_of = {stimulus: row for row, stimulus in enumerate(work.plan.stimuli)}
    # Odd and even runs are summed apart, which gives the patterns' reliability.
    sums = np.zeros((2, len(row_of), work.spaces[subject].mask.sum()), np.float32)  # halves × stimuli × vertices
    counts = np.zeros_like(sums)
    result: Result = {}
    removed, missing, rows = [], [], []
    for index, scan in enumerate(work.plan.tasks[MAIN][subject]):
        cleaned = work.cleaned(scan)
        removed.append(np.nanmedian(cleaned.removed))
        missing.append(np.isnan(cleaned.removed).sum())
        tick(1)
        if not scan.names:  # all its showings were too early or too late
            continue
        is_glm = settings.estimate == "glm"
        run = glm_patterns(work, scan, cleaned, separate=separate) if is_glm else window_patterns(scan, cleaned)
        if settings.remove_run_mean:
            run.values -= run.values.mean(0)
        usable = ~np.isnan(run.values[0])
        for name, values in zip(run.stimuli, np.nan_to_num(run.values), strict=True):
            sums[index % 2, row_of[name]] += values
            counts[index % 2, row_of[name]] += usable
        if is_by_run(settings):
            rows += _stimulus_means(run)
        if run.correlations is not None:
            result[f"noise_{index}"] = run.correlations
        if run.residuals is not None:
            # A reader takes one degree of freedom off, for the mean.
            add_residuals(run.residuals * (1 - 1 / _n_volumes(work, subject)) ** 0.5)
    with np.errstate(invalid="ignore"):
        patterns = sums.sum(0) / counts.sum(0)  # stimuli × vertices
    patterns[:, np.isnan(patterns).any(0)] = np.nan
    if rows:
        result["rows"] = np.array(rows)
    quality = {"removed": np.array(removed), "missing": np.array(missing), "halves": _split_half(sums, counts)}
    return result | quality | {"patterns": patterns}


def _stimulus_means(run: RunPatterns) -> list[np.ndarray]:
    shown = np.array(run.stimuli)
    return [run.values[shown == stimulus].mean(0) for stimulus in sorted(set(run.stimuli))]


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


def read_rows(work: Workspace, subject: str, file: Path) -> Rows:
    """Return one subject's patterns as they are analysed: run by run if they are kept so, with any residuals.

    Parameters
    ----------
    work : Workspace
    subject : str
    file : Path
        From `subject_patterns`, or after hyperalignment.

    Returns
    -------
    Rows
    """
    where = f"{work.where}, sub-{subject}"
    if not is_by_run(work.settings):
        return Rows(read_patterns(file), work.plan.stimuli, where)
    stimuli, runs = run_rows(work.plan.tasks[MAIN][subject])
    residuals = np.load(residuals_file(file), mmap_mode="r") if _keeps_residuals(work.settings) else None
    with np.load(file) as arrays:
        return Rows(arrays["rows"], stimuli, where, runs, residuals)
