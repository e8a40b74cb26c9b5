"""The embedding of triplets, its RDMs and the models' accuracy, against planted truths and plain loops."""

import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.spatial.distance import pdist, squareform
from scipy.special import log_softmax
from scipy.stats import binom

from analysis import analyze, noise_ceiling, triplet_embedding, write_rdms
from analysis.behavior.answers import read_answers
from analysis.behavior.kinds import Behavior
from analysis.behavior.triplets.accuracy import ceiling_credit, model_credit
from analysis.behavior.triplets.choices import choices_of
from analysis.behavior.triplets.likelihood import Likelihood
from analysis.behavior.triplets.rdms import TripletRDMs
from analysis.datasets.synthetic.triplets import random_triplets, simulated_choices
from analysis.errors import UserError
from analysis.io.stimuli import load_stimuli
from analysis.rdm import RDMs, stack
from benchmarks.claims.trial import rates
from benchmarks.claims.triplet_studies import SCENARIOS

RULES = st.sampled_from(["odd", "match"])
SEEDS = st.integers(0, 10**6)
THEIR_COLUMNS = {"participant": "worker_id", "first": "Center", "second": "Left", "third": "Right", "choice": "Answer"}


def planted(rule, n_stimuli, n_trials, *, n_people=6, dimensions=3, scale=1.5, seed=0):
    rng = np.random.default_rng(seed)
    ids = [f"s{number:02}" for number in range(n_stimuli)]
    space = pd.DataFrame(rng.normal(0, scale, (n_stimuli, dimensions)), ids)
    table = simulated_choices(space, random_triplets(n_stimuli, n_trials, rng), rule, rng)
    return space, table.assign(participant=[f"p{trial % n_people}" for trial in range(n_trials)])


def offers(row, rule):
    """Return the pairs on offer in a row of a table, and the one that its choice kept."""
    if rule == "match":
        return [(row.first, row.second), (row.first, row.third)], (row.first, row.choice)
    pairs = list(combinations([row.first, row.second, row.third], 2))
    return pairs, next(pair for pair in pairs if row.choice not in pair)


def predicted(coordinates, table):
    sample, chosen = coordinates.loc[table["first"]].to_numpy(), coordinates.loc[table["choice"]].to_numpy()
    other = coordinates.loc[table["second"].where(table["choice"] != table["second"], table["third"])].to_numpy()
    return (np.linalg.norm(sample - chosen, axis=1) < np.linalg.norm(sample - other, axis=1)).mean()


@given(RULES, SEEDS)
def test_the_loss_and_its_gradient_are_those_of_the_formula(rule, seed):
    space, table = planted(rule, 5, 40, dimensions=2, seed=seed)
    distances = pd.DataFrame(squareform(pdist(space)), space.index, space.index)
    expected = []
    for row in table.itertuples():
        pairs, kept = offers(row, rule)
        expected.append(-log_softmax([-distances.at[pair] for pair in pairs])[pairs.index(kept)])
    likelihood = Likelihood(choices_of(table, rule))
    loss, gradient = likelihood.loss_and_gradient(space.to_numpy())
    assert likelihood.trial_losses(space.to_numpy()) == pytest.approx(expected)
    assert loss == pytest.approx(sum(expected))
    numeric = approx_fprime(space.to_numpy().ravel(), lambda x: likelihood.loss_and_gradient(x.reshape(5, 2))[0], 1e-7)
    assert gradient.ravel() == pytest.approx(numeric, abs=1e-3)


@pytest.mark.parametrize("rule", ["odd", "match"])
def test_a_planted_space_is_found_with_its_dimensions_and_its_scale(rule):
    space, table = planted(rule, 30, 15_000)
    found = triplet_embedding(table, rule=rule)
    assert list(found.index) == list(space.index) and found.shape[1] in {3, 4}
    assert np.corrcoef(pdist(found), pdist(space))[0, 1] > 0.98
    assert pdist(found).mean() == pytest.approx(pdist(space).mean(), rel=0.1)
    assert found.var().is_monotonic_decreasing
    assert found.equals(triplet_embedding(table, rule=rule))


def test_guesses_get_a_strong_penalty_and_no_reliability():
    _, table = planted("odd", 20, 3000, scale=0)
    found = triplet_embedding(table, rule="odd", dimensions=5)
    assert found.attrs["penalty"] > 1 and found.attrs["held_out_accuracy"] == pytest.approx(1 / 3, abs=0.06)
    assert abs(noise_ceiling(TripletRDMs.of(choices_of(table, "odd"))).alpha) < 0.3


def test_numbers_as_ids_and_a_tiny_table_keep_their_shape():
    table = pd.DataFrame({"first": [1, 2, 10], "second": [2, 10, 1], "third": [10, 1, 2], "choice": [10.0, 10, None]})
    found = triplet_embedding(table, rule="odd", dimensions=4)
    assert found.index.tolist() == [1, 2, 10] and found.shape == (3, 4)
    assert pdist(found).argmin() == 0


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        (lambda table: table, {"rule": "od"}, "Did you mean 'odd'"),
        (lambda table: table, {"rule": "match"}, "the second or the third"),
        (lambda table: table, {"dimensions": 0}, "whole number"),
        (lambda table: table, {"penalty": -1}, "above 0"),
        (lambda table: table.drop(columns="third"), {}, "no column `third`"),
        (lambda table: table.assign(choice="nobody"), {}, "its choice is 'nobody'"),
        (lambda table: table[:0], {}, "No row"),
        (lambda table: pd.concat([table, table + "x"]), {}, "No chain of trials"),
        (lambda table: table.assign(condition=table["participant"]), {}, "conditions"),
    ],
)
def test_a_table_that_cannot_be_fitted_says_why(change, options, words):
    with pytest.raises(UserError, match=words):
        triplet_embedding(change(planted("odd", 6, 60)[1]), **{"rule": "odd"} | options)


@given(RULES, SEEDS)
def test_own_rdms_and_a_models_credit_equal_plain_counts(rule, seed):
    space, table = planted(rule, 6, 60, n_people=2, seed=seed)
    choices = choices_of(table, rule)
    known = list(space.index[:0:-1])  # the model lacks a stimulus, and has another order
    model = np.random.default_rng(seed).integers(3, size=10).astype(float)  # with ties
    square = pd.DataFrame(squareform(model), known, known)
    votes, credit = [], []
    for row in table.itertuples():
        pairs, kept = offers(row, rule)
        votes += [(row.participant, *sorted(pair), pair != kept) for pair in pairs]
        if "s00" in (row.first, row.second, row.third):
            credit.append(np.nan)
            continue
        closest = [pair for pair in pairs if square.at[pair] == min(square.at[other] for other in pairs)]
        credit.append((kept in closest) / len(closest))
    assert model_credit(choices, model, known) == pytest.approx(credit, nan_ok=True)

    shares = pd.DataFrame(votes).groupby([0, 1, 2])[3].mean()
    rdms = TripletRDMs.of(choices).over([*known, "absent"])
    for row, person in enumerate(rdms.labels):
        expected = [shares.get((person, *sorted(pair)), np.nan) for pair in combinations(rdms.stimuli, 2)]
        assert rdms.values[row] == pytest.approx(expected, nan_ok=True)


def test_the_ceiling_goes_by_other_people_and_brackets_the_true_model():
    rows = [(f"p{person}", "a", "b", "c", choice) for person, choice in [*enumerate("bbbcc"), (4, "c"), (4, "c")]]
    table = pd.DataFrame([*rows, ("p0", "b", "a", "c", "a")], columns=["participant", *list(THEIR_COLUMNS)[1:]])
    lower, upper = ceiling_credit(choices_of(table, "match"))
    assert lower == pytest.approx([0, 0, 0, 0.5, 0, 0, 0, np.nan], nan_ok=True)
    assert upper == pytest.approx([0, 0, 0, 1, 1, 1, 1, np.nan], nan_ok=True)

    space, table = planted("odd", 20, 12_000, n_people=100)
    choices = choices_of(table, "odd")
    lower, upper = ceiling_credit(choices)
    true = model_credit(choices, pdist(space), list(space.index))[~np.isnan(upper)]
    assert np.nanmean(lower) < true.mean() < np.nanmean(upper)


@pytest.mark.parametrize("rule", ["odd", "match"])
def test_the_group_rdm_is_the_embedding_also_after_cutting_and_stacking(rule):
    _, table = planted(rule, 12, 600)
    whole = TripletRDMs.of(choices_of(table, rule))
    assert whole.group_rdm() == pytest.approx(pdist(triplet_embedding(table, rule=rule)))
    some = ["s07", "absent", "s02", "s05"]
    assert whole.over(some).group_rdm() == pytest.approx(whole.mean().over(some).values[0], nan_ok=True)

    table = table[(table["participant"] != "p0") | (table != "s00").all(axis=1)].sort_values("participant")
    parts = [TripletRDMs.of(choices_of(rows, rule)) for _, rows in table.groupby("participant")]
    direct = TripletRDMs.of(choices_of(table[table["participant"].isin(["p0", "p3"])], rule))
    picked = stack(parts).pick("p0", "p3")
    assert picked.values == pytest.approx(direct.values, nan_ok=True)
    assert picked.group_rdm() == pytest.approx(direct.group_rdm())


def test_stimuli_that_no_trials_link_have_no_distance():
    _, table = planted("odd", 5, 100)
    rdms = TripletRDMs.of(choices_of(pd.concat([table, table + "x"]), "odd"))
    is_other = np.array([stimulus.endswith("x") for stimulus in rdms.stimuli])
    assert (np.isnan(rdms.mean().square()) == (is_other[:, None] != is_other)).all()


def test_the_reliability_is_the_share_of_the_rdm_that_is_true():
    gaps = []
    for seed in range(4):
        space, table = planted("odd", 30, 900, n_people=10, dimensions=4, scale=1, seed=seed)
        rdms = TripletRDMs.of(choices_of(table, "odd"))
        gaps.append(noise_ceiling(rdms).alpha - np.corrcoef(rdms.group_rdm(), pdist(space))[0, 1] ** 2)
    assert abs(np.mean(gaps)) < 0.08


@pytest.mark.parametrize("name", ["triplet-layers", "triplet-one", "triplet-guessing"])
def test_false_claims_are_rare_and_a_planted_effect_is_claimed(name):
    for claim, rate in rates(SCENARIOS[name], False, 8).items():
        assert rate <= binom.ppf(0.99, 8, 0.05) / 8, claim
    assert rates(SCENARIOS[name], True, 1)["A model matches"] == 1


def read(tmp_path, rows, **settings):
    file = tmp_path / "trials.csv"
    file.write_text("participant,first,second,third,choice\n" + "".join(f"p,{row}\n" for row in rows))
    behavior = Behavior(kind="triplet", file=file, **settings)
    return read_answers(file, behavior, load_stimuli(None, None))


def test_a_choice_is_an_id_a_file_or_a_column_and_missed_and_catch_trials_are_left_out(tmp_path):
    rows = ["a.jpg,b.jpg,c.jpg,c.jpg", "a,b,c,Second", "a,b,c,", "a,b,c,NA", "a,b,c,slow", "a,a,c,a", "a,b,none,none"]
    assert read(tmp_path, rows, rule="match", missing=["slow"])["choice"].tolist() == ["c", "b", "none"]
    assert len(read(tmp_path, ["a,b,c,c"] * 60, rule="odd")) == 60  # the odd one may always be listed last


@pytest.mark.parametrize(
    ("rows", "rule", "words"),
    [
        (["a,b,c,c"], None, "need a `rule`"),
        (["a,b,c,c", "a,b,c,d"], "odd", "line 3: the choice 'd' is none of"),
        (["a,b,c,c", "a,b,c,a"], "match", "line 3: the choice is `first`"),
        (["a,b,c,c", "a,b,c,b"] * 30, "odd", 'Write rule = "match"'),
    ],
)
def test_a_file_that_does_not_fit_its_rule_is_refused(tmp_path, rows, rule, words):
    with pytest.raises(UserError, match=words):
        read(tmp_path, rows, rule=rule)


@pytest.mark.parametrize("dimensions", [10, None])
def test_the_real_faces_embedding_predicts_their_test_trials(shared, dimensions):
    table = pd.read_csv(shared / "face-triplets" / "trials.csv")
    table = table.rename(columns={theirs: ours for ours, theirs in THEIR_COLUMNS.items()})
    coordinates = triplet_embedding(table[table["sampleSet"] == "train"], rule="match", dimensions=dimensions)
    assert predicted(coordinates, table[table["sampleSet"] == "test"]) >= 0.735


def test_the_real_faces_run_from_their_own_columns(shared, tmp_path):
    shutil.copytree(shared / "face-triplets", tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)
    tmp_path.chmod(0o700)
    labels = pd.read_csv(tmp_path / "stimuli.csv", index_col="stimulus")
    expression = (pdist(pd.get_dummies(labels["expression"])) > 0).astype(float)
    write_rdms(RDMs([expression], labels.index, ["expression"]), tmp_path / "labels.npz")
    columns = ", ".join(f'{ours} = "{theirs}"' for ours, theirs in THEIR_COLUMNS.items())
    (tmp_path / "study.toml").write_text(
        '[stimuli]\ntable = "stimuli.csv"\n[networks.labels]\nrdms = "labels.npz"\n[behavior.faces]\n'
        f'kind = "triplet"\nrule = "match"\nfile = "trials.csv"\ncolumns = {{ {columns} }}\n'
    )
    results = analyze(tmp_path, device="cpu")
    summary, scored = results.tables["triplets"].iloc[0], results.tables["triplet_accuracy"].iloc[0]
    assert (summary["participants"], summary["stimuli"], summary["trials"]) == (39, 36, 39_468 - 2234)  # less checks
    assert results.ceilings["alpha"].item() > 0.9 and results.rsa["significant"].item()

    trials = pd.read_csv(tmp_path / "trials.csv").query("sampleAlg != 'check'")
    sample, left, right, chosen = (trials[key].map(labels["expression"]) for key in list(THEIR_COLUMNS.values())[1:])
    credit = (chosen == sample).astype(float).where((left == sample) != (right == sample), 0.5)
    assert scored["accuracy"] == pytest.approx(credit.groupby(trials["worker_id"]).mean().mean())
    assert scored["accuracy_repeated"] < scored["ceiling_lower"] < scored["ceiling_upper"]
    assert any(f"{scored['accuracy']:.1%} by labels/expression" in sentence for sentence in results.sentences)
    assert (results.folder / "figures" / "dimensions.faces.svg").exists()
