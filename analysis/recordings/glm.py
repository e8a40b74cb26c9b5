"""Fit a run's GLM with AR(1) noise to all vertices at once, each with its own autocorrelation.

With W the filter that takes rho times each volume from the next, the fit solves QᵀWᵀWQ c = QᵀWᵀW y. The design's
orthonormal basis Q is chosen so that this matrix is diagonal for every rho, but for one term from the last volume.
No vertex then needs a matrix of its own.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth, toeplitz

from analysis.recordings.design import Design

CHUNK_VALUES = 2**17  # of a run at a time, so that they stay in the processor's cache
RHO_STEPS = 100  # as in nilearn, an autocorrelation is cut to whole hundredths
MAX_RHO = 0.99
COLLINEAR = 1e-7  # a regressor with less of its length to itself is explained by the others
NOISE_RHOS = (0.0, 0.35, 0.65, 0.85)  # of the parts of which a run's noise is taken to be a mix
N_LAGS = 12  # that the mix is fitted to
MIN_DOF = 10  # of the residuals of a fit to all stimuli at once


@dataclass
class Fit:
    """What the GLM found in one run."""

    betas: np.ndarray  # stimuli × vertices
    rho: np.ndarray  # vertices: the noise's correlation between neighbouring volumes
    dof: int  # of the residuals
    residuals: np.ndarray | None  # volumes × vertices, without their autocorrelation


class _Model:
    """Some regressors of interest, beside the nuisance."""

    def __init__(self, regressors: np.ndarray, nuisance: np.ndarray) -> None:
        basis = _span(np.hstack([regressors, nuisance]))  # volumes × rank
        strengths, directions = np.linalg.eigh(basis.T @ _neighbours(basis))
        basis = basis @ directions
        self.basis = basis.astype(np.float32)
        self.neighbours = _neighbours(self.basis)
        self.strengths = strengths.astype(np.float32)[:, None]
        # From the coefficients of the basis to those of the regressors: regressors × rank.
        self.to_betas = (np.linalg.pinv(_without(regressors, nuisance)) @ basis).astype(np.float32)
        self.dof = len(basis) - basis.shape[1]

    def fit(self, series: np.ndarray, rho: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the betas, the whitened residuals and rho. Unless rho is given, a plain fit's residuals tell it."""
        coefficients = self.basis.T @ series  # rank × vertices
        residuals = series - self.basis @ coefficients
        if rho is None:
            rho = _autocorrelation(residuals)

        # What whitening changes in the plain fit, by the Sherman-Morrison formula.
        last = self.basis[-1][:, None]
        diagonal = 1 + rho**2 - rho * self.strengths
        change = (self.neighbours.T @ residuals + last * (rho * residuals[-1])) * -rho / diagonal
        of_last = last / diagonal
        change += of_last * (rho**2 * (last.T @ change) / (1 - rho**2 * (last.T @ of_last)))

        residuals -= self.basis @ change
        residuals[1:] -= rho * residuals[:-1]
        return self.to_betas @ (coefficients + change), residuals, rho


def fit_glm(series: np.ndarray, design: Design, *, separate: bool = False, keep_residuals: bool = False) -> Fit:
    """Estimate each stimulus's response at each vertex.

    Parameters
    ----------
    series : ndarray of shape (n_volumes, n_vertices)
        With means near zero, since the fit is in float32. A vertex that is NaN gets NaN.
    design : Design
    separate : bool, default False
        Fit each stimulus beside one regressor for all the others (least squares separate, Mumford et al. 2012).
        The autocorrelation and the residuals are then those of a model with one regressor for all stimuli.
    keep_residuals : bool, default False

    Returns
    -------
    Fit
    """
    separate = separate and len(design.stimuli) > 1
    regressors = design.regressors.astype(np.float32)
    model = _Model(_pooled(design) if separate else design.regressors, design.nuisance)
    n_volumes, n_vertices = series.shape
    fit = Fit(
        betas=np.empty((len(design.stimuli), n_vertices), np.float32),
        rho=np.empty(n_vertices, np.float32),
        dof=model.dof,
        residuals=np.empty(series.shape, np.float32) if keep_residuals else None,
    )
    overlaps = np.empty_like(fit.betas)  # of each whitened regressor with the residuals
    step = max(1, CHUNK_VALUES // n_volumes)
    for start in range(0, n_vertices, step):
        vertices = slice(start, start + step)
        betas, residuals, rho = model.fit(np.asarray(series[:, vertices], np.float32))
        fit.betas[:, vertices] = betas
        fit.rho[vertices] = rho
        if fit.residuals is not None:
            fit.residuals[:, vertices] = residuals
        if separate:
            overlaps[:, vertices] = regressors.T @ residuals - rho * (regressors[:-1].T @ residuals[1:])
    if separate:
        fit.betas += overlaps * _gains(model, regressors, fit.rho)
    return fit


def _gains(model: _Model, regressors: np.ndarray, rho: np.ndarray) -> np.ndarray:
    """Return stimuli × vertices: how far a stimulus's own beta moves from the pooled one, for a unit of overlap.

    By the Frisch-Waugh theorem, a regressor that joins a model acts only through the part that the model lacks.
    """
    values, value_of_vertex = np.unique(rho, return_inverse=True)
    gains = np.empty((regressors.shape[1], len(values)), np.float32)
    for index, value in enumerate(values):
        pooled_share, own_part, _ = model.fit(regressors, np.full(regressors.shape[1], value))
        gains[:, index] = (1 - pooled_share[0]) / (own_part**2).sum(0)
    return gains[:, value_of_vertex]


def beta_correlations(series: np.ndarray, design: Design, rho: float, *, separate: bool) -> np.ndarray:
    """Return how the betas of a run's noise correlate, since neighbouring trials' responses overlap.

    Parameters
    ----------
    series : ndarray of shape (n_volumes, n_vertices)
        Z-scored, and none of them missing. A sample of the vertices is enough.
    design : Design
    rho : float
        The typical autocorrelation of the fit.
    separate : bool
        As for `fit_glm`.

    Returns
    -------
    ndarray of shape (n_stimuli, n_stimuli)
    """
    whitened = Design(design.stimuli, _whiten(design.regressors, rho), _whiten(design.nuisance, rho))
    weights = _estimator(whitened, separate)  # stimuli × whitened volumes
    weights[:, :-1] -= rho * weights[:, 1:]  # stimuli × volumes
    basis = _span(np.hstack([_pooled(design) if separate else design.regressors, design.nuisance]))
    covariances = weights @ _noise_covariance(series, basis) @ weights.T
    sd = np.sqrt(covariances.diagonal())
    return np.asarray(covariances / np.outer(sd, sd))


def _noise_covariance(series: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Return volumes × volumes, as a mix of quick and slow AR(1) noises.

    The fit's own rho is too low for this, since the design takes the slow part of the noise with it. So the mix is
    chosen to leave residuals like those that were found.
    """
    from scipy.optimize import nnls  # slow to import, and many studies never need it

    n_volumes = len(series)
    lags = range(min(N_LAGS, n_volumes))
    residuals = series - basis @ (basis.T @ series)
    found = [np.vdot(residuals[lag:], residuals[: n_volumes - lag]) for lag in lags]
    noises = [toeplitz(rho ** np.arange(n_volumes)) for rho in NOISE_RHOS]
    expected = []
    for noise in noises:
        left = noise - basis @ (basis.T @ noise)
        left -= left @ basis @ basis.T
        expected.append([np.trace(left, lag) for lag in lags])
    shares, _ = nnls(np.transpose(expected), found)
    return np.tensordot(shares, noises, 1) if shares.any() else noises[0]


def variance_inflation(design: Design) -> float:
    """Return how many times noisier the median beta is when all stimuli are fitted at once than when each is alone.

    Parameters
    ----------
    design : Design
        Without `inestimable` stimuli.

    Returns
    -------
    float
        Infinite if the stimuli cannot be fitted at once.
    """
    n_volumes, n_stimuli = design.regressors.shape
    n_columns = _span(design.nuisance).shape[1] + n_stimuli
    if n_volumes - n_columns < MIN_DOF or _span(np.hstack([design.regressors, design.nuisance])).shape[1] < n_columns:
        return np.inf
    at_once, alone = ((_estimator(design, separate) ** 2).sum(1) for separate in (False, True))
    return float(np.median(at_once / alone))


def inestimable(design: Design) -> list[str]:
    """Return the stimuli whose responses cannot be told from the nuisance and from the sum of the other stimuli."""
    own = _own_parts(design)
    is_lost = np.linalg.norm(own, axis=0) <= COLLINEAR * np.linalg.norm(design.regressors, axis=0)
    return [stimulus for stimulus, lost in zip(design.stimuli, is_lost, strict=True) if lost]


def _estimator(design: Design, separate: bool) -> np.ndarray:
    """Return stimuli × volumes: the weights that give the betas in noise with no autocorrelation."""
    if not separate:
        return np.linalg.pinv(_without(design.regressors, design.nuisance))
    own = _own_parts(design)
    return np.asarray((own / (own**2).sum(0)).T)


def _own_parts(design: Design) -> np.ndarray:
    """Return volumes × stimuli: each regressor without the nuisance, and without the sum of the others."""
    regressors = _without(design.regressors, design.nuisance)
    rest = regressors.sum(1, keepdims=True) - regressors
    slopes = (regressors * rest).sum(0) / (rest**2).sum(0).clip(np.finfo(float).tiny)
    return np.asarray(regressors - slopes * rest)


def _pooled(design: Design) -> np.ndarray:
    return design.regressors.sum(1, keepdims=True)


def _span(columns: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis. The columns are scaled alike first, so that a brief event is not rounded away."""
    lengths = np.linalg.norm(columns, axis=0)
    return orth(columns[:, lengths > 0] / lengths[lengths > 0], rcond=COLLINEAR)


def _without(regressors: np.ndarray, nuisance: np.ndarray) -> np.ndarray:
    basis = _span(nuisance)
    return np.asarray(regressors - basis @ (basis.T @ regressors))


def _neighbours(columns: np.ndarray) -> np.ndarray:
    """Return, for each volume, the sum of the volumes before and after it."""
    padded = np.pad(columns, ((1, 1), (0, 0)))
    return np.asarray(padded[:-2] + padded[2:])


def _whiten(columns: np.ndarray, rho: float) -> np.ndarray:
    return np.vstack([columns[:1], columns[1:] - rho * columns[:-1]])


def _autocorrelation(residuals: np.ndarray) -> np.ndarray:
    """Return nilearn's estimate for each vertex, or 0 where the residuals are empty or NaN."""
    n_volumes = len(residuals)
    variance = np.einsum("tv,tv->v", residuals, residuals) / n_volumes
    covariance = np.einsum("tv,tv->v", residuals[1:], residuals[:-1]) / (n_volumes - 1)
    rho = np.divide(covariance, variance, out=np.zeros_like(variance), where=variance > 0)
    return np.asarray(np.trunc(rho * RHO_STEPS) / RHO_STEPS).clip(-MAX_RHO, MAX_RHO)
