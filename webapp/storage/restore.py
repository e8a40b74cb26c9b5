"""Put a backup into SQLite or PostgreSQL, unless it is damaged or would replace something."""

import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
from sqlalchemy import URL, Connection, MetaData, NullPool, create_engine, select

from analysis.errors import UserError
from analysis.io.scratch import scratch_folder
from webapp.storage.backup import damage_of, sqlite_file
from webapp.storage.copying import REVISION_TABLE, copy_dump, copy_study
from webapp.storage.database import Database
from webapp.storage.keys import private_folder
from webapp.storage.migrations import known_revisions, take_turns
from webapp.storage.models import db
from webapp.storage.presence import is_served

SQLITE_START = b"SQLite format 3\0"
DUMP_START = b"PGDMP"
TABLES_WITH_DATA = {"sessions", "participants", "actions"}  # the others follow from these and from the study file


def restore(database: Database, source: Path, data_folder: Path) -> None:
    """Restore a backup whole or not at all, and only where it can cost no answer.

    Parameters
    ----------
    database : Database
        It must be empty, or have only the tables of a study in which nothing has happened.
    source : Path
        A file from `back_up`, of this version or an earlier one.
    data_folder : Path
        The study's, for scratch files.
    """
    with source.open("rb") as opened:
        start = opened.read(len(SQLITE_START))
    if start == SQLITE_START:
        _restore_sqlite_file(database, source, source)
    elif start.startswith(DUMP_START):
        with scratch_folder(private_folder(data_folder), "restore") as scratch:
            try:
                with sqlite_file(scratch / "dump.db") as connection:
                    copy_dump(source, connection)
            except (sqlite3.IntegrityError, UnicodeDecodeError) as error:
                raise UserError(f"{source}: the backup is damaged ({error}). Use another one.") from error
            _restore_sqlite_file(database, scratch / "dump.db", source)
    else:
        raise UserError(f"{source}: this is no backup, or its start is damaged. Choose a file from `facespace backup`.")


def _restore_sqlite_file(database: Database, file: Path, shown_as: Path) -> None:
    damage = damage_of(file)
    if damage:
        raise UserError(f"{shown_as}: the backup is damaged ({damage}), and nothing was restored. Use another one.")
    read_only = URL.create("sqlite", database=file.resolve().as_uri(), query={"uri": "true", "mode": "ro"})
    with create_engine(read_only, poolclass=NullPool).connect() as backup:
        _require_known_revision(backup, shown_as)
        if is_served(database):
            raise _not_empty(database)
        if database.file:
            _restore_to_sqlite(backup, database, database.file)
        else:
            _restore_to_postgres(backup, database, shown_as)


def _require_known_revision(backup: Connection, source: Path) -> None:
    if not backup.dialect.has_table(backup, REVISION_TABLE) or not backup.dialect.has_table(backup, "answers"):
        raise UserError(f"{source}: this is no backup of a study. Choose a file from `facespace backup`.")
    if backup.exec_driver_sql(f"SELECT version_num FROM {REVISION_TABLE}").scalar() not in known_revisions():
        raise UserError(f"{source}: the backup is from a newer Facespace. Upgrade Facespace.")


def _unused_tables(connection: Connection, database: Database) -> MetaData:
    """Return the database's tables, if they are only those that a server makes when it starts."""
    found = MetaData()
    found.reflect(connection)
    if set(found.tables) - {*db.metadata.tables, REVISION_TABLE}:
        raise _not_empty(database)
    for name in TABLES_WITH_DATA.intersection(found.tables):
        if connection.execute(select(found.tables[name]).limit(1)).first():
            raise _not_empty(database)
    return found


def _not_empty(database: Database) -> UserError:
    remedy = "move it away, with its -wal and -shm files" if database.file else "make an empty database"
    return UserError(
        f"The database ({database}) is not empty, or is being served. Stop the server and {remedy}. "
        "FACESPACE_DATABASE_URL can name another one."
    )


def _restore_to_sqlite(backup: Connection, database: Database, file: Path) -> None:
    database.require_no_stray_journal()
    private_folder(file.parent)
    file.touch(mode=0o600)
    with database.engine.connect() as connection:
        _unused_tables(connection, database)
    database.engine.dispose()
    with closing(sqlite3.connect(file)) as target:
        source = backup.connection.driver_connection
        assert isinstance(source, sqlite3.Connection)
        source.backup(target)  # in one transaction
        target.execute("PRAGMA application_id = 0")  # the checksum was the backup's


def _restore_to_postgres(backup: Connection, database: Database, source: Path) -> None:
    try:
        with database.transaction() as connection:
            take_turns(connection)
            _unused_tables(connection, database).drop_all(connection)
            copy_study(backup, connection)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        reason = error.diag.message_primary or error
        raise UserError(
            f"{source}: PostgreSQL refuses one of its rows ({reason}), and nothing was restored."
        ) from error
