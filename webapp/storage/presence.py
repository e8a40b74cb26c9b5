"""Let a running server show itself to commands, so that they leave alone what its workers see."""

import secrets
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock
from sqlalchemy import event, func, select

from analysis.io.scratch import is_locked
from webapp.storage.database import Database
from webapp.storage.keys import private_folder

SERVED_LOCK = 0xFACE5  # any number that all of this program's processes agree on

_held: list[BaseFileLock] = []  # until the process ends


def _lock_folder(file: Path) -> Path:
    return file.with_name(f"{file.name}-servers")


def announce_server(database: Database) -> None:
    """Mark `database` as served for as long as this process lives, however it ends."""
    if database.file:
        folder = private_folder(_lock_folder(database.file))
        lock = FileLock(folder / f"{secrets.token_hex(8)}.lock", thread_local=False)
        lock.acquire()
        _held.append(lock)
        return

    # On every connection, so that it shows on other machines, and again after a restart of PostgreSQL.
    @event.listens_for(database.engine, "connect")
    def share_lock(connection: Any, _record: object) -> None:
        connection.execute("SELECT pg_advisory_lock_shared(%s)", [SERVED_LOCK])
        connection.commit()

    database.engine.dispose()
    database.engine.connect().close()


def is_served(database: Database) -> bool:
    """Say whether a server runs on `database`."""
    if not database.file:
        with database.engine.connect() as connection:
            return not connection.scalar(select(func.pg_try_advisory_xact_lock(SERVED_LOCK)))
    for file in _lock_folder(database.file).glob("*.lock"):
        if is_locked(file):
            return True
        file.unlink(missing_ok=True)
    return False
