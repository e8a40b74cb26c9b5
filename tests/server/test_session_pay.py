"""A session is one study on Prolific, and each worker is paid once: for all of it, or for being screened out."""

import pytest

from tests.fake_prolific import DAY
from tests.helpers import Admin, edit, run
from tests.server.sitting import SESSION, sit

SCREEN_OUTS = "screen_out_reward = 0.20\nscreen_out_places = 2\n"


class SessionLab:
    def __init__(self, study, client, prolific):
        self.study, self.client, self.prolific = study, client, prolific

    def command(self, step, *arguments, task="main", **options):
        return run("prolific", step, self.study, "--task", task, *arguments, **options)

    def worker(self, **how):
        """Sit the session, and hand in whatever code it ends with."""
        worker = sit(self.client, **how, **self.prolific.recruit())
        if worker.session["ending"]:
            self.prolific.hand_in(worker.query, worker.session["ending"]["code"])
        return worker

    def earnings(self, *workers):
        return [self.prolific.earnings(worker.query) for worker in workers]


@pytest.fixture
def make_lab(make_study, start, prolific):
    def make(more=""):
        study = make_study(SESSION + more, count=4, top='url = "https://faces.test"')
        return SessionLab(study, start(study), prolific)

    return make


def test_each_worker_is_paid_once_for_the_whole_session_or_for_being_screened_out(make_lab, prolific, clock):
    lab = make_lab(SCREEN_OUTS)
    assert "just as asked" in run("prolific", "check", lab.study)
    assert "step of the session 'main'" in lab.command("create", task="odd", succeeds=False)
    lab.command("create")
    (draft,) = prolific.studies.values()
    assert (draft["reward"], draft["total_available_places"]) == (300, 4) and "/t/main?" in draft["external_study_url"]
    assert "Up to 2 screen-outs at 0.20 can add 0.56" in lab.command("publish", "--yes")

    finished, young, halfway = lab.worker(), lab.worker(age=12), lab.worker(trials=2)
    assert prolific.code_type(young.session["ending"]["code"]) == "FIXED_SCREENOUT"
    prolific.set_status(halfway.query, "AWAITING REVIEW")
    assert "3 places at 3.00" in lab.command("price")
    approval = lab.command("approve", "--yes")
    assert "pay 1 submission" in approval and f"{halfway.pseudonym} is awaiting review, but only 2 of" in approval
    for _ in range(2):
        lab.command("bonus", "--amount", "0.50", "--yes")
        assert "Nobody is due" in lab.command("bonus", "--screened-out", "--amount", "0.20", "--yes")
        clock.advance(600)
    assert lab.earnings(finished, young, halfway) == [350, 20, 0]

    lab.worker(age=13)
    assert draft["status"] == "PAUSED" and "Raise the screen-out slots" in lab.command("sync")
    assert "Raise the screen-out slots" in lab.command("resume", "--yes", succeeds=False)


def test_without_prolifics_payment_those_screened_out_get_one_bonus_once_they_return(make_lab, start, prolific, clock):
    prolific.has_screen_outs = False
    lab = make_lab(SCREEN_OUTS)
    assert "Only some of Prolific's workspaces" in lab.command("create", succeeds=False)
    edit(lab.study, SCREEN_OUTS, "")
    lab.client = start(lab.study)
    lab.command("create")
    assert "will not pay those who are screened out" in lab.command("publish", "--yes")

    finished, returned, waiting = lab.worker(), lab.worker(age=12), lab.worker(age=13)
    prolific.set_status(returned.query, "RETURNED")
    report = lab.command("sync")
    assert f"'{returned.pseudonym}': screened out here, and paid nothing" in report
    assert f"{waiting.pseudonym} was sent out (screened out), and has not returned" in report
    assert "pay 1 submission" in lab.command("approve", "--yes")
    admin = Admin(lab.client)
    admin.log_in()
    asked = admin.post("/admin/tasks/main/prolific", action="bonus", amount="0.20", label="x", to="screened_out").text
    assert "0.20 to 1 worker" in asked and waiting.pseudonym in asked

    bonus = ["bonus", "--screened-out", "--amount", "0.20", "--yes"]
    prolific.fail("/pay/", "lost")
    assert "may have been paid" in lab.command(*bonus, succeeds=False)
    assert "Nobody is due" in lab.command(*bonus)
    clock.advance(2 * DAY)
    assert returned.pseudonym not in lab.command("sync")
    prolific.set_status(waiting.query, "RETURNED")
    lab.command(*bonus)
    assert lab.earnings(finished, returned, waiting) == [300, 20, 20]


def test_someone_who_fails_the_comprehension_check_is_asked_to_return_the_study(make_lab, start, prolific):
    lab = make_lab()
    edit(lab.study, "eligible = [18, 99]", "correct = 30")
    edit(lab.study, '"questionnaire"', '"questionnaire"\nattempts = 1')
    lab.client = start(lab.study)
    lab.command("create")
    wrong = lab.worker(age=31)
    (draft,) = prolific.studies.values()
    actions = {entry["code"]: entry["actions"][0]["action"] for entry in draft["completion_codes"]}
    assert actions[wrong.session["ending"]["code"]] == "REQUEST_RETURN"
    assert "was sent out (failed comprehension)" in lab.command("approve", "--yes") and lab.earnings(wrong) == [0]


@pytest.mark.parametrize(("codes", "way"), [("", {}), ('screened_out = "OUT", ', {"code": "OUT"})])
def test_another_recruiter_gets_those_screened_out_back_with_its_own_code(make_study, start, codes, way):
    panel = '[recruiters.panel]\nkind = "link"\nscreen_out_url = "https://panel.test/out?id={id}"\n'
    study = make_study(SESSION.replace("codes = { ", f"codes = {{ {codes}") + panel, count=4)
    ending = sit(start(study), participant="w", age=12).session["ending"]
    assert ending == {"url": "https://panel.test/out?id=w", "sentOut": "screened_out"} | way
