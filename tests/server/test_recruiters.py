from xml.etree import ElementTree

import pytest

from tests.helpers import Worker, run
from webapp.recruiters import BUILT_IN, KINDS, parse_recruiter
from webapp.recruiters.base import Recruiter, link_value

TASK = '[tasks.rate]\nkind = "rating"\ncodes = { complete = "DONE" }\n'
MTURK = {"workerId": "A1", "assignmentId": "B2", "hitId": "C3"}
SONA = """
[recruiters.sona]
kind = "link"
id_parameter = "sona_id"
id_placeholder = "%SURVEY_CODE%"
require_id = true
return_url = "https://school.test/credit?experiment_id=1&survey_code={id}"
screen_out_url = "https://school.test/out"
"""


@pytest.mark.parametrize("origin", ["https://www.mturk.com", "https://workersandbox.mturk.com"])
def test_mturk_gets_its_form_live_and_in_the_sandbox(make_study, start, origin):
    client = start(make_study(TASK, count=1))
    assert Worker(client, "rate", assignmentId="ASSIGNMENT_ID_NOT_AVAILABLE", hitId="C3").arrive().reply == {
        "state": "looking"
    }
    form = Worker(client, "rate", **MTURK, turkSubmitTo=origin).join().work().session["ending"]["form"]
    assert form == {"action": f"{origin}/mturk/externalSubmit", "fields": MTURK | {"code": "DONE"}}
    policy = client.get("/t/rate").headers["Content-Security-Policy"]
    assert "frame-ancestors https://*.mturk.com" in policy and "form-action https://*.mturk.com" in policy


def test_the_external_question_is_valid_xml():
    question = ElementTree.fromstring(BUILT_IN["mturk"].entry_link("https://faces.test/t/rate?a=1&b=2"))
    assert question.tag.endswith("2006-07-14/ExternalQuestion.xsd}ExternalQuestion")
    assert [child.text for child in question] == ["https://faces.test/t/rate?a=1&b=2", "700"]


@pytest.mark.parametrize(
    "query",
    [
        MTURK | {"turkSubmitTo": "https://www.mturk.com.other.test"},
        {"assignmentId": "B2", "hitId": "C3"},
        {"PROLIFIC_PID": "{{%PROLIFIC_PID%}}"},
        {"PROLIFIC_PID": ""},
        {"participant": "%SURVEY_CODE%"},
        {"participant": "x" * 200},
        {"participant": "a\0b"},
    ],
)
def test_unusable_links_are_refused(make_study, start, query):
    response = Worker(start(make_study(TASK, count=1)), "rate").post("arrive", query=query)
    assert (response.status_code, response.json()["error"]) == (400, "bad_link")


def test_prolific_without_a_token_gets_only_codes_that_it_was_given(make_study, start):
    client = start(make_study(TASK, count=1))
    declining = Worker(client, "rate", PROLIFIC_PID="a").arrive()
    assert declining.post("leave", ticket=declining.ticket, reason="no_consent").json()["ending"] == {}
    assert Worker(client, "rate", PROLIFIC_PID="b").join().work().session["ending"]["url"].endswith("?cc=DONE")


def test_any_link_returns_to_the_study_files_address_with_its_id_as_text(make_study, start):
    client = start(make_study(TASK + SONA, count=1))
    worker = Worker(client, "rate", sona_id="12&x=/#", return_url="https://other.test").join().work()
    assert worker.session["ending"]["url"] == "https://school.test/credit?experiment_id=1&survey_code=12%26x%3D%2F%23"
    declining = Worker(client, "rate", sona_id="13").arrive()
    assert declining.post("leave", ticket=declining.ticket, reason="device").json()["ending"] == {
        "url": "https://school.test/out"
    }
    assert declining.post("arrive", query={"PROLIFIC_PID": "a"}, browser_id="0" * 32).status_code == 400


@pytest.mark.parametrize("address", ["https://{id}/credit", "javascript:alert(1)", "https://school.test{id}"])
def test_a_return_address_needs_a_fixed_host(make_study, address):
    study = make_study(f'{TASK}[recruiters.any]\nkind = "link"\nreturn_url = "{address}"', count=1)
    assert "recruiters.any: " in run("check", study, succeeds=False)


class Panel(Recruiter):
    def recognises(self, query):
        return "member" in query

    def identify(self, query, browser_id, host):
        return {"worker": link_value(query, "member")}

    def entry_link(self, task_url):
        return f"{task_url}?member=ID"

    def way_back(self, outcome, codes, ids):
        return {"code": f"{codes['complete']}-{ids['worker']}"}


def test_a_new_recruiter_is_one_record_in_the_table(make_study, start, monkeypatch):
    with pytest.raises(ValueError, match="unknown kind 'panel'"):
        parse_recruiter({"kind": "panel"})
    monkeypatch.setitem(KINDS, "panel", Panel)
    client = start(make_study(f'{TASK}[recruiters.ours]\nkind = "panel"', count=1))
    assert Worker(client, "rate", member="m7").join().work().session["ending"]["code"] == "DONE-m7"
