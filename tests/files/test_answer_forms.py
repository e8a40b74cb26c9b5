"""Tables of answers as labs keep them give the clean table's result, or a message with the cause."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis import RDMs, UserError, consensus_labels, propose_groups, rater_reliability, read_rdms, write_rdms
from analysis.behavior.answers import read_answers
from analysis.io.stimuli import load_stimuli
from analysis.pipeline.networks import check_networks
from tests.helpers import run

RATING = '[behavior.a]\nkind = "rating"\nfile = "t.csv"\n'
PAIRWISE = '[behavior.a]\nkind = "pairwise"\nfile = "t.csv"\n'


def ratings(answers, **columns):
    stimuli = [f"s{number}" for number in range(len(answers))]
    table = {"participant": "p", "stimulus": stimuli, "question": "q", "answer": answers}
    return pd.DataFrame(table | columns).to_csv(index=False)


@pytest.fixture
def labels_of(inputs_of):
    def labels_of(table, keys=""):
        rated = inputs_of(RATING + keys, t=table).ratings["a"]
        return consensus_labels(rated.table, rated.choices)

    return labels_of


@pytest.mark.parametrize("keys", ["", 'choices = ["q"]', 'missing = ["-99"]'])
@pytest.mark.parametrize("mark", ["NA", "NaN", "#N/A", "NULL"])
def test_a_mark_for_no_answer_is_no_choice(labels_of, mark, keys):
    table = ratings([mark, mark, "male", "female"], participant=list("pqrp"), stimulus=list("aaab"))
    assert labels_of(table, keys)[["label", "votes"]].to_numpy().tolist() == [["male", 1], ["female", 1]]


def test_keys_and_codes_say_which_answers_are_missing(labels_of):
    assert labels_of(ratings(["EU", "NA", "n/a"]))["label"].tolist() == ["EU", "NA"]
    keys = 'choices = ["q"]\nnot_missing = ["N/A"]'
    assert labels_of(ratings(["Yes", "N/A", "NA"]), keys)["label"].tolist() == ["Yes", "N/A"]
    assert labels_of(ratings(["1", "-99", "Unsure", "3"]), 'missing = [-99, "unsure"]')["mean"].tolist() == [1, 3]


def test_a_mark_for_no_answer_is_no_choice_in_python_either():
    answers = pd.DataFrame({"participant": list("pqr"), "stimulus": "a", "question": "q", "answer": ["NA", "NA", "m"]})
    assert consensus_labels(answers)["label"].item() == "m" and rater_reliability(answers)["raters"].item() == 1
    assert consensus_labels(answers, ["q"])["label"].item() == "NA"
    with pytest.raises(UserError, match="no column 'question'"):
        consensus_labels(answers.drop(columns="question"))


def test_groups_are_not_chosen_by_a_clarity_of_other_stimuli():
    labels = pd.DataFrame({"sex": "f"}, ["01", "02", "03", "04"])
    with pytest.raises(UserError, match="no stimulus in common"):
        propose_groups(labels, 1, 3, 3, pd.Series([0.1, 0.9, 0.8, 0.7], [1, 2, 3, 4]))


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    form=st.sampled_from(["{0} ({1})", "{0} - {1}", "{0}={1}", "{0}: {1}", "{0}. {1}", "{0} {1}", "{1} ({0})"]),
    lowest=st.sampled_from([-3, 0, 1]),
    steps=st.lists(st.integers(0, 6), max_size=6),
)
def test_a_scale_with_words_at_its_ends_is_a_scale(labels_of, form, lowest, steps):
    points = [lowest + step for step in [0, 3, 6, *steps]]
    ends = {lowest: "not at all", lowest + 6: "très"}
    answers = [form.format(point, ends[point]) if point in ends else point for point in points]
    assert labels_of(ratings(answers))["mean"].tolist() == points


def test_the_ends_of_a_pairwise_scale_may_have_words(inputs_of):
    table = "participant,left,right,rating\np,a,b,1 (different)\np,a,c,10 (the same)\np,b,c,NA"
    np.testing.assert_array_equal(inputs_of(PAIRWISE, t=table).sources[0].sets["all"].values, [[1, 0, np.nan]])


def test_numbers_that_all_have_words_may_be_a_scale_or_categories(labels_of):
    table = ratings(["1 (low)", "2 (middling)", "3 (high)"])
    with pytest.raises(UserError, match="List the question in `scales` or in `choices`"):
        labels_of(table)
    assert labels_of(table, 'scales = ["q"]')["mean"].tolist() == [1, 2, 3]
    assert labels_of(table, 'choices = ["q"]')["label"].tolist() == ["1 (low)", "2 (middling)", "3 (high)"]


@pytest.mark.parametrize(
    "answers", [["0 to 10", "11 to 20", "70+"], ["18-25", "26-35", "36-45"], ["Face 1", "Face 2", "Face 3"]]
)
def test_choices_with_numbers_in_them_stay_choices(labels_of, answers):
    assert labels_of(ratings(answers))["label"].tolist() == answers


def test_a_scale_with_many_words_among_its_numbers_is_not_taken_for_choices(labels_of):
    with pytest.raises(UserError, match=r"line 2: `answer` is 'not at all'.*`missing`.*`choices`"):
        labels_of(ratings(["not at all", "2", "3", "4", "very"]))


def test_decimal_commas_survive_beside_anchors(labels_of):
    table = "participant;stimulus;question;answer\np;a;q;1 (low)\np;b;q;2,125\np;c;q;NA"
    assert labels_of(table)["mean"].tolist() == [1, 2.125]


def test_included_that_is_partly_true_and_partly_empty_is_refused(labels_of):
    with pytest.raises(UserError, match="line 3: `included` is empty, though other rows have TRUE"):
        labels_of(ratings([1, 2, 3], included=["TRUE", "", "TRUE"]))
    assert labels_of(ratings([1, 2, 3], included=["", "FALSE", ""]))["mean"].tolist() == [1, 3]
    assert labels_of(ratings([1, 2, 3], included=["", "", ""]))["mean"].tolist() == [1, 2, 3]


def test_the_excluded_can_be_read_too(study_of):
    study = study_of(RATING, t=ratings([1, 2], included=["yes", "no"]))
    arguments = study.resolve("t.csv"), study.behavior["a"], study.stimulus_set
    assert read_answers(*arguments)["included"].tolist() == [True]
    assert read_answers(*arguments, with_excluded=True)["included"].tolist() == [True, False]


@pytest.mark.parametrize(("one", "other"), [("P0", "p0"), ("07", "7"), ("7", "7.0"), ("a b", "a  b")])
def test_two_spellings_of_an_id_are_not_two_people_or_two_stimuli(labels_of, one, other):
    with pytest.raises(UserError, match=f"line 3: '{other}' may be the participant '{one}' of line 2"):
        labels_of(ratings([1, 2], participant=[one, other]))
    with pytest.raises(UserError, match=f"line 3: '{other}' may be the stimulus '{one}' of .*line 2"):
        labels_of(ratings([1, 2], stimulus=[one, other]))


def test_two_spellings_of_a_stimulus_are_noticed_across_files_unless_both_are_listed(tmp_path, inputs_of):
    write_rdms(RDMs([1, 2, 3], ["Face1", "face2", "face3"], ["m"]), tmp_path / "m.npz")
    toml = RATING + '[networks.m]\nrdms = "m.npz"\n'
    table = ratings([1, 2, 3], stimulus=["face1", "face2", "face3"])
    with pytest.raises(UserError, match=r"m\.npz: 'Face1' may be the stimulus 'face1' of .*t\.csv, line 2"):
        inputs_of(toml, t=table)
    listed = inputs_of(toml + '[stimuli]\ntable = "s.csv"', t=table, s="stimulus\nface1\nFace1\nface2\nface3")
    assert listed.sources[1].stimuli == ["Face1", "face2", "face3"]


@pytest.mark.parametrize("word", ["Total", "Grand Total", "MEAN"])
def test_a_row_of_totals_is_no_stimulus_and_no_person(study_of, labels_of, word):
    for columns in ({"stimulus": ["a", word]}, {"participant": ["p", word]}):
        with pytest.raises(UserError, match=f"line 3: '{word}' seems to sum up"):
            labels_of(ratings([1, 2], **columns))
    with pytest.raises(UserError, match=f"line 3: '{word}' seems to sum up"):
        study_of('[stimuli]\ntable = "t.csv"', t=f"stimulus,sex,age\na,f,20\n{word},,20").stimulus_set  # noqa: B018
    with pytest.raises(UserError, match=f"'{word}' seems to sum up"):
        check_networks(study_of('[networks.n]\nmodel = "t.csv"', t=f"stimulus,age\na,1\nb,3\n{word},4"))


def test_an_earlier_waves_stimuli_are_accepted_and_shut_no_others_out(study_of):
    for toml in ("", '[stimuli]\ntable = "t.csv"'):
        stimuli = study_of(toml, t="stimulus\nkept").stimulus_set
        stimuli.accept_earlier(["dropped"])
        assert stimuli.match(["kept", "dropped"], "here") == ["kept", "dropped"]


def test_a_matrix_with_totals_is_refused(tmp_path):
    (tmp_path / "t.csv").write_text(",a,b,Total\na,0,1,1\nb,1,0,1\nTotal,1,1,2")
    with pytest.raises(UserError, match="Remove its row and its column"):
        read_rdms(tmp_path / "t.csv")


def test_an_average_face_and_a_table_of_means_are_no_totals(inputs_of):
    table = ratings([1, 2], participant="mean", stimulus=["a", "average"])
    inputs = inputs_of(RATING + '[stimuli]\ntable = "s.csv"', t=table, s="stimulus,sex\na,f\naverage,f")
    assert (inputs.sources[0].labels, inputs.sources[0].stimuli) == (["mean"], ["a", "average"])


def test_a_trial_that_is_named_only_on_its_first_row_is_refused(inputs_of):
    table = "participant,trial,stimulus,x,y\np,1,a,0,0\np,,b,0,1\np,2,c,1,1\np,,d,1,0"
    with pytest.raises(UserError, match="line 3: `trial` is empty"):
        inputs_of('[behavior.a]\nkind = "arrangement"\nfile = "t.csv"', t=table)


LEGACY = [("mac-roman", "Zoë"), ("windows-1251", "Зоя"), ("windows-1252", "Zoë"), ("shift_jis", "顔")]


@pytest.mark.parametrize(("encoding", "name"), LEGACY)
@pytest.mark.parametrize(
    ("toml", "text"),
    [
        ('[stimuli]\ntable = "t.csv"\n', "stimulus\na\n{0}\n"),
        (RATING, "participant,stimulus,question,answer\np,a,q,1\np,{0},q,2\n"),
        ('[brain.a]\nrdms = "t.csv"\n', ",a,{0}\na,0,1\n{0},1,0\n"),
    ],
    ids=["stimuli", "answers", "matrix"],
)
def test_an_old_encoding_is_refused_until_a_key_names_it(study_of, inputs_of, toml, text, encoding, name):
    def ids(toml, content):
        sources = inputs_of(toml, t=content).sources
        return sources[0].stimuli if sources else study_of(toml).stimulus_set.ids

    with pytest.raises(UserError, match=r"t\.csv, line \d: this is not utf-8 text.*set `encoding`"):
        assert ids(toml, text.format(name).encode(encoding))
    for saved_as in (encoding, "utf-8-sig", "utf-16"):  # a byte order mark goes before the key
        assert name in ids(f'{toml}encoding = "{encoding}"', text.format(name).encode(saved_as))


def test_a_table_of_features_takes_an_encoding(study_of):
    table = "stimulus,возраст\na,1\nb,2\nc,4".encode("cp1251")
    with pytest.raises(UserError, match="line 1: this is not utf-8"):
        check_networks(study_of('[networks.n]\nmodel = "t.csv"', t=table))
    check_networks(study_of('[networks.n]\nmodel = "t.csv"\nencoding = "cp1251"'))


@pytest.mark.parametrize("name", ["ansi-ish", "rot13", ""])
def test_an_unknown_encoding_is_an_error(study_of, name):
    with pytest.raises(UserError, match=f"stimuli.encoding: '{name}' is no encoding"):
        study_of(f'[stimuli]\nencoding = "{name}"')


def test_a_workbook_is_not_taken_for_text_in_another_encoding(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"PK\3\4\xff\0\0")
    with pytest.raises(UserError, match="not a text table"):
        load_stimuli(None, tmp_path / "t.csv")


def test_proposed_groups_read_back_beside_an_encoding_key(study_of):
    toml = '[stimuli]\ntable = "{}.csv"\nencoding = "cp1251"\nattributes = ["sex"]'
    study = study_of(toml.format("t"), t="stimulus,sex\nЯ1,ж\nЯ2,ж\nЯ3,ж".encode("cp1251"))
    run("groups", study.path, "--size", 3, 3)
    assert study_of(toml.format("groups")).stimulus_set.groups("group", "") == {"1": ["Я1", "Я2", "Я3"]}


def test_categories_must_be_attributes(study_of):
    with pytest.raises(UserError, match="`categories` has 'actor', which `attributes` lacks"):
        study_of('[stimuli]\nattributes = ["age"]\ncategories = ["actor"]')
