"""The task, wave and pool that an admin page is about."""

from dataclasses import dataclass
from typing import Any

from flask import abort, request
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from webapp.current import current_site
from webapp.storage.models import DesignRow, TaskRow
from webapp.study.designs import Design, newest_design
from webapp.study.file import POOLS

UrlValues = dict[str, Any]  # keyword arguments of Flask's `url_for`


@dataclass
class TaskView:
    """One wave and pool of a task, with its rows in the database."""

    design: Design
    row: DesignRow
    task: TaskRow
    pool: str
    last_wave: int

    @property
    def link(self) -> UrlValues:
        """The parameters that keep a link on this task, wave and pool."""
        return {"task": self.design.name, "pool": self.pool, "wave": self.design.wave}


def whole_number(name: str) -> int | None:
    """Return the request's parameter `name`, or None unless it is a positive number that a database can hold."""
    value = request.values.get(name, type=int)
    return value if value and 0 < value < 2**31 else None


def referring_page() -> str | None:
    """Return the path and query of the admin page that this request came from, if it came from one."""
    came_from = request.referrer or ""
    return f"/{came_from.removeprefix(request.host_url)}" if came_from.startswith(f"{request.host_url}admin") else None


def chosen_pool() -> str:
    """Return the pool that the request names, or else the study's."""
    pool = request.values.get("pool", current_site().study.pool)
    return pool if pool in POOLS else abort(404)


def chosen_view(session: Session, task: str) -> TaskView:
    """Return the wave and pool of `task` that the request names. One that does not exist is a 404."""
    row = newest_design(session, task, whole_number("wave")) or abort(404)
    last_wave = session.execute(select(func.max(DesignRow.wave)).where(DesignRow.task == task)).scalar_one()
    return TaskView(current_site().design(row), row, session.get_one(TaskRow, task), chosen_pool(), last_wave)
