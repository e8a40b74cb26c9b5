"""Decoding and reweighting against plain loops, and on null data."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from analysis.brain.decoding import decode, half_splits
from analysis.brain.patterns import gather_patterns
from analysis.brain.reweighting import COMPONENTS, PENALTIES, reweight
from analysis.brain.reweighting_draws import summed_draws
from analysis.compute.runner import Runner
from analysis.stats.fit import DrawSettings
from analysis.stats.resampling import resamples, shuffles
from tests.brain.plain import pearson, small_study, subject_rdms


def prepared(patterns, ids):
    return gather_patterns(lambda subject: (patterns[subject], ids, ""), len(patterns), ids, patterns.shape[2])


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
@settings(max_examples=12)
@given(st.integers(0, 999), st.integers(2, 5), st.sampled_from([0, 1000]), st.sampled_from(["cpu", "cpu:0"]))
def test_decoding_equals_a_plain_loop(seed, subjects, baseline, device):
    patterns, ids, neighborhoods, _ = small_study(seed, subjects, vertices=12)
    patterns += baseline * np.random.default_rng(seed).uniform(0.5, 1.5, (subjects, 1, 12))
    patterns[0, :, 5] = np.nan
    schemes = half_splits(subjects, seed), np.eye(subjects, dtype=bool)
    expected = np.zeros((2, 12))
    for accuracy, splits in zip(expected, schemes, strict=True):
        for tested in splits:
            first, second = np.nanmean(patterns[tested], 0), np.nanmean(patterns[~tested], 0)
            for centre, vertices in enumerate(neighborhoods):
                vertices = vertices[~np.isnan(first + second)[0, vertices]]
                distances = cdist(first[:, vertices], second[:, vertices], "correlation")
                accuracy[centre] += (distances > np.diag(distances)[:, None]).sum() / (14 * 13) / len(splits)
    one_pair = 1 / (14 * 13) / subjects  # rounding may turn one near tie
    assert_allclose(
        decode(prepared(patterns, ids), neighborhoods, schemes, Runner(device)), expected, atol=1.01 * one_pair
    )


def test_splits_are_halves():
    assert half_splits(21, 0).shape == (100, 21)
    assert set(half_splits(21, 0).sum(1)) == {10}
    assert len(np.unique(half_splits(6, 0), axis=0)) == 20


def reweighted_r(runs, neighborhoods, gram, ids, device="cpu"):
    everywhere = {"all": np.ones(len(neighborhoods), bool)}
    return reweight(runs, neighborhoods, gram, ids, Runner(device), everywhere, DrawSettings(0, 0)).r


def plain_prediction(x, y, train, test, settings):
    """Yield the prediction of each (components, penalty)."""
    centred = x - x[train].mean(0)
    u, s, _ = np.linalg.svd(centred[train].T @ (y[train] - y[train].mean(0)), full_matrices=False)
    components = centred @ u[:, s > 1e-6 * s[0]]
    for count, penalty in settings:
        yield Ridge(penalty).fit(components[train, :count], y[train]).predict(components[test, :count])


@pytest.mark.parametrize(("device", "n_features", "n_vertices"), [("cpu", 60, 12), ("cpu:0", 4, 7)])
def test_reweighting_equals_a_grid_search_on_the_features(device, n_features, n_vertices):
    rng, run_of = np.random.default_rng(n_features), np.repeat([0, 1, 2], [11, 12, 9])
    x = 3 + rng.normal(size=(32, 4)) @ rng.normal(size=(4, n_features)) + rng.normal(size=(32, n_features))
    patterns = x @ rng.normal(size=(n_features, n_vertices)) / n_features + rng.normal(size=(3, 32, n_vertices))
    patterns += rng.normal(size=n_vertices)
    y, grid = patterns.mean(0), [(n, penalty) for n in COMPONENTS[n_vertices + 5 > COMPONENTS] for penalty in PENALTIES]
    expected = []
    for run in range(3):
        scores = np.zeros(len(grid))
        for inner in {0, 1, 2} - {run}:
            guesses = plain_prediction(x, y, (run_of != run) & (run_of != inner), run_of == inner, grid)
            scores += [r2_score(y[run_of == inner], guess, multioutput="variance_weighted") for guess in guesses]
        (guess,) = plain_prediction(x, y, run_of != run, run_of == run, [grid[scores.argmax()]])
        observed = subject_rdms(patterns[:, run_of == run], np.arange(n_vertices)).mean(0)
        expected.append(pearson(pdist(guess, "correlation"), observed))

    ids = np.array([f"{number:02}" for number in range(32)])
    runs = [prepared(patterns, ids.tolist()).of_stimuli(ids[run_of == run].tolist()) for run in range(3)]
    r = reweighted_r(runs, [np.arange(n_vertices)], (x @ x.T)[::-1, ::-1], ids[::-1].tolist(), device)
    assert_allclose(r[:, 0], expected, atol=1e-5)


def test_both_sit_at_chance_on_null_data_and_pass_over_flat_searchlights():
    rng, ids = np.random.default_rng(0), [f"{number:02}" for number in range(48)]
    values, x = rng.normal(size=(4, 48, 1600)), rng.normal(size=(48, 200))
    values[..., :8] = 5
    patterns, neighborhoods = prepared(values, ids), list(np.arange(1600).reshape(-1, 8))
    accuracy = decode(patterns, neighborhoods, [half_splits(4, 0), np.eye(4, dtype=bool)], Runner())
    r = reweighted_r([patterns.of_stimuli(ids[run::4]) for run in range(4)], neighborhoods, x @ x.T, ids).mean(0)
    for found, chance in ((accuracy[0], 0.5), (accuracy[1], 0.5), (r, 0)):
        assert np.isnan(found[0])
        assert abs(found[1:].mean() - chance) < 3 * found[1:].std() / np.sqrt(199)


@settings(max_examples=10)
@given(st.integers(0, 999))
def test_a_held_out_runs_shuffles_and_resamples_equal_a_plain_loop(seed):
    patterns, ids, _, _ = small_study(seed, stimuli=9)
    measured, predicted = np.random.default_rng(seed).random((2, 3, 36))

    def summed(measured_rows, predicted_rows):
        first, second = np.triu_indices(9, 1)
        total = 0
        for x, y in zip(map(squareform, measured), map(squareform, predicted), strict=True):
            y[np.diag_indices(9)] = np.nan  # a stimulus and its own copy
            sides = x[measured_rows[first], measured_rows[second]], y[predicted_rows[first], predicted_rows[second]]
            total += pearson(*sides)
        return total

    same, drawn = np.arange(9), [np.repeat(np.arange(9), counts) for counts in resamples(ids, 4, seed)]
    expected = [summed(order, same) for order in [same, *shuffles(ids, 5, seed)]] + [summed(d, d) for d in drawn]
    sums, counts = summed_draws(measured, predicted, prepared(patterns, ids), DrawSettings(5, 4, seed))
    assert_allclose(sums, expected, atol=1e-4)
    assert counts.tolist() == [3] * 10
