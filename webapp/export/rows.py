"""Read a design's answers as tidy tables, a few participants at a time, so that memory stays flat."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import select
from sqlalchemy.orm import Session

from webapp.designs import Design
from webapp.models import AnswerRow, Participant, TrialRow
from webapp.participant.plans import TRIAL_COLUMNS
from webapp.participant.saving import Record
from webapp.tasks.base import Trial

TRIALS_PER_CHUNK = 10_000
PEOPLE_PER_CHUNK = 200
CHECKS = "checks"  # the table of practice, attention and catch trials
RECORD_COLUMNS = [*Record.model_fields, "saved_at"]


@dataclass(frozen=True)
class Selection:
    pool: str = "live"
    wave: int | None = None  # each task's present wave, if None
    surplus: bool = False

    def includes(self, participant: Participant) -> bool:
        late = self.surplus and participant.status == "surplus" and participant.exclusion is None
        return participant.included or late


def people_of(session: Session, design: Design, pool: str) -> Sequence[Participant]:
    query = select(Participant).where(Participant.design_id == design.id, Participant.pool == pool)
    return session.scalars(query.order_by(Participant.id)).all()


def iso_times(seconds: Any) -> np.ndarray:
    times = np.asarray(seconds, float)
    text = np.datetime_as_string(np.nan_to_num(times * 1000).astype("datetime64[ms]"), timezone="UTC")
    return np.where(np.isnan(times), "", text)


def columns_of(design: Design) -> dict[str, list[str]]:
    """Return the columns of each of a task's tables, by suffix. The main table's suffix is empty."""
    own = {suffix: ["participant", "set", "trial", *columns] for suffix, columns in design.task.TABLES.items()}
    tables = own | {"": own[""] + RECORD_COLUMNS, CHECKS: [*own[""], "role", "passed", *RECORD_COLUMNS]}
    return {suffix: [*columns, "included", "pool", "wave"] for suffix, columns in tables.items()}


def _batches(people: Sequence[Participant]) -> Iterator[list[Participant]]:
    batch: list[Participant] = []
    trials = 0
    for participant in people:
        batch.append(participant)
        trials += participant.trials_done
        if trials >= TRIALS_PER_CHUNK or len(batch) == PEOPLE_PER_CHUNK:
            yield batch
            batch, trials = [], 0
    yield batch  # also when empty, so that every table gets its header


def answer_tables(
    session: Session, design: Design, people: Sequence[Participant], selection: Selection
) -> Iterator[dict[str, pd.DataFrame]]:
    """Yield the tables of `columns_of` in chunks, each with whole participants."""
    task, columns = design.task, columns_of(design)
    stored = [
        AnswerRow.participant_id,
        AnswerRow.number,
        AnswerRow.answer,
        *(getattr(AnswerRow, name) for name in RECORD_COLUMNS),
    ]
    query = (
        select(*TRIAL_COLUMNS, *stored)
        .join_from(AnswerRow, TrialRow)
        .order_by(AnswerRow.participant_id, AnswerRow.number)
    )
    for batch in _batches(people):
        about = {
            person.id: (person.pseudonym, (selection.includes(person), selection.pool, design.wave)) for person in batch
        }
        rows: dict[str, list[tuple[Any, ...]]] = {suffix: [] for suffix in columns}
        for set_name, role, stimuli, detail, who, number, answer, *record in (
            session.connection().execute(query.where(AnswerRow.participant_id.in_(about))).all()
        ):
            trial = Trial(set_name, role, stimuli, detail)
            pseudonym, last = about[who]
            first = pseudonym, set_name, number
            if role != "main":
                passed = None if role == "practice" else task.passes(trial, answer)
                rows[CHECKS] += [(*first, *own, role, passed, *record, *last) for own in task.rows("", trial, answer)]
                continue
            for suffix in task.TABLES:
                rest = last if suffix else (*record, *last)
                rows[suffix] += [(*first, *own, *rest) for own in task.rows(suffix, trial, answer)]
        yield {suffix: pd.DataFrame(rows[suffix], columns=columns[suffix]) for suffix in columns}
