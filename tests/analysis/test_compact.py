"""RDMs that keep only the answers give what a value for every participant and pair would give."""

import tracemalloc

import numpy as np
import pandas as pd
import pingouin
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

from analysis import RDMs, UserError, noise_ceiling, partial_rsa, rating_rdms, read_rdms, write_rdms
from analysis.behavior import size
from analysis.behavior.consensus import consensus_labels, rater_reliability
from analysis.behavior.quality import group_agreement
from analysis.behavior.raters import MEAN_RATINGS, UNKNOWN_RATERS
from analysis.pipeline import comparisons
from analysis.pipeline.geometry import add_correlations
from analysis.pipeline.outputs import Outputs
from analysis.pipeline.sources import Source
from analysis.rdm import (
    AnswerList,
    SampledRDMs,
    ScaleRDMs,
    choices,
    offsets,
    pair_count,
    pair_index,
    stack,
    stimuli_of_pairs,
)
from analysis.stats.ceilings import individual_bounds
from analysis.stats.contrasts import contrasts_of, with_participants
from analysis.stats.drawn_sums import resampled, shuffled, shuffled_ratings
from analysis.stats.fit import DrawSettings, fit_layers
from analysis.stats.resampling import resamples, shuffles
from analysis.stats.sums import ScoredLayers

QUICK = settings(max_examples=25, deadline=None, derandomize=True)


def ids(count):
    return [f"s{number:04}" for number in range(count)]


def sampled(rng, space, n_people, n_answers):
    """Each person judges random pairs, with noise and an offset."""
    truth = pdist(space)
    rater = np.arange(n_people).repeat(n_answers)
    pair = rng.integers(len(truth), size=len(rater))
    value = truth[pair] + rng.normal(size=n_people)[rater] + rng.normal(0, 0.5, len(rater))
    listed = AnswerList.averaged(rater, pair, value, (n_people, len(truth)))
    return SampledRDMs(listed, ids(len(space)), [f"p{number:03}" for number in range(n_people)])


def rated(rng, trait, n_people, n_answers, is_scale, replace=True):
    stimulus = np.concatenate([rng.choice(len(trait), n_answers, replace) for _ in range(n_people)])
    value = (trait[stimulus] + rng.normal(0, 0.7, len(stimulus))).round(1)
    columns = {
        "participant": [f"p{number:03}" for number in np.arange(n_people).repeat(n_answers)],
        "stimulus": np.array(ids(len(trait)))[stimulus],
        "answer": value if is_scale else np.digitize(value, [-0.5, 0.5]).astype(str),
    }
    return pd.DataFrame(columns)


def people_of(kind, rng, space, n_people):
    if kind == "pairs":
        return sampled(rng, space, n_people, len(space))
    n_answers, replace = (len(space), False) if kind.startswith("all") else (len(space) // 3 + 2, True)
    is_scale = kind.endswith("scale")
    return rating_rdms(rated(rng, space[:, 0], n_people, n_answers, is_scale, replace), is_scale)


def dense(people):
    return RDMs(people.values, people.stimuli, people.labels)


def assert_same(found, expected, atol=1e-9):
    np.testing.assert_allclose(found, expected, atol=atol, rtol=0)


@QUICK
@given(st.integers(2, 60))
def test_a_pairs_index_can_be_undone(n_stimuli):
    first, second = stimuli_of_pairs(np.arange(pair_count(n_stimuli)), n_stimuli)
    np.testing.assert_array_equal([first, second], np.triu_indices(n_stimuli, 1))
    np.testing.assert_array_equal(pair_index(second, first, n_stimuli), np.arange(len(first)))


@QUICK
@given(st.sampled_from(["pairs", "scale", "choice"]), st.integers(0, 999), st.data())
def test_cutting_picking_and_stacking_match_those_of_full_rdms(kind, seed, data):
    rng = np.random.default_rng(seed)
    people = people_of(kind, rng, rng.normal(size=(9, 2)), 5)
    stimuli = data.draw(st.lists(st.sampled_from([*people.stimuli, "absent"]), unique=True))
    labels = data.draw(st.lists(st.sampled_from(people.labels), unique=True))
    assert_same(people.over(stimuli).pick(*labels).values, dense(people).over(stimuli).pick(*labels).values)
    assert_same(people.square(-1), squareform(people.values[-1], checks=False))

    parts = [people.pick(*people.labels[:2]).over(people.stimuli[:2:-1]), people.pick(*people.labels[2:])]
    assert type(stack(parts)) is type(people)
    assert_same(stack(parts).values, stack([dense(part) for part in parts]).values)


def test_choices_stack_whichever_options_each_part_met():
    table = pd.DataFrame({"participant": list("aaabbb"), "stimulus": list("xyzxyz"), "answer": list("mmffnn")})
    parts = [rating_rdms(rows, is_scale=False) for _, rows in table.groupby("participant")]
    assert_same(stack(parts).values, [[0, 1, 1], [1, 1, 0]])


@pytest.mark.parametrize("kind", ["pairs", "choice", "all choice", "scale", "all scale"])
def test_every_statistic_matches_that_of_full_rdms(kind):
    rng = np.random.default_rng(0)
    space = rng.normal(size=(60, 3))
    people = people_of(kind, rng, space, 9)
    full = dense(people)
    if isinstance(people, ScaleRDMs):  # its group RDM is no mean of the raters'
        full.group_rdm = people.group_rdm
    else:
        assert_same(noise_ceiling(people).alpha, noise_ceiling(full).alpha)
    layers = np.array([pdist(space), pdist(space[:, :1])])
    layers[1, ::7] = np.nan
    model = RDMs(layers, ids(60), ["a", "b"]).over(people.stimuli)
    control = RDMs([pdist(space[:, 1:])], ids(60), ["c"])

    for metric in ("pearson", "spearman", "whitened-cosine"):
        assert_same(individual_bounds(people, metric), individual_bounds(full, metric))
        found, expected = (fit_layers(side, model, DrawSettings(9, 9, 0, metric)) for side in (people, full))
        for name in ("by_participant", "shuffles", "resamples", "left_out"):
            assert_same(getattr(found, name), getattr(expected, name), atol=1e-4)
    found, expected = (partial_rsa(side, model, control, permutations=9, bootstraps=9) for side in (people, full))
    pd.testing.assert_frame_equal(found, expected, atol=1e-6)
    labels = pd.DataFrame({"side": np.where(space[:, 0] > 0, "left", "right")}, ids(60)).iloc[5:]
    draws = DrawSettings(9, 9)
    group = contrasts_of([people.mean()], labels, draws)
    (found,), (expected,) = (with_participants(group, [side], labels, draws) for side in (people, full))
    assert_same(found.by_participant, expected.by_participant)
    assert_same(found.left_out, expected.left_out)


def weighted_r(x, y, weights):
    both = ~np.isnan(x + y)
    covariances = np.cov(x[both], y[both], aweights=weights[both])
    return covariances[0, 1] / np.sqrt(covariances[0, 0] * covariances[1, 1])


@pytest.mark.parametrize("n_stimuli", [30, 210])
@pytest.mark.parametrize(("x_share", "layer_share"), [(1, 1), (0.9, 0.9), (0.05, 1), (0.05, 0.8), (1, 0.1)])
def test_each_way_to_draw_gives_the_plain_correlation(n_stimuli, x_share, layer_share):
    rng = np.random.default_rng(1)
    x, *layers = rng.normal(size=(3, pair_count(n_stimuli)))
    x[rng.random(len(x)) > x_share] = np.nan
    layers[0][rng.random(len(x)) > layer_share] = np.nan
    layers[1][np.isnan(layers[0]) & (rng.random(len(x)) > 0.1)] = np.nan
    scored = ScoredLayers.standardized(np.array(layers))
    orders, counts = shuffles(ids(n_stimuli), 3, 0), resamples(ids(n_stimuli), 3, 0)
    ratings = np.where(rng.random(n_stimuli) > max(x_share, 0.7), np.nan, rng.normal(size=n_stimuli))
    square, ones = squareform(x, checks=False), np.ones(len(x))

    moved = [squareform(square[np.ix_(order, order)], checks=False) for order in orders]
    assert_same(shuffled(x, scored, orders), [[weighted_r(row, y, ones) for y in layers] for row in moved], 1e-5)
    moved = [pdist(ratings[order, None]) for order in orders]
    expected = [[weighted_r(row, y, ones) for y in layers] for row in moved]
    assert_same(shuffled_ratings(ratings, scored, orders), expected, 1e-5)
    weights = [squareform(np.outer(drawn, drawn), checks=False) for drawn in counts]
    assert_same(resampled(x, scored, counts), [[weighted_r(x, y, row) for y in layers] for row in weights], 1e-5)


@pytest.mark.parametrize("n_answers", [2, 10, 60])
def test_a_crowds_offsets_are_the_same_by_iteration(monkeypatch, n_answers):
    rng = np.random.default_rng(2)
    people = sampled(rng, rng.normal(size=(50, 2)), 300, n_answers)
    by_iteration = people.group_rdm(), noise_ceiling(people).alpha
    monkeypatch.setattr(offsets, "MAX_DIRECT_RATERS", 300)
    assert_same(by_iteration[0], people.group_rdm(), 1e-7)
    assert_same(by_iteration[1], noise_ceiling(people).alpha, 1e-7)


def test_a_crowds_offsets_may_be_kept_for_the_jackknife(monkeypatch):
    rng = np.random.default_rng(8)
    trait = rng.normal(size=120)
    people = rating_rdms(rated(rng, trait, 100, 50, is_scale=False), is_scale=False)
    model = RDMs([pdist(trait[:, None])], ids(120), ["truth"])
    exact = fit_layers(people, model, DrawSettings(0, 5))
    monkeypatch.setattr(choices, "MAX_REFITTED_PAIRS", 0)
    quick = fit_layers(people, model, DrawSettings(0, 5))
    assert_same(quick.r, exact.r)
    assert quick.uncertainty().se_participants == pytest.approx(exact.uncertainty().se_participants, rel=0.01)
    assert not np.array_equal(quick.left_out, exact.left_out)


@pytest.mark.parametrize("kind", ["pairs", "scale", "choice"])
def test_memory_follows_the_answers(kind, tmp_path):
    rng = np.random.default_rng(3)
    space = rng.normal(size=(600, 2))
    model = RDMs([pdist(space)], ids(600), ["truth"])
    tracemalloc.start()
    if kind == "pairs":
        people = sampled(rng, space, 300, 100)
    else:
        people = rating_rdms(rated(rng, space[:, 0], 300, 15, kind == "scale"), kind == "scale")
    fit = fit_layers(people, model, DrawSettings(5, 0))
    agreement = group_agreement([stack([people.pick(*people.labels[:100]), people.pick(*people.labels[100:])])])
    write_rdms(people, tmp_path / "people.npz")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert fit.r[0] > 0.1 and fit.r_individual[0] > 0.1 and len(agreement) == 300
    assert peak < 300 * model.values.nbytes / 10
    assert (tmp_path / "people.npz").stat().st_size < model.values.nbytes


@pytest.mark.parametrize("kind", ["pairs", "scale", "choice"])
@pytest.mark.parametrize("n_stimuli", [12, 300])
def test_files_list_the_answers_only_where_rdms_would_be_wasteful(kind, n_stimuli, tmp_path):
    rng = np.random.default_rng(4)
    people = people_of(kind, rng, rng.normal(size=(n_stimuli, 2)), 12)
    write_rdms(people, tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as arrays:
        assert ("rdms" in arrays) == (n_stimuli == 12)
    read = read_rdms(tmp_path / "a.npz", similarities=False)
    assert (read.stimuli, read.labels) == (people.stimuli, people.labels)
    assert_same(read.values, people.values)
    assert_same(read.group_rdm(), people.group_rdm())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"layout": "triples"}, "does not know"),
        ({"layout": "choices"}, "lacks 'options'"),
        ({"item": [0, 3]}, "`item` must hold whole numbers from 0 to 2"),
        ({"rater": [0.0, 0.5]}, "`rater` must hold whole numbers"),
        ({"value": [1.0]}, "one entry for each answer"),
        ({"value": [1.0, np.inf]}, "infinite"),
    ],
)
def test_a_damaged_list_of_answers_is_refused(change, message, tmp_path):
    arrays = {"layout": "pairs", "stimuli": ids(3), "labels": ["p"], "rater": [0, 0], "item": [0, 2], "value": [1, 2]}
    np.savez(tmp_path / "a.npz", **arrays | change)
    with pytest.raises(UserError, match=f"a.npz.*{message}"):
        read_rdms(tmp_path / "a.npz")


def test_ratings_without_raters_get_the_reliability_that_was_planted(tmp_path):
    rng = np.random.default_rng(5)
    trait = rng.normal(size=400)

    def study():
        answers = trait.repeat(8) + rng.normal(0, 1.5, 3200)
        table = pd.DataFrame({"participant": UNKNOWN_RATERS, "stimulus": np.repeat(ids(400), 8), "answer": answers})
        return table.sort_values("answer")  # the order of the rows must not matter

    table = study()
    people = rating_rdms(table, is_scale=True)
    means = table.groupby("stimulus", as_index=False)["answer"].mean()
    assert_same(people.group_rdm(), pdist(means[["answer"]]))
    others = [rating_rdms(study(), is_scale=True).group_rdm() for _ in range(5)]
    ceiling = noise_ceiling(people)
    assert ceiling.alpha == pytest.approx(np.corrcoef([people.group_rdm(), *others])[0, 1:].mean(), abs=0.06)
    assert ceiling.reliability == "split-ratings" and np.isnan(ceiling.lower)
    write_rdms(people, tmp_path / "a.npz")
    assert noise_ceiling(read_rdms(tmp_path / "a.npz")).alpha == pytest.approx(ceiling.alpha)
    assert np.isnan(noise_ceiling(rating_rdms(means.assign(participant=MEAN_RATINGS), is_scale=True)).alpha)


@pytest.mark.filterwarnings("ignore:The inplace keyword")
def test_a_crowd_gets_pingouins_alpha_and_icc():
    rng = np.random.default_rng(6)
    table = rated(rng, rng.normal(size=8), 260, 8, is_scale=True, replace=False).assign(question="trust")
    table["answer"] += rng.normal(0, 3, 260).repeat(8)
    found = rater_reliability(table).iloc[0]
    assert found["icc"] == pytest.approx(pingouin.intraclass_corr(table, "stimulus", "participant", "answer")["ICC"][4])
    for rows in (table, table.drop(index=range(0, len(table), 11))):
        alpha, _ = pingouin.cronbach_alpha(rows.pivot(index="stimulus", columns="participant", values="answer"))
        assert rater_reliability(rows)["alpha"].item() == pytest.approx(alpha)


def test_a_repeated_trial_is_no_second_rater():
    rows = [("a", 1), ("a", 3), ("a", 3), ("b", 1), ("c", 5)]
    table = pd.DataFrame(rows, columns=["participant", "answer"]).assign(stimulus="x", question="trust")
    found = consensus_labels(table).iloc[0]
    assert (found["label"], found["votes"], found["mean"]) == ("1", 3, pytest.approx((7 / 3 + 1 + 5) / 3))
    assert consensus_labels(table.assign(participant=UNKNOWN_RATERS))["votes"].item() == 5


def test_a_set_too_large_for_the_machine_is_refused_before_any_work(monkeypatch, tmp_path):
    monkeypatch.setattr(size, "machine_memory", lambda: 2e9)
    table = pd.DataFrame({"stimulus": range(14_000), "set": np.arange(14_000) % 2})
    size.require_room(table, ["stimulus"], tmp_path)
    with pytest.raises(UserError, match=r"14,000 stimuli.* has 2.0 GB of memory"):
        size.require_room(table.drop(columns="set"), ["stimulus"], tmp_path)


def test_group_rdms_are_correlated_in_portions_as_they_are_at_once(monkeypatch):
    rng = np.random.default_rng(7)
    names = ["e", "a", "d", "b", "c"]
    sources = [Source(name, "behavior", {"all": sampled(rng, rng.normal(size=(8, 2)), 3, 30)}) for name in names]
    at_once, in_portions = Outputs(), Outputs()
    add_correlations(at_once, sources)
    monkeypatch.setattr(comparisons, "MAX_PORTION_VALUES", 2 * pair_count(8))
    assert len(comparisons.in_portions(sources)) == 3
    add_correlations(in_portions, sources)
    pd.testing.assert_frame_equal(in_portions.tables()["correlations"], at_once.tables()["correlations"])
