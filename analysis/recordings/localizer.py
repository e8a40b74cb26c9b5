"""A GLM for each subject's localizer runs, and the regions that the group's t maps give."""

import warnings
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from analysis.compute.cache import load_result, save_result
from analysis.compute.progress import Tick
from analysis.rdm import mean_of_present
from analysis.recordings.alignment import project
from analysis.recordings.plan import LOCALIZER, Scan, ScanPlan
from analysis.recordings.settings import Localizer
from analysis.recordings.workspace import Workspace

PLACES_AT_ONCE = 20_000
PEAKS_APART = 10  # millimetres


def categories_shown(plan: ScanPlan, settings: Localizer) -> list[str]:
    shown = {settings.category_of(name) for scan in plan.scans(LOCALIZER) for name in scan.names}
    return [category for category in settings.categories if category in shown]


def contrast_of(category: str, conditions: list[str]) -> np.ndarray:
    """Faces go against objects, and each other category against the mean of all the rest."""
    own = np.array(conditions) == category
    against = np.array(conditions) == "object" if category == "face" else ~own
    return np.asarray(own - against / against.sum())


def _design(scan: Scan, settings: Localizer) -> tuple[list[str], np.ndarray]:
    from nilearn.glm.first_level import compute_regressor

    times = scan.start + scan.tr * np.arange(scan.n_volumes)
    groups = dict(iter(scan.events.groupby(scan.events["name"].map(settings.category_of))))
    blocks = [np.array([own["onset"], own["duration"], np.ones(len(own))]) for own in groups.values()]
    return list(map(str, groups)), np.hstack([compute_regressor(own, "glover", times)[0] for own in blocks])


def _subject_t(work: Workspace, settings: Localizer, subject: str, transform: Path | None, tick: Tick) -> np.ndarray:
    """The nuisance regressors stay in the design, so that cleaning beforehand changes no estimate."""
    from nilearn.glm import Contrast, compute_contrast
    from nilearn.glm.first_level import run_glm

    categories, runs = categories_shown(work.plan, settings), []
    matrix = sparse.csr_array(sparse.load_npz(transform)) if transform else None
    usable = np.ones(work.mask.sum(), bool)
    for scan in work.plan.tasks[LOCALIZER][subject]:
        series = work.cleaned(scan)[0]
        series = series if matrix is None else project(series, matrix)
        usable &= (present := ~np.isnan(series[0]))
        conditions, regressors = _design(scan, settings)
        design = np.hstack([regressors, work.basis(scan)])
        weights = [np.pad(contrast_of(own, conditions), (0, design.shape[1] - len(conditions))) for own in categories]
        effects, variances = np.zeros((2, len(categories), len(usable)))
        for places in np.array_split(np.flatnonzero(present), 1 + present.sum() // PLACES_AT_ONCE):
            labels, fits = run_glm(series[:, places].astype(float), design, "ar1")
            for row, contrast in enumerate(compute_contrast(labels, fits, own, "t") for own in weights):
                effects[row, places], variances[row, places] = contrast.effect, contrast.variance
        runs.append([Contrast(*own, dof=contrast.dof) for own in zip(effects, variances, strict=True)])
        tick(1)
    # Adding nilearn's contrasts combines the runs as fixed effects.
    return np.where(usable, [reduce(add, own).stat() for own in zip(*runs, strict=True)], np.nan).astype(np.float32)


def group_t(work: Workspace, settings: Localizer, transforms: dict[str, Path]) -> dict[str, np.ndarray]:
    """Return each category's mean of the subjects' t maps, over the masked places."""
    files = {
        subject: work.file("localizer", own, settings.categories, transforms.get(subject, Path()).name)
        for subject, own in work.plan.tasks[LOCALIZER].items()
    }

    def fit(subject: str, tick: Tick) -> None:
        save_result({"t": _subject_t(work, settings, subject, transforms.get(subject), tick)}, files[subject])

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="nilearn")  # about blocks of no duration, which are impulses
        work.for_subjects(LOCALIZER, work.keep(files), fit, "Fitting the localizer", 4e8)
    mean = mean_of_present(np.array([load_result(file)["t"] for file in files.values()]))
    return dict(zip(categories_shown(work.plan, settings), mean, strict=True))


def find_peaks(work: Workspace, maps: dict[str, np.ndarray], threshold: float) -> pd.DataFrame:
    """Return the places above the threshold that are the highest within `PEAKS_APART`, the highest first."""
    above = np.zeros(work.space.size, bool)
    rows = []
    for category, t in maps.items():
        above[work.mask] = t > threshold
        if not above.any():
            continue
        places, values = np.flatnonzero(above), t[t > threshold]
        around = work.space.neighborhoods(above, PEAKS_APART)
        peaks = [index for index, own in enumerate(around) if own[values[own].argmax()] == index]
        for index in sorted(peaks, key=lambda index: -values[index]):
            place = int(places[index])
            rows.append((category, values[index], work.space.describe(place), *work.space.coordinates[place], place))
    return pd.DataFrame(rows, columns=["category", "t", "peak", "x", "y", "z", "place"])
