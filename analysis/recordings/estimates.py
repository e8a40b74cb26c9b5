"""One run's response patterns: the mean of a window after each event, or a GLM's betas."""

from dataclasses import dataclass

import numpy as np

from analysis.compute.cache import Result
from analysis.compute.progress import progress
from analysis.errors import UserError, listing
from analysis.recordings.cleaning import Cleaned
from analysis.recordings.design import Design, design_of
from analysis.recordings.glm import beta_correlations, fit_glm, inestimable, variance_inflation
from analysis.recordings.plan import MAIN, Scan
from analysis.recordings.runs import Faults
from analysis.recordings.workspace import Workspace

MAX_NOISE_VERTICES = 1000  # a sample of this many tells the noise's autocorrelation well enough
MAX_INFLATION = 5  # of the betas' variance, above which trials are too close to be fitted at once


@dataclass
class RunPatterns:
    """What one run gives. A vertex that it lacks is NaN."""

    stimuli: list[str]  # of each row
    values: np.ndarray  # rows × vertices: a row for each showing, or from a GLM for each stimulus
    residuals: np.ndarray | None = None  # volumes × vertices; their mean square is the noise's variance
    correlations: np.ndarray | None = None  # rows × rows: of a GLM's betas in pure noise


def window_patterns(scan: Scan, cleaned: Cleaned) -> RunPatterns:
    """Average the `cleaned` volumes in each window of a `scan`."""
    means = [cleaned.series[window.start : window.stop].mean(0) for window in scan.windows]
    return RunPatterns(scan.names, np.reshape(means, (len(means), cleaned.series.shape[1])))


def glm_patterns(work: Workspace, scan: Scan, cleaned: Cleaned, *, separate: bool) -> RunPatterns:
    """Fit a run's GLM. The nuisance regressors stay in the design, so that cleaning beforehand changes no estimate.

    Parameters
    ----------
    work : Workspace
    scan : Scan
    cleaned : Cleaned
        The run's values.
    separate : bool
        Whether to fit each stimulus against the rest.

    Returns
    -------
    RunPatterns
        With residuals if the noise is to be normalised.
    """
    design = _design(work, scan)
    fit = fit_glm(cleaned.series, design, separate=separate, keep_residuals=work.settings.noise != "none")
    unit = _unit(scan, cleaned, work.settings.beta_scaling).astype(np.float32)
    if fit.residuals is not None:
        fit.residuals *= unit * np.float32(np.sqrt(scan.n_volumes / max(fit.dof, 1)))
    present = np.flatnonzero(~np.isnan(cleaned.sd))
    sample = cleaned.series[:, present[:: 1 + len(present) // MAX_NOISE_VERTICES]]
    correlations = beta_correlations(sample, design, float(np.median(fit.rho[present])), separate=separate)
    return RunPatterns(design.stimuli, fit.betas * unit, fit.residuals, correlations)


def _design(work: Workspace, scan: Scan) -> Design:
    return design_of(scan, work.basis(scan), work.settings.hrf)


def _unit(scan: Scan, cleaned: Cleaned, scaling: str) -> np.ndarray:
    """Return what a z-score is worth at each vertex."""
    if scaling == "zscore":
        return np.ones_like(cleaned.sd)
    if scaling == "none":
        return cleaned.sd
    has_baseline = cleaned.mean > cleaned.sd
    if 2 * has_baseline.sum() < (~np.isnan(cleaned.sd)).sum():
        raise UserError(
            f"{scan.run.path}: its values lie around zero, so there is nothing to take a percentage of. "
            'Set scaling = "none" or "zscore".'
        )
    return 100 * cleaned.sd / np.where(has_baseline, cleaned.mean, np.nan)


def fits_separately(work: Workspace) -> bool:
    """Refuse designs that cannot be fitted, and tell whether each stimulus is to be fitted against the rest.

    All runs are fitted in the same way, so that their betas can be compared.
    """
    choice = work.settings.least_squares
    scans = [scan for scan in work.plan.scans(MAIN) if scan.names]

    def inflations() -> Result:
        faults = Faults(work.where)
        found = []
        for scan in progress(scans, "Checking the designs", delay=2):
            with faults.of(scan.run.subject):
                found.append(_checked_inflation(scan, _design(work, scan), choice))
        faults.raise_any()
        return {"inflation": np.array(found)}

    key = work.key(__name__, "designs", scans, work.settings.hrf, choice)
    inflation = work.cache.remembered(key, inflations)["inflation"]
    if choice != "auto":
        return choice == "separate"
    return bool(np.isinf(inflation).any() or np.median(inflation) > MAX_INFLATION)


def _checked_inflation(scan: Scan, design: Design, choice: str) -> float:
    lost = inestimable(design)
    if lost:
        raise UserError(
            f"{scan.run.events}: the response to {listing(lost)} cannot be told from the other events and the "
            "confounds. Name in `baseline` any event that comes with every stimulus, or name fewer `confounds`."
        )
    inflation = variance_inflation(design)
    if choice == "all" and np.isinf(inflation):
        raise UserError(
            f"{scan.run.events}: its {len(design.stimuli)} stimuli cannot be fitted at once in {scan.n_volumes} "
            'volumes. Set least_squares = "separate", or remove that key.'
        )
    return inflation
