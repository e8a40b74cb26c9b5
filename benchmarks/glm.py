"""One subject's GLM betas, beside nilearn's. `python -m benchmarks.glm quick` takes a few seconds."""

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from nilearn.glm.first_level import make_first_level_design_matrix, run_glm
from scipy.signal import lfilter
from threadpoolctl import threadpool_limits

from analysis.recordings.cleaning import clean, nuisance_basis
from analysis.recordings.design import Design, event_regressors
from analysis.recordings.estimates import MAX_NOISE_VERTICES
from analysis.recordings.glm import beta_correlations, fit_glm, variance_inflation
from benchmarks.common import seconds_of

N_VOLUMES, N_STIMULI, N_CONFOUNDS = 288, 59, 20  # of one of the paper's runs
TIMES = np.arange(float(N_VOLUMES))
EVENTS = pd.DataFrame({"name": [f"{n:02}" for n in range(N_STIMULI)], "onset": 10.0 + 4 * np.arange(N_STIMULI)})
EVENTS["duration"] = 4.0


def ours(series: np.ndarray, confounds: np.ndarray, separate: bool = False) -> np.ndarray:
    """All that `analyze` does with a run once it is read, from the design to the betas."""
    design = Design(*event_regressors(EVENTS, TIMES, "glover"), nuisance_basis(confounds, 2))
    variance_inflation(design)
    cleaned = clean(series, design.nuisance)
    fit = fit_glm(cleaned.series, design, separate=separate, keep_residuals=True)
    beta_correlations(cleaned.series[:, :MAX_NOISE_VERTICES], design, np.median(fit.rho), separate=separate)
    return fit.betas * cleaned.sd


def peer(series: np.ndarray, confounds: np.ndarray) -> np.ndarray:
    """nilearn's quickest way: its design and its fit, with no masker and no contrasts."""
    events = EVENTS.rename(columns={"name": "trial_type"})
    design = make_first_level_design_matrix(TIMES, events, "glover", "polynomial", drift_order=2, add_regs=confounds)
    labels, fits = run_glm(series, design.to_numpy(), "ar1")
    betas = np.empty((N_STIMULI, series.shape[1]))
    for label, fit in fits.items():
        betas[:, labels == label] = fit.theta[:N_STIMULI]
    return betas


def against_peer(title: str, n_runs: int, n_vertices: int) -> None:
    """Each subject has a core to themselves in `analyze`, so both sides get one."""
    rng = np.random.default_rng(0)
    series = 1000 + lfilter([1], [1, -0.4], rng.standard_normal((N_VOLUMES, n_vertices), np.float32), axis=0)
    series = series.astype(np.float32)
    confounds = rng.normal(size=(N_VOLUMES, N_CONFOUNDS))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        agreement = np.corrcoef(ours(series[:, :500], confounds).ravel(), peer(series[:, :500], confounds).ravel())
        at_once = seconds_of(lambda: ours(series, confounds), n_runs)
        separate = seconds_of(lambda: ours(series, confounds, separate=True), n_runs)
        theirs = seconds_of(lambda: peer(series, confounds), min(n_runs, 3))
    print(
        f"{title}: {12 * at_once:.1f} s for 12 runs on one of {os.cpu_count()} cores, {theirs / at_once:.1f} times "
        f"nilearn, with r = {agreement[0, 1]:.6f}; {12 * separate:.1f} s by least squares separate",
        flush=True,
    )


def measure(scratch: Path) -> None:
    against_peer("The paper's cortex, 18,742 vertices", 12, 18_742)
    against_peer("Ten times the vertices", 2, 187_420)


if __name__ == "__main__":
    {"quick": lambda: against_peer("The paper's cortex, 18,742 vertices", 3, 18_742)}[sys.argv[1]]()
