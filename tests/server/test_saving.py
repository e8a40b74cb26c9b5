"""Answers are stored once and whole, or not at all."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import event, select

from tests.helpers import Worker, read_csv, run
from webapp.storage.models import AnswerRow, Participant

TASKS = """
[tasks.arrange]
kind = "arrangement"
practice = false
[tasks.rate]
kind = "rating"
practice = false
codes = { complete = "FINISHED1" }
[tasks.pairs]
kind = "pairwise"
practice = false
"""


@pytest.fixture
def client(make_study, start):
    return start(make_study(TASKS, count=3))


def stored(client):
    with client.site.database.read() as session:
        return session.execute(select(AnswerRow.number, AnswerRow.answer).order_by(AnswerRow.number)).all()


def test_a_save_is_safe_to_repeat_and_never_overwritten(database, client):
    worker = Worker(client, "pairs", participant="w").join()
    assert [worker.save(1, answer={"rating": 4}).json()["done"] for _ in range(2)] == [1, 1]
    other = worker.save(1, answer={"rating": 9})
    assert (other.status_code, other.json()["error"]) == (409, "already_answered")
    assert worker.save(3).json()["error"] == "out_of_order"
    assert stored(client) == [(1, {"rating": 4})]


def test_of_ten_tabs_that_answer_at_once_one_wins(database, client):
    worker = Worker(client, "pairs", participant="w").join()
    with ThreadPoolExecutor(10) as pool:
        statuses = list(pool.map(lambda rating: worker.save(1, answer={"rating": rating}).status_code, range(1, 11)))
    assert sorted(statuses) == [200] + [409] * 9
    assert stored(client) == [(1, {"rating": statuses.index(200) + 1})]


def test_the_code_comes_only_with_the_last_trial_and_completion_is_repeatable(database, client):
    worker = Worker(client, "rate", participant="w").join()
    earlier = [
        client.get("/t/rate").text,
        json.dumps(worker.reply),
        worker.save(1).text,
        worker.save(2).text,
        worker.save(1).text,
    ]
    assert not any("FINISHED1" in text for text in earlier)
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: worker.save(3).json(), range(4)))
    assert replies == [{"done": 3, "ending": {"code": "FINISHED1"}}] * 4
    assert worker.arrive().session["ending"] == {"code": "FINISHED1"}
    assert len(stored(client)) == 3


def test_coming_back_resumes_the_same_session_with_no_cookie_and_no_stored_answer(database, client):
    first = Worker(client, "rate", participant="Worker7").join().work(1)
    first.put("draft", json={"number": 2, "state": {"half": "done"}})
    again = Worker(client, "rate", PARTICIPANT=" worker7").join()
    assert again.session == first.session | {"draft": {"half": "done"}}
    assert not client.cookies
    assert (
        "choices" not in json.dumps(again.reply)
        and "secret0" not in json.dumps(again.reply) + client.get("/t/rate").text
    )


def test_the_draft_with_more_work_stays(database, client):
    worker = Worker(client, "rate", participant="w").join()

    def kept_after(number, **state):
        assert worker.put("draft", json={"number": number, "state": state}).is_success
        return worker.arrive().session["draft"]["tab"]

    assert kept_after(1, tab="from before an upgrade") == "from before an upgrade"
    assert kept_after(1, tab="busy", work=40) == "busy"
    assert kept_after(1, tab="forgotten", work=2) == "busy"
    assert kept_after(1, tab="odd", work="much") == "busy"
    assert kept_after(1, tab="as busy, and later", work=40) == "as busy, and later"
    worker.work(1)
    assert kept_after(2, tab="the next trial", work=1) == "the next trial"


def test_an_answer_is_stored_with_or_without_its_watching_times(database, client):
    worker = Worker(client, "pairs", participant="w").join()
    assert worker.save(1, record={"rt_ms": 900, "watched_ms": [800, 0]}, signs={"driven": True}).is_success
    assert worker.save(2, record={"rt_ms": 900}).is_success  # as it waited in a browser through an upgrade
    with client.site.database.read() as session:
        new, old = session.scalars(select(AnswerRow).order_by(AnswerRow.number))
    assert (new.watched_ms, new.signs["driven"]) == ([800, 0], True)
    assert (old.watched_ms, old.signs) == (None, None)


def test_a_full_disk_is_an_error_and_the_answer_can_wait(make_study, start):
    client = start(make_study(TASKS, count=30))
    worker = Worker(client, "pairs", participant="w").join()
    engine = client.site.database.engine

    def fill_disk(connection, _record):
        connection.execute("PRAGMA max_page_count = 1")  # SQLite then refuses to grow, as on a full disk

    event.listen(engine, "connect", fill_disk)
    engine.dispose()
    number = next(number for number in range(1, 800) if not worker.save(number).is_success)
    refused = worker.save(number)
    assert (refused.status_code, refused.json()["error"]) == (503, "storage")
    assert len(stored(client)) == worker.arrive().session["done"] == number - 1

    event.remove(engine, "connect", fill_disk)
    engine.dispose()
    assert worker.save(number).json() == {"done": number}


def test_sqlite_commits_to_the_disk_through_a_write_ahead_log(client):
    with client.site.database.engine.connect() as connection:
        assert [connection.exec_driver_sql(f"PRAGMA {name}").scalar() for name in ("journal_mode", "synchronous")] == [
            "wal",
            2,
        ]


INSIDE = [[0, 0], [0.5, 0.5]]


@pytest.mark.parametrize(
    ("task", "changes", "reason"),
    [
        ("arrange", {"answer": {"positions": [*INSIDE, [float("nan"), 0]]}}, "finite"),
        ("arrange", {"answer": {"positions": [*INSIDE, [0.8, 0.8]]}}, "outside the arena"),
        ("arrange", {"answer": {"positions": INSIDE}}, "3 stimuli, not 2"),
        ("arrange", {"answer": {"positions": [*INSIDE, ["0", 0]]}}, "valid number"),
        (
            "arrange",
            {"answer": {"positions": [*INSIDE, [0, 0]], "moves": [{"face": 3, "to": None, "ms": 0}]}},
            "not in the trial",
        ),
        ("arrange", {"stimuli": [0, 1, 9]}, "not the trial's stimuli"),
        ("pairs", {"answer": {"rating": 11}}, "from 1 to 10"),
        ("pairs", {"answer": {"rating": True}}, "valid integer"),
        ("pairs", {"answer": {"rating": 5, "note": "x"}}, "note"),
        ("pairs", {"answer": {}}, "rating"),
        ("pairs", {"record": {"rt_ms": -1}}, "rt_ms"),
        ("pairs", {"record": {"rt_ms": 10**12}}, "rt_ms"),
        ("pairs", {"record": {"rt_ms": 1, "watched_ms": [1]}}, "each of the 2 stimuli"),
        ("pairs", {"record": {"rt_ms": 1, "watched_ms": [1, -1]}}, "watched_ms"),
        ("rate", {"answer": {"choices": [0, 0, 0, 0]}}, "5 questions"),
        ("rate", {"answer": {"choices": [2, 0, 0, 0, 0]}}, "'gender' has no such option"),
    ],
)
def test_an_answer_that_does_not_fit_is_refused_with_its_reason(client, task, changes, reason):
    worker = Worker(client, task, participant="w").join()
    response = worker.put("trials/1", content=json.dumps(worker.submission(1) | changes))
    assert response.status_code == 422 and reason in response.json()["reason"]
    assert stored(client) == [] and worker.arrive().session["done"] == 0


def test_forged_foreign_and_oversized_requests_change_nothing(client):
    worker, other = (Worker(client, "rate", participant=name).join() for name in "ab")
    good = json.dumps(worker.submission(1))
    responses = [
        (worker.put("trials/1", token="0" * 32, content=good), 403),
        (worker.put("trials/1", token=other.session["token"], content=good), 403),
        (worker.put("trials/9", content=good), 404),
        (worker.put("trials/" + "9" * 30, content=good), 404),
        (worker.put("trials/1", content=good + " " * 600_000), 413),
        (worker.put("trials/1", content="[" * 100_000), 422),
        (worker.put("trials/1", content=b"\xff"), 422),
        (worker.post("join", ticket=worker.ticket[:-3] + "abc"), 403),
        (Worker(client, "pairs").post("join", ticket=worker.ticket), 403),
        (worker.post("arrive", query={"participant": "c", "pool": "simulated", "key": "é"}), 403),
    ]
    assert [response.status_code for response, _ in responses] == [status for _, status in responses]
    assert all(response.json()["reason"] for response, _ in responses)
    with client.site.database.read() as session:
        assert session.scalars(select(Participant.trials_done)).all() == [0, 0]


def test_adaptive_trials_grow_within_each_sets_budget(database, make_study, start):
    study = make_study(
        '[tasks.arrange]\nkind = "arrangement"\nadaptive = true\nbudget_minutes = 1.5\nstimuli_per_trial = 8\n'
        "sets = 2\nsets_per_participant = 2\nattention_checks = 1",
        count=24,
    )
    worker = Worker(start(study), "arrange", participant="w").join().work(2)
    assert worker.save(2).json()["trials"] == worker.session["trials"]  # a repeat adds no trial
    worker.work()
    run("export", study, "--out", study / "export")
    trials = read_csv(study / "export" / "arrange.csv").groupby(["set", "trial"])["rt_ms"].agg(["first", "size"])
    assert trials["size"].between(3, 8).all()
    for _, own in trials.groupby("set"):
        assert own["first"].iloc[:-1].sum() < 90_000 <= own["first"].sum()
