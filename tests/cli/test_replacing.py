"""A command replaces only what Facespace wrote, and never replaces data with nothing."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tests.helpers import ROOT, Worker, edit, read_csv, run, wait_until
from webapp.collection import actions

TASKS = """
[tasks.pairs]
kind = "pairwise"
practice = false
[tasks.sort]
kind = "arrangement"
practice = false
[analysis]
permutations = 0
bootstraps = 0
"""
MODEL = '[networks.model]\nmodel = "features.csv"\n'
DESTINATIONS = [["--out", "export"], ["--out", "export.zip"], ["--out", "ids.csv", "--recruiter-ids"]]


def files_of(folder):
    """Return every file's bytes, but for those of databases and caches, which reading may change."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {path: path.read_bytes() for path in files if ".cache" not in path.parts and "-data/" not in str(path)}


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    """Drawing takes most of an analysis's time, and plays no part here."""

    def write_report(results, findings, folder):
        (folder / "report.html").write_text(results.provenance["created"])

    monkeypatch.setattr("analysis.report.page.write_report", write_report)


@pytest.fixture
def study(make_study, start, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = make_study(TASKS, count=4)
    client = start(study)
    for task in ("pairs", "sort"):
        Worker(client, task, participant="first").join().work()
    return study


def test_a_renamed_study_file_finds_no_empty_database(study, tmp_path):
    run("export", study, "--out", "export")
    renamed = (study / "study.toml").rename(study / "main.toml")
    before = files_of(tmp_path)
    for command in (["export", "--out", "export"], ["check"], ["serve"], ["analyze"], ["wave"], ["backup"]):
        assert "rename study-data to main-data" in run(command[0], renamed, *command[1:], succeeds=False)
    assert files_of(tmp_path) == before and not (study / "main-data").exists()
    (study / "study-data").rename(study / "main-data")
    assert "pairs, wave 1: 1 included" in run("export", renamed, "--out", "export")


def test_a_second_study_file_is_told_how_to_reach_the_answers(study):
    second = shutil.copy(study / "study.toml", study / "second.toml")
    message = run("analyze", second, succeeds=False)
    commands = [part.split()[1:] for part in message.split("`") if part.startswith("facespace ")]
    assert len(commands) == 2
    for command in commands:
        run(*command)
    assert (study / "results" / "rdms" / "pairs.npz").exists() and not (study / "second-data").exists()


def test_reading_an_empty_database_creates_nothing_and_empties_nothing(study, database, monkeypatch, tmp_path):
    empty = os.environ.pop("FACESPACE_DATABASE_URL", f"sqlite:///{tmp_path}/empty.db")
    run("export", study, "--out", "export")
    run("backup", study, "--out", "backup")
    monkeypatch.setenv("FACESPACE_DATABASE_URL", empty)
    before = files_of(tmp_path)
    for options in DESTINATIONS:
        assert "is missing or empty" in run("export", study, *options, succeeds=False)
    run("wave", study, succeeds=False)
    assert files_of(tmp_path) == before
    run("restore", study, "--from", "backup")
    assert "pairs, wave 1: 1 included" in run("export", study, "--out", "export")


@pytest.mark.parametrize("options", DESTINATIONS, ids=lambda options: options[1])
def test_an_export_replaces_only_one_that_it_could_give_again(study, start, monkeypatch, tmp_path, options):
    run("export", study, *options)
    client = start(study)
    second = Worker(client, "pairs", participant="second").join().work()
    run("export", study, *options)
    before = files_of(tmp_path)
    assert "would hold none" in run("export", study, *options, "--pool", "simulated", succeeds=False)

    with monkeypatch.context() as patch:
        patch.setenv("FACESPACE_DATABASE_URL", f"sqlite:///{study}/study-data/other.db")
        Worker(start(study), "pairs", participant="other").join().work()
        assert "not in this database" in run("export", study, *options, succeeds=False)
    assert files_of(tmp_path) == before

    for pseudonym in (second.pseudonym, Worker(client, "pairs", participant="first").arrive().pseudonym):
        actions.erase(client.site, pseudonym)
    run("export", study, *options)
    assert files_of(tmp_path) != before and not (tmp_path / "export" / "kept").exists()


@pytest.mark.parametrize(
    ("mine", "command"),
    [
        ("mine/report.html", ["analyze", "--out", "mine"]),
        ("mine/rdms/pairs.npz", ["analyze", "--out", "mine"]),
        ("study/participants.csv", ["export", "--out", "study"]),
        ("study/pairs.csv", ["export", "--out", "study"]),
        ("notes", ["export", "--out", "notes"]),
        ("stimuli.zip", ["export", "--out", "stimuli.zip"]),
        ("payments.csv", ["export", "--recruiter-ids", "--out", "payments.csv"]),
        ("payments.csv", ["backup", "--out", "payments.csv"]),
    ],
)
def test_a_users_file_is_never_replaced(study, tmp_path, mine, command):
    (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(tmp_path / mine, "w") as archive:
        archive.writestr("face.png", "mine")
    before = files_of(tmp_path)
    assert Path(mine).name in run(command[0], study, *command[1:], succeeds=False)
    assert files_of(tmp_path) == before


def test_an_archive_or_a_table_of_ids_that_the_user_added_to_is_theirs(study, tmp_path):
    for options in DESTINATIONS[1:]:
        run("export", study, *options)
    with zipfile.ZipFile("export.zip", "a") as archive:
        archive.writestr("notes.txt", "mine")
    read_csv("ids.csv").assign(paid=True).to_csv("ids.csv", index=False)
    for options in DESTINATIONS[1:]:
        assert "did not write it" in run("export", study, *options, succeeds=False)


def test_the_demo_never_replaces_the_files_of_a_study_that_grew_from_it(tmp_path, monkeypatch):
    monkeypatch.setattr("analysis.datasets.synthetic.network.train_small_network", lambda folder, seed: None)
    monkeypatch.setattr(
        "analysis.datasets.synthetic.demo_inputs.write_demo_inputs",
        lambda folder, seed: (folder / "stimuli.csv").write_text(""),
    )
    shutil.copy(ROOT / "webapp" / "demo_study.toml", tmp_path / "study.toml")
    (tmp_path / "stimuli.csv").write_text("mine")
    assert "stimuli.csv" in run("demo", tmp_path, succeeds=False)
    assert (tmp_path / "stimuli.csv").read_text() == "mine"


def as_the_first_release_left_it(folder, manifest, list_file):
    """That release listed only the names of its files, and for results it did so in the cache."""
    names = sorted(json.loads((folder / manifest).read_text())["sha256"])
    (folder / manifest).unlink()
    if list_file:
        (folder / list_file).write_text(json.dumps(names))


@pytest.mark.parametrize("written_by", ["this release", "first release", "first release, no cache"])
def test_the_results_of_a_removed_task_go_even_without_the_cache(study, written_by):
    results = study / "results"
    run("analyze", study)
    (results / ".cache").mkdir(exist_ok=True)  # a study this small may have nothing to keep there
    (results / "notes.csv").write_text("mine")
    if written_by != "this release":
        as_the_first_release_left_it(results, ".analyzed.json", ".cache/written.json")
    if written_by == "first release":
        shutil.copytree(results / "rdms", results / ".cache" / "tmpab12")
        (results / ".cache" / "tmpab12" / "codebook.csv").touch()
    else:
        shutil.rmtree(results / ".cache")
    edit(study, '[tasks.sort]\nkind = "arrangement"\npractice = false', "")
    run("analyze", study)
    assert [path.name for path in (results / "rdms").iterdir()] == ["pairs.npz"]
    assert not list(results.glob(".cache/tmp*"))
    assert (results / "notes.csv").read_text() == "mine"


@pytest.mark.parametrize("list_file", [".exported.json", None], ids=["first release", "unpacked archive"])
def test_an_export_without_a_record_of_its_files_is_still_replaced(study, start, tmp_path, list_file):
    run("export", study, "--out", "export")
    as_the_first_release_left_it(tmp_path / "export", ".exported.json", list_file)
    mine = [tmp_path / "export" / name for name in ("pairs.mine.csv", "rdms/mine.npz")]
    for file in mine:
        file.write_text("mine")
    Worker(start(study), "pairs", participant="second").join().work()
    run("export", study, "--out", "export")
    assert read_csv("export/pairs.csv")["participant"].nunique() == 2
    assert all(file.exists() for file in mine) and not (tmp_path / "export" / "kept").exists()


def test_a_report_with_answers_is_not_replaced_by_one_without(study, tmp_path):
    (study / "features.csv").write_text(
        "stimulus,a,b,c\n" + "".join(f"secret00{n},{n},{n * n % 5},1\n" for n in (1, 2, 3, 4))
    )
    edit(study, "[analysis]", f"{MODEL}[analysis]")
    run("analyze", study)
    run("wave", study)
    assert "Warning: pairs has no answers" in run("export", study, "--out", "export.zip")
    before = files_of(tmp_path)
    for options in ([], ["--data", "export.zip"]):
        message = run("analyze", study, *options, succeeds=False)
        assert "the new ones would hold none" in message and "--wave pairs=1" in message
    assert files_of(tmp_path) == before
    run("analyze", study, "--out", "elsewhere")


# It dies once the results have begun to move, whether it moves them itself or waits for another process to.
KILLED_WHILE_PUBLISHING = """
import os, signal, subprocess, sys
import analysis.report.page
from webapp.cli import main

renames = []

def kill(event, arguments):
    if event == "os.rename":
        renames.append(arguments)
    if len(renames) == 2:
        os.killpg(0, signal.SIGKILL)

def write_report(results, findings, folder):
    (folder / "report.html").write_text("new")
    sys.addaudithook(kill)
    subprocess.Popen.communicate = lambda *_: os.killpg(0, signal.SIGKILL)

analysis.report.page.write_report = write_report
main()
"""


def test_a_killed_analysis_leaves_whole_results_and_no_raw_answers(study):
    results = study / "results"
    run("analyze", study)
    edit(study, '[tasks.sort]\nkind = "arrangement"\npractice = false', "")
    command = [sys.executable, "-c", KILLED_WHILE_PUBLISHING, "analyze", study]
    assert subprocess.run(command, cwd=ROOT, start_new_session=True).returncode == -signal.SIGKILL
    wait_until(lambda: not [*results.glob(".cache/tmp*"), *results.glob(".*scratch*")], 10)
    assert not list(results.rglob("participants.csv"))
    assert (results / "report.html").read_text() == "new" and not (results / "rdms" / "sort.npz").exists()
    assert list(json.loads((results / "provenance.json").read_text())["collection"]["tasks"]) == ["pairs"]


@pytest.mark.parametrize("command", [["export", "--out", "export"], ["export", "--out", "export.zip"], ["backup"]])
def test_a_full_disk_gives_a_message_and_changes_nothing(study, tmp_path, command):
    """A limit on the size of files stands in for the disk."""
    run(command[0], study, *command[1:])
    before, limits = files_of(tmp_path), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        message = run(command[0], study, *command[1:], succeeds=False)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Free some space" in message or "Check its disk" in message
    assert files_of(tmp_path) == before and len(list(study.glob("study-data/backups/*"))) <= 1
