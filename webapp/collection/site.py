"""A study with its database and its secret key: what the server and the commands work on."""

from collections.abc import Collection
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from analysis.errors import UserError, listing, suggestion
from webapp.storage.database import Database, database_url
from webapp.storage.keys import secret_key, sign
from webapp.storage.migrations import schema_state, upgrade
from webapp.storage.models import DesignRow, TaskRow
from webapp.storage.presence import is_served
from webapp.study.designs import (
    Design,
    close_other_tasks,
    draft_designs,
    edited_tasks,
    install_designs,
    is_open_as,
    newest_design,
)
from webapp.study.file import ServerStudy


class Site:
    def __init__(self, study: ServerStudy) -> None:
        self.study = study
        self.database = Database(database_url(study.data_folder))
        self._designs: dict[int, tuple[int, Design]] = {}

    @cached_property
    def key(self) -> str:
        return secret_key(self.study.data_folder)

    def prepare(self) -> "Site":
        """Make whatever media, tables and designs are missing, without changing what a running server shows."""
        if not self._is_served():
            return self.take_over()
        designs = draft_designs(self.study)
        with self.database.read() as session:
            edited = edited_tasks(session, designs)
        if edited:
            raise self._needs_restart(edited)
        return self

    def prepare_task(self, name: str) -> "Site":
        """Like `prepare`, for work on one task in which edits to its words, pay or quota play no part."""
        if not self._is_served():
            return self.take_over()
        (design,) = draft_designs(self.study, only=[name])
        with self.database.read() as session:
            if not is_open_as(session, design):
                raise self._needs_restart([name])
        return self

    def take_over(self, *, only: Collection[str] | None = None, next_wave: Collection[str] = ()) -> "Site":
        """Give new participants the study file's designs, on a running server too.

        Parameters
        ----------
        only : collection of str, optional
            The tasks to change. By default all are, and those that have left the study file close.
        next_wave : collection of str
            The tasks that close their present wave.
        """
        self.database.require_no_stray_journal()
        schema_state(self.database)  # a newer database is refused before anything is written
        designs = draft_designs(self.study, only=only)
        upgrade(self.database, self.study.data_folder)
        with self.database.write() as session:
            install_designs(session, self.study, designs, next_wave)
            if only is None:
                close_other_tasks(session, self.study)
        return self

    def _is_served(self) -> bool:
        return is_served(self.database) and schema_state(self.database) != "empty"

    def _needs_restart(self, tasks: Collection[str]) -> UserError:
        return UserError(
            f"{self.study.path}: the running server has an earlier version of {listing(tasks)}, and its workers "
            "still see that. Restart the server to apply your edits, and then run this again."
        )

    def has_tables(self) -> bool:
        """For commands that only read. They create no database, but do bring an old one up to date."""
        state = schema_state(self.database)
        if state == "old":
            upgrade(self.database, self.study.data_folder)
        return state != "empty"

    def design(self, row: DesignRow) -> Design:
        return self.design_by_id(row.id, row.revision)

    def design_by_id(self, design_id: int, revision: int) -> Design:
        """Designs are large, so each is read again only when its revision has risen."""
        if self._designs.get(design_id, (0,))[0] < revision:
            with self.database.read() as session:
                row = session.get_one(DesignRow, design_id)
                self._designs[design_id] = row.revision, Design.from_row(row)
        return self._designs[design_id][1]

    def design_row(self, session: Session, task: str, wave: int | None = None) -> DesignRow:
        if row := newest_design(session, task, wave):
            return row
        if newest_design(session, task):
            raise UserError(f"The task '{task}' has no wave {wave}. Choose one of its waves.")
        raise UserError(f"There is no task '{task}'. {suggestion(task, session.scalars(select(TaskRow.name)))}")

    def task_link(self, origin: str, task: str, pool: str = "live") -> str:
        link = f"{origin.rstrip('/')}/t/{task}"
        return link if pool == "live" else f"{link}?pool={pool}&key={sign(self.key, 'pool', task, pool)}"
