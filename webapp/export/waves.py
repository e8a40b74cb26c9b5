"""Choose each task's wave, and say where else there are data."""

from collections.abc import Iterable, Mapping

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from analysis.errors import UserError, suggestion
from webapp.collection.site import Site
from webapp.export.description import ExportDescription
from webapp.storage.models import DesignRow, Participant, SessionRow
from webapp.study.designs import Design


def parse_waves(given: Iterable[str]) -> tuple[int | None, dict[str, int]]:
    """Read the values of --wave, such as "2" and "pairs=3". Return the wave of all tasks, and those of single ones."""
    waves: dict[str, int] = {}
    for value in given:
        task, _, number = value.rpartition("=")
        if not (number.isascii() and number.isdigit() and len(number) < 7 and int(number) > 0):
            raise UserError(f"--wave {value}: give a wave from 1, as in --wave 2, or a task's, as in --wave pairs=2.")
        if waves.setdefault(task, int(number)) != int(number):
            raise UserError(f"--wave {value}: waves are never mixed. Give each task one, and export the other apart.")
    return waves.pop("", None), waves


def selected_designs(
    site: Site, session: Session, wave: int | None, *, task_waves: Mapping[str, int] | None = None
) -> list[Design]:
    """Return one design of every task in the database, in the order of the study file.

    Parameters
    ----------
    site : Site
    session : Session
    wave : int or None
        The wave of every task, or the last of a task that has had fewer. None means the present ones.
    task_waves : mapping of str to int, optional
        The waves of single tasks, in place of that.
    """
    query = select(DesignRow.task, func.max(DesignRow.wave)).group_by(DesignRow.task)
    last_waves = dict(session.execute(query).all())
    if wave and wave > max(last_waves.values(), default=0):
        raise UserError(f"No task has a wave {wave}. Leave out --wave for the present one.")
    waves = {task: min(wave or last, last) for task, last in last_waves.items()} | dict(task_waves or {})
    for task in waves:
        if task not in last_waves:
            raise UserError(f"--wave: there is no task '{task}'. {suggestion(task, last_waves)}")
    # A task that has left the study file is still exported.
    names = [*(name for name in site.study.tasks if name in waves), *sorted(set(waves) - set(site.study.tasks))]
    return [site.design(site.design_row(session, name, waves[name])) for name in names]


def finished_counts(session: Session, task: str) -> dict[tuple[int, str], int]:
    """Return how many have finished `task` in each wave and pool, in the order of the waves."""
    query = (
        select(DesignRow.wave, SessionRow.pool, func.count())
        .join_from(DesignRow, Participant)
        .join(Participant.session)
        .where(DesignRow.task == task, Participant.finished_at.is_not(None), Participant.status != "erased")
        .group_by(DesignRow.wave, SessionRow.pool)
        .order_by(DesignRow.wave, SessionRow.pool)
    )
    return {(wave, pool): count for wave, pool, count in session.execute(query)}


def elsewhere_notes(description: ExportDescription) -> list[str]:
    """Say which finished participants an export leaves out, so that no wave or pool is overlooked.

    Parameters
    ----------
    description : ExportDescription
        The contents of the export's `design.json`.
    """
    return [
        f"{name} also has {other['complete']} finished in wave {other['wave']} of the {other['pool']} pool, "
        f"who are not here. For them, use --wave {name}={other['wave']} --pool {other['pool']}."
        for name, task in description["tasks"].items()
        for other in task["not_in_this_export"]
    ]
