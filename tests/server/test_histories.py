"""Random histories of a paid study, against a model of who is analysed and who is paid."""

import re
import shutil
import tempfile
import time
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select

from tests.fake_prolific import DAY
from tests.helpers import Admin, Worker
from tests.server.lab import press
from tests.server.study_model import Model, Person, SessionModel
from webapp.collection import actions
from webapp.collection.standing import people_of
from webapp.storage.models import Participant, PlaceRow, SessionRow

TASK = '[tasks.rate]\nkind = "rating"\nreward = 1.00\npractice = false\nparticipants_per_set = 2\n'
SESSION = """
[sessions.rate]
steps = ["screen", "traits", "seen"]
counterbalance = true
reward = 1.00

[tasks.screen]
kind = "questionnaire"
questions = [{ name = "sight", prompt = "Do you see well?", options = ["Yes", "No"], eligible = "Yes" }]

[tasks.traits]
kind = "rating"
practice = false
sets = 2
participants_per_set = 2

[tasks.seen]
kind = "rating"
practice = false
stimuli_per_participant = 2
participants_per_set = 2
conditions = { upright = {}, inverted = { rotate = 180 } }
"""
DESIGNS = {
    "one set": (TASK, 2, lambda: Model(["all"], 2, 1, False)),
    "samples": (TASK + "stimuli_per_participant = 2", 4, lambda: Model(["all"], 2, 1, True)),
    "two sets of three": (TASK + "sets = 3\nsets_per_participant = 2", 6, lambda: Model(["1", "2", "3"], 2, 2, False)),
    "session": (SESSION, 4, SessionModel),
}
BONUSES = {"speed": "1.50", "care": "0.50"}  # each is meant to reach a worker once
PAY_FAULTS = [None, 503, 400, "lost", "late 500", "html"]
# What a worker, or a researcher on Prolific's own site, can make of a submission.
MOVES = {
    "ACTIVE": ["RETURNED", "TIMED-OUT", "AWAITING REVIEW"],
    "AWAITING REVIEW": ["REJECTED", "RETURNED", "APPROVED"],
    "TIMED-OUT": ["AWAITING REVIEW", "RETURNED"],
    "REJECTED": ["APPROVED", "RETURNED"],
    "RETURNED": ["AWAITING REVIEW"],
}
PICK = st.integers(0, 11)


def pick(items, number):
    return items[-1 - number % len(items)]


class PaidStudy(RuleBasedStateMachine):
    def __init__(self, client, prolific, clock, model):
        super().__init__()
        self.client, self.site, self.prolific, self.clock, self.model = client, client.site, prolific, clock, model
        self.is_session = isinstance(model, SessionModel)
        self.browsers, self.arrivals, self.meant = {}, 0, set()
        prolific.studies.clear()
        prolific.submissions.clear()
        self.admin = Admin(client)
        self.admin.log_in()
        press(self.admin, "create")
        assert "is active" in press(self.admin, "publish")
        (self.study,) = prolific.studies.values()

    def submission(self, person):
        return self.prolific.submissions.get(self.browsers[person].query.get("SESSION_ID"))

    def learn(self):
        """The server has asked Prolific."""
        self.prolific.move_on()
        for person in filter(self.submission, self.model.people):
            person.on_prolific = self.prolific.shown(self.submission(person))["status"]

    def press(self, action, **form):
        self.learn()
        return press(self.admin, action, **form)

    def unfinished(self):
        return [person for person in self.model.people if not (person.finished_at or person.screened_out)]

    def movable(self):
        return [p for p in self.model.people if self.submission(p) and self.submission(p)["status"] in MOVES]

    # Workers

    @initialize(finishing=st.lists(st.booleans(), min_size=3, max_size=3))
    def fill_the_places(self, finishing):
        for finishes in finishing:
            self.join(finishes)

    @rule(finishes=st.booleans())
    def join(self, finishes):
        """Prolific sends a worker if it would. If not, somebody comes by a plain link."""
        self.clock.advance(4)  # the server asks Prolific at most every three seconds
        self.arrivals += 1
        name, is_sent = f"worker{self.arrivals}", self.prolific.is_recruiting(self.study)
        if not self.model.has_room(time.time()):
            self.learn()
        has_room = self.model.has_room(time.time())
        browser = Worker(self.client, "rate", **(self.prolific.recruit(name) if is_sent else {"participant": name}))
        assert bool(browser.join().session) == has_room
        if not has_room:
            if is_sent:
                self.prolific.set_status(browser.query, "RETURNED")
            return
        browser.answers = {"sight": 0}
        cell = Participant.task + "/" + PlaceRow.set_name + "/" + PlaceRow.arm if self.is_session else PlaceRow.set_name
        given = select(cell, PlaceRow.slot).select_from(PlaceRow).join(Participant).join(Participant.session)
        with self.site.database.read() as session:
            places = set(map(tuple, session.execute(given.where(SessionRow.pseudonym == browser.pseudonym))))
        holders, person = self.model.holders(time.time()), Person(places, time.time())
        self.model.people.append(person)
        self.browsers[person] = browser
        assert set(self.model.holders(time.time())) == {*holders, person}, "a newcomer displaces nobody"
        if finishes:
            self.work(0, "finish and submit")

    @precondition(unfinished)
    @rule(who=PICK, what=st.sampled_from(["finish and submit", "finish", "answer", "answer three", "reload"]))
    def work(self, who, what):
        person = pick(self.unfinished(), who)
        browser = self.browsers[person]
        person.went_idle |= person.is_idle(time.time())
        person.last_seen = time.time()
        if what == "reload":
            browser.arrive()
        else:
            browser.work({"answer": 1, "answer three": 3}.get(what))
        if browser.session["ending"]:
            assert browser.session["ending"]["code"], "whoever finishes gets their code"
            person.finished_at = time.time()
            submission = self.submission(person)
            if what == "finish and submit" and submission and submission["status"] == "ACTIVE":
                self.prolific.set_status(browser.query, "AWAITING REVIEW")

    def unscreened(self):
        return [p for p in self.unfinished() if self.is_session and self.browsers[p].session["step"]["number"] == 1]

    @precondition(unscreened)
    @rule(who=PICK)
    def fail_the_screening(self, who):
        person = pick(self.unscreened(), who)
        browser = self.browsers[person]
        browser.answers = {"sight": 1}
        assert browser.work(1).session["ending"]["sentOut"] == "screened_out"
        assert Worker(self.client, "rate", **browser.query).join().reply["reason"] == "screened_out"
        person.screened_out = True
        if self.submission(person) and self.submission(person)["status"] == "ACTIVE":
            self.prolific.set_status(browser.query, "RETURNED")

    @rule(seconds=st.sampled_from([1500, 660, 1500, DAY + 3600, 22 * DAY]))
    def wait(self, seconds):
        self.clock.advance(seconds)
        self.prolific.move_on()
        self.admin.log_in()

    @precondition(movable)
    @rule(who=PICK, move=PICK)
    def change_on_prolific(self, who, move):
        self.move(pick(self.movable(), who), move)

    def move(self, person, move):
        moves = MOVES[self.submission(person)["status"]]
        self.prolific.set_status(self.browsers[person].query, moves[move % len(moves)])

    # The researcher

    @rule(who=PICK)
    def exclude(self, who):
        person = pick(self.model.people, who)
        actions.exclude(self.site, self.browsers[person].pseudonym, "Careless")
        person.excluded = True

    @precondition(lambda self: any(person.is_left_out for person in self.model.people))
    @rule(who=PICK)
    def undo(self, who):
        self.undo_for(pick([person for person in self.model.people if person.is_left_out], who))

    def undo_for(self, person):
        status = actions.undo_exclusion(self.site, self.browsers[person].pseudonym)
        if not person.excluded:
            person.overruled = person.on_prolific
        person.excluded = False
        assert status == self.model.status(person, time.time())

    @rule()
    def sync(self):
        page = self.press("sync")
        needed = self.model.workers_needed(time.time())
        shown = Counter(self.prolific.shown(submission)["status"] for submission in self.prolific.submissions.values())
        total = needed + shown["AWAITING REVIEW"] + shown["APPROVED"]
        if needed and total > self.study["total_available_places"]:
            assert f"places to a total of {total}." in page
        elif self.study["status"] != "COMPLETED":
            assert "Raise" not in page, "no place is bought in vain"
        self.page = page

    @rule(label=st.sampled_from(list(BONUSES)), fault=st.sampled_from(PAY_FAULTS))
    def pay_bonus(self, label, fault):
        self.pay(label, BONUSES[label], fault)

    def pay(self, label, amount, fault, names=()):
        if fault:
            self.prolific.fail("/pay/", fault)
        calls = len(self.prolific.calls)
        self.press("bonus", amount=amount, label=label, participants=" ".join(names))
        self.prolific.faults.clear()
        if fault != 400 and any(call.endswith("/pay/") for call in self.prolific.calls[calls:]):
            self.meant |= set(list(self.prolific.batches.values())[-1].items())

    @rule(fault=st.sampled_from(PAY_FAULTS), relabels=st.booleans())
    def follow_advice(self, fault, relabels):
        """Do all that Sync says. One who relabels pays every bonus that it mentions, at once, under a new name."""
        self.sync()
        page = self.page
        for label, amount, names, advice in re.findall(r"The bonus '(.+?)' of (\S+) for ([\w', ]+') (.*?)</li>", page):
            if relabels or "Pay it again" in advice:
                self.pay(
                    f"again {len(self.prolific.batches)}" if relabels else label,
                    amount,
                    fault,
                    re.findall(r"\w+", names),
                )
        for submission in re.findall(r"submission (\w+) timed out", page):
            self.prolific.set_status({"SESSION_ID": submission}, "APPROVED")
        if "Ready to approve: 0" not in page:
            assert "Asked Prolific to approve" in self.press("approve")
        self.sync()
        assert "Ready to approve: 0" in self.page
        for _ in range(2):  # a paused study may need places first, and then to be resumed
            self.follow_recruiting_advice()
            self.sync()
        assert not re.search("Raise|Resume it|pause it", self.page), "advice that was followed is not given again"
        submitted = self.prolific.count(self.study, "AWAITING REVIEW", "APPROVED", "ACTIVE")
        if self.model.workers_needed(time.time()) and submitted < self.study["total_available_places"]:
            assert self.prolific.is_recruiting(self.study), "a study that needs workers gets them"

    def follow_recruiting_advice(self):
        total = re.search(r"places to a total of (\d+)", self.page)
        if total:
            assert f"has {total[1]} places" in self.press("places", total=total[1])
        elif "Resume it" in self.page:
            assert "is active" in self.press("resume")
        elif "pause it" in self.page:
            assert "is paused" in self.press("pause")

    # Chains of the steps above, which chance alone would seldom put together

    @rule(who=PICK, finishes=st.booleans())
    def replace_and_regret(self, who, finishes):
        person = pick(self.model.people, who)
        self.exclude(who)
        self.join(finishes)
        self.those_analysed_follow_from_the_facts()
        self.undo_for(person)

    @precondition(unfinished)
    @rule(who=PICK, finishes=st.booleans())
    def come_back_too_late(self, who, finishes):
        late = len(self.unfinished()) - 1 - who % len(self.unfinished())
        self.wait(1500)
        self.join(finishes)
        self.work(len(self.unfinished()) - 1 - late, "finish and submit")

    @precondition(movable)
    @rule(who=PICK, moves=st.tuples(PICK, PICK), is_replaced=st.booleans())
    def change_twice_on_prolific(self, who, moves, is_replaced):
        person = pick(self.movable(), who)
        for move in moves:
            if person in self.movable():
                self.move(person, move)
                if is_replaced:
                    self.join(True)
                self.sync()
                self.those_analysed_follow_from_the_facts()

    @rule(first=st.sampled_from([503, "lost"]), second=st.sampled_from(PAY_FAULTS), keeps_label=st.booleans())
    def chase_a_bonus_in_doubt(self, first, second, keeps_label):
        self.pay_bonus("speed", first)
        self.follow_advice(None, not keeps_label)
        self.wait(DAY + 3600)
        self.follow_advice(second, not keeps_label)

    # What always holds

    @invariant()
    def those_analysed_follow_from_the_facts(self):
        now = time.time()
        analysed = self.model.analysed(now)
        expected = [(self.model.status(p, now), p in analysed, p.is_left_out) for p in self.model.people]
        with self.site.database.read() as session:
            offer = self.site.offer(self.site.design_row(session, "rate"))
            for offered in [offer, *offer.steps] if self.is_session else offer.steps:
                people = people_of(session, offered, "live")
                assert [(person.status, person.included, bool(person.exclusion)) for person in people] == expected

    @invariant()
    def quotas_hold_and_nobody_waits_beside_a_free_place(self):
        holders = self.model.holders(time.time())
        assert self.model.fits(holders)
        for person in self.model.people:
            if self.model.status(person, time.time()) == "surplus":
                assert not self.model.fits([*holders, person])

    @invariant()
    def nobody_is_paid_twice(self):
        for amounts in self.prolific.bonuses():
            assert len(amounts) == len(set(amounts))

    def teardown(self):
        """In the end, the advice has brought every bonus that was ordered to its worker, once."""
        if self.meant:
            self.wait(DAY + 3600)
            self.follow_advice(None, False)
            self.wait(DAY + 3600)
            assert "The bonus" not in self.press("sync")
            paid = [(id, amount) for id, entry in self.prolific.submissions.items() for _, amount in entry["payments"]]
            assert sorted(paid) == sorted(self.meant)


@pytest.mark.parametrize("design", DESIGNS)
def test_any_history_analyses_the_right_people_and_pays_nobody_twice(
    design, make_study, start, prolific, clock, tmp_path, monkeypatch
):
    toml, n_stimuli, new_model = DESIGNS[design]
    study = make_study(toml, count=n_stimuli, top='url = "https://faces.test"')
    monkeypatch.setenv("FACESPACE_SECRET_KEY", "the same sets for the same workers, in every run")
    client = start(study)
    empty = client.site.database
    empty.engine.dispose()
    prolific.lag = 3 * 3600

    def new_study():
        copy = shutil.copy(empty.file, Path(tempfile.mkdtemp(dir=tmp_path)))
        monkeypatch.setenv("FACESPACE_DATABASE_URL", f"sqlite:///{copy}")
        return PaidStudy(start(study), prolific, clock, new_model())

    limits = settings(
        max_examples=4 if design == "session" else 7, stateful_step_count=30, suppress_health_check=list(HealthCheck)
    )
    run_state_machine_as_test(new_study, settings=limits)
