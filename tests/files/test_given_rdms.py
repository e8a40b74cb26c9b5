"""Finished RDMs get the right ids, and are taken for layers or for separate models as they should be."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.spatial.distance import pdist, squareform

from analysis import RDMs, UserError, rating_rdms, read_rdms, write_rdms

NAMES = ["dee", "ann", "cy", "bo"]
VALUES = pdist(np.random.default_rng(0).normal(size=(4, 2)))
SQUARE = squareform(VALUES)


def cell_array(texts):
    return np.array(texts, dtype=object)


@pytest.mark.parametrize(
    "variables",
    [
        {"rdm": SQUARE, "names": cell_array(NAMES)},
        {"rdm": VALUES, "whatever": NAMES},
        {"rdm": SQUARE, "conds": cell_array(NAMES), "kind": cell_array(list("aabb")), "note": "four"},
        {"rdm": SQUARE, "names": cell_array(NAMES), "photos": cell_array([f"{name}.jpg" for name in NAMES])},
        {"RDMs": {"RDM": SQUARE, "name": "a", "conditions": cell_array(NAMES)}},
        {"RDMs": {"RDM": SQUARE, "name": "a"}, "userOptions": {"conditionLabels": cell_array(NAMES), "alpha": 0.05}},
        {"rdm": np.dstack([SQUARE] * 4), "names": cell_array(NAMES), "subjects": cell_array(list("wxyz"))},
    ],
)
def test_a_mat_files_ids_are_used_whatever_their_variable_is_called(tmp_path, inputs_of, variables):
    savemat(tmp_path / "a.mat", variables)
    toml = '[stimuli]\ntable = "t.csv"\n[behavior.a]\nrdms = "a.mat"'
    inputs = inputs_of(toml, t="stimulus\nann\nbo\ncy\ndee")
    assert inputs.sources[0].sets["all"].over(NAMES).values[0] == pytest.approx(VALUES)
    assert not inputs.notes


def test_a_mat_files_ids_may_be_numbers_or_differ_between_people(tmp_path):
    savemat(tmp_path / "a.mat", {"rdm": SQUARE, "stim_ids": [4.0, 1.0, 3.0, 2.0]})
    assert read_rdms(tmp_path / "a.mat").stimuli == ["4", "1", "3", "2"]
    people = [(SQUARE, "p1", cell_array(NAMES)), (SQUARE[::-1, ::-1], "p2", cell_array(NAMES[::-1]))]
    savemat(tmp_path / "a.mat", {"RDMs": np.array(people, [("RDM", "O"), ("name", "O"), ("order", "O")])})
    rdms = read_rdms(tmp_path / "a.mat").over(NAMES)
    assert rdms.labels == ["p1", "p2"] and rdms.values == pytest.approx(np.array([VALUES, VALUES]))


def test_two_variables_that_could_be_the_ids_are_named(tmp_path):
    savemat(tmp_path / "a.mat", {"rdm": SQUARE, "names": cell_array(NAMES), "order": cell_array(NAMES[::-1])})
    with pytest.raises(UserError, match="'names', 'order' could each be the ids"):
        read_rdms(tmp_path / "a.mat", sorted(NAMES))


@pytest.fixture
def without_ids(tmp_path, inputs_of):
    def load(names, listed=()):
        (tmp_path / "faces").mkdir(exist_ok=True)
        for name in names:
            (tmp_path / "faces" / f"{name}.jpg").touch()
        savemat(tmp_path / "a.mat", {"rdm": SQUARE})
        toml = '[behavior.a]\nrdms = "a.mat"\n[stimuli]\nfolder = "faces"\n'
        if listed:
            toml += 'table = "t.csv"'
        return inputs_of(toml, t="\n".join(["stimulus", *listed])).sources[0].sets["all"].stimuli

    return load


@pytest.mark.parametrize("names", [["face1", "face10", "face2", "face3"], list("aBcd"), ["a", "a-b", "c", "d"]])
def test_an_rdm_with_no_ids_is_refused_while_two_orders_are_plausible(without_ids, names):
    for listed in ([], names[:2]):
        with pytest.raises(UserError, match=r"a\.mat: .* could come before or after .*`stimuli.table`"):
            without_ids(names, listed)
    assert without_ids(names, names[::-1]) == names[::-1]


def test_an_rdm_with_no_ids_follows_files_that_have_one_order(without_ids):
    assert without_ids(["face01", "face10", "face02", "face03"]) == ["face01", "face02", "face03", "face10"]


ALEXNET = ["input", "conv1", "pool1", "conv2", "pool2", "conv3", "conv4", "conv5", "fc1", "fc2"]
MODELS = ["pixels", "gabor", "HMAX", "V1", "animacy", "size", "colour", "gist", "shape", "age", "gender", "vgg16"]


@pytest.mark.parametrize(
    ("labels", "key", "ordered"),
    [
        (ALEXNET, "", True),
        (["_plus0", "_plus1", "fc1"], "", True),
        ([str(number) for number in range(11)], "", True),
        (MODELS, "", False),
        (["alexnet", "vgg16", "resnet50"], "", False),
        (["a", "b", "c"], "ordered = true", True),
        (ALEXNET, "ordered = false", False),
    ],
)
def test_a_file_of_rdms_is_taken_for_layers_by_its_labels_or_by_a_key(tmp_path, inputs_of, labels, key, ordered):
    write_rdms(RDMs([VALUES] * len(labels), NAMES, labels), tmp_path / "a.npz")
    assert inputs_of(f'[networks.a]\nrdms = "a.npz"\n{key}').sources[0].unordered != ordered


@pytest.mark.parametrize(("labels", "ordered"), [(ALEXNET, False), (["layer1", "layer2", "layer10"], True)])
def test_a_folder_of_layers_is_ordered_only_if_its_names_give_the_order(tmp_path, inputs_of, labels, ordered):
    (tmp_path / "a").mkdir()
    for label in labels:
        pd.DataFrame(SQUARE, NAMES, NAMES).to_csv(tmp_path / "a" / f"{label}.csv")
    source = inputs_of('[networks.a]\nrdms = "a"').sources[0]
    assert source.unordered != ordered and (source.labels == labels) == ordered


def test_a_finished_rdm_of_rounding_errors_is_levelled_and_named(tmp_path, inputs_of):
    write_rdms(RDMs([2 + VALUES * 1e-15, VALUES * 1e-26], NAMES, ["flat", "tesla"]), tmp_path / "a.npz")
    inputs = inputs_of('[networks.a]\nrdms = "a.npz"')
    flat, tesla = inputs.sources[0].sets["all"].values
    assert np.ptp(flat) == 0 and tesla.tolist() == (VALUES * 1e-26).tolist()
    assert inputs.notes == ["In a.npz, the pairs of 'flat' differ only by rounding errors."]


def test_a_groups_mean_among_the_participants_is_refused(tmp_path, inputs_of):
    write_rdms(RDMs([VALUES] * 3, NAMES, ["p1", "p2", "Average"]), tmp_path / "a.npz")
    with pytest.raises(UserError, match="'Average' seems to sum up the others"):
        inputs_of('[brain.a]\nrdms = "a.npz"')
    assert inputs_of('[networks.a]\nrdms = "a.npz"').sources[0].labels == ["p1", "p2", "Average"]


def test_a_scales_rdms_keep_their_ratings_in_a_file(tmp_path, inputs_of):
    answers = pd.DataFrame({"participant": list("ppqq"), "stimulus": ["a.jpg", "b.jpg"] * 2, "answer": [1, 3, 3, 1]})
    write_rdms(rating_rdms(answers, is_scale=True), tmp_path / "a.npz")
    rdms = inputs_of('[behavior.a]\nrdms = "a.npz"').sources[0].sets["all"]
    assert rdms.stimuli == ["a", "b"] and rdms.values.tolist() == [[2], [2]] and rdms.mean().values.tolist() == [[0]]
    np.savez(tmp_path / "a.npz", rdms=[[5]], stimuli=["a", "b"], labels=["p"], ratings=[[1, 2]])
    assert read_rdms(tmp_path / "a.npz").values.tolist() == [[5]]
