"""What an export's `design.json` holds."""

from typing import NotRequired, TypedDict

from analysis.pipeline.collection import CollectedSession, LeftOut

PLAIN_FORMAT = 1
FORMAT = 2  # has conditions, which a reader of the plain format would average together


class OtherWave(TypedDict):
    """A wave and pool of a task that the export leaves out, and how many finished it."""

    wave: int
    pool: str
    complete: int


class TaskDescription(TypedDict):
    """The exported wave of one task."""

    wave: int
    included: int  # participants
    left_out: list[LeftOut]
    answers: int  # stored trials, whoever gave them
    not_in_this_export: list[OtherWave]
    behavior: dict[str, object]  # a `[behavior.NAME]` section that reads the task's table
    grouping: str
    settings: dict[str, object]  # the `[tasks.NAME]` section
    duration: float | None
    sets: dict[str, list[str]]
    sha256: dict[str, str]  # of each stimulus's file
    has_free_text: NotRequired[bool]  # whether it asks for any, which only an export with `free_text` holds


class ExportDescription(TypedDict):
    """The whole file."""

    format: int
    study: str
    pool: str
    tasks: dict[str, TaskDescription]
    sessions: NotRequired[dict[str, CollectedSession]]


def is_empty(description: ExportDescription) -> bool:
    """Say whether an export has no answers."""
    return not any(task["answers"] for task in description["tasks"].values())
