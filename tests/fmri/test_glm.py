"""The GLM of one run, against nilearn's."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nilearn.glm.first_level import make_first_level_design_matrix, run_glm
from nilearn.glm.regression import ARModel
from scipy.signal import lfilter

from analysis.recordings.cleaning import nuisance_basis
from analysis.recordings.design import Design, event_regressors
from analysis.recordings.estimates import MAX_INFLATION
from analysis.recordings.glm import beta_correlations, fit_glm, inestimable, variance_inflation

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # nilearn's, about events of no duration


def design_with(gap, n_stimuli=20, duration=1.0, tr=1.0):
    onsets = 6 + gap * np.arange(n_stimuli)
    events = pd.DataFrame({"name": [f"{n:03}" for n in range(n_stimuli)], "onset": onsets, "duration": duration})
    times = np.arange(0, onsets[-1] + 24, tr)
    confounds = np.random.default_rng(0).normal(size=(len(times), 3))
    return Design(*event_regressors(events, times, "glover"), nuisance_basis(confounds, 2))


def noise(n_volumes, rhos):
    white = np.random.default_rng(1).normal(size=(n_volumes, len(rhos)))
    return np.column_stack([lfilter([1], [1, -rho], column) for rho, column in zip(rhos, white.T, strict=True)])


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.sampled_from([0.72, 1, 2.5]), st.sampled_from([0, 0.45, -3]), st.sampled_from(["glover", "spm"]), st.data())
def test_the_regressors_are_nilearns(tr, start, hrf, data):
    event = st.tuples(st.sampled_from("abc"), st.floats(-10, 40), st.sampled_from([0, 0.3, 4, 22.5]))
    rows = data.draw(st.lists(event, min_size=1, max_size=6, unique_by=lambda row: row[:2]))
    events = pd.DataFrame(rows, columns=["name", "onset", "duration"])
    times = start + tr * np.arange(70)
    names, found = event_regressors(events, times, hrf)
    expected = make_first_level_design_matrix(times, events.rename(columns={"name": "trial_type"}), hrf, None)
    np.testing.assert_allclose(found, expected[names], atol=1e-9)


def test_betas_and_residuals_are_nilearns():
    design = design_with(gap=6)
    series = noise(len(design.regressors), np.linspace(-0.5, 0.95, 60))
    series += design.regressors @ np.random.default_rng(2).normal(size=(20, 60))
    labels, fits = run_glm(series, np.hstack([design.regressors, design.nuisance]), "ar1")
    fit = fit_glm(series, design, keep_residuals=True)
    np.testing.assert_allclose(fit.rho, labels.astype(float), atol=1e-6)
    for label, expected in fits.items():
        np.testing.assert_allclose(fit.betas[:, labels == label], expected.theta[:20], atol=2e-4)
        np.testing.assert_allclose(fit.residuals[:, labels == label], expected.whitened_residuals, atol=2e-4)
        assert fit.dof == expected.df_residuals


def test_separate_betas_are_those_of_a_model_for_each_stimulus():
    design = design_with(gap=1.5, n_stimuli=80, tr=2)  # more stimuli than volumes
    series = noise(len(design.regressors), [-0.3, 0, 0.4, 0.8]) + design.regressors[:, :4]
    fit = fit_glm(series, design, separate=True)
    for vertex, rho in enumerate(fit.rho):
        for row in (0, 3, 40, 79):
            own = design.regressors[:, row]
            matrix = np.column_stack([own, design.regressors.sum(1) - own, design.nuisance])
            expected = ARModel(matrix, float(rho)).fit(series[:, vertex]).theta[0]
            assert fit.betas[row, vertex] == pytest.approx(expected, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("separate", [False, True])
def test_a_missing_vertex_spoils_no_other(separate):
    design = design_with(gap=6)
    series = noise(len(design.regressors), [0.3] * 3)
    expected = fit_glm(series, design, separate=separate).betas
    series[:, 1] = np.nan
    expected[:, 1] = np.nan
    np.testing.assert_allclose(fit_glm(series, design, separate=separate).betas, expected, atol=1e-5)


@pytest.mark.parametrize("separate", [False, True])
def test_the_betas_of_noise_correlate_as_the_design_says(separate):
    design = design_with(gap=4, n_stimuli=12)
    series = noise(len(design.regressors), [0.7] * 4000)
    series += np.random.default_rng(3).normal(size=series.shape)  # so that the noise is not AR(1)
    fit = fit_glm(series, design, separate=separate)
    expected = beta_correlations(series, design, np.median(fit.rho), separate=separate)
    assert abs(expected - np.eye(12)).max() > 0.2
    np.testing.assert_allclose(np.corrcoef(fit.betas), expected, atol=0.08)


def test_trials_that_are_too_close_are_known():
    assert variance_inflation(design_with(gap=12)) < 1.5
    assert variance_inflation(design_with(gap=4, duration=4)) < MAX_INFLATION
    assert MAX_INFLATION < variance_inflation(design_with(gap=2)) < np.inf
    assert variance_inflation(design_with(gap=1.5, n_stimuli=80, tr=2)) == np.inf
    design = design_with(gap=6)
    assert not inestimable(design)
    design.nuisance = np.column_stack([design.nuisance, design.regressors[:, 3]])
    assert inestimable(design) == ["003"]
