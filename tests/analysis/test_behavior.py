import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

from analysis import arrangement_rdms, pairwise_rdms, rating_rdms
from analysis.behavior.adaptive import lift_the_weakest
from analysis.behavior.arrangement import combine_trials, trial_distances
from analysis.behavior.rating import pair_agreement
from benchmarks.adaptive import closest_pair_recovery


def test_an_arrangement_is_measured_in_diameters():
    table = pd.DataFrame({"participant": "p", "stimulus": ["b", "a", "c"], "x": [1, -1, 0], "y": [0, 0, 1]})
    rdms = arrangement_rdms(table)
    assert rdms.stimuli == ["a", "b", "c"]
    assert rdms.values[0] == pytest.approx([1, 0.5**0.5, 0.5**0.5])


@given(st.integers(0, 2**32 - 1))
def test_zoomed_trials_return_to_the_first_trials_scale(seed):
    rng = np.random.default_rng(seed)
    points, subset = rng.uniform(-0.7, 0.7, (9, 2)), rng.permutation(9)[:4]
    trials = [trial_distances(np.arange(9), points, 10), trial_distances(subset, points[subset] * 3, 10)]
    square = squareform(combine_trials(trials, 10), checks=False)
    assert square[:9, :9] == pytest.approx(squareform(pdist(points)) / 2, abs=2e-3)
    assert np.isnan(square[9, :9]).all()


def test_showings_of_a_pair_are_averaged_and_unseen_pairs_are_nan():
    rows = [("p", "a", "b", 10), ("p", "b", "a", 7), ("p", "a", "a", 1), ("q", "c", "a", 1)]
    rdms = pairwise_rdms(pd.DataFrame(rows, columns=["participant", "left", "right", "rating"]))
    np.testing.assert_allclose(rdms.values, [[1 / 6, np.nan, np.nan], [np.nan, 1, np.nan]])


def test_ratings():
    table = pd.DataFrame({"participant": list("pppqq"), "stimulus": list("abcab"), "answer": [1, 4, 1, 1, 2]})
    np.testing.assert_array_equal(rating_rdms(table, is_scale=True).values, [[3, 0, 3], [1, np.nan, np.nan]])
    np.testing.assert_array_equal(rating_rdms(table, is_scale=False).values, [[1, 0, 1], [1, np.nan, np.nan]])
    assert pair_agreement(table) == 0.5


def plain_lift_the_weakest(trials, n):
    """The method as it is written down, with no shortcuts."""
    evidence = np.zeros(n * (n - 1) // 2)
    for pairs, distances in trials:
        evidence[pairs] += distances**2
    estimate = combine_trials(trials, n)
    predicted, known = squareform(np.where(np.isnan(estimate), np.nanmedian(estimate), estimate)), squareform(evidence)

    def efficiency(subset):
        distances, before = (squareform(square[np.ix_(subset, subset)]) for square in (predicted, known))
        return (
            np.sum(np.exp(-10 * before) - np.exp(-10 * (before + (distances / distances.max()) ** 2)))
            / len(subset) ** 1.5
        )

    chosen = [int(side[evidence.argmin()]) for side in np.triu_indices(n, 1)]
    while len(chosen) < n:
        best = max(([*chosen, new] for new in range(n) if new not in chosen), key=efficiency)
        if len(chosen) >= 3 and efficiency(best) <= efficiency(chosen):
            break
        chosen = best
    return chosen


@given(st.integers(0, 2**32 - 1), st.integers(8, 12))
def test_the_next_adaptive_trial_is_the_methods_own(seed, shown):
    rng = np.random.default_rng(seed)
    trials = [
        trial_distances(rng.permutation(12)[:count], rng.uniform(-0.7, 0.7, (count, 2)), 12) for count in (shown, 5)
    ]
    assert lift_the_weakest(trials, 12, 12) == plain_lift_the_weakest(trials, 12)
    assert len(lift_the_weakest(trials, 12, 3)) == 3


def test_adaptive_trials_stop_with_enough_evidence():
    triangle = trial_distances(np.arange(3), np.array([[0, 1], [0.866, -0.5], [-0.866, -0.5]]), 3)
    assert lift_the_weakest([triangle], 3, 3) is None


def test_adaptive_trials_recover_close_pairs_better_than_random_ones():
    adaptive, at_random = np.array([closest_pair_recovery(seed) for seed in range(12)]).T
    assert adaptive.mean() > at_random.mean() + 0.05
    assert (adaptive > at_random).mean() > 0.8
