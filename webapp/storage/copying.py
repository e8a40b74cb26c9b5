"""Copy a study's rows between SQLite and PostgreSQL, at whatever revision its tables are."""

import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, Boolean, Connection, Float, Integer, MetaData, Table, Text, cast, func, select

from analysis.errors import UserError
from webapp.storage.migrations import migrate

REVISION_TABLE = "alembic_version"
ROWS_AT_ONCE = 2000
COPY_LINE = re.compile(r"COPY \S+\.(\w+) \((.*)\) FROM stdin;\n")
COPY_ESCAPES = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}

Rows = Iterable[Sequence[Any]]


def make_tables(connection: Connection, revision: str) -> list[Table]:
    """Make the empty tables of a revision, and return them, each after those that it refers to.

    Parameters
    ----------
    connection : Connection
        In a transaction, to a database that has none of the study's tables.
    revision : str
        Of the migrations, such as "0001".
    """
    before, after = MetaData(), MetaData()
    before.reflect(connection)
    migrate(connection, revision)
    after.reflect(connection)
    tables = [table for table in after.sorted_tables if table.name not in {*before.tables, REVISION_TABLE}]
    for table in reversed(tables):  # a migration may add rows
        connection.execute(table.delete())
    return tables


def copy_study(source: Connection, target: Connection) -> None:
    """Make the tables of `source` in `target`, and copy every row.

    Parameters
    ----------
    source : Connection
        In a transaction that sees one state.
    target : Connection
        In a transaction, to a database that has none of the study's tables.
    """
    revision = source.exec_driver_sql(f"SELECT version_num FROM {REVISION_TABLE}").scalar_one()
    for table in make_tables(target, revision):
        # JSON goes as the text that it is stored as, so that nothing about it changes.
        columns = [cast(column, Text) if isinstance(column.type, JSON) else column for column in table.columns]
        rows = source.execute(select(*columns), execution_options={"yield_per": ROWS_AT_ONCE})
        _insert(target, table, table.columns.keys(), map(tuple, rows))


def _insert(connection: Connection, table: Table, columns: list[str], rows: Rows) -> None:
    """Add rows in the driver's quickest way. Each row has a value for each of `columns`."""
    quote = connection.dialect.identifier_preparer.quote
    destination = f"{quote(table.name)} ({', '.join(map(quote, columns))})"
    cursor: Any = connection.connection.cursor()
    if connection.dialect.name == "sqlite":
        cursor.executemany(f"INSERT INTO {destination} VALUES ({', '.join('?' for _ in columns)})", rows)
        return
    with cursor.copy(f"COPY {destination} FROM STDIN") as copy:
        for row in rows:
            copy.write_row(row)
    counter = table.autoincrement_column
    if counter is not None:  # or the next row would get an id that is taken
        sequence = func.pg_get_serial_sequence(table.name, counter.name)
        connection.execute(select(func.setval(sequence, func.max(counter))))


def copy_dump(dump: Path, target: Connection) -> None:
    """Make the tables of a file from `pg_dump --format=custom` in `target`, and copy every row.

    Parameters
    ----------
    dump : Path
        The file. Version 0.1.0 backed PostgreSQL up like this.
    target : Connection
        In a transaction, to an empty SQLite database that does not enforce foreign keys.
    """
    revisions = [row[0] for name, _, rows in _dumped_tables(dump) if name == REVISION_TABLE for row in rows]
    if not revisions:
        raise UserError(f"{dump}: this is no backup of a study. Choose a file from `facespace backup`.")
    tables = {table.name: table for table in make_tables(target, str(revisions[0]))}
    for name, columns, rows in _dumped_tables(dump):
        if name in tables:
            readers = [_reader(tables[name].columns[column].type) for column in columns]
            _insert(target, tables[name], columns, (_typed(row, readers) for row in rows))


def _typed(row: Sequence[str | None], readers: Sequence[Callable[[str], object]]) -> list[object]:
    return [None if cell is None else read(cell) for read, cell in zip(readers, row, strict=True)]


def _reader(kind: object) -> Callable[[str], object]:
    """Return the function that reads a dumped cell of a column of this type. JSON stays text."""
    if isinstance(kind, Boolean):
        return lambda cell: cell == "t"
    if isinstance(kind, Integer):
        return int
    return float if isinstance(kind, Float) else str


def _dumped_tables(dump: Path) -> Iterator[tuple[str, list[str], Iterator[list[str | None]]]]:
    """Yield each table's name, columns and rows, from the COPY statements that pg_restore prints."""
    if not shutil.which("pg_restore"):
        raise UserError(f"{dump}: reading it takes pg_restore. Install PostgreSQL's client (postgresql-client).")
    arguments = ["pg_restore", "--data-only", "--file=-", "--", str(dump)]
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=errors, encoding="utf-8") as process,
    ):
        lines = process.stdout or ()
        for line in lines:
            statement = COPY_LINE.fullmatch(line)
            if statement:
                rows = map(_cells, takewhile(lambda row: row != "\\.\n", lines))
                yield statement[1], statement[2].replace('"', "").split(", "), rows
                for _ in rows:  # those that the caller did not want
                    pass
        if process.wait():
            errors.seek(0)
            raise UserError(f"{dump}: the backup cannot be read ({errors.read().strip()[:300]}). Use another one.")


def _cells(line: str) -> list[str | None]:
    """Read a row in the text format of PostgreSQL's COPY."""
    return [
        None if cell == "\\N" else re.sub(r"\\([bfnrtv\\])", lambda escape: COPY_ESCAPES[escape[1]], cell)
        for cell in line.removesuffix("\n").split("\t")
    ]
