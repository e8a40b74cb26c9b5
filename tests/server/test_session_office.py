"""What a researcher does with a session: export it, watch it, and exclude and erase its people."""

import json
import re
import zipfile

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from analysis import UserError, read_rdms
from analysis.io.tables import read_table
from tests.helpers import Admin, Worker, edit, read_csv, run, wait_until
from tests.server.sitting import ORDERS, SESSION, TYPED, sit
from webapp.admin.progress import task_progress
from webapp.collection import actions


@pytest.fixture
def study(make_study):
    return make_study(SESSION, count=4)


@pytest.fixture
def client(study, start):
    return start(study)


@pytest.fixture
def admin(client):
    admin = Admin(client)
    admin.log_in()
    return admin


def export(study, *options):
    run("export", study, "--out", study / "export", *options)
    return study / "export"


def progress_of(client):
    with client.site.database.read() as session:
        return task_progress(session, client.site.offer(client.site.design_row(session, "main")), "live")


def files_holding(folder, text):
    return [path.name for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def test_the_export_has_one_pseudonym_for_all_steps_with_orders_conditions_and_exposure(study, client):
    done = [sit(client, participant=f"w{n}") for n in range(4)]
    folder = export(study)
    tables = {name: read_csv(folder / f"{name}.csv") for name in ("about", "rate", "odd", "participants")}
    for table in tables.values():
        assert set(table["participant"]) == {worker.pseudonym for worker in done} and table["included"].all()
    assert list(tables["about"])[:3] == ["participant", "question", "answer"]
    assert list(tables["odd"])[:8] == ["participant", "set", "trial", "first", "second", "third", "choice", "condition"]
    assert "condition" not in tables["rate"] and "shown_ms" not in tables["odd"]
    assert set(tables["rate"]["shown_ms"]) == {516.7} and set(tables["rate"]["shown_frames"]) == {31}

    visits = read_csv(folder / "main.session.csv").set_index("participant")
    people = tables["participants"].set_index(["participant", "task"])
    for worker in done:  # against what each browser was really given
        assert visits.loc[worker.pseudonym, "order"].split() == worker.order
        assert people.loc[worker.pseudonym].sort_values("step").index.tolist() == worker.order
        shown = set(tables["odd"].query("participant == @worker.pseudonym")["condition"])
        assert shown == {people.loc[(worker.pseudonym, "odd"), "conditions"]}
    assert visits["order"].value_counts().to_dict() == {" ".join(order): 2 for order in ORDERS}
    for condition, rows in tables["odd"].groupby("condition"):
        assert set(read_rdms(folder / "rdms" / f"odd_{condition}.npz").labels) == set(rows["participant"])

    codebook = read_csv(folder / "codebook.csv")
    assert codebook["meaning"].notna().all()
    for file in set(folder.glob("*.csv")) - {folder / "codebook.csv"}:
        assert codebook.loc[codebook["file"] == file.name, "column"].tolist() == list(read_csv(file))
    assert "SECRETCODE" not in (folder / "design.json").read_text()
    export(study)  # it knows its own earlier export, whose people have several rows each

    run("export", study, "--recruiter-ids", "--out", study / "ids.csv")
    assert read_csv(study / "ids.csv")[["task", "worker"]].values.tolist() == [["main", f"w{n}"] for n in range(4)]


def test_free_text_is_exported_only_on_request_stays_text_and_is_erased(study, client, admin):
    worker = sit(client, participant="a")
    assert files_holding(export(study), "Mallory") == []
    assert files_holding(export(study, "--free-text"), "Mallory") == ["about.text.csv"]
    assert pd.read_csv(study / "export" / "about.text.csv")["answer"].tolist() == [f"'{TYPED}"]
    assert files_holding(export(study), "Mallory") == []
    assert "took the free text" in admin.get("/admin/log").text

    assert "Include free text" in admin.get("/admin").text
    download = admin.get("/admin/export.zip?free_text=on")
    assert "FREE-TEXT" in download.headers["Content-Disposition"]
    (study / "private.zip").write_bytes(download.content)
    assert "about.text.csv" in zipfile.ZipFile(study / "private.zip").namelist()
    page = admin.get(f"/admin/participants/{worker.pseudonym}").text
    assert "&lt;b&gt;Mallory" in page and "<b>Mallory" not in page and "Any comments?" in page

    assert actions.erase(client.site, worker.pseudonym) == [worker.pseudonym]
    assert files_holding(study / "study-data", "Mallory") == []
    assert files_holding(export(study, "--free-text"), "Mallory") == []
    assert set(read_csv(study / "export" / "participants.csv")["status"]) == {"erased"}
    assert admin.get(f"/admin/participants/{worker.pseudonym}").is_success


def test_the_analysis_takes_a_session_from_an_export_and_never_its_free_text(study, client):
    out = sit(client, participant="young", age=12)
    for n in range(4):
        sit(client, participant=f"w{n}")
    run("export", study, "--free-text", "--out", study / "private.zip")
    run("analyze", study, "--data", study / "private.zip")
    assert files_holding(study / "results", "Mallory") == []
    report = (study / "results" / "report.html").read_text()
    assert "did about, rate and odd, with rate and odd counterbalanced over 2 orders" in report
    assert "1 screened out" in report and "screened_out" not in report
    sources = set(read_csv(study / "results" / "ceilings.csv")["target"])
    assert {"odd_upright", "odd_inverted"} <= sources and "odd" not in sources
    with zipfile.ZipFile(study / "private.zip") as archive:
        tasks = json.loads(archive.read("design.json"))["tasks"]
    assert tasks["rate"]["left_out"] == [{"participant": out.pseudonym, "reason": "screened_out"}]


def test_the_dashboard_says_in_which_step_people_are_gave_up_or_were_sent_out(client, admin, clock, monkeypatch):
    monkeypatch.setattr("webapp.admin.reviews.run_aside", lambda work, *arguments: work(*arguments))
    sit(client, participant="never", trials=0)
    halfway = sit(client, participant="halfway", trials=2)
    clock.advance(3600)
    finished = sit(client, participant="finished")
    young = sit(client, participant="young", age=12)
    busy = sit(client, participant="busy", trials=1)

    progress = progress_of(client)
    steps = {step.design.name: step for step in progress.steps}
    about = steps["about"]
    assert (about.done, about.gave_up, about.sent_out, about.here, about.quotas) == (3, 1, 1, 0, [])
    assert steps[halfway.order[1]].gave_up == 1 and steps[busy.order[1]].here == 1
    assert {stage: count for stage, count in progress.dropouts.items() if count} == {
        "Screened out": 1,
        "about: before any answer": 1,
        f"{halfway.order[1]}: part of the way through": 1,
    }
    places = sorted((quota.complete, quota.leased, quota.size) for quota in steps["odd"].quotas)
    assert places == [(0, 1, 2), (1, 0, 2)] and progress.workers_wanted == 2

    assert admin.get("/admin/tasks/odd").url.path == "/admin/tasks/main"
    assert "/t/main" in admin.get("/admin/tasks/main").text and "/t/odd" not in admin.get("/admin").text
    listed = admin.get("/admin/tasks/main/participants?show=sent_out").text
    assert young.pseudonym in listed and finished.pseudonym not in listed
    assert admin.get("/admin/participants?find=finished").text.count(f">{finished.pseudonym}<") == 1
    page = f"/admin/participants/{finished.pseudonym}"
    assert "Shown for 517 ms" in admin.get(f"{page}?step=rate").text
    assert admin.get(f"{page}?step=other").status_code == 404
    assert wait_until(lambda: re.search(r"In (rate, odd|odd, rate)\. Times that", admin.get(page).text))


def test_exclusion_and_pausing_hold_for_every_step(database, study, client):
    first, *_ = [sit(client, participant=f"w{n}") for n in range(4)]
    actions.exclude(client.site, first.pseudonym, "Careless")
    actions.set_paused(client.site, "main", True)
    assert sit(client, participant="late").reply["reason"] == "paused"
    with pytest.raises(UserError, match="step of the session 'main'"):
        actions.set_paused(client.site, "odd", False)
    actions.set_paused(client.site, "main", False)
    replacement = sit(client, participant="late")
    assert replacement.order == first.order

    assert actions.undo_exclusion(client.site, first.pseudonym) == "surplus"
    people = read_csv(export(study) / "participants.csv")
    assert (
        people.loc[~people["included"], ["participant", "status"]].values.tolist() == [[first.pseudonym, "surplus"]] * 3
    )
    actions.erase(client.site, replacement.pseudonym)
    people = read_csv(export(study) / "participants.csv")
    assert people.loc[people["participant"] == first.pseudonym, "included"].tolist() == [True] * 3


def test_the_steps_of_a_session_are_exported_from_one_wave(study, client):
    pilot = sit(client, participant="pilot")
    edit(study, "[sessions.main]", '[tasks.pairs]\nkind = "pairwise"\n[sessions.main]')
    edit(study, '"rate", "odd"]', '"rate", "odd", "pairs"]')
    run("wave", study)
    main = sit(client, participant="main")
    for options, worker in [([], main), (["--wave", "1"], pilot), (["--wave", "odd=1"], pilot)]:
        people = read_csv(export(study, *options) / "participants.csv")
        assert set(people["participant"]) == {worker.pseudonym} and set(people["task"]) == set(worker.order)
    mixed = run("export", study, "--out", study / "mixed", "--wave", "odd=1", "--wave", "rate=2", succeeds=False)
    assert "exported from one wave" in mixed


def test_a_pilot_of_lone_tasks_keeps_its_pages_and_export_after_they_become_steps(make_study, start):
    tasks, _, _ = SESSION.partition("[sessions.main]")
    study = make_study(tasks, count=4)
    client = start(study)
    admin = Admin(client)
    admin.log_in()
    young = Worker(client, "about", participant="young").join()
    young.answers = {"age": 12}
    young.work()
    assert re.search(r"Screened out</th><td[^>]*>1<", admin.get("/admin/tasks/about").text)

    edit(study, tasks, SESSION)
    run("wave", study, "--task", "main")
    main = sit(start(study), participant="main")
    assert young.pseudonym in admin.get("/admin/tasks/about/participants?wave=1").text
    assert main.pseudonym in admin.get("/admin/tasks/about/participants?wave=2").text
    assert set(read_csv(export(study) / "about.csv")["participant"]) == {main.pseudonym}
    assert set(read_csv(export(study, "--wave", "about=1") / "about.csv")["participant"]) == {young.pseudonym}


def test_conditions_within_participants_are_kept_apart_in_every_table_and_rdm(make_study, start):
    within = 'assign = "within"\nconditions = { plain = {}, turned = { rotate = 180 } }\n'
    study = make_study(f'[tasks.pairs]\nkind = "pairwise"\n{within}', count=4)
    client = start(study)
    workers = [Worker(client, "pairs", participant=f"w{n}").join().work() for n in range(2)]
    folder = export(study)
    table = read_csv(folder / "pairs.csv")
    people = read_csv(folder / "participants.csv").set_index("participant")
    assert sorted(people["conditions"]) == ["plain turned", "turned plain"]
    for worker in workers:
        rows = table[table["participant"] == worker.pseudonym]
        assert rows["condition"].unique().tolist() == people.loc[worker.pseudonym, "conditions"].split()
        for condition, answers in rows.groupby("condition"):
            rdms = read_rdms(folder / "rdms" / f"pairs_{condition}.npz").pick(worker.pseudonym)
            square = pd.DataFrame(rdms.square().squeeze(), rdms.stimuli, rdms.stimuli)
            distances = [square.loc[left, right] for left, right in zip(answers["left"], answers["right"], strict=True)]
            assert abs(pd.Series(distances, answers.index).corr(answers["rating"])) == pytest.approx(1)
    assert "condition" in read_csv(folder / "pairs.checks.csv")


def test_a_comprehension_check_that_is_failed_after_real_work_is_a_flag(make_study, start):
    late = SESSION.replace("eligible = [18, 99]", "correct = 30").replace("counterbalance = true", "")
    late = late.replace('["about", "rate", "odd"]', '["rate", "about"]')
    study = make_study(late.replace('"questionnaire"', '"questionnaire"\nattempts = 1'), count=4)
    client = start(study)
    right, wrong = sit(client, participant="right"), sit(client, participant="wrong", age=31)
    people = read_csv(export(study) / "participants.csv").query("task == 'about'")
    assert people[["participant", "included", "flags"]].astype(object).fillna("").values.tolist() == [
        [right.pseudonym, True, ""],
        [wrong.pseudonym, True, "failed_checks"],
    ]


def test_any_free_text_comes_back_whole_and_runs_no_formula(make_study, start):
    study = make_study(
        SESSION.replace('"about", "rate", "odd"]', '"about"]').replace("counterbalance = true", ""), count=4
    )
    edit(study, 'kind = "questionnaire"', 'kind = "questionnaire"\nparticipants_per_set = 100')
    client = start(study)
    typed = {}

    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    @given(st.text("=+-@'\",;\n<&é愛a1 ", min_size=1, max_size=12).filter(lambda text: text == text.strip()))
    def type_in(text):
        typed[sit(client, participant=f"w{len(typed)}", comments=text).pseudonym] = text

    type_in()
    file = export(study, "--free-text") / "about.text.csv"
    cells = pd.read_csv(file, dtype=str, keep_default_na=False)["answer"]
    assert not (cells.str.match(r"[=+@-]") & pd.to_numeric(cells, errors="coerce").isna()).any()
    assert read_table(file, ["participant", "answer"]).set_index("participant")["answer"].to_dict() == typed
