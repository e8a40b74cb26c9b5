"""The cosine and the two whitened metrics: against rsatoolbox, and their tests against a plain recount."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rsatoolbox import rdm as toolbox
from rsatoolbox.util.pooling import pool_rdm
from scipy.spatial.distance import pdist, squareform

from analysis import RDMs, analyze, rsa, write_rdms
from analysis.rdm import pairs_of
from analysis.stats.ceilings import individual_bounds
from analysis.stats.fit import DrawSettings, fit_layers
from analysis.stats.metrics import METRICS, similarities
from analysis.stats.resampling import resamples, shuffles

IN_TOOLBOX = {"cosine": "cosine", "whitened-cosine": "cosine_cov", "whitened-pearson": "corr_cov"}
each_metric = pytest.mark.parametrize("metric", list(IN_TOOLBOX))


def distances(rng, n_rdms, n_stimuli):
    values = [pdist(rng.normal(size=(n_stimuli, 4))) * rng.uniform(0.5, 3) for _ in range(n_rdms)]
    return RDMs(values, [f"s{index:02}" for index in range(n_stimuli)], [f"r{index}" for index in range(n_rdms)])


def by_definition(x, y, metric):
    """Through the inverse of the distances' covariance, over the pairs that both have."""
    kept = ~np.isnan(x + y)
    identity = np.eye(len(squareform(x, checks=False)))
    contrasts = np.subtract(*identity[pairs_of(len(identity))[kept].T])
    covariance = (contrasts @ contrasts.T) ** 2 if "whitened" in metric else np.eye(kept.sum())
    both = np.array([x[kept], y[kept]])
    if "pearson" in metric:
        both -= both.mean(1, keepdims=True)
    products = both @ np.linalg.solve(covariance, both.T)
    return products[0, 1] / np.sqrt(products[0, 0] * products[1, 1])


@each_metric
def test_values_and_ceilings_agree_with_rsatoolbox(metric):
    rng = np.random.default_rng(0)
    people, models = distances(rng, 5, 9), distances(rng, 3, 9)
    method = IN_TOOLBOX[metric]

    def compare(first, second):
        return toolbox.compare(toolbox.RDMs(first), toolbox.RDMs(second), method)

    def pooled(values):
        return pool_rdm(toolbox.RDMs(values.copy()), method).dissimilarities

    np.testing.assert_allclose(
        similarities(people.values, models.values, metric), compare(people.values, models.values)
    )
    lower = [compare(row[None], pooled(np.delete(people.values, index, 0))) for index, row in enumerate(people.values)]
    upper = compare(people.values, pooled(people.values))
    assert individual_bounds(people, metric) == pytest.approx((np.mean(lower), upper.mean()), abs=1e-5)


@each_metric
@settings(max_examples=8, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999))
def test_missing_pairs_and_resamples_follow_the_definition(metric, seed):
    rng = np.random.default_rng(seed)
    x, *layers = values = distances(rng, 3, 9).values
    values[:2][rng.random((2, 36)) < 0.15] = np.nan
    expected = [by_definition(x, y, metric) for y in layers]
    np.testing.assert_allclose(similarities(values[:1], values[1:], metric)[0], expected)
    measured = ~np.isnan(x)
    of_measured = similarities(values[:1, measured], values[1:, measured], metric, ends=pairs_of(9)[measured])
    np.testing.assert_allclose(of_measured[0], expected)

    counts = resamples(list("abcdefghi"), 2, seed).astype(int)
    for drawn, found in zip(counts, METRICS[metric].cosine.resampled(x, values[1:], counts), strict=True):
        chosen = np.repeat(np.arange(9), drawn)
        squares = [squareform(row, checks=False) + np.diag(np.full(9, np.nan)) for row in values]
        target, *others = (squareform(square[np.ix_(chosen, chosen)], checks=False) for square in squares)
        np.testing.assert_allclose(found, [by_definition(target, y, metric) for y in others])


@each_metric
def test_p_is_the_share_of_shuffles_that_reach_the_cosine(metric):
    rng = np.random.default_rng(1)
    people, models = distances(rng, 4, 8), distances(rng, 2, 8)
    found = rsa(people, models, 99, 50, metric=metric)
    group = squareform(people.values.mean(0))
    shuffled = np.array([squareform(group[np.ix_(order, order)]) for order in shuffles(people.stimuli, 99, 0)])
    reached = similarities(shuffled, models.values, metric) >= found["r"].to_numpy() - 1e-9
    np.testing.assert_allclose(found["p"], (1 + reached.sum(0)) / 100)
    chance = similarities(shuffled, models.values, metric).mean(0)
    np.testing.assert_allclose(found.get("chance", 0), chance, atol=0.05)
    assert (found["ci_low"] < found["r"]).all() and (found["r"] < found["ci_high"]).all()


@pytest.mark.parametrize("metric", ["cosine", "whitened-cosine"])
def test_a_high_cosine_between_unrelated_rdms_is_no_evidence(metric):
    rng = np.random.default_rng(2)
    people, models = distances(rng, 12, 10), distances(rng, 200, 10)
    fit = fit_layers(people, models, DrawSettings(0, 0, 0, metric))
    assert fit.r_individual.min() > 0.3
    assert abs(fit.evidence().values.mean()) < 0.01

    one = squareform(people.values[0])
    shuffled = np.array([squareform(one[np.ix_(order, order)]) for order in shuffles(people.stimuli, 2000, 0)])
    row = fit.participants.index("r0")
    np.testing.assert_allclose(fit.chance[row], similarities(shuffled, models.values, metric).mean(0), atol=0.01)

    planted = RDMs(people.values + 2 * models.values[0], people.stimuli, people.labels)
    found = rsa(planted, models.pick("r0", "r1", "r2"), 199, 0, metric=metric)
    assert found["significant"].tolist() == [True, False, False]


def test_the_report_gives_chance_and_does_not_crown_a_model_for_being_flat(tmp_path):
    rng = np.random.default_rng(3)
    people, models = distances(rng, 8, 16), distances(rng, 2, 16)
    models.values[0] += 100
    write_rdms(people, tmp_path / "task.npz")
    write_rdms(models, tmp_path / "net.npz")
    (tmp_path / "study.toml").write_text(
        '[behavior.task]\nrdms = "task.npz"\n[networks.net]\nrdms = "net.npz"\n'
        '[analysis]\nmetric = "cosine"\npermutations = 99\nbootstraps = 99\n'
    )
    results = analyze(tmp_path, report=False)
    assert results.tables["paired"]["significant"].all() and not results.rsa["significant"].any()
    text = " ".join(results.sentences)
    assert "by chance" in text and "reliably better" not in text
