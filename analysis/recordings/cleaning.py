"""Regress drifts and confounds out of a run, and z-score it."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

CHUNK_VALUES = 2**18
NOTHING_LEFT = 1e-12  # of a vertex's variance


class Cleaned(NamedTuple):
    """A run without its drifts and confounds. A missing vertex is NaN, in all but its mean."""

    series: np.ndarray  # volumes × vertices: the z-scored residuals, in float32
    removed: np.ndarray  # vertices: the share of the variance that went
    sd: np.ndarray  # vertices: of the residuals, in the scan's units
    mean: np.ndarray  # vertices: of the run as it came


def nuisance_basis(confounds: np.ndarray, order: int) -> np.ndarray:
    """Find orthonormal columns that span a run's confounds and its slow drifts.

    Parameters
    ----------
    confounds : ndarray of shape (n_volumes, n_confounds)
    order : int
        Of the highest polynomial.

    Returns
    -------
    ndarray of shape (n_volumes, n_regressors)
        A confound that is constant, or that the others explain, adds no column.
    """
    drifts = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(confounds)), order)
    varying = confounds[:, np.ptp(confounds, axis=0) > 0]
    # Scaled alike, so that radians are not taken for rounding beside a signal in the thousands.
    return orth(np.hstack([drifts, (varying - varying.mean(0)) / varying.std(0)]), rcond=1e-9)


def clean(series: np.ndarray, basis: np.ndarray) -> Cleaned:
    """Regress a basis out of every vertex's series. One that is constant or not finite is missing, and becomes NaN.

    Parameters
    ----------
    series : ndarray of shape (n_volumes, n_vertices)
    basis : ndarray of shape (n_volumes, n_regressors)
        From `nuisance_basis`.

    Returns
    -------
    Cleaned
    """
    cleaned = np.empty(series.shape, np.float32)
    removed, sd, mean = np.empty((3, series.shape[1]))
    step = max(1, CHUNK_VALUES // len(series))
    for start in range(0, series.shape[1], step):
        vertices = slice(start, start + step)
        chunk = series[:, vertices].astype(float)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            first = chunk[0].copy()
            chunk -= first  # a constant becomes exactly zero
            level = chunk.mean(0)
            chunk -= level
            before = np.einsum("tv,tv->v", chunk, chunk)  # each vertex's sum of squares
            chunk -= basis @ (basis.T @ chunk)
            after = np.einsum("tv,tv->v", chunk, chunk)
            after[~(after > NOTHING_LEFT * before)] = np.nan
            cleaned[:, vertices] = chunk * np.sqrt(len(chunk) / after)
            removed[vertices] = 1 - after / before
            sd[vertices] = np.sqrt(after / len(chunk))
            mean[vertices] = first + level
    return Cleaned(cleaned, removed, sd, mean)
