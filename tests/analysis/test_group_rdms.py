"""Group RDMs and their reliability, where raters saw different pairs or used a scale."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.spatial.distance import pdist

from analysis import RDMs, UserError, arrangement_rdms, noise_ceiling, rating_rdms, rsa
from analysis.stats import ceilings
from tests.analysis.helpers import scipy_r, seeds


def raters_of_some_stimuli(rng, n_raters, offsets):
    """Each rater sees 20 of 100 stimuli. Return the true RDM, and theirs."""
    truth = pdist(rng.normal(size=(100, 4)))
    values = truth + rng.normal(0, 1.4 * truth.std(), (n_raters, len(truth))) + rng.normal(0, offsets, (n_raters, 1))
    saw = rng.random((n_raters, 100)).argsort(1) < 20
    first, second = np.triu_indices(100, 1)
    return truth, RDMs(np.where(saw[:, first] & saw[:, second], values, np.nan), range(100), range(n_raters))


def scale_of(ratings):
    table = pd.DataFrame(ratings).rename_axis(index="participant", columns="stimulus").stack().dropna()
    return rating_rdms(table.rename("answer").reset_index(), is_scale=True)


@given(seeds)
def test_offsets_leave_no_trace_in_answers_without_noise(seed):
    rng = np.random.default_rng(seed)
    truth = pdist(rng.normal(size=(12, 3)))
    values = truth + rng.normal(0, 3, (6, 1))
    values[rng.random(values.shape) < 0.5] = np.nan
    found = RDMs(values, range(12), range(6)).mean().values[0]
    assert np.nanstd(found - truth) < 1e-6
    assert np.array_equal(np.isnan(found), np.isnan(values).all(0))


def test_offsets_go_where_no_two_raters_share_a_pair():
    rng = np.random.default_rng(0)
    truth = pdist(rng.normal(size=(40, 3)))
    rater_of_pair = rng.integers(6, size=len(truth))
    values = np.where(rater_of_pair == np.arange(6)[:, None], truth + rng.normal(0, 3, (6, 1)), np.nan)
    assert rsa(RDMs(values, range(40), range(6)), RDMs(truth, range(40), ["truth"]), 0, 0)["r"].item() > 0.98


def test_blocks_of_stimuli_that_different_raters_saw_keep_their_own_level():
    rng = np.random.default_rng(0)
    truth = pdist(rng.normal(size=(20, 3)) * np.repeat([1, 4], 10)[:, None])
    first, second = np.triu_indices(20, 1)
    saw = np.repeat([second < 10, first >= 10], 3, axis=0)
    values = np.where(saw, truth + rng.normal(0, 0.1, saw.shape), np.nan)
    assert np.nanmax(abs(RDMs(values, range(20), range(6)).mean().values[0] - truth)) < 0.3


@pytest.mark.parametrize("offsets", [0, 1.5])
def test_a_sampled_designs_reliability_is_the_share_of_true_variance(offsets):
    rng, estimated, true = np.random.default_rng(1), [], []
    for _ in range(25):
        truth, people = raters_of_some_stimuli(rng, 10, offsets)
        estimated.append(noise_ceiling(people).alpha)
        true.append(scipy_r(people.mean().values[0], truth) ** 2)
    assert np.mean(true) == pytest.approx(0.35, abs=0.03)  # what raters without offsets give
    assert np.mean(estimated) == pytest.approx(np.mean(true), abs=0.04)


def test_the_forecast_of_participants_reaches_its_target():
    rng = np.random.default_rng(2)
    truth = rng.normal(size=4950)
    complete = RDMs(truth + rng.normal(0, 2, (6, 4950)), range(100), range(6))
    # One person's reliability is 1/5, so 36 reach 0.9.
    assert ceilings.forecast_participants(complete, noise_ceiling(complete).alpha, 0.9) in range(33, 40)

    _, pilot = raters_of_some_stimuli(rng, 25, 1)
    needed = ceilings.forecast_participants(pilot, noise_ceiling(pilot).alpha, 0.8)
    truth, people = raters_of_some_stimuli(rng, needed, 1)
    assert scipy_r(people.mean().values[0], truth) ** 2 == pytest.approx(0.8, abs=0.06)


@pytest.mark.parametrize(("n_raters", "share_rated"), [(6, 1), (20, 1), (30, 0.2), (10, 0.25)])
def test_a_scales_reliability_is_the_share_of_true_variance(n_raters, share_rated):
    rng, estimated, true = np.random.default_rng(3), [], []
    for _ in range(12):
        truth = rng.normal(size=60)
        ratings = truth + rng.normal(0, 1.2, (n_raters, 60)) + rng.normal(0, 1, (n_raters, 1))
        people = scale_of(np.where(rng.random(ratings.shape) < share_rated, ratings, np.nan))
        true_rdm = RDMs(pdist(truth[:, None]), range(60), ["truth"])
        estimated.append(noise_ceiling(people).alpha)
        true.append(rsa(people, true_rdm, 0, 0)["r"].item() ** 2)
    assert np.mean(estimated) == pytest.approx(np.mean(true), abs=0.06)


def test_londons_exact_mean_ratings_reach_the_ceiling(shared):
    wide = pd.read_csv(shared / "london-faces" / "attractiveness_ratings.csv").filter(regex=r"^X?\d+$")
    people = scale_of(wide.sample(400, random_state=0).to_numpy(float))
    exact = RDMs(pdist(wide.mean().to_numpy()[:, None]), range(wide.shape[1]), ["means"])
    assert rsa(people, exact, 0, 0)["r"].item() == pytest.approx(noise_ceiling(people).alpha ** 0.5, abs=0.005)


def test_a_whole_export_is_refused_where_one_question_or_set_is_meant():
    table = pd.DataFrame({"participant": "p", "stimulus": list("abcabc"), "answer": range(6), "x": 0.0, "y": range(6)})
    with pytest.raises(UserError, match=r"more than one question \('age', 'trust'\)"):
        rating_rdms(table.assign(question=["age"] * 3 + ["trust"] * 3), is_scale=True)
    with pytest.raises(UserError, match="more than one set"):
        arrangement_rdms(table.assign(set=[1, 1, 1, 2, 2, 2]))
