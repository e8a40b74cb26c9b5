"""What researchers do to participants and tasks. Each action is logged in its own transaction."""

import time

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from analysis.errors import UserError
from webapp.models import Action, AnswerRow, DesignRow, Draft, Participant, PlaceRow, TrialRow
from webapp.participant.places import lock_task, places_still_free
from webapp.site import Site

MOST_REASON_LENGTH = 500


def log(session: Session, task: str, action: str, detail: str = "", pseudonym: str | None = None) -> None:
    session.add(Action(at=time.time(), task=task, pseudonym=pseudonym, action=action, detail=detail))


def _locked(session: Session, pseudonym: str) -> Participant:
    participant = session.scalar(select(Participant).where(Participant.pseudonym == pseudonym).with_for_update())
    if participant is None or participant.status == "erased":
        raise UserError(f"There is no participant '{pseudonym}', or they were erased.")
    return participant


def exclude(site: Site, pseudonym: str, reason: str) -> None:
    """Leave someone out of analyses and free their places. It has no bearing on their payment."""
    if not 0 < len(reason := reason.replace("\0", "").strip()) <= MOST_REASON_LENGTH:
        raise UserError(f"Give a reason for the exclusion, of up to {MOST_REASON_LENGTH} characters.")
    with site.database.write() as session:
        participant = _locked(session, pseudonym)
        participant.exclusion = reason
        log(session, participant.task, "excluded", reason, pseudonym)


def undo_exclusion(site: Site, pseudonym: str) -> str:
    """Return the participant's status. If their places were refilled meanwhile, they come back without them."""
    with site.database.write() as session:
        participant = _locked(session, pseudonym)
        if participant.exclusion is not None:
            if not places_still_free(
                session, site.design(session.get_one(DesignRow, participant.design_id)), participant
            ):
                participant.status = {"complete": "surplus", "active": "expired"}.get(
                    participant.status, participant.status
                )
            participant.exclusion = None
            log(session, participant.task, "undid the exclusion", f"now {participant.status}", pseudonym)
        return participant.status


def erase(site: Site, pseudonym: str) -> list[str]:
    """Remove a person's answers and ids from every task that they did. Return the pseudonyms, which stay."""
    with site.database.write() as session:
        visits = select(Participant).where(Participant.person == _locked(session, pseudonym).person)
        erased = session.scalars(visits.order_by(Participant.id).with_for_update()).all()
        for participant in erased:
            for table in (AnswerRow, TrialRow, Draft, PlaceRow):
                session.execute(delete(table).where(table.participant_id == participant.id))
            session.execute(update(Action).where(Action.pseudonym == participant.pseudonym).values(detail=""))
            participant.status, participant.person, participant.ids = "erased", None, {}
            participant.exclusion, participant.trials_done, participant.checks_failed = None, 0, 0
            log(session, participant.task, "erased", pseudonym=participant.pseudonym)
    site.database.empty_journal()
    return [participant.pseudonym for participant in erased]


def set_paused(site: Site, task: str, paused: bool) -> None:
    """Stop or resume new entries. Those who have a place carry on."""
    with site.database.write() as session:
        lock_task(session, task).paused = paused
        log(session, task, "paused entry" if paused else "resumed entry")
