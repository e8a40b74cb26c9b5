"""The Participants paragraph, and groups of participants."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import binom, ttest_ind, zscore
from scipy.stats import t as student

from analysis import RDMs, analyze
from analysis.behavior.answers import Collected
from analysis.behavior.kinds import Behavior
from analysis.compute.seeds import generator
from analysis.errors import UserError
from analysis.pipeline.groups import add_groups, by_cuts, median_cut
from analysis.pipeline.participants import read_people
from analysis.pipeline.sources import Sibling, load_inputs
from analysis.rdm import ScaleRDMs
from analysis.stats.group_contrasts import TESTS, group_contrasts
from analysis.study.file import load_study
from benchmarks.claims.group_studies import SCENARIOS
from benchmarks.claims.trial import rates

ABOUT = '[behavior.about]\nkind = "questionnaire"\nfile = "about.csv"\n'
WIDE = """participant,Age,Gender,Comments
a,20,Woman,I live at 5 Elm Street
b,30,woman,
c,40,Woman,Fine
d,50,Man,Fine
e,CONSENT_REVOKED,Man,Fine
f,60,Man,
g,Prefer not to say,Prefer not to answer,
"""


def grouped(folder, table, settings):
    (folder / "about.csv").write_text(table)
    (folder / "study.toml").write_text(ABOUT + settings)
    study = load_study(folder)
    inputs = load_inputs(study, {})
    people = read_people(study, {}, inputs)
    add_groups(study, people, inputs)
    found = {question: members.groupby(members, sort=False) for question, members in people.groups.items()}
    return {
        question: {group: "".join(sorted(rows.index)) for group, rows in groups} for question, groups in found.items()
    }, inputs.notes


def test_the_paragraph_describes_those_analysed_and_holds_no_free_text(tmp_path):
    (tmp_path / "about.csv").write_text(WIDE)
    (tmp_path / "study.toml").write_text(ABOUT + 'choices = ["gender"]')
    results = analyze(tmp_path, device="cpu")
    assert results.sentences == [
        "7 participants were analysed. Their mean age was 40.0 years (SD 15.8, range 20 to "
        "60); 1 preferred not to say and 1 gave no answer. For gender, they answered “Man” (3) and “Woman” (3); 1 "
        "preferred not to say."
    ]
    assert any("does not describe 'comments'" in note for note in results.notes)
    assert not any(b"Elm Street" in file.read_bytes() for file in results.folder.rglob("*") if file.is_file())


def test_everyone_who_was_recruited_counts_once(tmp_path):
    reasons = {"c": "screened_out", "d": "screened_out", "e": "expired", "f": "excluded (rushed)", "g": "active"}
    rows = [f"{name},age,{20 + 2 * number},{name not in reasons}" for number, name in enumerate("abcdefg")]
    (tmp_path / "about.csv").write_text("\n".join(["participant,question,answer,included", *rows]))
    (tmp_path / "study.toml").write_text("")
    behavior = Behavior(kind="questionnaire", file=tmp_path / "about.csv", scales=["age"])
    left_out = [{"participant": name, "reason": reason} for name, reason in reasons.items()]
    task = {"wave": 1, "included": 2, "left_out": left_out, "settings": {}, "table_sha256": None}
    collection = {"pool": "live", "tasks": {"about": task, "again": task}}
    results = analyze(tmp_path, collected={"about": Collected(behavior)}, collection=collection, report=False)
    assert results.sentences == [
        "Of 7 people who were recruited, 2 were screened out, 2 did not finish and 1 was excluded. That left 2 "
        "participants for the analysis. Their mean age was 21.0 years (SD 1.4, range 20 to 22)."
    ]


def test_groups_by_option_by_cut_and_by_lists_of_answers(tmp_path):
    table = WIDE.replace("CONSENT_REVOKED", "55")
    groups, notes = grouped(tmp_path, table, '[analysis]\ngroups = ["gender", "age"]')
    assert groups == {"gender": {"Man": "def", "Woman": "abc"}, "age": {"under 50": "abc", "50 and over": "def"}}
    assert "The groups by age leave out some participants: 1 gave no answer that belongs to a group." in notes
    groups, notes = grouped(tmp_path, table, "[analysis]\ngroups.age.cut = 30")
    assert groups == {} and "There are no groups by age: that takes two of at least 3 participants." in notes

    pets = {"a": "Cat", "b": "Cat Dog", "c": "Cat", "d": "Dog", "e": "Fish", "f": "Dog", "g": "Cat"}
    table = "participant,question,answer\n" + "".join(f"{p},pets,{pet}\n" for p in pets for pet in pets[p].split())
    groups, _ = grouped(tmp_path, table, '[analysis]\ngroups.pets.answers = { cats = "cat" }')
    assert groups == {"pets": {"cats": "abcg", "others": "def"}}
    groups, notes = grouped(tmp_path, table, '[analysis]\ngroups.pets.answers = { x = "Cat", y = ["Dog", "Fish"] }')
    assert groups == {"pets": {"x": "acg", "y": "def"}} and "1 gave answers of several groups" in notes[-1]


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (WIDE.replace("b,30", "b,thirty"), "", "about.csv, line 3: `age` is 'thirty'.* list it in `missing`"),
        (WIDE + "a,21,Woman,\n", "", "line 9: 'a' has a second row"),
        ("participant,question,answer\na,age,20\na,age,21\n", "", "line 3: 'a' has another number for 'age'"),
        (WIDE, 'choices = ["gendre"]', "`choices` has 'gendre', which nobody answered. Did you mean 'gender'"),
        (WIDE, '[analysis]\ngroups = "gendre"', "analysis.groups.gendre: .* Did you mean 'gender'"),
        (WIDE, "[analysis]\ngroups.gender.cut = 3", "not all answers are numbers"),
    ],
)
def test_a_faulty_table_or_grouping_is_refused(tmp_path, table, settings, message):
    with pytest.raises(UserError, match=message):
        grouped(tmp_path, table, settings)


@given(st.lists(st.integers(0, 6), min_size=2, max_size=30).filter(lambda numbers: len(set(numbers)) > 1))
def test_the_median_cut_is_the_most_even_one(numbers):
    series = pd.Series(numbers, dtype=float)
    groups = by_cuts(series, median_cut(series))
    lower, upper = (series[groups[groups == name].index] for name in groups.unique())
    assert lower.max() < upper.min()
    assert abs(len(lower) - len(upper)) == min(abs(2 * (series < cut).sum() - len(series)) for cut in set(numbers))


def test_the_measures_and_the_t_test_are_those_worked_out_by_hand():
    rng = generator("groups")
    stimuli = list("abcdefghij")
    kinds = np.array([*"xxxyyyzzz", ""])
    labels = pd.DataFrame({"kind": kinds}, index=stimuli)
    groups = pd.Series([*"AAAABBBBB"], index=[f"p{number}" for number in range(9)])
    distances = np.array([pdist(rng.normal(size=(10, 3))) for _ in groups])
    distances[np.arange(9), rng.integers(45, size=9)] = np.nan
    ratings = rng.normal(size=(9, 10))

    first, second = (kinds[end] for end in np.triu_indices(10, 1))
    labelled = (first != "") & (second != "")
    scores = zscore(distances, axis=1, nan_policy="omit")

    def mean(pairs):
        return np.nanmean(scores[:, labelled & pairs], axis=1)

    of_distances = [mean(first != second) - mean(first == second), *(mean((first == k) & (second == k)) for k in "xyz")]
    of_ratings = [ratings[:, kinds == k].mean(1) - ratings[:, (kinds != k) & (kinds != "")].mean(1) for k in "xyz"]
    cases = [(RDMs, distances, of_distances), (ScaleRDMs, ratings, of_ratings)]
    for make, answers, measures in cases:
        table = group_contrasts([make(answers, stimuli, groups.index)], labels, groups)
        values = np.column_stack(measures)
        oracle = ttest_ind(values[:4], values[4:], equal_var=False)
        assert table["mean"].to_numpy() == pytest.approx(values[:4].mean(0))
        assert table["p_participants"].to_numpy() == pytest.approx(oracle.pvalue)
        assert table["ci_low"].to_numpy() == pytest.approx(oracle.confidence_interval().low)


def test_the_jackknife_is_that_of_leaving_out_each_stimulus_in_turn():
    rng = generator("jackknife")
    stimuli = list("abcdefghij")
    labels = pd.DataFrame({"kind": list("xyxyxyxyyy")}, index=stimuli)
    groups = pd.Series([*"AAABBB"], index=[f"p{number}" for number in range(6)])
    ratings = ScaleRDMs(rng.normal(size=(6, 10)), stimuli, groups.index)
    # With everyone in a group alike up to a scale, z-scoring each person anew is z-scoring their group anew.
    views = [pdist(rng.normal(size=(10, 3))) for _ in "AB"]
    distances = RDMs(np.repeat(views, 3, axis=0) + rng.normal(0, 1e-5, (6, 45)), stimuli, groups.index)
    for people, dof in [(ratings, [3]), (distances, [9, 3, 5])]:
        table = group_contrasts([people], labels, groups)
        without = [people.over([kept for kept in stimuli if kept != gone]) for gone in stimuli]
        draws = np.array([group_contrasts([rest], labels, groups)["difference"] for rest in without])
        t = table["difference"].abs().to_numpy() / np.sqrt(9 * draws.var(0))
        assert table["p_stimuli"].to_numpy() == pytest.approx(2 * student.sf(t, dof), abs=1e-4)


@pytest.mark.filterwarnings("error")
@given(st.text("xy ", min_size=6, max_size=6), st.text("ABC", min_size=8, max_size=8), st.booleans(), st.integers(0, 9))
def test_the_order_of_the_groups_changes_only_signs_however_few_the_answers(kinds, members, is_rated, seed):
    rng = generator("few", seed)
    labels = pd.DataFrame({"kind": [kind.strip() for kind in kinds]}, index=list("abcdef"))
    groups = pd.Series(list(members), index=list("12345678")).sort_values()
    answers = rng.choice([1, 2, 3, np.nan], (8, 6 if is_rated else 15))
    people = (ScaleRDMs if is_rated else RDMs)(answers, labels.index, groups.index)
    forward, backward = (group_contrasts([people], labels, order) for order in (groups, groups[::-1]))
    assert sorted(forward["difference"]) == pytest.approx(sorted(-backward["difference"]))
    for column in TESTS:
        assert forward[column].between(0, 1).all()
        assert sorted(forward[column]) == pytest.approx(sorted(backward[column]))


def test_a_planted_own_race_effect_is_reported_the_right_way_round(tmp_path):
    (tmp_path / "study.toml").write_text(SCENARIOS["groups"].write(tmp_path, generator("own race"), True))
    results = analyze(tmp_path, device="cpu")
    text = " ".join(results.sentences)
    for own, other in [("east", "west"), ("west", "east")]:
        assert (
            f"“{own}” sees the stimuli whose origin is “{own}” as less like each other than the group “{other}”" in text
        )
    assert set(results.tables["group_attributes"].query("significant")["attribute"]) == {"origin"}
    assert results.rdms("task_home_west")["all"].labels == [f"task{number}" for number in range(20, 30)]
    assert (results.folder / "figures" / "groups.task.home.svg").is_file()


@pytest.mark.parametrize("name", ["groups-quirks", "groups-noise", "groups-ratings"])
def test_groups_that_differ_in_other_ways_are_rarely_said_to_differ_in_an_attribute(name):
    n_studies = 5
    rate, *_ = rates(SCENARIOS[name], False, n_studies).values()
    assert rate <= binom.ppf(0.95, n_studies, 0.05) / n_studies


def test_groups_are_made_within_each_condition_and_keep_the_names_of_their_sets(tmp_path):
    rng = generator("conditions and groups")
    sets_of = {person: ["one", "two"] if person in "abc" else ["two"] for person in "abcdef"}
    rows = [
        (person, condition, name, f"{name}{face}", "trust", rng.integers(1, 8))
        for person, names in sets_of.items()
        for name, condition, face in product(names, ["up", "down"], range(5))
    ]
    columns = ["participant", "condition", "set", "stimulus", "question", "answer"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "rate.csv", index=False)
    (tmp_path / "about.csv").write_text(WIDE)
    rate = '[behavior.rate]\nkind = "rating"\nfile = "rate.csv"\n[analysis]\ngroups = "gender"'
    (tmp_path / "study.toml").write_text(ABOUT + rate)
    study = load_study(tmp_path)
    inputs = load_inputs(study, {})
    add_groups(study, read_people(study, {}, inputs), inputs)
    sources = {source.name: source for source in inputs.sources}
    assert len(sources) == 6
    men = sources["rate_up_trust_gender_Man"]
    assert men.sibling == Sibling("rate_up_trust", "gender", "Man") and list(men.sets) == ["two"]
    assert men.sets["two"].ratings == pytest.approx(sources["rate_up_trust"].sets["two"].pick(*"def").ratings)
