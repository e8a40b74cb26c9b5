"""A study is exported whole, with each task's own wave, and with no recruiter's id."""

import io
import json
import re
import zipfile

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis import read_rdms
from tests.helpers import Admin, Worker, edit, read_csv, run
from webapp.collection import actions

QUICK = "[analysis]\npermutations = 0\nbootstraps = 0\n"
THREE_TASKS = "".join(f'[tasks.{name}]\nkind = "arrangement"\npractice = false\n' for name in "abc")
PROLIFIC_ID, SUBMISSION = "5f3c1a9be2d74c0018a6b7e1", "60aa01d2c3b4e5f607182930"


@pytest.fixture
def main_study(make_study, start):
    """Two of three tasks had a pilot, and one of those has closed its main wave too."""
    study = make_study(THREE_TASKS, count=3)
    client = start(study)
    for task in "ab":
        Worker(client, task, participant="pilot").join().work()
    run("wave", study)
    main = {Worker(client, task, participant="main").join().work().pseudonym for task in "abc"}
    run("wave", study, "--task", "a")
    return study, client, main


@pytest.mark.parametrize("waves", [["2"], ["a=2"], ["1", "a=2", "b=2"]])
def test_one_export_holds_each_tasks_own_wave(main_study, tmp_path, waves):
    study, _, main = main_study
    output = run("export", study, "--out", tmp_path / "out", *(f"--wave={wave}" for wave in waves))
    people = read_csv(tmp_path / "out" / "participants.csv")
    assert set(people["participant"]) == main and list(people["wave"]) == [2, 2, 1] and "Warning" not in output


def test_an_empty_task_is_warned_of_with_the_way_to_its_answers(main_study, tmp_path):
    study, _, _ = main_study
    output = run("export", study, "--out", tmp_path / "out")
    assert "Warning: a has no answers" in output and "use --wave a=2 --pool live" in output
    for wave, message in {"a=4": "no wave 4", "d=1": "no task 'd'", "0": "from 1", "a": "from 1"}.items():
        assert message in run("export", study, "--out", tmp_path / "out", "--wave", wave, succeeds=False)
    assert "never mixed" in run("export", study, "--out", tmp_path / "out", "--wave=a=1", "--wave=a=2", succeeds=False)


def test_the_admin_downloads_each_tasks_own_wave_and_is_warned_of_an_empty_one(main_study):
    _, client, main = main_study
    admin = Admin(client)
    page = admin.log_in().text
    assert "Nobody has finished the present wave of a." in page and "present wave of b" not in page
    assert re.findall(r'<option value="(a=\d)"[^>]*>([^<]*)', page)[1:] == [
        ("a=2", "Wave 2: 1 finished"),
        ("a=3", "Wave 3: nobody finished"),
    ]
    download = admin.get("/admin/export.zip?wave=a%3D2&wave=b%3D2")
    with zipfile.ZipFile(io.BytesIO(download.content)) as archive:
        assert set(pd.read_csv(archive.open("participants.csv"))["participant"]) == main
    assert "Nobody in the simulated pool has finished" in admin.get("/admin?pool=simulated").text
    assert "EMPTY" in admin.get("/admin/export.zip?pool=simulated").headers["Content-Disposition"]


def test_a_new_wave_of_a_paused_task_is_not_called_open(make_study, start):
    study = make_study(THREE_TASKS, count=3)
    client = start(study)
    Worker(client, "a", participant="pilot").join().work()
    actions.set_paused(client.site, "a", True)
    assert "wave 2 has begun, but entry is paused" in run("wave", study)


def test_an_earlier_wave_is_analysed_with_a_stimulus_that_has_left_the_study(make_study, start):
    tasks = """table = "stimuli.csv"
attributes = ["kind"]
[tasks.sort]
kind = "arrangement"
[tasks.rate]
kind = "rating"
questions = [{ name = "mood", prompt = "Mood", options = ["calm", "tense"] }]
[networks.model]
model = "features.csv"
"""
    study = make_study(tasks + QUICK, count=6)

    def describe(count):
        rows = range(1, count + 1)
        (study / "stimuli.csv").write_text("stimulus,kind\n" + "".join(f"secret00{n},{'xy'[n % 2]}\n" for n in rows))
        (study / "features.csv").write_text(
            "stimulus,a,b,c\n" + "".join(f"secret00{n},{n},{n * n % 5},1\n" for n in rows)
        )

    describe(6)
    client = start(study)
    for name in "pq":
        for task in ("sort", "rate"):
            Worker(client, task, participant=name).join().work()
    (study / "stimuli" / "secret006.png").unlink()
    describe(5)
    run("wave", study)
    assert "'secret006', which the study no longer has" in run("analyze", study, "--wave", 1)
    assert len(read_rdms(study / "results" / "rdms" / "sort.npz").stimuli) == 6
    assert read_csv(study / "results" / "rsa.csv").query("target == 'sort' and model == 'model'")["r"].notna().any()

    for file in (study / "stimuli").iterdir():
        file.rename(file.with_name(f"other{file.name}"))
    edit(study, 'table = "stimuli.csv"\nattributes = ["kind"]', "")
    assert "none of the stimuli" in run("analyze", study, "--wave", 1, succeeds=False)


def test_no_id_in_a_reason_reaches_the_export_or_the_results(make_study, start):
    study = make_study(f'[tasks.a]\nkind = "arrangement"\n[tasks.b]\nkind = "rating"\n{QUICK}', count=3)
    client = start(study)
    Worker(client, "a", participant="kept").join().work()
    Worker(client, "b", participant="sona-4711").join()
    worker = Worker(client, "a", PROLIFIC_PID=PROLIFIC_ID, SESSION_ID=SUBMISSION).join().work()
    reason = f"{PROLIFIC_ID.upper()} ({SUBMISSION[:8]}) failed 2 checks, and is also SONA-4711"
    actions.exclude(client.site, worker.pseudonym, reason)
    run("export", study, "--out", study / "out" / "export")
    run("analyze", study, "--out", study / "out" / "results")
    for file in filter(lambda path: path.is_file(), (study / "out").rglob("*")):
        assert not re.search(f"{PROLIFIC_ID[:8]}|{SUBMISSION[:8]}|sona-4711".encode(), file.read_bytes(), re.I), file
    people = read_csv(study / "out" / "export" / "participants.csv").set_index("participant")
    assert people.at[worker.pseudonym, "exclusion"] == "[id] ([id]) failed 2 checks, and is also [id]"
    table = read_csv(study / "out" / "export" / "a.csv")
    assert list(table.query("participant == @worker.pseudonym")["included"]) == [False] * 3


@pytest.mark.parametrize(
    ("reason", "exported"),
    [
        ("like A2B3C4D5E6F7G8, who left", "like [id], who left"),
        (f"see https://x.test/?pid={SUBMISSION}&a=1", "see https://x.test/?pid=[id]&a=1"),
        ("wrote from jo.doe+x@uni.example.edu.", "wrote from [id]."),
        ("ABSOLUTELY careless: 12 of 40 in 95 s", "ABSOLUTELY careless: 12 of 40 in 95 s"),
        ("Ann, not Anne, planned 1234 or 12345", "[id], not Anne, planned [id] or 12345"),
    ],
)
def test_ids_go_and_other_words_stay(reason, exported):
    from webapp.collection.anonymity import without_ids

    assert without_ids(reason, ["ann", "1234"]) == exported


@given(st.text("aB1 .(é"), st.text("09azAZ_.-", min_size=6), st.text("aB1 .)é"))
def test_a_known_id_goes_wherever_it_stands(before, known, after):
    from webapp.collection.anonymity import without_ids

    assert known.lower() not in without_ids(before + known.swapcase() + after, [known]).lower()


def test_the_export_says_how_long_each_clip_was_watched(make_study, start):
    study = make_study(
        '[tasks.pairs]\nkind = "pairwise"\n[tasks.sort]\nkind = "arrangement"\npractice = false', count=3
    )
    client = start(study)
    pairs, sort = (Worker(client, task, participant="a").join() for task in ("pairs", "sort"))
    for number, watched in [(1, [10, 20]), (2, [812, 0]), (3, None)]:
        pairs.save(number, record={"rt_ms": 900, "watched_ms": watched}).raise_for_status()
    keys = sort.session["trials"][0]["stimuli"]
    answer = {"positions": [[key / 10, 0] for key in keys]}
    sort.save(1, answer=answer, record={"rt_ms": 900, "watched_ms": [100 * key for key in keys]}).raise_for_status()
    run("export", study, "--out", study / "export")

    def cells(name):
        table = pd.read_csv(study / "export" / name, dtype=str, keep_default_na=False)
        return table[["left_watched_ms", "right_watched_ms"]].to_numpy().tolist()

    assert cells("pairs.csv") == [["812", "0"], ["", ""]] and cells("pairs.checks.csv") == [["10", "20"]]
    arranged = read_csv(study / "export" / "sort.csv")
    assert list(arranged["watched_ms"]) == pytest.approx(list(1000 * arranged["x"]))
    assert json.loads((study / "export" / "design.json").read_text())["tasks"]["pairs"]["answers"] == 3
