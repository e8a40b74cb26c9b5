"""What researchers do to participants and tasks. Each action is logged in its own transaction."""

import time
from collections.abc import Iterable

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from analysis.errors import UserError
from webapp.collection.anonymity import MIN_ID_LENGTH, without_ids
from webapp.collection.places import lock_task, store_statuses
from webapp.collection.site import Site
from webapp.storage.models import (
    Action,
    AnswerRow,
    DesignRow,
    Draft,
    Participant,
    PlaceRow,
    SessionRow,
    TrialRow,
    select_participants,
)

MAX_REASON_LENGTH = 500


def log(session: Session, task: str, action: str, detail: str = "", pseudonym: str | None = None) -> None:
    """Add an entry to the log, which is stored only if the transaction that it describes is.

    Parameters
    ----------
    session : Session
        From `Database.write`.
    task : str
        The task that it concerns.
    action : str
        What was done, such as "excluded".
    detail : str
        Such as the reason. Erasing the participant empties it.
    pseudonym : str, optional
        The participant whom it concerns.
    """
    session.add(Action(at=time.time(), task=task, pseudonym=pseudonym, action=action, detail=detail))


def _locked(session: Session, pseudonym: str) -> Participant:
    participant = session.scalar(select_participants().where(SessionRow.pseudonym == pseudonym).with_for_update())
    if participant is None or participant.status == "erased":
        raise UserError(f"There is no participant '{pseudonym}', or they were erased.")
    return participant


def update_standing(site: Site, session: Session, changed: Iterable[Participant]) -> None:
    """Store the statuses that follow from a change to these locked participants, theirs and those of their rivals."""
    # Tasks are always locked in the order of their names, so that two callers cannot wait for each other.
    for _, design_id, pool in sorted({(person.task, person.design_id, person.pool) for person in changed}):
        store_statuses(session, site.design(session.get_one(DesignRow, design_id)), pool)


def exclude(site: Site, pseudonym: str, reason: str) -> None:
    """Leave someone out of analyses and free their places. It has no bearing on their payment."""
    reason = reason.replace("\0", "").strip()
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        raise UserError(f"Give a reason for the exclusion, of up to {MAX_REASON_LENGTH} characters.")
    with site.database.write() as session:
        participant = _locked(session, pseudonym)
        participant.exclusion_reason = reason
        update_standing(site, session, [participant])
        log(session, participant.task, "excluded", reason, pseudonym)


def undo_exclusion(site: Site, pseudonym: str) -> str:
    """Undo the researcher's exclusion or, if there is none, overrule a return or rejection on Prolific.

    Returns
    -------
    str
        The participant's status, which is surplus while somebody else holds their place.
    """
    with site.database.write() as session:
        participant = _locked(session, pseudonym)
        was_excluded = participant.exclusion is not None
        if participant.exclusion_reason is not None:
            participant.exclusion_reason = None
        elif was_excluded:
            participant.overruled = participant.recruiter_status
        update_standing(site, session, [participant])
        if was_excluded:
            log(session, participant.task, "undid the exclusion", f"now {participant.status}", pseudonym)
        return participant.status


def _remove_mentions(session: Session, participant: Participant) -> None:
    """The reason for excluding somebody else may name this person, as in "the same answers as ..."."""
    ids = [participant.ids[kind] for kind in ("worker", "submission") if kind in participant.ids]
    ids = [known for known in ids if len(known) >= MIN_ID_LENGTH]
    for entry in session.scalars(select(Action).where(Action.action == "excluded")).all():
        if any(known.lower() in entry.detail.lower() for known in ids):
            cleaned = without_ids(entry.detail, ids)
            excluded = select(SessionRow.id).where(SessionRow.pseudonym == entry.pseudonym)
            with_reason = Participant.session_id.in_(excluded), Participant.exclusion_reason == entry.detail
            session.execute(update(Participant).where(*with_reason).values(exclusion_reason=cleaned))
            entry.detail = cleaned


def _forget_identity(visit: SessionRow) -> None:
    visit.person = None
    visit.ids = {}
    visit.recruiter_status = None
    visit.submitted_at = None


def erase(site: Site, pseudonym: str) -> list[str]:
    """Remove a person's answers and ids from every task that they did. Return the pseudonyms, which stay."""
    with site.database.write() as session:
        visits = select_participants().where(SessionRow.person == _locked(session, pseudonym).person)
        erased = session.scalars(visits.order_by(Participant.id).with_for_update()).all()
        for participant in erased:
            _remove_mentions(session, participant)
            for table in (AnswerRow, TrialRow, Draft, PlaceRow):
                session.execute(delete(table).where(table.participant_id == participant.id))
            session.execute(update(Action).where(Action.pseudonym == participant.pseudonym).values(detail=""))
            participant.status = "erased"
            participant.exclusion_reason = None
            participant.trials_done = 0
            participant.checks_failed = 0
            log(session, participant.task, "erased", pseudonym=participant.pseudonym)
        # Only now, since the mentions of a person are found by their ids.
        for participant in erased:
            _forget_identity(participant.session)
        update_standing(site, session, erased)
    site.database.empty_journal()
    return [participant.pseudonym for participant in erased]


def set_paused(site: Site, task: str, paused: bool) -> None:
    """Stop or resume new entries. Those who have a place carry on."""
    with site.database.write() as session:
        lock_task(session, task).paused = paused
        log(session, task, "paused entry" if paused else "resumed entry")
