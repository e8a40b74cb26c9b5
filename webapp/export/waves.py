"""Choose the wave of each task and session, and say where else there are data."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from analysis.errors import UserError, suggestion
from webapp.collection.site import Site
from webapp.export.description import ExportDescription
from webapp.storage.models import DesignRow, Participant, SessionRow, TaskRow
from webapp.study.designs import Design
from webapp.study.offers import Offer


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


@dataclass
class SelectedWaves:
    """One wave of every task and session in the database, in the order of the study file."""

    designs: list[Design]  # of lone tasks and of steps
    sessions: list[Offer]


def _in_study_order(site: Site, names: Collection[str]) -> list[str]:
    """What has left the study file comes last, and is still exported."""
    listed = [name for name in [*site.study.sessions, *site.study.tasks] if name in names]
    return [*listed, *sorted(set(names) - set(listed))]


def present_offers(site: Site, session: Session) -> list[Offer]:
    """Return the present wave of every session, and of every task that is no step of one."""
    links = session.scalars(select(TaskRow.name).where(TaskRow.step_of.is_(None))).all()
    return [site.offer(site.design_row(session, name)) for name in _in_study_order(site, links)]


def selected_waves(
    site: Site, session: Session, wave: int | None, *, task_waves: Mapping[str, int] | None = None
) -> SelectedWaves:
    """Choose the waves to export. The steps of a session come from one wave of it, so that they have the same people.

    Parameters
    ----------
    site : Site
    session : Session
    wave : int or None
        The wave of every session and lone task, or the last of one that has had fewer. None means the present ones.
    task_waves : mapping of str to int, optional
        The waves of single tasks and sessions, in place of that. A step's wave brings the other steps with it.
    """
    query = select(DesignRow.task, func.max(DesignRow.wave)).group_by(DesignRow.task)
    last_waves = dict(session.execute(query).all())
    if wave and wave > max(last_waves.values(), default=0):
        raise UserError(f"No task has a wave {wave}. Leave out --wave for the present one.")
    for name in task_waves or {}:
        if name not in last_waves:
            raise UserError(f"--wave: there is no task '{name}'. {suggestion(name, last_waves)}")
    named = _with_sessions_of_steps(site, session, task_waves or {})
    links = {offer.name: min(wave or offer.wave, offer.wave) for offer in present_offers(site, session)}
    offers = [site.offer(site.design_row(session, name, number)) for name, number in (links | named).items()]

    # A task that has moved into or out of a session has several claims on it, and the last of them wins.
    def rank(offer: Offer) -> tuple[bool, bool, bool]:
        return offer.name in named, not offer.is_session, offer.name in site.study.sessions

    designs = {step.name: step for offer in sorted(offers, key=rank) for step in offer.steps}
    exported = {design.id for design in designs.values()}
    sessions = [offer for offer in offers if offer.is_session and any(step.id in exported for step in offer.steps)]
    return SelectedWaves([designs[name] for name in _in_study_order(site, designs)], sessions)


def sessions_by_step(site: Site, session: Session) -> dict[int, Offer]:
    """Return the wave of a session to which each step's design belongs, by the design's id."""
    rows = session.scalars(select(DesignRow).join(TaskRow).where(TaskRow.is_session).order_by(DesignRow.id)).all()
    return {step.id: offer for offer in map(site.offer, rows) for step in offer.steps}


def _with_sessions_of_steps(site: Site, session: Session, task_waves: Mapping[str, int]) -> dict[str, int]:
    """Return `task_waves`, with the wave of a session in place of each of its steps."""
    sessions = sessions_by_step(site, session)
    waves: dict[str, int] = {}
    for name, wave in task_waves.items():
        row = site.design_row(session, name, wave)
        offer = sessions.get(row.id) or site.offer(row)
        if waves.setdefault(offer.name, offer.wave) != offer.wave:
            raise UserError(
                f"--wave {name}={wave}: the steps of '{offer.name}' are exported from one wave. "
                f"Give only --wave {offer.name}={offer.wave}, and export the other apart."
            )
    return waves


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
