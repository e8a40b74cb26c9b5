"""Each link goes to its own recruiter, and a completion link is only for work that was done."""

import json
import mimetypes
import re
from urllib.parse import parse_qsl, urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.helpers import Worker, edit, run
from webapp import recruiters
from webapp.recruiters.link import Link

TASK = '[tasks.rate]\nkind = "rating"\npractice = false\n'
LAB = '[recruiters.lab]\nkind = "link"\nshared_computer = true\n'
PROLIFIC = '[recruiters.prolific]\nkind = "prolific"\n'
SONA = """
[recruiters.sona]
kind = "link"
id_parameter = "sona_id"
require_id = true
return_url = "https://school.test/credit?survey_code={id}"
"""
CONNECT = """
[recruiters.connect]
kind = "link"
id_parameter = "participantId"
other_parameters = ["assignmentId", "projectId"]
require_id = true
return_url = "https://connect.test/FIRST/complete"
"""
BROWSER = "0" * 32
FIRST_JOB = {"participantId": "w", "assignmentId": "a1", "projectId": "p1"}
SECOND_JOB = {"participantId": "w", "assignmentId": "a2", "projectId": "p2"}


def second_project(study, start, *, next_wave):
    edit(study, "FIRST", "SECOND")
    if next_wave:
        run("wave", study)
    return start(study)


def page_of(client, link):
    return json.loads(re.search(r'id="page">(.*?)</script>', client.get(link).text)[1])


@pytest.mark.parametrize("next_wave", [True, False])
@pytest.mark.parametrize("second_job", [SECOND_JOB, {"participantId": "w"}])
def test_who_finished_one_project_never_gets_the_next_ones_completion_link(make_study, start, second_job, next_wave):
    study = make_study(TASK + CONNECT, count=2)
    client = start(study)
    assert "FIRST" in Worker(client, "rate", **FIRST_JOB).join().work().session["ending"]["url"]
    assert "FIRST" in Worker(client, "rate", **FIRST_JOB).arrive().session["ending"]["url"]  # a reload

    client = second_project(study, start, next_wave=next_wave)
    reply = Worker(client, "rate", **second_job).join().reply
    assert "SECOND" not in json.dumps(reply)
    if next_wave or second_job == SECOND_JOB:
        assert (reply["reason"], reply["ending"]) == ("repeat", {})
    assert "SECOND" in Worker(client, "rate", participantId="new").join().work().session["ending"]["url"]


def test_who_is_half_way_when_the_wave_closes_finishes_for_their_own_project(make_study, start):
    study = make_study(TASK + CONNECT, count=2)
    Worker(start(study), "rate", **FIRST_JOB).join().work(1)
    client = second_project(study, start, next_wave=True)
    assert Worker(client, "rate", **SECOND_JOB).arrive().reply["reason"] == "repeat"
    assert "FIRST" in Worker(client, "rate", **FIRST_JOB).arrive().work().session["ending"]["url"]
    assert "FIRST" in Worker(client, "rate", **FIRST_JOB).arrive().session["ending"]["url"]


def test_a_prolific_link_with_no_submission_gets_no_code_in_the_next_wave(make_study, start):
    study = make_study(TASK, count=2)
    client = start(study)
    first = Worker(client, "rate", PROLIFIC_PID="w", SESSION_ID="s1").join().work()
    run("wave", study)
    assert Worker(client, "rate", PROLIFIC_PID="w").arrive().reply.get("reason") == "repeat"
    assert first.arrive().session["ending"]["code"]  # their own submission still does


@pytest.mark.parametrize("sona", [SONA, SONA.replace("require_id = true", "")])
def test_the_bare_link_is_the_labs_whichever_section_comes_first(make_study, start, sona):
    worker = Worker(start(make_study(TASK + sona + LAB, count=2)), "rate")
    ticket = worker.post("arrive", query={}, browser_id=BROWSER).json()["ticket"]
    worker.session = worker.post("join", ticket=ticket).json()["session"]
    assert "url" not in worker.work().session["ending"]


@pytest.mark.parametrize(
    "query", [{"PROLIFIC_PID": "w"}, {"workerId": "w", "assignmentId": "a", "hitId": "h"}, {"sona_id": "12"}]
)
def test_a_worker_whom_the_task_could_not_pay_is_not_let_in(make_study, start, query):
    client = start(make_study(f'{TASK}recruiter = "lab"\n{SONA}{LAB}', count=2))
    response = Worker(client, "rate").post("arrive", query=query, browser_id=BROWSER)
    assert (response.status_code, response.json().get("error")) == (400, "bad_link")


def test_a_ticket_gives_no_place_once_the_task_has_another_recruiter(make_study, start):
    study = make_study(TASK + LAB + PROLIFIC, count=2)
    ticket = Worker(start(study), "rate", participant="a").arrive().ticket
    edit(study, "practice = false", 'practice = false\nrecruiter = "prolific"')
    assert Worker(start(study), "rate").post("join", ticket=ticket).json().get("error") == "bad_link"


def test_only_the_labs_link_gets_the_shared_computers_page(make_study, start):
    client = start(make_study(TASK + SONA + PROLIFIC + LAB, count=2))
    links = ["", "?participant=S01", "?PROLIFIC_PID=w", "?sona_id=12"]
    assert [page_of(client, f"/t/rate{link}")["sharedComputer"] for link in links] == [True, True, False, False]


LINKS = st.builds(
    Link,
    kind=st.just("link"),
    id_parameter=st.sampled_from(["participant", "Code"]),
    id_placeholder=st.sampled_from(["", "%ID%"]),
    require_id=st.booleans(),
    return_url=st.sampled_from([None, "https://school.test/"]),
)


@given(st.dictionaries(st.sampled_from(["a", "B", "c"]), LINKS, min_size=1))
def test_every_link_on_the_dashboard_leads_to_its_own_recruiter(accepted):
    for name, link in recruiters.entry_links(accepted, "https://faces.test/t/rate").items():
        query = {key.lower(): value for key, value in parse_qsl(urlsplit(link).query)}
        if accepted[name].require_id:
            query[accepted[name].id_parameter.lower()] = "12"
        assert recruiters.choose_recruiter(query, accepted, accepted) == name


def test_someone_who_leaves_after_beginning_is_not_told_that_nothing_was_stored(make_study, start):
    worker = Worker(start(make_study(TASK, count=2)), "rate", participant="a").join().work(1)
    assert worker.post("leave", ticket=worker.ticket, reason="device").json()["reason"] == "stopped"
    worker.arrive().work()
    assert worker.post("leave", ticket=worker.ticket, reason="device").json()["session"]["ending"]["code"]


def test_a_live_workers_order_of_trials_cannot_be_worked_out_from_their_id(make_study, start, monkeypatch):
    study, orders = make_study(TASK, count=12), []
    for server in "ab":
        monkeypatch.setenv("FACESPACE_DATABASE_URL", f"sqlite:///{study / server}.db")
        monkeypatch.setenv("FACESPACE_SECRET_KEY", server * 64)
        orders.append(Worker(start(study), "rate", participant="1234").join().session["trials"])
    assert orders[0] != orders[1]


@pytest.mark.parametrize("path", ["/", "/t/rat", "/t/rate.", "/t/rate/", "/rate"])
def test_a_mistyped_link_is_explained_in_the_studys_language(make_study, start, path):
    words = '[text]\ntitle = "دراسة"\nfront_page = "رابط"\nerror_title = "خطأ"\nbad_link = "رابط"'
    html = start(make_study(TASK + words, count=2, top='language = "ar"')).get(path).text
    assert 'lang="ar" dir="rtl"' in html and "رابط" in html
    assert not re.search("[A-Za-z]", re.sub("<[^>]*>", "", html))


def test_a_mistyped_link_speaks_the_language_of_the_task_that_was_meant(make_study, start):
    german = '[tasks.bewerten]\nkind = "rating"\nlanguage = "de"\ntext = { bad_link = "Falscher Link" }'
    response = start(make_study(TASK + german, count=2)).get("/t/bewertn")
    assert response.status_code == 404 and 'lang="de"' in response.text and "Falscher Link" in response.text


def test_files_keep_their_types_where_the_system_calls_them_plain_text(make_study, start, monkeypatch):
    mimetypes.init()
    types = {".js": "text/javascript", ".css": "text/css", ".jpg": "image/jpeg"}
    for suffix in types:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    client = start(make_study(TASK, count=2))
    picture = next(iter(Worker(client, "rate", participant="a").join().session["media"].values()))["file"]
    paths = ["/static/worker/main.js", "/static/base.css", f"/media/{picture}"]
    assert [client.get(path).headers["Content-Type"].split(";")[0] for path in paths] == list(types.values())
