"""Close the wave of a task or a session, such as a pilot, and start the next."""

from collections.abc import Sequence
from dataclasses import dataclass

from analysis.errors import UserError
from webapp.collection.site import Site
from webapp.storage.models import TaskRow
from webapp.study.designs import has_participants, newest_design


@dataclass
class ClosedWave:
    """A wave that was closed, and what bears on the next one."""

    task: str  # or session
    wave: int
    is_paused: bool  # the task's entry, which stays as it was
    has_prolific_study: bool


def close_waves(site: Site, tasks: Sequence[str]) -> list[ClosedWave]:
    """Start the next wave of each link that has participants, with the design that the study file has.

    Parameters
    ----------
    site : Site
    tasks : sequence of str
        The tasks and sessions to consider, or none for all. A step stands for its session, whose steps close together.

    Returns
    -------
    list of ClosedWave
        At least one. If nobody has taken part, that is a UserError.
    """
    study = site.study
    links = [study.session_of(name) or name for name in tasks]
    for name in links:
        study.require_link(name)
    closing = {}
    with site.database.read() as session:
        for name in links or study.links:
            # A new session has no wave of its own yet, but its steps may have run alone.
            rows = [row for own in [name, *study.steps_of(name)] if (row := newest_design(session, own))]
            used = [row for row in rows if has_participants(session, row)]
            if used:
                link = session.get(TaskRow, name)
                row = rows[0] if link else used[0]
                is_paused = bool(link and link.paused)
                closing[name] = ClosedWave(row.task, row.wave, is_paused, bool(row.prolific_study))
    if not closing:
        raise UserError("There is no wave to close, since nobody has taken part. Edit the study and serve it again.")
    site.take_over(only=links or None, next_wave=closing)
    return list(closing.values())
