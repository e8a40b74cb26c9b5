"""Simulated studies whose truth is known: tests reject true nulls at their level, and intervals cover."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from analysis import RDMs, attribute_contrasts, paired_tests, partial_rsa, rsa
from tests.analysis.helpers import random_rdms

STUDIES = 400  # a rate of 5% then has an SE of 1.1%


def noisy(rng, space, count, noise):
    values = [pdist(space + rng.normal(0, noise, space.shape)) for _ in range(count)]
    return RDMs(values, range(len(space)), range(count))


def rejected(p_values):
    return np.mean(np.array(p_values) <= 0.05)


@pytest.mark.parametrize("metric", ["spearman", "rho-a", "tau-a"])
def test_rank_metrics_reject_a_true_null_at_their_level(metric):
    rng = np.random.default_rng(1)
    tables = [rsa(random_rdms(rng, 1, 10), random_rdms(rng, 3, 10), 99, 0, seed, metric) for seed in range(STUDIES)]
    assert 0.02 < rejected([table["p"][0] for table in tables]) < 0.08
    assert 0.02 < rejected([table["p_fwe"].min() for table in tables]) < 0.08


def test_contrasts_reject_a_true_null_at_their_level():
    rng, ids = np.random.default_rng(2), [f"s{number}" for number in range(20)]
    tables = []
    for seed in range(STUDIES):
        labels = pd.DataFrame({"kind": rng.choice(["a", "b", "c", ""], 20)}, ids)
        sets = [random_rdms(rng, 4, 10), random_rdms(rng, 4, 10, first=10)]
        tables.append(attribute_contrasts(sets, labels, 99, 0, seed))
    assert 0.02 < rejected([table["p"][0] for table in tables]) < 0.08
    assert 0.02 < rejected([table["p_fwe"].min() for table in tables]) < 0.08


def test_a_match_that_only_a_control_explains_is_rejected_at_the_level():
    rng, plain, partial = np.random.default_rng(3), [], []
    for seed in range(STUDIES):
        control = random_rdms(rng, 1, 16)
        target, model = (RDMs(control.values + random_rdms(rng, 1, 16).values, control.stimuli, "x") for _ in (0, 1))
        plain.append(rsa(target, model, 99, 0, seed)["p"].item())
        partial.append(partial_rsa(target, model, control, permutations=99, bootstraps=0, seed=seed)["p"].item())
    assert rejected(plain) > 0.8 and 0.02 < rejected(partial) < 0.08


@pytest.mark.parametrize(
    ("n_stimuli", "n_people", "metric"), [(12, 5, "pearson"), (40, 10, "pearson"), (20, 8, "spearman")]
)
def test_intervals_cover_the_mean_of_all_such_studies(n_stimuli, n_people, metric):
    rng, tables = np.random.default_rng(4), []
    for seed in range(STUDIES):
        space = rng.normal(size=(n_stimuli, 4))
        tables.append(rsa(noisy(rng, space, n_people, 1), noisy(rng, space, 1, 0.8), 0, 200, seed, metric))
    table = pd.concat(tables)
    assert ((table["ci_low"] < table["r"].mean()) & (table["r"].mean() < table["ci_high"])).mean() >= 0.93
    assert 0.9 < table["se"].mean() / table["r"].std() < 2


def test_paired_tests_keep_their_level_and_find_a_planted_difference():
    rng, fixed, picked, planted = np.random.default_rng(5), [], [], []
    for seed in range(STUDIES // 2):
        space = rng.normal(size=(30, 4))
        people, equals = noisy(rng, space, 12, 0.7), noisy(rng, space, 6, 0.5)
        fixed.append(paired_tests(people, equals, layer="0", bootstraps=200, seed=seed)["p"][0])
        picked.append(paired_tests(people, equals, bootstraps=200, seed=seed)["p_fwe"].min())
        planted.append(paired_tests(people, equals, noisy(rng, space, 1, 3), bootstraps=200, seed=seed)["p_fwe"][0])
    assert max(rejected(fixed), rejected(picked)) < 0.08 and rejected(planted) > 0.8
