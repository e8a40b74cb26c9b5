"""Compare Prolific's submissions with the stored trials, and store each worker's status there.

Only the status is stored. What follows from it for places and analyses is worked out in `collection/standing.py`.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Lock

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from analysis.errors import UserError, listing
from webapp.collection.actions import log, update_standing
from webapp.collection.site import Site
from webapp.prolific.api import WORKER_SECONDS, ProlificApi, has_token
from webapp.prolific.replies import ProlificSubmission
from webapp.storage.models import REOPENED, WITHDRAWN, Bonus, DesignRow, Participant, SessionRow, select_participants
from webapp.wording import moment, money

AT_WORK = ("RESERVED", "ACTIVE")
SUBMITTED = ("AWAITING REVIEW", "APPROVED", "PARTIALLY APPROVED")
UNPAID = (*WITHDRAWN, "TIMED-OUT")
# Any other, such as UNKNOWN or the passing PROCESSING, says nothing new about a worker.
STATUSES = (*AT_WORK, *SUBMITTED, *REOPENED)
REVIEW_DAYS = 21  # then Prolific approves a submission by itself
REVIEW_SECONDS = REVIEW_DAYS * 24 * 3600
SECONDS_BETWEEN_CHECKS = 3


@dataclass
class Reconciliation:
    """Prolific's submissions, beside the stored trials."""

    states: Counter[str] = field(default_factory=Counter)
    # By pseudonym: of all whose trials are stored, in every step, and of all whom a questionnaire screened out.
    finished: dict[str, ProlificSubmission] = field(default_factory=dict)
    screened_out: dict[str, ProlificSubmission] = field(default_factory=dict)
    freed: int = 0
    deadline: float | None = None  # of the first automatic approval
    problems: list[str] = field(default_factory=list)

    @property
    def submitted(self) -> int:
        """How many of Prolific's places are filled."""
        return sum(self.states[state] for state in SUBMITTED)

    @property
    def screened_out_unpaid(self) -> dict[str, ProlificSubmission]:
        """Those screened out whose submissions have ended with no pay. Any other may yet be paid by Prolific."""
        return {name: submission for name, submission in self.screened_out.items() if submission.status in UNPAID}

    @property
    def at_work(self) -> int:
        """How many have taken a place on Prolific and have yet to submit."""
        return sum(self.states[state] for state in AT_WORK)


def linked_study(row: DesignRow) -> str:
    """Return the id of this wave's study on Prolific."""
    if not row.prolific_study:
        raise UserError(
            f"Wave {row.wave} of '{row.task}' has no Prolific study. Create one, or attach an existing one."
        )
    return row.prolific_study


def _review_ends(submitted_at: float) -> float:
    return submitted_at + REVIEW_SECONDS


def first_deadline(people: Iterable[Participant]) -> float | None:
    """Return the next time at which Prolific may approve one of these participants by itself."""
    deadlines = []
    for person in people:
        is_from_prolific = person.pool == "live" and (person.person or "").startswith("prolific:")
        is_unreviewed = person.recruiter_status in {None, *AT_WORK, "AWAITING REVIEW"}
        # Until a sync has told, the code was handed in no earlier than it was shown.
        submitted_at = person.submitted_at or person.finished_at
        if is_from_prolific and is_unreviewed and submitted_at:
            deadlines.append(_review_ends(submitted_at))
    return min((deadline for deadline in deadlines if deadline > time.time()), default=None)


def deadlines_by_wave(session: Session) -> dict[tuple[str, int], float]:
    """Return the `first_deadline` of each link and wave that has one. A closed wave's is easily forgotten."""
    is_recent = func.coalesce(SessionRow.submitted_at, Participant.finished_at) > time.time() - REVIEW_SECONDS
    people = defaultdict(list)
    query = select_participants().join_from(Participant, DesignRow).add_columns(DesignRow.wave)
    for person, wave in session.execute(query.where(is_recent, Participant.position == 0)):
        people[person.task, wave].append(person)
    deadlines = {wave: first_deadline(members) for wave, members in people.items()}
    return {wave: deadline for wave, deadline in deadlines.items() if deadline}


def reconcile(site: Site, row: DesignRow, api: ProlificApi) -> Reconciliation:
    """Store what Prolific says of each worker whom this wave's study sent, and return how the two sides compare."""
    submissions = list({entry.id: entry for entry in api.submissions(linked_study(row))}.values())
    with site.database.read() as session:
        owners = _owners(session, row, submissions)
        bonuses = select(Bonus.session_id, func.sum(Bonus.amount)).where(Bonus.state != "unpaid")
        bonus_totals = dict(session.execute(bonuses.group_by(Bonus.session_id)).all())
    found = Reconciliation(Counter(submission.status for submission in submissions))
    found.freed = _store_states(site, [(owners[entry.id], entry) for entry in submissions if entry.id in owners])

    with_bonus = set()
    for submission in submissions:
        person = owners.get(submission.id)
        if person and person.session.sent_out_for == "screened_out":
            found.screened_out[person.pseudonym] = submission
        if person and person.session_id in bonus_totals:
            with_bonus.add(person.pseudonym)
        if person and person.finished_at is not None:
            found.finished[person.pseudonym] = submission
        problem = _problem(submission, person, bonus_totals.get(person.session_id, 0) if person else 0)
        if problem:
            found.problems.append(problem)
    owed = [name for name in found.screened_out_unpaid if name not in with_bonus]
    if owed:
        found.problems.append(
            f"{listing(owed)}: screened out here, and paid nothing by Prolific. "
            "Pay them with a bonus for those screened out."
        )
    waiting = [entry.submitted_at for entry in submissions if entry.status == "AWAITING REVIEW"]
    found.deadline = min(map(_review_ends, filter(None, waiting)), default=None)
    return found


def _owners(session: Session, row: DesignRow, submissions: Sequence[ProlificSubmission]) -> dict[str, Participant]:
    """Return whose trials belong to each submission. One person's work is never that of two submissions."""
    leads = select_participants().where(Participant.task == row.task, Participant.position == 0)
    people = {person.person: person for person in session.scalars(leads.where(SessionRow.pool == "live"))}
    chosen: dict[Participant, ProlificSubmission] = {}
    for submission in submissions:
        person = people.get(f"prolific:{submission.participant_id.casefold()}")
        if person is None:
            continue
        if "submission" in person.ids:
            # In whatever wave: a study that recruits after its wave has closed sends workers to the next one.
            is_theirs = person.ids["submission"] == submission.id
        else:
            has_one = person in chosen and chosen[person].status in SUBMITTED
            is_theirs = person.design_id == row.id and not has_one
        if is_theirs:
            chosen[person] = submission
    return {submission.id: person for person, submission in chosen.items()}


def _problem(submission: ProlificSubmission, person: Participant | None, bonus_total: int) -> str | None:
    """Say what the researcher must do about a submission, given whose it is and their bonuses in minor units."""
    if person and person.finished_at is not None:
        if submission.status in AT_WORK:
            return f"{person.pseudonym} finished here, but has yet to hand in the code on Prolific. Sync again later."
        if submission.status == "SCREENED OUT" and not bonus_total:
            return f"{person.pseudonym} finished here, but was paid as screened out. Pay them the rest as a bonus."
        if submission.status != "TIMED-OUT":
            return None
        # Approval is the one way to pay that Prolific cannot be made to repeat.
        problem = f"{person.pseudonym} finished here, but submission {submission.id} timed out."
        if bonus_total:
            return f"{problem} Unless their bonuses of {money(bonus_total)} were their pay, approve it on Prolific."
        return f"{problem} They are owed their pay: approve it on Prolific's site."
    if submission.status not in SUBMITTED:
        return None
    state = submission.status.lower()
    if person and person.session.sent_out_for:
        if submission.status != "AWAITING REVIEW":
            return None
        reason = person.session.sent_out_for.replace("_", " ")
        problem = f"{person.pseudonym} was sent out ({reason}), and has not returned submission {submission.id}."
    elif person:
        stored = f"{person.trials_done} of {person.trials_total}"
        problem = f"{person.pseudonym} is {state}, but only {stored} trials are stored (submission {submission.id})."
    else:
        problem = f"Submission {submission.id} is {state}, but has no trials here."
    if submission.status == "AWAITING REVIEW" and submission.submitted_at:
        problem += f" Prolific pays it on {moment(_review_ends(submission.submitted_at))} unless you review it there."
    return problem


def _store_states(site: Site, pairs: Sequence[tuple[Participant, ProlificSubmission]]) -> int:
    """Store each participant's submission where it has changed, and return how many places that freed."""
    news = {
        person.id: (person.ids, submission)
        for person, submission in pairs
        if submission.status in STATUSES
        and (submission.status, submission.submitted_at) != (person.recruiter_status, person.submitted_at)
    }
    if not news:
        return 0
    freed = 0
    with site.database.write() as session:
        query = select(Participant).where(Participant.id.in_(news)).order_by(Participant.id)
        people = session.scalars(query.with_for_update()).all()
        for person in people:
            ids, submission = news[person.id]
            if person.ids == ids:  # if not, they were erased or came back with another submission meanwhile
                freed += _store_state(session, person, submission)
        update_standing(site, session, people)
    return freed


def _store_state(session: Session, person: Participant, submission: ProlificSubmission) -> bool:
    """Log what the new status means, and return whether it freed a place."""
    was_open = person.recruiter_status not in REOPENED
    exclusion = person.exclusion
    person.session.recruiter_status = submission.status
    person.session.submitted_at = submission.submitted_at
    verdict = f"{submission.status.lower()} on Prolific"
    if person.finished_at is None and was_open and submission.status in REOPENED:
        if person.session.sent_out_at:  # their places were free already
            return False
        log(session, person.task, "freed a place", verdict, person.pseudonym)
        return exclusion is None
    if person.exclusion and not exclusion:
        log(session, person.task, "excluded", verdict, person.pseudonym)
        return person.status == "complete"
    if exclusion and not person.exclusion:
        log(session, person.task, "no longer excluded", verdict, person.pseudonym)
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
            with suppress(UserError), ProlificApi(seconds=WORKER_SECONDS) as api:
                reconcile(site, row, api)
            _last_checked[row.prolific_study] = time.time()
    finally:
        _checking.release()
    return True
