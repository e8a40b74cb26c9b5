"""Sessions of several steps: one link, one pseudonym, and exact quotas in every step, arm and order."""

import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise, permutations

import pytest
from sqlalchemy import select, text

from analysis.errors import UserError
from tests.helpers import Worker, edit, run
from webapp.collection.places import parts_of, workers_needed
from webapp.collection.saving import FIND_TRIAL_OF_STEP
from webapp.collection.standing import people_of
from webapp.storage.models import AnswerRow, TrialRow
from webapp.study.file import load_server_study
from webapp.study.session_settings import SessionSettings
from webapp.tasks import parse_task

SCREEN = """
[tasks.screen]
kind = "questionnaire"
questions = [{ name = "sight", prompt = "Do you see well?", options = ["Yes", "No"], eligible = "Yes" }]
"""
QUIZ = """
[tasks.quiz]
kind = "questionnaire"
instructions_of = "pairs"
attempts = 2
questions = [{ name = "what", prompt = "What do you judge?", options = ["Likeness", "Age"], correct = "Likeness" }]
"""
TASKS = """
[tasks.rate]
kind = "rating"
practice = false
participants_per_set = 4

[tasks.pairs]
kind = "pairwise"
practice = false
participants_per_set = 2
conditions = { upright = {}, inverted = { rotate = 180, instructions = "They are upside down." } }
"""
SESSION = """
[sessions.main]
steps = ["screen", "rate", "pairs"]
counterbalance = true
reward = 2.00
debrief = "It was about *inversion*."
codes = { complete = "DONE", screened_out = "OUT", failed_comprehension = "UNCLEAR" }
"""
STUDY = SCREEN + TASKS + SESSION
IDLE = 25 * 60


@pytest.fixture
def client(make_study, start):
    return start(make_study(STUDY, count=3))


def joins(client, name, **answers):
    worker = Worker(client, "main", PROLIFIC_PID=name, STUDY_ID="study", SESSION_ID=f"of-{name}").join()
    worker.answers = answers or {"sight": 0}
    return worker


def up_to_step(worker, number):
    while worker.session["step"]["number"] < number:
        worker.work(1)
    return worker


def statuses(client, name):
    with client.site.database.read() as session:
        offer = client.site.offer(client.site.design_row(session, name))
        return [person.status for person in people_of(session, offer, "live")]


def analysed(client, pool="live"):
    """Count those who enter the analysis of `pairs`, by their order of steps and their condition."""
    found = Counter()
    with client.site.database.read() as session:
        for person in people_of(session, client.site.design(client.site.design_row(session, "pairs")), pool):
            if person.included:
                order = " ".join(part.task for part in parts_of(session, person.pseudonym)[1:])
                found[order, session.get_one(TrialRow, (person.id, 1)).condition] += 1
    return found


CROSSED = {
    (order, condition): 1
    for order in ("screen rate pairs", "screen pairs rate")
    for condition in ("upright", "inverted")
}


def test_a_person_has_one_pseudonym_and_gets_the_code_and_the_debrief_only_at_the_end(client):
    worker = joins(client, "a")
    assert "inversion" not in client.get("/t/main").text
    seen = []
    while not worker.session["ending"]:
        assert "inversion" not in str(worker.session) and "DONE" not in str(worker.session)
        before = worker.session
        assert worker.arrive().session | {"conditions": 0} == before | {"conditions": 0}, "a reload resumes here"
        seen.append((worker.pseudonym, worker.session["step"]["name"], worker.session["step"]["start"]))
        worker.work(1)
    pseudonyms, steps, starts = zip(*dict.fromkeys(seen), strict=True)
    assert len(set(pseudonyms)) == 1 and steps[0] == "screen" and set(steps[1:]) == {"rate", "pairs"}
    assert 0 == starts[0] < starts[1] < starts[2] < 1
    assert worker.session["ending"]["code"] == "DONE" and "<em>inversion</em>" in worker.session["ending"]["debrief"]
    assert worker.arrive().session["ending"]["code"] == "DONE"
    assert [statuses(client, name) for name in ("main", "screen", "rate", "pairs")] == [["complete"]] * 4


def test_a_crowd_that_arrives_at_once_fills_every_order_and_condition_exactly(database, client):
    with ThreadPoolExecutor(7) as pool:
        workers = list(pool.map(lambda number: joins(client, f"w{number}"), range(7)))
        admitted = [worker for worker in workers if worker.session]
        list(pool.map(Worker.work, admitted))
    assert Counter(worker.reply.get("reason") for worker in workers) == {None: 4, "full": 3}
    assert analysed(client) == CROSSED


def test_a_half_done_session_counts_nowhere_and_its_late_owner_is_still_paid(database, client, clock):
    late = up_to_step(joins(client, "late"), 3).work(1)
    clock.advance(IDLE)
    for number in range(4):
        joins(client, f"w{number}").work()
    assert statuses(client, "rate")[0] == statuses(client, "pairs")[0] == "expired"
    assert late.arrive().work().session["ending"]["code"] == "DONE"
    assert statuses(client, "rate") == statuses(client, "pairs") == ["surplus", *["complete"] * 4]
    assert analysed(client) == CROSSED


def test_work_in_one_step_keeps_the_places_of_all(client, clock):
    workers = [joins(client, f"w{number}") for number in range(4)]
    while not all(worker.session["ending"] for worker in workers):
        clock.advance(15 * 60)
        assert joins(client, "another").reply["reason"] == "full"
        for worker in workers:
            worker.work(1)
    assert analysed(client) == CROSSED


def test_steps_are_saved_in_order_and_a_second_tab_changes_nothing(database, client):
    worker = joins(client, "a").work(1)
    other_tab = joins(client, "a")
    ahead = Worker(client, "main")
    ahead.session = worker.session | {"path": f"{worker.pseudonym}/steps/3"}
    with client.site.database.read() as session:
        last = parts_of(session, worker.pseudonym)[3]
        trial = session.get_one(TrialRow, (last.id, 1))
        design = client.site.design(client.site.design_row(session, last.task)).under(trial.condition)
    early = {
        "stimuli": [design.keys[stimulus] for stimulus in trial.stimuli],
        "answer": {"rating": 1} if last.task == "pairs" else {"choices": [0] * 5},
        "record": {"rt_ms": 1},
    }
    assert ahead.put("trials/1", json=early).json()["reason"] == "the earlier steps must be done first"
    n_trials = len(worker.session["trials"])
    worker.work(n_trials)
    again = other_tab.save(1).json()
    assert again["done"] == n_trials and again["next"]["step"]["number"] == 3
    with client.site.database.read() as session:
        assert [part.trials_done for part in parts_of(session, worker.pseudonym)] == [1 + n_trials, 1, n_trials, 0]
        assert len(session.scalars(select(AnswerRow)).all()) == 1 + n_trials


def test_a_draft_belongs_to_its_step(client):
    worker = joins(client, "a")
    worker.put("draft", json={"number": 1, "state": {"task": "half"}})
    assert worker.arrive().session["draft"] == {"task": "half"}
    old_tab = joins(client, "a")
    worker.work(1)
    assert old_tab.put("draft", json={"number": 1, "state": {"task": "stale"}}).json() == {"done": 1}
    assert worker.arrive().session["draft"] is None


def test_someone_who_is_screened_out_gets_that_code_holds_no_place_and_cannot_come_back(client):
    others = [joins(client, f"w{number}") for number in range(3)]
    out = joins(client, "out", sight=1)
    second_tab = joins(client, "out")
    reply = out.save(1).json()
    assert (reply["ending"]["sentOut"], reply["ending"]["code"]) == ("screened_out", "OUT")
    assert "next" not in reply and "debrief" not in reply["ending"]
    assert second_tab.save(1).status_code == 409
    assert out.join().session is None and (out.reply["reason"], out.reply["ending"]["code"]) == ("screened_out", "OUT")
    for worker in [*others, joins(client, "instead")]:
        worker.work()
    assert statuses(client, "screen") == [*["complete"] * 3, "sent_out", "complete"]
    assert analysed(client) == CROSSED


@pytest.mark.parametrize(
    ("steps", "answers", "outcome"),
    [
        ('"quiz", "pairs"', [1, 0], "DONE"),
        ('"quiz", "pairs"', [1, 1], "UNCLEAR"),
        ('"rate", "quiz", "pairs"', [1, 1], "DONE"),
    ],
    ids=["right the second time", "wrong twice", "wrong twice, but after real work"],
)
def test_a_comprehension_check_comes_again_behind_the_instructions(make_study, start, steps, answers, outcome):
    session = SESSION.replace('"screen", "rate", "pairs"', steps).replace("counterbalance = true", "")
    client = start(make_study(QUIZ + TASKS + session, count=3))
    worker = joins(client, "a")
    while worker.session["step"]["name"] != "quiz":
        worker.work(1)
    quoted = worker.session["instructions"]
    for attempt, answer in enumerate(answers, 1):
        assert worker.arrive().session["trials"][attempt - 1]["detail"].get("instructions", False) == (attempt > 1)
        worker.answers = {"what": answer}
        worker.work(1)
    if outcome == "DONE":
        (condition,) = worker.session["conditions"].values()
        assert condition["instructions"] == quoted, "they were asked about the instructions of their own condition"
    assert worker.work().session["ending"]["code"] == outcome
    with client.site.database.read() as session:
        assert parts_of(session, worker.pseudonym)[0].checks_failed == (steps.startswith('"rate"'))


def test_a_full_step_is_left_out_so_that_every_quota_is_exact(make_study, start):
    client = start(make_study(STUDY.replace("participants_per_set = 4", "participants_per_set = 2"), count=3))
    for needed in (4, 3, 2, 1):
        with client.site.database.read() as session:
            assert workers_needed(session, client.site.offer(client.site.design_row(session, "main"))) == needed
        assert joins(client, f"w{needed}").work().session["ending"]["code"] == "DONE"
    assert joins(client, "extra").reply["reason"] == "full"
    assert [len(statuses(client, name)) for name in ("screen", "rate", "pairs")] == [4, 2, 4]


@pytest.mark.parametrize("n_swapped", [2, 3, 4, 5])
def test_orders_balance_positions_and_neighbours_and_leave_fixed_steps_alone(n_swapped):
    swapped = list("abcde"[:n_swapped])
    steps = ["first", *swapped, "last"]
    tasks = dict.fromkeys(steps, parse_task({"kind": "rating"}))
    orders = SessionSettings(steps=steps, counterbalance=swapped).orders(tasks)
    assert all(order[0] == "first" and order[-1] == "last" and sorted(order) == sorted(steps) for order in orders)
    positions = Counter(pair for order in orders for pair in enumerate(order[1:-1]))
    neighbours = Counter(pair for order in orders for pair in pairwise(order[1:-1]))
    assert len(positions) == n_swapped**2 and len(set(positions.values())) == 1
    assert set(neighbours) == set(permutations(swapped, 2)) and len(set(neighbours.values())) == 1


def test_a_check_of_a_tasks_instructions_moves_with_that_task():
    tasks = {name: parse_task(table) for name, table in tomllib.loads(SCREEN + QUIZ + TASKS)["tasks"].items()}
    orders = SessionSettings(steps=["screen", "rate", "quiz", "pairs"], counterbalance=True).orders(tasks)
    assert orders == [["screen", "rate", "quiz", "pairs"], ["screen", "quiz", "pairs", "rate"]]


def test_simulated_workers_with_drop_outs_leave_conditions_and_orders_crossed(make_study, start, clock):
    study = make_study(STUDY.replace("set = 4", "set = 12").replace("set = 2", "set = 6"), count=3)
    assert "dropped out" in run("simulate", study, "--task", "main", "--participants", 12, "--dropout", 0.7)
    clock.advance(IDLE)
    assert "turned away (full)" in run("simulate", study, "--task", "main", "--participants", 25)
    found = analysed(start(study), "simulated")
    for factor in (0, 1):
        assert list(Counter(cell[factor] for cell in found.elements()).values()) == [6, 6]
    assert set(found) == set(CROSSED)
    assert "Use --task main" in run("simulate", study, "--task", "rate", "--participants", 1, succeeds=False)


def test_a_step_has_no_link_but_can_be_previewed_and_previews_take_no_place(client):
    assert client.get("/t/rate").status_code == 404
    assert Worker(client, "rate").post("arrive", query={"participant": "a"}).status_code == 404
    for number, name in enumerate(["rate", *["main"] * 5]):
        link = client.site.task_link("", name, "preview")
        assert client.get(link).is_success
        worker = Worker(client, name, participant=str(number), pool="preview", key=link.split("key=")[1]).join()
        worker.answers = {"sight": 0}
        assert worker.work().session["ending"]["code"] == "PREVIEW"
    assert analysed(client, "preview").total() == 5 and statuses(client, "main") == []


def test_a_wave_closes_all_steps_and_those_at_work_finish_under_the_old_one(make_study, start):
    study = make_study(STUDY, count=3)
    pilot = joins(start(study), "pilot").work(2)
    edit(study, "reward = 2.00", "reward = 2.50")
    edit(study, "participants_per_set = 4", "participants_per_set = 5")
    start(study)
    edit(study, '"screen", "rate", "pairs"]\ncounterbalance = true', '"screen", "pairs"]')
    with pytest.raises(UserError, match=r"edit to `steps`.*facespace wave --task main"):
        start(study)
    printed = run("wave", study)
    assert "main: wave 2 is open" in printed and "rate: wave 2 is open" in printed
    client = pilot.client = start(study)
    assert pilot.arrive().session["step"]["count"] == 3 and pilot.work().session["ending"]["code"] == "DONE"
    assert joins(client, "next").session["step"]["count"] == 2
    assert statuses(client, "pairs") == ["active"]
    assert Worker(client, "rate", **pilot.query).join().reply["reason"] == "repeat"


def test_a_task_with_participants_joins_a_session_only_in_a_new_wave(make_study, start):
    study = make_study(SCREEN + TASKS, count=3)
    alone = Worker(start(study), "rate", PROLIFIC_PID="alone").join().work(1)
    edit(study, "[tasks.screen]", SESSION + "[tasks.screen]")
    with pytest.raises(UserError, match=r"tasks.rate has participants who came through /t/rate.*--task main"):
        start(study)
    run("wave", study, "--task", "main")
    client = alone.client = start(study)
    assert client.get("/t/rate").is_success and alone.arrive().work().session["ending"]
    assert joins(client, "alone").reply["reason"] == "repeat"
    assert joins(client, "new").work().session["ending"] and statuses(client, "rate") == ["complete"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"rate", "pairs"]', '"rat", "pairs"]', "sessions.main.steps: there is no task 'rat'. Did you mean 'rate'"),
        ('"pairs"]', '"pairs", "debrief"]', 'Take it out of `steps`.*debrief = "debrief.md"'),
        ('"pairs"]', '"pairs", "rate"]', "sessions.main: `steps` has 'rate' twice"),
        ('["screen", "rate", "pairs"]', "[]", "sessions.main.steps"),
        ('"screen", "rate"', '"rate", "screen"', "after they have done 'rate' unpaid. Put 'screen' first"),
        ("balance = true", 'balance = ["screen", "rate"]', "'screen' screens people out, so it must stay first"),
        ("balance = true", 'balance = ["rate", "pair"]', "counterbalance: 'pair' is no step. Did you mean 'pairs'"),
        ("balance = true", 'balance = ["rate"]', "counterbalance: it needs at least two steps"),
        ("balance = true", 'balance = "rate"', "sessions.main.counterbalance.*true, or a list"),
        ('"rating"', '"rating"\nreward = 1', r"tasks.rate.reward: .* Move it to \[sessions.main\]"),
        ("[sessions.main]", "[sessions.Rate]", "sessions.Rate: a task has that name too"),
        ("[sessions.main]", '[sessions.x]\nsteps = ["rate"]\n[sessions.main]', "'rate' is a step of 'x' too"),
        ("reward = 2.00", 'recruiter = "sona"', "sessions.main.recruiter: unknown name 'sona'"),
        ("reward = 2.00", "step = 2", "sessions.main: unknown key 'step'. Did you mean 'steps'"),
    ],
)
def test_a_faulty_session_is_refused_with_its_place_and_remedy(tmp_path, old, new, message):
    (tmp_path / "study.toml").write_text('[stimuli]\nfolder = "."\n' + STUDY.replace(old, new))
    with pytest.raises(UserError, match=message):
        load_server_study(tmp_path)


def test_a_save_in_a_step_reads_no_whole_table(client):
    query = FIND_TRIAL_OF_STEP.params(pseudonym="p", step=2, number=1).compile(compile_kwargs={"literal_binds": True})
    with client.site.database.engine.connect() as connection:
        steps = [step.detail for step in connection.execute(text(f"EXPLAIN QUERY PLAN {query}"))]
    assert sum(step.startswith("SEARCH") for step in steps) == 6 and not any("SCAN" in step for step in steps)
