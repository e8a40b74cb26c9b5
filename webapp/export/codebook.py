"""What each exported column means."""

from collections.abc import Sequence

import pandas as pd

from analysis.behavior.quality import FLAGS
from webapp.collection.saving import Record
from webapp.collection.signs import Signs
from webapp.export.rows import columns_of
from webapp.study.designs import Design

PARTICIPANT_COLUMNS = {
    "participant": "A pseudonym. Someone who did two tasks has two.",
    "task": "The task's name.",
    "status": "complete; surplus (finished, but others hold their places); active; expired (went idle); "
    "released (the recruiter took the place back); erased.",
    "included": "True for those who enter analyses: complete and not excluded.",
    "exclusion": "The researcher's reason for excluding them, with [id] in place of any recruiter's id, or their "
    "return or rejection on Prolific.",
    "flags": "Signs of careless or scripted work, separated by spaces. "
    + " ".join(f"{name}: {meaning}" for name, meaning in FLAGS.items()),
    "pool": "live, preview or simulated.",
    "wave": "The wave of the task, from 1.",
    "recruiter": "Where they came from.",
    "trials_done": "Trials stored, with practice and checks.",
    "trials_total": "Trials planned.",
    "started": "When they took a place (UTC).",
    "finished": "When their last trial was stored (UTC).",
    "minutes": "From started to finished.",
}
TRIAL_COLUMNS = {
    "set": "The set of stimuli that the trial belongs to.",
    "trial": "The trial's place in the participant's session, from 1, counting practice and checks.",
    "role": "practice, attention (an instructed answer) or catch (a face beside itself).",
    "passed": "Whether the check was passed. Empty for practice.",
    "saved_at": "When the server stored the trial (UTC).",
    **{name: field.description for name, field in Record.model_fields.items()},
    **{name: field.description for name, field in Signs.model_fields.items()},
}


def table_file(task: str, suffix: str) -> str:
    """Return the file name of one of a task's tables. The main table's `suffix` is empty."""
    return f"{task}.{suffix}.csv" if suffix else f"{task}.csv"


def codebook(designs: Sequence[Design]) -> pd.DataFrame:
    """Return the `file`, `column` and `meaning` of every column in an export of `designs`."""
    rows: list[tuple[str, str, str | None]] = [("participants.csv", *entry) for entry in PARTICIPANT_COLUMNS.items()]
    for design in designs:
        for suffix, columns in columns_of(design).items():
            of_task = design.task.WATCHED | design.task.TABLES.get(suffix, design.task.TABLES[""])
            meanings = PARTICIPANT_COLUMNS | TRIAL_COLUMNS | of_task
            rows += [(table_file(design.name, suffix), column, meanings[column]) for column in columns]
    return pd.DataFrame(rows, columns=["file", "column", "meaning"])
