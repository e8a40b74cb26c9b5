"""What each exported column means."""

from collections.abc import Sequence

import pandas as pd

from analysis.behavior.quality import FLAGS
from webapp.collection.saving import Record
from webapp.collection.signs import Signs
from webapp.export.rows import columns_of
from webapp.study.designs import Design
from webapp.study.offers import Offer
from webapp.tasks.exposure import Exposure

PARTICIPANT_COLUMNS = {
    "participant": "A pseudonym, which is the same in all steps of a session. Someone who used two links has two.",
    "task": "The task's name.",
    "status": "complete; surplus (finished, but others hold their places); active; expired (went idle); "
    "released (the recruiter took the place back); sent_out (by a questionnaire's answer); erased. In a session, "
    "it is that of the whole session.",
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
    "started": "When they took a place, or began this step of a session (UTC). Empty for a later step without answers.",
    "finished": "When their last trial was stored (UTC).",
    "minutes": "From started to finished.",
    "session": "The session of which the task is a step. Empty for a task with a link of its own.",
    "step": "The task's place in this participant's order of steps, from 1.",
    "conditions": "The conditions that they were given in this task, in their order, separated by spaces.",
    "sent_out_for": "screened_out or failed_comprehension, if an answer ended their visit.",
}
SESSION = "session"  # the suffix of a session's table, which has a row for each participant
SESSION_COLUMNS = {
    **{name: PARTICIPANT_COLUMNS[name] for name in ("participant", "status", "included")},
    "order": "Their steps in the order in which they were given, separated by spaces.",
    "steps_done": "How many of those they completed.",
    "sent_out_by": "The step in which an answer ended their visit.",
    **{name: PARTICIPANT_COLUMNS[name] for name in ("sent_out_for", "pool")},
    "wave": "The wave of the session, from 1.",
    "started": "When they consented and took their places (UTC).",
    "finished": "When the last trial of their last step was stored (UTC).",
    "minutes": "From started to finished, with any breaks.",
}
TRIAL_COLUMNS = {
    "set": "The set of stimuli that the trial belongs to.",
    "trial": "The trial's place among the participant's trials of this task, from 1, counting practice and checks.",
    "condition": "The condition in which the trial was shown. design.json says what each one changes.",
    "role": "practice, attention (an instructed answer) or catch (a face beside itself).",
    "passed": "Whether the check was passed. Empty for practice.",
    "saved_at": "When the server stored the trial (UTC).",
    **{name: field.description for name, field in Record.model_fields.items()},
    **{name: field.description for name, field in Exposure.model_fields.items()},
    **{name: field.description for name, field in Signs.model_fields.items()},
}


def table_file(task: str, suffix: str) -> str:
    """Return the file name of one of a task's tables. The main table's `suffix` is empty."""
    return f"{task}.{suffix}.csv" if suffix else f"{task}.csv"


def codebook(designs: Sequence[Design], sessions: Sequence[Offer] = (), *, free_text: bool = False) -> pd.DataFrame:
    """Return the `file`, `column` and `meaning` of every column in an export.

    Parameters
    ----------
    designs : sequence of Design
        Its tasks.
    sessions : sequence of Offer
        Its sessions.
    free_text : bool
        Whether it has the tables of free text.
    """
    rows: list[tuple[str, str, str | None]] = [("participants.csv", *entry) for entry in PARTICIPANT_COLUMNS.items()]
    for offer in sessions:
        rows += [(table_file(offer.name, SESSION), *entry) for entry in SESSION_COLUMNS.items()]
    for design in designs:
        for suffix, columns in columns_of(design, free_text=free_text).items():
            of_task = design.task.WATCHED | design.task.TABLES.get(suffix, design.task.TABLES[""])
            meanings = PARTICIPANT_COLUMNS | TRIAL_COLUMNS | of_task
            rows += [(table_file(design.name, suffix), column, meanings[column]) for column in columns]
    return pd.DataFrame(rows, columns=["file", "column", "meaning"])
