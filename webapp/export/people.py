"""The export's tables of people: a row for each part in a task, and one for each visit to a session."""

from collections.abc import Mapping, Sequence

import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from webapp.collection.parts import conditions_of, has_begun, is_done, steps_by_visit
from webapp.collection.standing import people_of
from webapp.export.codebook import SESSION_COLUMNS
from webapp.export.rows import Selection, iso_times
from webapp.storage.models import Participant
from webapp.study.designs import Design
from webapp.study.offers import Offer

Cells = dict[str, object]


def participant_rows(
    session: Session,
    design: Design,
    people: Sequence[Participant],
    selection: Selection,
    *,
    flags: Mapping[str, list[str]],
    reasons: Mapping[str, str],
) -> list[Cells]:
    """Return one task's rows of `participants.csv`.

    Parameters
    ----------
    session : Session
    design : Design
    people : sequence of Participant
        Its participants in the selected pool.
    selection : Selection
    flags, reasons : mapping
        Each one's flags and the reason for their exclusion, by pseudonym.
    """
    ids = select(Participant.id).where(Participant.design_id == design.id)
    conditions = conditions_of(session, ids) if design.task.conditions else {}
    return [
        _standing_and_times(person, selection)
        | {
            "task": design.name,
            "exclusion": reasons.get(person.pseudonym),
            "flags": " ".join(flags.get(person.pseudonym, [])),
            "wave": design.wave,
            "recruiter": person.recruiter,
            "trials_done": person.trials_done,
            "trials_total": person.trials_total,
            "session": person.session.name if person.position else None,
            "step": person.position or 1,
            "conditions": " ".join(conditions.get(person.id, [])),
        }
        for person in people
    ]


def session_table(session: Session, offer: Offer, selection: Selection) -> pd.DataFrame:
    """Return a row for everyone in the pool of `selection` who joined the session `offer`."""
    steps = steps_by_visit(session, offer, selection.pool)
    rows = [
        _standing_and_times(person, selection)
        | {
            "order": " ".join(step.task for step in steps[person.session_id]),
            "steps_done": sum(map(is_done, steps[person.session_id])),
            "sent_out_by": person.session.sent_out_by,
            "wave": offer.wave,
        }
        for person in people_of(session, offer, selection.pool)
    ]
    return pd.DataFrame(rows, columns=list(SESSION_COLUMNS))


def _standing_and_times(person: Participant, selection: Selection) -> Cells:
    started, finished = iso_times([person.started_at if has_begun(person) else None, person.finished_at]).tolist()
    return {
        "participant": person.pseudonym,
        "status": person.status,
        "included": selection.includes(person),
        "sent_out_for": person.session.sent_out_for,
        "pool": person.pool,
        "started": started,
        "finished": finished,
        "minutes": person.finished_at and round((person.finished_at - person.started_at) / 60, 2),
    }
