"""A metric is one record: its fast paths agree with its plain function, and a new one needs nothing else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from scipy.spatial.distance import squareform
from scipy.stats import kendalltau

from analysis import RDMs, UserError, analyze, load_study, noise_ceiling, partial_rsa, rsa, write_rdms
from analysis.stats.ceilings import RELIABILITIES, individual_bounds
from analysis.stats.metrics import METRICS, Metric, matched_similarities, similarities
from analysis.stats.resampling import shuffles
from tests.analysis.helpers import random_rdms, seeds


def gamma(x, y):
    """Goodman and Kruskal's. Without ties, it equals SciPy's tau."""
    agreement = np.sign(x[:, None] - x) * np.sign(y[:, None] - y)
    return agreement.sum() / abs(agreement).sum()


@pytest.fixture
def with_gamma(monkeypatch):
    monkeypatch.setitem(METRICS, "gamma", Metric("Goodman and Kruskal's gamma", "gamma", gamma))


# A whitened metric cannot compare pairs without knowing their stimuli. test_cosines.py has the cosines' own oracles.
@pytest.mark.parametrize("name", [name for name in METRICS if not name.startswith("whitened")])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=seeds)
def test_fast_paths_agree_with_the_plain_function(name, seed):
    rng = np.random.default_rng(seed)
    first, second = (random_rdms(rng, 3, 7, missing=0.2).values.round() for _ in range(2))
    second[0] = 1
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(METRICS, "plain", Metric("", "", METRICS[name].compare))
        expected = similarities(first, second, "plain")
    np.testing.assert_allclose(similarities(first, second, name), expected, atol=1e-12)
    np.testing.assert_allclose(matched_similarities(first, second, name), expected.diagonal(), atol=1e-12)


def test_plain_draws_give_what_the_matrix_products_give(monkeypatch):
    monkeypatch.setitem(METRICS, "plain", Metric("", "", METRICS["pearson"].compare))
    rng = np.random.default_rng(0)
    people, model, control = (random_rdms(rng, count, 10, missing=0.1) for count in (4, 2, 1))
    for analysis, sides in (rsa, [people, model]), (partial_rsa, [people, model, control]):
        fast, plain = (analysis(*sides, permutations=30, bootstraps=30, metric=name) for name in ("pearson", "plain"))
        pd.testing.assert_frame_equal(plain.drop(columns="metric"), fast.drop(columns="metric"))
    assert individual_bounds(people, "plain") == pytest.approx(individual_bounds(people, "pearson"))


def test_a_new_metric_is_tested_by_its_own_shuffles(with_gamma):
    rng = np.random.default_rng(1)
    people, model = random_rdms(rng, 3, 8), random_rdms(rng, 1, 8)
    found = rsa(people, model, 99, 20, metric="gamma").iloc[0]

    group, layer = squareform(people.values.mean(0)), model.values[0]
    observed = kendalltau(squareform(group), layer).statistic
    orders = shuffles(people.stimuli, 99, 0)
    null = np.array([kendalltau(squareform(group[np.ix_(order, order)]), layer).statistic for order in orders])
    assert found["r"] == pytest.approx(observed)
    assert found["p"] == (1 + (null >= observed - 1e-9).sum()) / 100
    assert found["ci_low"] < observed < found["ci_high"]


STUDY = """
[stimuli]
table = "stimuli.csv"
[behavior.people]
rdms = "people.npz"
[networks.net]
rdms = "net.npz"
[networks.pixels]
rdms = "pixels.npz"
[analysis]
metric = "gamma"
permutations = 10
bootstraps = 10
controls = ["pixels/l0"]
"""


def test_a_study_can_name_a_new_metric(with_gamma, tmp_path):
    rng = np.random.default_rng(3)
    people, net, pixels = (random_rdms(rng, count, 8) for count in (4, 2, 1))
    for name, rdms in {"people": people, "net": net, "pixels": pixels}.items():
        write_rdms(rdms, tmp_path / f"{name}.npz")
    pd.DataFrame({"stimulus": people.stimuli}).to_csv(tmp_path / "stimuli.csv", index=False)
    (tmp_path / "study.toml").write_text(STUDY)
    results = analyze(load_study(tmp_path), tmp_path / "out")

    expected = [kendalltau(people.values.mean(0), layer).statistic for layer in net.values]
    np.testing.assert_allclose(results.rsa.query("model == 'net'")["r"], expected)
    assert set(results.rsa["metric"]) == set(pd.read_csv(tmp_path / "out" / "partial.csv")["metric"]) == {"gamma"}
    assert results.ceilings["r_ceiling"].isna().all()  # alpha bounds only Pearson's r
    assert "Goodman and Kruskal" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")


def test_an_unknown_metric_is_an_error():
    values = np.arange(6.0)[None]
    with pytest.raises(UserError, match="Did you mean 'spearman'"):
        similarities(values, values, "spearmann")


def test_rdms_can_bring_their_own_group_rdm_and_reliability(monkeypatch):
    class MedianRDMs(RDMs):
        reliability_method = "stated"

        def group_rdm(self, *, rows=slice(None)):
            return np.median(self.values[rows], axis=0)

    monkeypatch.setitem(RELIABILITIES, "stated", lambda people, seed: 0.64)
    rng = np.random.default_rng(2)
    plain, model = random_rdms(rng, 5, 8), random_rdms(rng, 1, 8)
    people = MedianRDMs(plain.values, plain.stimuli, plain.labels)
    expected = np.corrcoef(np.median(plain.values, axis=0), model.values[0])[0, 1]
    assert rsa(people, model, 0, 0)["r"].item() == pytest.approx(expected)
    assert noise_ceiling(people).r_ceiling == pytest.approx(0.8)
