"""The checks read only the runs whose files changed, and miss no change."""

import os
from dataclasses import replace

import numpy as np
import pytest

from analysis.compute import digests
from analysis.compute.runner import Runner
from analysis.errors import UserError
from analysis.recordings import checks, workspace
from analysis.recordings.from_scans import open_scans
from tests.fmri.conftest import inputs_of
from tests.fmri.test_reading import edit, events_of, output


@pytest.fixture
def checked(monkeypatch):
    """The runs that were checked anew. Files count as settled at once."""
    names, real = [], checks._check_run
    monkeypatch.setattr(digests, "SETTLED_SECONDS", -1)
    monkeypatch.setattr(checks, "_check_run", lambda run, *rest: names.append(run.path.name) or real(run, *rest))
    return names


def opened(study):
    return open_scans(replace(inputs_of(study), cache=study / "cache"))


def add_key(study, line):
    with (study / "study.toml").open("a") as file:
        file.write(f"{line}\n")


@pytest.mark.parametrize("estimate", ["window", "glm"])
def test_remembered_runs_give_the_same_and_are_not_read(small, checked, monkeypatch, estimate):
    add_key(small, f'estimate = "{estimate}"')
    runner = Runner("cpu", cache=small / "cache")
    first = opened(small).load(runner)
    assert len(checked) == 18
    monkeypatch.setattr(workspace, "open_scan", lambda *_: pytest.fail("A run was cleaned again."))
    second = opened(small).load(runner)
    assert len(checked) == 18
    assert second.patterns.digest == first.patterns.digest
    assert second.scans.runs.equals(first.scans.runs)


def test_every_change_is_noticed(small, checked):
    opened(small)
    checked.clear()
    table = output(small, "02", "faces_run-01_desc-confounds_timeseries.tsv")
    original, before = table.read_bytes(), table.stat()
    table.write_bytes(original.replace(b"trans_x", b"trans_q"))
    os.utime(table, ns=(before.st_atime_ns, before.st_mtime_ns))  # the same size and date
    for _ in range(2):
        with pytest.raises(UserError, match=r"it has no column .*trans_x"):
            opened(small)
    table.write_bytes(original)
    edit(events_of(small, "03", "localizer_run-02"), lambda events: events.assign(onset=events["onset"] + 1))
    output(small, "01", "movie_run-01_desc-confounds_timeseries.json").unlink()
    checked.clear()
    opened(small)
    assert [name.split("_hemi")[0] for name in checked] == [
        *("sub-02_task-faces_run-01", "sub-01_task-movie_run-01", "sub-03_task-localizer_run-02")
    ]
    add_key(small, "delay = 30")
    with pytest.raises(UserError, match="past the end"):
        opened(small)


def test_a_file_that_was_only_just_written_is_not_trusted(small, checked, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_SECONDS", np.inf)
    opened(small)
    opened(small)
    assert len(checked) == 36
