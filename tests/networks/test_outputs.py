"""`train` and `verify` replace only what they wrote."""

import pytest

from tests.helpers import run
from tests.networks.identities import write_identities
from tests.networks.test_training import TINY


@pytest.fixture(scope="module")
def faces(tmp_path_factory):
    return write_identities(tmp_path_factory.mktemp("faces"), 4, 4, 0)


def test_train_leaves_a_users_table_alone(faces, tmp_path):
    (tmp_path / "training.csv").write_text("mine")
    assert "training.csv would be replaced" in run("train", faces, "--out", tmp_path, *TINY, succeeds=False)
    assert (tmp_path / "training.csv").read_text() == "mine"


def test_verify_replaces_its_own_files_and_no_others(faces, arcface_folder, tmp_path):
    command = ["verify", faces / "pairs.txt", arcface_folder, "--out", tmp_path, "--device", "cpu"]
    (tmp_path / "roc.csv").write_text("mine")
    assert "'roc.csv' would be replaced" in run(*command, succeeds=False)
    assert (tmp_path / "roc.csv").read_text() == "mine"
    (tmp_path / "roc.csv").unlink()
    assert run(*command) == run(*command)
    (tmp_path / ".verified.json").unlink()  # as the first release left its folders
    run(*command)
    assert (tmp_path / "verification.csv").read_text().startswith("model,accuracy")
