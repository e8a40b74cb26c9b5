"""Compare Prolific's submissions with the stored trials, and free the places that Prolific has reopened."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock

from sqlalchemy import select

from analysis.errors import UserError
from webapp.actions import log
from webapp.models import FINISHED, DesignRow, Participant
from webapp.recruiters.prolific_api import ProlificApi, has_token
from webapp.site import Site

REOPENED = {"RETURNED", "TIMED-OUT", "REJECTED"}
SUBMITTED = {"AWAITING REVIEW", "APPROVED", "PARTIALLY APPROVED"}
SECONDS_BETWEEN_CHECKS = 3


@dataclass
class Reconciliation:
    states: Counter[str] = field(default_factory=Counter)
    submissions: dict[str, str] = field(default_factory=dict)  # by pseudonym, of everyone who finished
    payable: list[str] = field(default_factory=list)  # pseudonyms: finished here, and awaiting review there
    freed: int = 0
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        states = ", ".join(f"{count} {state.lower()}" for state, count in self.states.most_common()) or "no submissions"
        return "\n".join(
            [
                f"Prolific has {states}.",
                f"Ready to approve: {len(self.payable)}. Places freed now: {self.freed}.",
                *self.problems,
            ]
        )


def linked_study(row: DesignRow) -> str:
    if not row.prolific_study:
        raise UserError(
            f"Wave {row.wave} of '{row.task}' has no Prolific study. Create one, or attach an existing one."
        )
    return row.prolific_study


def reconcile(site: Site, row: DesignRow, api: ProlificApi) -> Reconciliation:
    # Only these three fields are kept: Prolific's replies may also hold addresses and demographics.
    listed = {s["id"]: (s["participant_id"], s["status"].replace("_", " ")) for s in api.submissions(linked_study(row))}
    query = select(Participant).where(Participant.task == row.task, Participant.pool == "live")
    with site.database.read() as session:
        people = {person.person: person for person in session.scalars(query)}

    found = Reconciliation()
    for submission, (worker, state) in listed.items():
        found.states[state] += 1
        person = people.get(f"prolific:{worker.casefold()}")
        if person is None or not _is_theirs(submission, person, row):
            if state in SUBMITTED:
                found.problems.append(f"Submission {submission} is {state.lower()}, but has no trials here.")
            continue
        if state != person.recruiter_status:
            found.freed += _note_state(site, person.id, state)
        if person.status in FINISHED:
            found.submissions[person.pseudonym] = submission
            if state == "AWAITING REVIEW":
                found.payable.append(person.pseudonym)
            elif state in {"ACTIVE", "TIMED-OUT"}:
                found.problems.append(
                    f"{person.pseudonym} finished here, but submission {submission} is {state.lower()}. "
                    "They are owed their pay."
                )
        elif state in SUBMITTED:
            found.problems.append(
                f"{person.pseudonym} is {state.lower()}, "
                f"but only {person.trials_done} of {person.trials_total} trials are stored."
            )
    return found


def _is_theirs(submission: str, person: Participant, row: DesignRow) -> bool:
    """A study that still recruits after its wave has closed sends workers to the next one, and owes them too."""
    own = person.ids.get("submission")
    return own == submission if own else person.design_id == row.id


def _note_state(site: Site, participant_id: int, state: str) -> bool:
    """Return whether this freed a place."""
    with site.database.write() as session:
        person = session.get_one(Participant, participant_id, with_for_update=True)
        person.recruiter_status = state
        if state in REOPENED and person.status in {"active", "expired"}:
            person.status = "released"
            log(session, person.task, "freed a place", f"{state.lower()} on Prolific", person.pseudonym)
            return True
        # Whoever returns a finished study has withdrawn. One who only ran out of time has not.
        if state in REOPENED - {"TIMED-OUT"} and person.status in FINISHED and person.exclusion is None:
            person.exclusion = f"{state.lower()} on Prolific"
            log(session, person.task, "excluded", person.exclusion, person.pseudonym)
            return person.status == "complete"
        return False


_checking = Lock()
_last_checked: dict[str, float] = {}


def free_abandoned_places(site: Site, task: str) -> bool:
    """Ask Prolific who gave up, for a worker who found the task full. Return whether to try again."""
    with site.database.read() as session:
        row = site.design_row(session, task)
    # The timeout keeps a slow Prolific from tying up the threads that save answers.
    if not (row.prolific_study and has_token() and _checking.acquire(timeout=2)):
        return False
    try:
        if time.time() - _last_checked.get(row.prolific_study, 0) > SECONDS_BETWEEN_CHECKS:
            with suppress(UserError), ProlificApi(patient=False) as api:
                reconcile(site, row, api)
            _last_checked[row.prolific_study] = time.time()
    finally:
        _checking.release()
    return True
