"""Close a task's wave, such as a pilot, and start the next."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.errors import UserError
from webapp.collection.site import Site
from webapp.storage.models import TaskRow
from webapp.study.designs import has_participants, newest_design


@dataclass
class ClosedWave:
    """A wave that was closed, and what bears on the next one."""

    task: str
    wave: int
    is_paused: bool  # the task's entry, which stays as it was
    has_prolific_study: bool


def close_waves(site: Site, tasks: Sequence[str]) -> list[ClosedWave]:
    """Start the next wave of each task that has participants, with the design that the study file has.

    Parameters
    ----------
    site : Site
    tasks : sequence of str
        The tasks to consider, or none for all.

    Returns
    -------
    list of ClosedWave
        At least one. If nobody has taken part, that is a UserError.
    """
    for name in tasks:
        site.study.require_task(name)
    closing = {}
    with site.database.read() as session:
        for name in tasks or site.study.tasks:
            row = newest_design(session, name)
            if row and has_participants(session, row):
                is_paused = session.get_one(TaskRow, name).paused
                closing[name] = ClosedWave(name, row.wave, is_paused, bool(row.prolific_study))
    if not closing:
        raise UserError("There is no wave to close, since nobody has taken part. Edit the study and serve it again.")
    site.take_over(only=tasks or None, next_wave=closing)
    return list(closing.values())
