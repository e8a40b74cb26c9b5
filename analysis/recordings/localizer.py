"""A GLM for each subject's localizer runs, and the regions that the group's t maps give."""

from functools import reduce
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.compute.cache import load_result, save_result
from analysis.compute.progress import Tick
from analysis.rdm import mean_of_present
from analysis.recordings.alignment import project, read_transform
from analysis.recordings.design import event_regressors
from analysis.recordings.plan import LOCALIZER, Scan, ScanPlan
from analysis.recordings.settings import Localizer
from analysis.recordings.workspace import SubjectFiles, Workspace

VERTICES_AT_ONCE = 20_000
GLM_BYTES = 4e8  # for that many
PEAKS_APART = 10  # millimetres


def categories_shown(plan: ScanPlan, settings: Localizer) -> list[str]:
    """Return those of face, body, scene and object that the localizer's runs show."""
    shown = {settings.category_of(name) for scan in plan.scans(LOCALIZER) for name in scan.names}
    return [category for category in settings.categories if category in shown]


def _contrast_weights(category: str, conditions: list[str]) -> np.ndarray:
    """Faces go against objects, and each other category against the mean of all the rest."""
    is_category = np.array(conditions) == category
    is_baseline = np.array(conditions) == "object" if category == "face" else ~is_category
    return np.asarray(is_category - is_baseline / is_baseline.sum())


def _design(scan: Scan, settings: Localizer) -> tuple[list[str], np.ndarray]:
    """Return a run's conditions, and their regressors as volumes × conditions."""
    by_category = scan.events.assign(name=scan.events["name"].map(settings.category_of))
    return event_regressors(by_category, scan.times, "glover")


def _run_contrasts(work: Workspace, settings: Localizer, scan: Scan, series: np.ndarray) -> list[Any]:
    """Fit one run's volumes × vertices, and return nilearn's contrast for each category.

    The nuisance regressors stay in the design, so that cleaning beforehand changes no estimate.
    """
    from nilearn.glm import Contrast, compute_contrast
    from nilearn.glm.first_level import run_glm

    categories = categories_shown(work.plan, settings)
    conditions, regressors = _design(scan, settings)
    nuisance = work.basis(scan)
    design = np.hstack([regressors, nuisance])  # volumes × regressors
    weights = [np.pad(_contrast_weights(category, conditions), (0, nuisance.shape[1])) for category in categories]

    effects, variances = np.zeros((2, len(categories), work.n_vertices))
    present = np.flatnonzero(~np.isnan(series[0]))
    for vertices in np.array_split(present, 1 + len(present) // VERTICES_AT_ONCE):
        labels, fits = run_glm(series[:, vertices].astype(float), design, "ar1")
        for row, of_category in enumerate(weights):
            contrast = compute_contrast(labels, fits, of_category, "t")
            effects[row, vertices] = contrast.effect
            variances[row, vertices] = contrast.variance
    return [Contrast(effect, variance, dof=contrast.dof) for effect, variance in zip(effects, variances, strict=True)]


def _subject_t(
    work: Workspace, settings: Localizer, subject: str, transform_file: Path | None, tick: Tick
) -> np.ndarray:
    """Return categories × vertices. A vertex that any run lacks is NaN."""
    transform = read_transform(transform_file) if transform_file else None
    usable = np.ones(work.n_vertices, bool)
    by_run = []
    for scan in work.plan.tasks[LOCALIZER][subject]:
        series = work.cleaned(scan).series
        if transform is not None:
            series = project(series, transform)
        usable &= ~np.isnan(series[0])
        by_run.append(_run_contrasts(work, settings, scan, series))
        tick(1)
    # Adding nilearn's contrasts combines the runs as fixed effects.
    t = [reduce(add, of_category).stat() for of_category in zip(*by_run, strict=True)]
    return np.where(usable, t, np.nan).astype(np.float32)


def group_t(work: Workspace, settings: Localizer, transforms: SubjectFiles) -> dict[str, np.ndarray]:
    """Fit every subject's localizer runs.

    Parameters
    ----------
    work : Workspace
    settings : Localizer
    transforms : dict
        Each subject's file from hyperalignment, or empty without that.

    Returns
    -------
    dict of ndarray of shape (n_masked_vertices,)
        Each category's mean of the subjects' t maps.
    """
    files = {}
    for subject, scans in work.plan.tasks[LOCALIZER].items():
        transform = transforms[subject].name if transforms else None
        files[subject] = work.cache.file(
            work.key(__name__, "localizer", scans, subject, settings.categories, transform)
        )

    def fit(subject: str, tick: Tick) -> None:
        save_result({"t": _subject_t(work, settings, subject, transforms.get(subject), tick)}, files[subject])

    work.for_subjects(LOCALIZER, files, fit, "Fitting the localizer", GLM_BYTES)
    t = np.array([load_result(file)["t"] for file in files.values()])  # subjects × categories × vertices
    return dict(zip(categories_shown(work.plan, settings), mean_of_present(t), strict=True))


def find_peaks(work: Workspace, t_maps: dict[str, np.ndarray], threshold: float) -> pd.DataFrame:
    """Find the vertices above a threshold that are the highest within `PEAKS_APART`.

    Parameters
    ----------
    work : Workspace
    t_maps : dict of ndarray of shape (n_masked_vertices,)
        By category.
    threshold : float

    Returns
    -------
    DataFrame
        `category, t, peak, x, y, z, vertex`, with each category's highest first. `peak` is the vertex in words.
    """
    space = work.space
    above = np.zeros(space.size, bool)
    rows = []
    for category, t in t_maps.items():
        above[work.mask] = t > threshold
        if not above.any():
            continue
        vertices = np.flatnonzero(above)
        values = t[t > threshold]
        neighborhoods = space.neighborhoods(above, PEAKS_APART)  # as indices into `vertices`
        peaks = [index for index, near in enumerate(neighborhoods) if near[values[near].argmax()] == index]
        for index in sorted(peaks, key=lambda index: -values[index]):
            vertex = int(vertices[index])
            rows.append((category, values[index], space.describe(vertex), *space.coordinates[vertex], vertex))
    return pd.DataFrame(rows, columns=["category", "t", "peak", "x", "y", "z", "vertex"])
