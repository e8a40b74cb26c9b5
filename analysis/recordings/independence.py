"""Refuse to align the subjects, or to choose regions, on the very runs that are then tested.

Hyperalignment fitted to the stimulus runs makes even their noise agree between subjects, and a localizer on them
picks the vertices where their noise happens to fit. Names prove nothing, so the runs are compared by what they hold.
"""

import filecmp

import numpy as np

from analysis.compute.progress import progress
from analysis.recordings.headers import read_first_volumes
from analysis.recordings.plan import LOCALIZER, MAIN, MOVIE, Scan, ScanPlan
from analysis.recordings.runs import Faults
from analysis.recordings.workspace import Workspace

SETTING_OF = {MOVIE: "hyperalignment", LOCALIZER: "localizer"}
N_COMPARED = 24  # volumes
MAX_TRIMMED = 12  # volumes that a copy may lack at its start
N_VERTICES = 2000
MIN_SIGNS = 200  # with fewer, two runs could agree by chance
SAME_RUN = 0.5  # the likeness of two series that correlate at 0.7


def check_files_differ(plan: ScanPlan, faults: Faults) -> None:
    """Add a fault for each movie or localizer run whose file is one of the subject's stimulus runs, or a copy of one.

    Files that differ are read only up to their first difference, so this is quick enough for every analysis.

    Parameters
    ----------
    plan : ScanPlan
        The runs that are not excluded.
    faults : Faults
        Where the faults go.
    """
    for task, scan in _other_scans(plan):
        for stimulus_scan in plan.tasks[MAIN][scan.run.subject]:
            if _share_a_file(scan, stimulus_scan):
                _add_fault(faults, task, scan, stimulus_scan)
                break


def require_values_differ(work: Workspace) -> None:
    """Refuse movie or localizer runs that hold any subject's stimulus run in another form.

    That finds a copy which was converted, compressed, scaled, detrended or trimmed. The verdict is cached.

    Parameters
    ----------
    work : Workspace
        The checked runs and their cache.
    """
    others = _other_scans(work.plan)
    if not others:
        return
    stimulus_scans = work.plan.scans(MAIN)
    scans = [*(scan for _, scan in others), *stimulus_scans]

    def compare() -> dict[str, np.ndarray]:
        signs = np.array([_signs_of(scan) for scan in progress(scans, "Comparing the runs", delay=2)])
        return {"likeness": likeness(signs[: len(others)], signs[len(others) :])}

    alike = work.cache.remembered(work.key(__name__, "likeness", scans, len(others)), compare)["likeness"]
    faults = Faults(work.where)
    for (task, scan), row in zip(others, alike, strict=True):
        if row.max() > SAME_RUN:
            _add_fault(faults, task, scan, stimulus_scans[row.argmax()])
    faults.raise_any()


def noise_signs(series: np.ndarray) -> np.ndarray:
    """Return what identifies a run: whether each volume lies above or below the mean of its two neighbours.

    That is mostly noise, which no other run shares, and it outlasts any change of a vertex's scale, mean or drift.

    Parameters
    ----------
    series : ndarray of shape (n_volumes, n_vertices)
        The first volumes of a run.

    Returns
    -------
    ndarray of shape (N_COMPARED + MAX_TRIMMED, N_VERTICES)
        The signs at evenly spread vertices, centred within each volume. What the run lacks is 0.
    """
    signs = np.zeros((N_COMPARED + MAX_TRIMMED, N_VERTICES), np.float32)
    vertices = np.unique(np.linspace(0, series.shape[1] - 1, N_VERTICES).astype(int))
    with np.errstate(invalid="ignore"):
        bends = np.diff(series[: len(signs) + 2, vertices].astype(float), 2, axis=0)  # volumes × vertices
    found = np.nan_to_num(np.sign(bends))
    # All runs start bright, and breathing moves the whole brain, so what the vertices share says nothing.
    varies = found != 0
    shared = found.sum(1, keepdims=True) / varies.sum(1, keepdims=True).clip(1)
    signs[: len(found), : len(vertices)] = np.where(varies, found - shared, 0)
    return signs


def likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Correlate two sets of runs' signs, at the shift in time where each pair agrees best.

    Parameters
    ----------
    first, second : ndarray of shape (n_runs, N_COMPARED + MAX_TRIMMED, N_VERTICES)
        The `noise_signs` of each run.

    Returns
    -------
    ndarray of shape (n_first, n_second)
        About 1 for a copy, and about 0 for different runs.
    """
    best = np.zeros((len(first), len(second)), np.float32)
    first_start, second_start = _window(first, 0), _window(second, 0)
    for shift in range(MAX_TRIMMED + 1):
        best = np.maximum(best, _window(first, shift) @ second_start.T)
        best = np.maximum(best, first_start @ _window(second, shift).T)
    return best


def _window(signs: np.ndarray, start: int) -> np.ndarray:
    """Return runs × values of unit length. A run with too few values to judge is all 0."""
    values = signs[:, start : start + N_COMPARED].reshape(len(signs), -1)
    squares = (values * values).sum(1, keepdims=True)
    return values / np.sqrt(np.where(squares >= MIN_SIGNS, squares, np.inf))


def _signs_of(scan: Scan) -> np.ndarray:
    first_side = min(scan.run.scans)
    return noise_signs(read_first_volumes(scan.run.scans[first_side], N_COMPARED + MAX_TRIMMED + 2))


def _other_scans(plan: ScanPlan) -> list[tuple[str, Scan]]:
    return [(task, scan) for task in SETTING_OF for scan in plan.scans(task)]


def _share_a_file(first: Scan, second: Scan) -> bool:
    if not (first.headers and second.headers):
        return False  # a missing or unreadable run has its own fault
    if first.n_volumes != second.n_volumes:
        return False
    pairs = [(one, other) for one in first.run.scans.values() for other in second.run.scans.values()]
    return any(one.samefile(other) or filecmp.cmp(one, other, shallow=False) for one, other in pairs)


def _add_fault(faults: Faults, task: str, scan: Scan, stimulus_scan: Scan) -> None:
    faults.add(
        scan.run.subject,
        f"{scan.run.path} holds the stimulus run {stimulus_scan.run.name}: `{SETTING_OF[task]}` needs independent "
        "runs, since a fit to the same data that are tested turns noise into findings. Give it other runs, or "
        "remove it.",
    )
