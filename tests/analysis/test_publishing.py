"""A folder's files are replaced all together, and only those that Facespace wrote."""

import json
import os
import signal
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis import UserError
from analysis.io import janitor
from analysis.io.publishing import Output, names_in, publishing
from analysis.io.scratch import PREFIX, scratch_folder
from tests.helpers import ROOT, wait_until

OUTPUT = Output(".list.json", "main")
NAMES = ["main", "a", "b", "deep/c", "deep/er/d"]


def publish(out, names, text="new", inputs=()):
    with publishing(out, OUTPUT, inputs=inputs) as folder:
        write(folder, names, text)


def write(folder, names, text):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def contents(out):
    return {name: (out / name).read_text() for name in names_in(out) if not name.startswith(".")}


def test_a_run_replaces_the_last_ones_files_and_a_failed_one_nothing(tmp_path):
    write(tmp_path, ["mine", "deep/mine"], "mine")
    publish(tmp_path, NAMES, "old")
    publish(tmp_path, ["main", "a"])
    with pytest.raises(RuntimeError), publishing(tmp_path, OUTPUT) as folder:
        write(folder, NAMES, "failed")
        raise RuntimeError
    with pytest.raises(UserError, match="input of the study would be overwritten"):
        publish(tmp_path, ["a"], inputs=[tmp_path / "a"])
    assert contents(tmp_path) == {"main": "new", "a": "new", "mine": "mine", "deep/mine": "mine"}
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_dir()) == ["deep"]


@pytest.mark.parametrize("mine", ["a", "deep", "deep/c", "b/inside"])
def test_a_users_file_in_the_way_stops_the_run(tmp_path, mine):
    publish(tmp_path, ["main"], "old")
    write(tmp_path, [mine], "mine")
    with pytest.raises(UserError, match="did not write that"):
        publish(tmp_path, NAMES)
    assert contents(tmp_path) == {"main": "old", mine: "mine"}


def test_edited_files_are_kept(tmp_path, caplog):
    publish(tmp_path, NAMES, "old")
    write(tmp_path, ["a", "deep/c"], "edited")
    publish(tmp_path, ["main", "a"])
    (kept,) = (tmp_path / "kept").iterdir()
    assert contents(kept) == {"a": "edited", "deep/c": "edited"} and str(kept) in caplog.text
    assert (tmp_path / "a").read_text() == "new" and not (tmp_path / "deep").exists()


def test_a_list_of_files_cannot_reach_outside_its_folder(tmp_path):
    write(tmp_path, ["outside/x"], "mine")
    (out := tmp_path / "out").mkdir()
    (out / "link").symlink_to(tmp_path / "outside")
    names = ["../outside/x", str(tmp_path / "outside" / "x"), "link/x"]
    (out / OUTPUT.manifest).write_text(json.dumps({"sha256": dict.fromkeys(names)}))
    publish(out, ["main"])
    assert contents(tmp_path / "outside") == {"x": "mine"}


def test_two_commands_do_not_publish_in_one_folder_at_once(tmp_path):
    with publishing(tmp_path, OUTPUT) as folder, scratch_folder(tmp_path, "other") as other:
        write(folder, ["main"], "first")
        with pytest.raises(UserError, match="another command is writing"):
            publish(tmp_path, ["main"])
        assert other.is_dir()
    assert contents(tmp_path) == {"main": "first"}


KILLED = """
import os, signal, sys
from pathlib import Path
import analysis.io.publishing as module

def plan_and_die(*arguments, plan=module.write_plan):
    if sys.argv[2] == "new":
        plan(*arguments)
    os.killpg(0, signal.SIGKILL)

module.write_plan = plan_and_die
with module.publishing(Path(sys.argv[1]), module.Output(".list.json", "main")) as folder:
    for name in ("main", "a"):
        (folder / name).write_text("new")
"""


@pytest.mark.parametrize(("left", "names"), [("old", NAMES), ("new", ["main", "a"])])
def test_a_killed_command_leaves_the_old_files_or_the_new_and_no_scratch(tmp_path, left, names):
    publish(tmp_path, NAMES, "old")
    killed = subprocess.run([sys.executable, "-c", KILLED, tmp_path, left], cwd=ROOT, start_new_session=True)
    assert killed.returncode == -signal.SIGKILL
    wait_until(lambda: not list(tmp_path.glob(f"{PREFIX}*")))
    assert contents(tmp_path) == dict.fromkeys(names, left)


@given(
    old=st.sets(st.sampled_from(NAMES)),
    new=st.sets(st.sampled_from(NAMES)),
    stop=st.integers(0, 10),
    fault=st.sampled_from([SystemExit, PermissionError]),
)
def test_moves_that_break_off_never_mix_runs_and_end_whole(tmp_path_factory, old, new, stop, fault):
    """SystemExit stands for a power cut, after which the plan is run again. A refused move undoes the others."""
    out = tmp_path_factory.mktemp("out")
    scratch = out / ".scratch"
    write(out, old, "old")
    write(scratch, ["lock", *(f"new/{name}" for name in new)], "new")
    moves = [(name, f".scratch/old/{name}") for name in old] + [(f".scratch/new/{name}", name) for name in new]
    janitor.write_plan(scratch, moves)
    made = []

    def renames(source, target, real=os.renames):
        made.append(source)
        if len(made) == stop + 1:
            raise fault
        real(source, target)
        assert len(set(contents(out).values())) <= 1

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "renames", renames)
        try:
            janitor.finish(scratch)
        except SystemExit:
            janitor.finish(scratch)
        except PermissionError:
            assert contents(out) == dict.fromkeys(old, "old")
            return
    assert contents(out) == dict.fromkeys(new, "new") and not scratch.exists()


def test_the_next_command_does_the_work_of_a_janitor_that_died(tmp_path):
    abandoned = tmp_path / f"{PREFIX}publishing-x"
    write(abandoned, ["lock", "files/main", "files/answers"], "new")
    janitor.write_plan(abandoned, [(f"{abandoned.name}/files/main", "main")])
    with scratch_folder(tmp_path, "other"):
        pass
    assert names_in(tmp_path) == ["main"]
