"""Regress drifts and confounds out of a run, and z-score it."""

import numpy as np
from scipy.linalg import orth

CHUNK_VALUES = 2**18
NOTHING_LEFT = 1e-12  # of a vertex's variance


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


def clean(series: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress a basis out of every vertex's series. One that is constant or not finite is missing, and becomes NaN.

    Parameters
    ----------
    series : ndarray of shape (n_volumes, n_vertices)
    basis : ndarray of shape (n_volumes, n_regressors)
        From `nuisance_basis`.

    Returns
    -------
    cleaned : ndarray of shape (n_volumes, n_vertices)
        The z-scored residuals, in float32.
    removed : ndarray of shape (n_vertices,)
        The share of each vertex's variance that went.
    """
    cleaned = np.empty(series.shape, np.float32)
    removed = np.empty(series.shape[1])
    step = max(1, CHUNK_VALUES // len(series))
    for start in range(0, series.shape[1], step):
        chunk = series[:, start : start + step].astype(float)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            chunk -= chunk[0].copy()  # a constant becomes exactly zero
            chunk -= chunk.mean(0)
            before = np.einsum("tv,tv->v", chunk, chunk)  # each vertex's sum of squares
            chunk -= basis @ (basis.T @ chunk)
            after = np.einsum("tv,tv->v", chunk, chunk)
            after[~(after > NOTHING_LEFT * before)] = np.nan
            cleaned[:, start : start + step] = chunk * np.sqrt(len(chunk) / after)
            removed[start : start + step] = 1 - after / before
    return cleaned, removed
