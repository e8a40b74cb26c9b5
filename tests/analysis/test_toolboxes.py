"""RDMs in other programs' formats."""

import contextlib
import json

import numpy as np
import pandas as pd
import pytest
import rsatoolbox
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rsatoolbox.io.meadows import load_rdms
from scipy.io import savemat
from scipy.spatial.distance import squareform

from analysis import RDMs, UserError, from_rsatoolbox, read_rdms, to_rsatoolbox
from tests.analysis.helpers import random_rdms

IDS = ["007", "NA", "1e3", "b"]
VALUES = np.array([0.5, 1.25, 2, 3.5, 4, 5.75])


def test_the_matlab_toolboxs_own_files(shared):
    folder, ids = shared / "objects92", [f"{number:02}" for number in range(1, 93)]
    for theirs, ours in [("92_behavRDMs.mat", "behavior.npz"), ("92_modelRDMs.mat", "models.npz")]:
        expected = read_rdms(folder / ours).over(ids)
        assert read_rdms(folder / theirs, ids).values == pytest.approx(expected.values, abs=1e-5)
    with pytest.raises(UserError, match="has 92 of them where 91 are listed"):
        read_rdms(folder / "92_modelRDMs.mat", ids[1:])


def test_meadows_own_exports(shared):
    folder = shared / "meadows118"
    expected, found = (read_rdms(next(folder.glob(name))) for name in ("meadows_rdm.npz", "*_tree.json"))
    assert found.labels == ["cuddly-bunny"] and found.over(expected.stimuli).values == pytest.approx(expected.values)
    file = next(folder.glob("*.mat"))
    theirs, ours = load_rdms(str(file)), read_rdms(file)
    ours = ours.pick(*theirs.rdm_descriptors["participant"]).over(list(theirs.pattern_descriptors["conds"]))
    assert ours.values == pytest.approx(theirs.dissimilarities)


def test_rsatoolboxs_objects_and_files(tmp_path):
    rdms = random_rdms(np.random.default_rng(0), 3, 6, 0.1)
    theirs = to_rsatoolbox(rdms)
    theirs.reorder([5, 3, 1, 0, 2, 4])
    theirs.save(str(tmp_path / "rdms.hdf5"))
    for back in (from_rsatoolbox(theirs), read_rdms(tmp_path / "rdms.hdf5")):
        assert back.labels == rdms.labels and back.stimuli != rdms.stimuli
        np.testing.assert_array_equal(back.over(rdms.stimuli).values, rdms.values)
    with pytest.raises(UserError, match="does not name its stimuli"):
        from_rsatoolbox(rsatoolbox.rdm.RDMs(rdms.values))


@pytest.mark.parametrize(
    "options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t", "encoding": "utf-16"}, {"index_label": "id"}]
)
@pytest.mark.parametrize("lower_only", [False, True])
def test_a_labelled_square(tmp_path, options, lower_only):
    square = pd.DataFrame(squareform(VALUES), IDS, IDS)
    square.where(np.tri(4, dtype=bool) | (not lower_only))[IDS[::-1]].to_csv(tmp_path / "rdm.csv", **options)
    assert read_rdms(tmp_path / "rdm.csv").over(IDS).values.tolist() == [VALUES.tolist()]


def test_a_squares_header_may_be_in_capitals(tmp_path):
    pd.DataFrame(squareform(VALUES), IDS, list(map(str.upper, IDS))).to_csv(tmp_path / "rdm.csv")
    assert read_rdms(tmp_path / "rdm.csv").over(IDS).values.tolist() == [VALUES.tolist()]


def test_similarities_are_not_taken_for_distances(tmp_path):
    pd.DataFrame(1 - squareform(VALUES) / 10, IDS, IDS).to_csv(tmp_path / "rdm.csv")
    with pytest.raises(UserError, match="these are similarities"):
        read_rdms(tmp_path / "rdm.csv")


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([".mat", ".json", ".csv"]), st.integers(0, 1000), st.binary(max_size=6), st.booleans())
def test_a_damaged_file_is_read_or_refused(tmp_path, suffix, place, junk, cut):
    file = tmp_path / f"rdm{suffix}"
    if suffix == ".mat":
        savemat(file, {"rdm": squareform(VALUES), "stimuli": IDS}, do_compression=True)
    elif suffix == ".json":
        file.write_text(json.dumps({"rdm": VALUES.tolist(), "stimuli": [{"name": name} for name in IDS]}))
    else:
        pd.DataFrame(squareform(VALUES), IDS, IDS).to_csv(file)
    assert read_rdms(file).over(IDS).values.tolist() == [VALUES.tolist()]
    whole = file.read_bytes()
    place %= len(whole)
    file.write_bytes(whole[:place] + junk + whole[place + len(junk) :] * (not cut))
    with contextlib.suppress(UserError):
        assert isinstance(read_rdms(file), RDMs)
