"""A participant's planned trials: stored, read back, and put as the browser needs them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from webapp.designs import Design
from webapp.models import AnswerRow, TrialRow
from webapp.tasks.base import Answer, Trial

TRIAL_COLUMNS = (TrialRow.set_name, TrialRow.role, TrialRow.stimuli, TrialRow.detail)


def store_trials(session: Session, participant_id: int, trials: Sequence[Trial], first_number: int) -> None:
    rows = [
        {
            "participant_id": participant_id,
            "number": number,
            "set_name": set_name,
            "role": role,
            "stimuli": stimuli,
            "detail": detail,
        }
        for number, (set_name, role, stimuli, detail) in enumerate(trials, first_number)
    ]
    session.connection().execute(insert(TrialRow), rows)


def planned_trials(session: Session, participant_id: int) -> list[Trial]:
    query = select(*TRIAL_COLUMNS).where(TrialRow.participant_id == participant_id).order_by(TrialRow.number)
    return [Trial._make(row) for row in session.connection().execute(query).all()]


def answered_trials(session: Session, participant_id: int) -> list[tuple[Trial, Answer, float]]:
    """Return each answered trial with its answer and the seconds that it took."""
    query = select(*TRIAL_COLUMNS, AnswerRow.answer, AnswerRow.rt_ms).join(AnswerRow)
    rows = session.execute(query.where(TrialRow.participant_id == participant_id).order_by(TrialRow.number))
    return [(Trial._make(row[:4]), row.answer, row.rt_ms / 1000) for row in rows]


def for_browser(design: Design, trials: Sequence[Trial]) -> list[dict[str, Any]]:
    """Stimuli and sets become numbers, and a catch trial looks like any other."""
    sets: dict[str, int] = {}
    return [
        {
            "set": sets.setdefault(trial.set, len(sets)),
            "role": "main" if trial.role == "catch" else trial.role,
            "stimuli": [design.keys[stimulus] for stimulus in trial.stimuli],
            "detail": trial.detail,
        }
        for trial in trials
    ]
