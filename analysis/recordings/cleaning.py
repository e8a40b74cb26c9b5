"""Regress drifts and confounds out of a run, and z-score it."""

import numpy as np
from scipy.linalg import orth

CHUNK_VALUES = 2**18
NOTHING_LEFT = 1e-12  # of a vertex's variance


def nuisance_basis(confounds: np.ndarray, order: int) -> np.ndarray:
    """Return orthonormal columns that span volumes × confounds and the polynomials up to `order`."""
    drifts = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(confounds)), order)
    varying = confounds[:, np.ptp(confounds, axis=0) > 0]
    # Scaled alike, so that radians are not taken for rounding beside a signal in the thousands.
    return orth(np.hstack([drifts, (varying - varying.mean(0)) / varying.std(0)]), 1e-9)


def clean(series: np.ndarray, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the z-scored residuals of volumes × vertices, and the share of each vertex's variance that went.

    A vertex that is constant or not finite is missing, and NaN in both.
    """
    cleaned, removed = np.empty(series.shape, np.float32), np.empty(series.shape[1])
    step = max(1, CHUNK_VALUES // len(series))
    for start in range(0, series.shape[1], step):
        chunk = series[:, start : start + step].astype(float)
        with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
            chunk -= chunk[0].copy()  # a constant becomes exactly zero
            chunk -= chunk.mean(0)
            before = np.einsum("tv,tv->v", chunk, chunk)
            chunk -= basis @ (basis.T @ chunk)
            after = np.einsum("tv,tv->v", chunk, chunk)
            after[~(after > NOTHING_LEFT * before)] = np.nan
            cleaned[:, start : start + step] = chunk * np.sqrt(len(chunk) / after)
            removed[start : start + step] = 1 - after / before
    return cleaned, removed


def unit_columns(series: np.ndarray) -> np.ndarray:
    """Centre each column and scale it to unit length, so that products are correlations. A missing one is 0."""
    length = np.float32(np.sqrt(len(series)))
    return np.nan_to_num(clean(series, np.empty((len(series), 0)))[0] / length, copy=False)
