import pickle
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis import UserError
from analysis.networks.verification.accuracy import best_threshold, cross_validate, folds_of, similarities
from analysis.networks.verification.pairs import read_bin, read_pair_list, read_pairs
from tests.helpers import run
from tests.networks.helpers import damaged, load
from tests.networks.identities import write_identities

PICTURES, SAME = [b"\xff\xd8a", b"\x80b", b"c", b"d"], [True, False]
ARRAYS = [np.frombuffer(picture, np.uint8)[:, None].copy() for picture in PICTURES]
PYTHON_2 = b"\x80\x02]q\x00(U\x03\xff\xd8aq\x01T\x02\x00\x00\x00\x80bU\x01cU\x01de]q\x02(\x88\x89e\x86q\x03."


@pytest.fixture(scope="module")
def people(tmp_path_factory):
    return write_identities(tmp_path_factory.mktemp("people"), 5, 3, "people")


@given(st.lists(st.tuples(st.integers(-4, 4), st.booleans()), min_size=1, max_size=20))
def test_no_threshold_beats_the_chosen_one(pairs):
    similarity, same = map(np.array, zip(*pairs, strict=True))
    best = max(np.sum((similarity > cut) == same) for cut in np.arange(-4.5, 5))
    assert np.sum((similarity > best_threshold(similarity, same)) == same) == best


def test_a_folds_threshold_comes_from_the_other_folds():
    same = np.tile(np.repeat([True, False], 300), 10)
    assert (folds_of(same) == np.arange(6000) // 600).all()  # LFW's own
    similarity = same + 5.0 * (np.arange(6000) < 600)  # the first fold is separable, but elsewhere
    folds = cross_validate(similarity, same)
    assert folds["accuracy"].tolist() == [0.5] + [1] * 9
    assert (folds["threshold"] == 0.5).all()


@pytest.mark.parametrize("mirror", [False, True])
def test_similarity_is_the_embeddings_cosine(people, arcface, arcface_folder, mirror):
    pairs = read_pairs(people / "pairs.txt", None, None)
    pixels = np.stack([np.asarray(pairs.picture(index)) for index in range(15)])
    x = (torch.tensor(pixels).permute(0, 3, 1, 2) - 127.5) / 128
    embeddings = arcface(x) + mirror * arcface(x.flip(3))
    expected = torch.cosine_similarity(*embeddings[pairs.indices.T])
    np.testing.assert_allclose(similarities(load(arcface_folder), pairs, mirror, ""), expected, atol=1e-5)


def test_a_bin_and_a_list_verify_alike(people, arcface_folder, tmp_path):
    rows = read_pair_list(people / "pairs.txt", people)
    packed = [file.read_bytes() for row in rows for file in row[:2]], [row[2] for row in rows]
    (tmp_path / "lfw.bin").write_bytes(pickle.dumps(packed))
    lines = [f"{first.relative_to(people)} {second.relative_to(people)} {same:d}" for first, second, same in rows]
    (tmp_path / "files.txt").write_text("\r\n".join(["10 3", *lines]))
    folds = []
    for pairs in (people / "pairs.txt", tmp_path / "lfw.bin", tmp_path / "files.txt"):
        assert "30 pairs, 15 of one" in run("verify", pairs, arcface_folder, "--images", people, "--out", tmp_path)
        folds.append(pd.read_csv(tmp_path / "folds.csv"))
        pd.testing.assert_frame_equal(folds[-1], folds[0], atol=1e-5)
    for text, message in [
        ("person0001 1 2", "ten folds need ten pairs"),
        ("person0001 1 2\nperson0001 1 9", "line 2: there is no picture"),
        ("person0001 1", "line 1: this is no pair"),
    ]:
        (tmp_path / "bad.txt").write_text(text)
        assert message in run(
            "verify", tmp_path / "bad.txt", arcface_folder, "--images", people, "--out", tmp_path, succeeds=False
        )


@pytest.mark.parametrize(
    "data",
    [PYTHON_2]
    + [
        pickle.dumps(content, protocol)
        for protocol in (2, 4, 5)
        for content in [(PICTURES, SAME), (ARRAYS, np.array(SAME)), (ARRAYS, list(np.array(SAME))), [PICTURES, [1, 0]]]
    ],
    ids=lambda data: str(len(data)),
)
def test_bins_of_every_age_are_read(tmp_path, data):
    (tmp_path / "x.bin").write_bytes(data)
    pictures, same = read_bin(tmp_path / "x.bin")
    assert (pictures, same.tolist()) == (PICTURES, SAME)


def test_a_bin_never_runs_code(tmp_path):
    (tmp_path / "x.bin").write_bytes(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
    with pytest.raises(UserError, match="code is never run"):
        read_bin(tmp_path / "x.bin")
    assert not (tmp_path / "ran").exists()


@settings(max_examples=300)
@given(
    damaged(PYTHON_2) | damaged(pickle.dumps((ARRAYS, np.array(SAME)), 2)) | damaged(pickle.dumps((ARRAYS, SAME), 5))
)
def test_damaged_bins_are_read_or_refused(tmp_path_factory, data):
    file = tmp_path_factory.getbasetemp() / "fuzz.bin"
    file.write_bytes(data)
    with suppress(UserError):
        pictures, same = read_bin(file)
        assert len(pictures) == 2 * len(same)


@settings(max_examples=150)
@given(damaged(b"10\t1\nperson0001\t1\t2\nperson0001 1 person0002 3\nperson0001/person0001_0001.jpg pairs.txt 0\n"))
def test_damaged_lists_are_read_or_refused(people, data):
    (people / "fuzz.txt").write_bytes(data)
    with suppress(UserError):
        assert all(
            first.is_file() and second.is_file() for first, second, _ in read_pair_list(people / "fuzz.txt", people)
        )
