"""Read how people's visits are made up: their steps, their arm and their conditions. Nothing is written."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session

from webapp.storage.models import Participant, PlaceRow, SessionRow, TrialRow, select_participants
from webapp.study.designs import Design
from webapp.study.offers import Offer


def steps_by_visit(session: Session, offer: Offer, pool: str) -> dict[int, list[Participant]]:
    """Return the steps of everyone of `pool` who joined the session `offer`, in their order, by `session_id`."""
    visits = select(Participant.session_id).where(Participant.design_id == offer.id)
    query = select_participants().where(SessionRow.id.in_(visits), SessionRow.pool == pool, Participant.position > 0)
    steps = defaultdict(list)
    for step in session.scalars(query.order_by(Participant.position)):
        steps[step.session_id].append(step)
    return steps


def has_begun(part: Participant) -> bool:
    """Say whether somebody has reached this part. All steps are planned at the join, long before they begin."""
    return part.position <= 1 or part.trials_done > 0


def is_done(step: Participant) -> bool:
    """Say whether all trials of a step are stored, and did not end the visit. Later steps may be still to do."""
    return step.trials_done == step.trials_total and step.task != step.session.sent_out_by


def open_step(steps: Sequence[Participant]) -> Participant | None:
    """Return the first of somebody's `steps` that is not done: where they are, or where they stopped."""
    return next((step for step in steps if not is_done(step)), None)


def conditions_of(session: Session, participant_ids: Collection[int] | Select[int]) -> dict[int, list[str]]:
    """Return the conditions of each of these participants who has any, in the order of their trials, by id."""
    query = (
        select(TrialRow.participant_id, TrialRow.condition)
        .where(TrialRow.participant_id.in_(participant_ids), TrialRow.condition != "")
        .group_by(TrialRow.participant_id, TrialRow.condition)
        .order_by(func.min(TrialRow.number))
    )
    conditions = defaultdict(list)
    for participant_id, condition in session.execute(query):
        conditions[participant_id].append(condition)
    return dict(conditions)


def arms_by_pseudonym(session: Session, design: Design) -> dict[str, str]:
    """Return the arm of each participant of `design`, which is empty in a task that does not divide them."""
    query = select(SessionRow.pseudonym, PlaceRow.arm).join_from(PlaceRow, Participant).join(Participant.session)
    return dict(session.execute(query.where(Participant.design_id == design.id)).all())
