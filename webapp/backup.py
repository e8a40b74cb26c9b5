"""Copy a database while it is in use, and put a copy back."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from sqlalchemy import URL, inspect

from analysis.errors import UserError
from analysis.io.files import replacing
from webapp.database import Database
from webapp.keys import private_folder


def default_backup_path(database: Database, data_folder: Path) -> Path:
    name = f"{datetime.now(UTC):%Y-%m-%dT%H%M%S.%f}Z.{'db' if database.file else 'dump'}"
    return private_folder(private_folder(data_folder) / "backups") / name


def back_up(database: Database, target: Path) -> None:
    if target.exists():
        raise UserError(f"{target}: the file exists. Choose a new name for the backup.")
    with replacing(target) as draft:
        draft.touch(mode=0o600)
        if database.file:
            with database.engine.connect() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(draft),))
        else:
            _run_postgres_tool(database.url, "pg_dump", "--format=custom", f"--file={draft}")
        with draft.open("rb+") as file:
            os.fsync(file.fileno())


def restore(database: Database, source: Path) -> None:
    """Restore into an empty database only, so that it can never cost an answer."""
    if database.file:
        private_folder(database.file.parent)
    if inspect(database.engine).get_table_names():
        raise UserError(
            f"The database ({database}) is not empty. Stop the server and move it away, with its -wal and -shm "
            "files, or point FACESPACE_DATABASE_URL at an empty one."
        )
    database.engine.dispose()
    if not database.file:
        _run_postgres_tool(
            database.url, "pg_restore", "--single-transaction", "--no-owner", "--no-acl", "--", str(source)
        )
        return
    try:
        with closing(sqlite3.connect(f"{source.resolve().as_uri()}?mode=ro", uri=True)) as copy:
            copy.execute("SELECT version_num FROM alembic_version")
            with closing(sqlite3.connect(database.file)) as target:
                copy.backup(target)
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"{source}: this is no backup of a SQLite study ({error}). Choose a file from `backup`."
        ) from error
    database.file.chmod(0o600)


def _run_postgres_tool(url: URL, tool: str, *arguments: str) -> None:
    if not shutil.which(tool):
        raise UserError(f"{tool} is not installed. Install PostgreSQL's client programs (postgresql-client).")
    # The password goes in the environment, since other users can read a command line.
    address = URL.create("postgresql", url.username, None, url.host, url.port, url.database, url.query)
    environment = os.environ | ({"PGPASSWORD": url.password} if url.password else {})
    command = [tool, f"--dbname={address.render_as_string()}", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"{tool} failed: {done.stderr.strip()[:500]}")
