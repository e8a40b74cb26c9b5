"""What researchers do to participants and tasks. Each action is logged in its own transaction."""

import time
from collections.abc import Iterable

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from analysis.errors import UserError
from webapp.collection.anonymity import MIN_ID_LENGTH, without_ids
from webapp.collection.places import lock_parts, lock_task, store_statuses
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
        The task or session that it concerns.
    action : str
        What was done, such as "excluded".
    detail : str
        Such as the reason. Erasing the participant empties it.
    pseudonym : str, optional
        The participant whom it concerns.
    """
    session.add(Action(at=time.time(), task=task, pseudonym=pseudonym, action=action, detail=detail))


def _locked(session: Session, pseudonym: str) -> list[Participant]:
    """Lock and return the lead of a visit, and then any steps."""
    parts = lock_parts(session, pseudonym)
    if not parts or parts[0].status == "erased":
        raise UserError(f"There is no participant '{pseudonym}', or they were erased.")
    return parts


def update_standing(site: Site, session: Session, changed: Iterable[Participant]) -> None:
    """Store the statuses that follow from a change to these locked leads, theirs and those of their rivals."""
    # Links are always locked in the order of their names, so that two callers cannot wait for each other.
    for _, design_id, pool in sorted({(person.task, person.design_id, person.pool) for person in changed}):
        store_statuses(session, site.offer(session.get_one(DesignRow, design_id)), pool)


def exclude(site: Site, pseudonym: str, reason: str) -> None:
    """Leave someone out of analyses and free their places, in every step. It has no bearing on their payment."""
    reason = reason.replace("\0", "").strip()
    if not 0 < len(reason) <= MAX_REASON_LENGTH:
        raise UserError(f"Give a reason for the exclusion, of up to {MAX_REASON_LENGTH} characters.")
    with site.database.write() as session:
        parts = _locked(session, pseudonym)
        for part in parts:
            part.exclusion_reason = reason
        lead = parts[0]
        update_standing(site, session, [lead])
        log(session, lead.task, "excluded", reason, pseudonym)


def undo_exclusion(site: Site, pseudonym: str) -> str:
    """Undo the researcher's exclusion or, if there is none, overrule a return or rejection on Prolific.

    Returns
    -------
    str
        The participant's status, which is surplus while somebody else holds their place.
    """
    with site.database.write() as session:
        parts = _locked(session, pseudonym)
        lead = parts[0]
        was_excluded = lead.exclusion is not None
        for part in parts:
            if part.exclusion_reason is not None:
                part.exclusion_reason = None
            elif was_excluded:
                part.overruled = part.recruiter_status
        update_standing(site, session, [lead])
        if was_excluded:
            log(session, lead.task, "undid the exclusion", f"now {lead.status}", pseudonym)
        return lead.status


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
    # Being screened out tells what they answered.
    visit.sent_out_by = None
    visit.sent_out_for = None


def erase(site: Site, pseudonym: str) -> list[str]:
    """Remove a person's answers and ids from every task that they did. Return the pseudonyms, which stay."""
    with site.database.write() as session:
        theirs = select_participants().where(SessionRow.person == _locked(session, pseudonym)[0].person)
        parts = session.scalars(theirs.order_by(Participant.position, Participant.id).with_for_update()).all()
        for part in parts:
            for table in (AnswerRow, TrialRow, Draft, PlaceRow):
                session.execute(delete(table).where(table.participant_id == part.id))
            part.status = "erased"
            part.exclusion_reason = None
            part.trials_done = 0
            part.checks_failed = 0
        leads = [part for part in parts if part.position == 0]
        for lead in leads:
            _remove_mentions(session, lead)
            session.execute(update(Action).where(Action.pseudonym == lead.pseudonym).values(detail=""))
            log(session, lead.task, "erased", pseudonym=lead.pseudonym)
        # Only now, since the mentions of a person are found by their ids.
        for lead in leads:
            _forget_identity(lead.session)
        update_standing(site, session, leads)
    site.database.empty_journal()
    return [lead.pseudonym for lead in leads]


def set_paused(site: Site, task: str, paused: bool) -> None:
    """Stop or resume new entries to a task or a session. Those who have a place carry on."""
    with site.database.write() as session:
        link = lock_task(session, task)
        if link.step_of:
            raise UserError(f"'{task}' is a step of the session '{link.step_of}'. Pause or resume that instead.")
        link.paused = paused
        log(session, task, "paused entry" if paused else "resumed entry")
