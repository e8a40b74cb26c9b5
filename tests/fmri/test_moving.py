"""A study that is moved or copied repeats no work, and one whose scan has changed does."""

import os
import shutil

import nibabel
import numpy as np
import pytest

from analysis import analyze
from analysis.brain.blocks import SearchlightInputs
from analysis.recordings import workspace
from tests.fmri.conftest import loaded


def test_a_copied_study_computes_nothing(small, tmp_path, monkeypatch):
    with (small / "study.toml").open("a") as file:
        file.write("\n[analysis]\npermutations = 20\nbootstraps = 0\n")
    monkeypatch.chdir(tmp_path)
    assert not analyze("study", device="cpu", report=False).reused
    copy = shutil.copytree(small, tmp_path / "elsewhere" / "copy", copy_function=shutil.copy)  # with new times
    shutil.rmtree(small)
    monkeypatch.setattr(workspace, "open_scan", lambda *_: pytest.fail("A run was cleaned again."))
    monkeypatch.setattr(SearchlightInputs, "compute", lambda *_: pytest.fail("A block was computed again."))
    assert analyze(copy, device="cpu", report=False).reused

    table = copy / "results" / "rsa.csv"
    expected = table.read_bytes()
    table.unlink()  # so that the analysis has to run, from what its steps have kept
    assert not analyze(copy, device="cpu", report=False).reused
    assert table.read_bytes() == expected


def test_a_changed_scan_of_the_same_size_and_time_is_cleaned_again(tmp_path):
    rng = np.random.default_rng(0)

    def write_scan(subject):
        image = nibabel.Nifti1Image(rng.normal(size=(3, 3, 3, 40)).astype(np.float32), np.eye(4))
        nibabel.save(image, tmp_path / f"{subject}.nii")

    write_scan("a")
    write_scan("b")
    (tmp_path / "events.tsv").write_text("onset\tduration\ttrial_type\n2\t4\tx\n10\t4\ty\n20\t4\tz\n")
    before = loaded(tmp_path, '[brain.b]\nruns = "{subject}.nii"\nevents = "events.tsv"\ntr = 1')[2]

    changed = tmp_path / "b.nii"
    status = changed.stat()
    write_scan("b")
    os.utime(changed, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert changed.stat().st_size == status.st_size
    after = loaded(tmp_path)[2]
    assert np.array_equal(before[0], after[0])
    assert not np.allclose(before[1], after[1])
    shutil.rmtree(tmp_path / "cache")
    assert np.array_equal(loaded(tmp_path)[2], after)
