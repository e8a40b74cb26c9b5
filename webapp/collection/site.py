"""A study with its database and its secret key: what the server and the commands work on."""

from collections.abc import Collection
from functools import cached_property

from sqlalchemy import select
from sqlalchemy.orm import Session

from analysis.errors import UserError, listing, suggestion
from webapp.storage.database import Database, database_url
from webapp.storage.keys import secret_key, sign
from webapp.storage.models import DesignRow, TaskRow
from webapp.storage.presence import is_served
from webapp.storage.upgrade import schema_state, upgrade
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
    """A study with its database. Making one writes nothing: `prepare` and `take_over` do."""

    def __init__(self, study: ServerStudy) -> None:
        self.study = study
        self.database = Database(database_url(study.data_folder))
        self._designs: dict[int, tuple[int, Design]] = {}  # by id, each with its revision

    @cached_property
    def key(self) -> str:
        """The secret that signs links, tickets and logins."""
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
        """Say whether the database has been set up. This creates none, but does bring an old one up to date."""
        state = schema_state(self.database)
        if state == "old":
            upgrade(self.database, self.study.data_folder)
        return state != "empty"

    def design(self, row: DesignRow) -> Design:
        """Return the design that `row` stores."""
        return self.design_by_id(row.id, row.revision)

    def design_by_id(self, design_id: int, revision: int) -> Design:
        """Return a design at `revision` or later. Designs are large, so each revision is read only once."""
        known_revision, design = self._designs.get(design_id, (0, None))
        if design is None or known_revision < revision:
            with self.database.read() as session:
                row = session.get_one(DesignRow, design_id)
                design = Design.from_row(row)
                self._designs[design_id] = row.revision, design
        return design

    def design_row(self, session: Session, task: str, wave: int | None = None) -> DesignRow:
        """Return the newest design of `task`, or of one `wave` of it, and refuse an unknown task or wave."""
        row = newest_design(session, task, wave)
        if row:
            return row
        if newest_design(session, task):
            raise UserError(f"The task '{task}' has no wave {wave}. Choose one of its waves.")
        raise UserError(f"There is no task '{task}'. {suggestion(task, session.scalars(select(TaskRow.name)))}")

    def task_link(self, origin: str, task: str, pool: str = "live") -> str:
        """Return the link to `task` on the server at `origin`. The link to any `pool` but the live one is signed."""
        link = f"{origin.rstrip('/')}/t/{task}"
        return link if pool == "live" else f"{link}?pool={pool}&key={sign(self.key, 'pool', task, pool)}"
