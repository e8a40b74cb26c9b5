"""A backup restores whole into either database, and a damaged one into neither."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import MetaData, select

from tests.helpers import Worker, need, run
from tests.server.test_upgrade import TASKS, write_first_release
from webapp.collection import actions
from webapp.storage.database import Database, database_url

AWKWARD = 'tab\there, line\nbreak, back\\slash \\N \\. "quotes" 顔 😀'


def everything(study):
    """Return each table's rows, as Python values."""
    database, tables = Database(database_url(study / "study-data")), MetaData()
    with database.engine.connect() as connection:
        tables.reflect(connection)
        rows = {
            name: connection.execute(select(table).order_by(*table.primary_key)).mappings().all()
            for name, table in tables.tables.items()
        }
    database.engine.dispose()
    return {name: [dict(row) for row in found] for name, found in rows.items()}


@pytest.fixture
def use_new(request, monkeypatch, tmp_path):
    """Return a function that points the study at an empty database of a kind."""

    def use_new(kind):
        file = tmp_path / f"{len(list(tmp_path.iterdir()))}.db"
        url = request.getfixturevalue("postgres")() if kind == "postgresql" else f"sqlite:///{file}"
        monkeypatch.setenv("FACESPACE_DATABASE_URL", url)

    return use_new


@pytest.fixture
def study(make_study):
    return make_study(TASKS, count=3, top='url = "https://faces.test"')


def test_a_backup_moves_to_postgresql_and_back_with_every_value(study, start, use_new, tmp_path):
    write_first_release(study)
    client = start(study)
    worker = Worker(client, "rate", PROLIFIC_PID="new").join()
    worker.save(1, record={"rt_ms": 900, "watched_ms": [812]}, signs={"real_events": 2}).raise_for_status()
    actions.exclude(client.site, worker.pseudonym, AWKWARD)
    before = everything(study)
    for kind in ("postgresql", "postgresql", "sqlite"):
        backup = run("backup", study).removeprefix("Backup: ").strip()
        use_new(kind)
        run("restore", study, "--from", backup)
        assert everything(study) == before
        if kind == "postgresql":  # new rows get new ids
            with pytest.raises(InterruptedError), Database(database_url(study)).write() as session:
                actions.log(session, "pairs", "tried")
                session.flush()
                raise InterruptedError
    assert Worker(start(study), "rate", PROLIFIC_PID="newer").join().work().session["ending"]


@pytest.mark.parametrize("into", ["sqlite", "postgresql"])
def test_the_first_releases_backups_restore_into_either_database(database, study, start, use_new, tmp_path, into):
    stored = write_first_release(study)
    with stored.transaction() as connection:
        connection.exec_driver_sql("UPDATE actions SET detail = " + ("?" if stored.file else "%s"), (AWKWARD,))
    if stored.file:
        with closing(sqlite3.connect(stored.file)) as connection:
            connection.execute("VACUUM INTO ?", [str(tmp_path / "old")])
    else:
        dump = need(shutil.which("pg_dump"), "pg_dump")
        url = str(stored.url.set(drivername="postgresql"))
        subprocess.run([dump, f"--dbname={url}", "--format=custom", f"--file={tmp_path / 'old'}"], check=True)
    before = everything(study)
    use_new(into)
    for missing in (1000, 4096):
        (tmp_path / "short").write_bytes((tmp_path / "old").read_bytes()[:-missing])
        assert "Use another one" in run("restore", study, "--from", tmp_path / "short", succeeds=False)
    run("restore", study, "--from", tmp_path / "old")
    assert everything(study) == before
    assert Worker(start(study), "rate", PROLIFIC_PID="new").join().work().session["ending"]


def test_a_backup_with_any_byte_changed_or_missing_is_refused(study, monkeypatch, tmp_path):
    write_first_release(study)
    run("backup", study, "--out", tmp_path / "whole")
    whole = (tmp_path / "whole").read_bytes()
    monkeypatch.setenv("FACESPACE_DATABASE_URL", f"sqlite:///{tmp_path}/new.db")

    def refused(content):
        (tmp_path / "damaged").write_bytes(content)
        assert "damaged" in run("restore", study, "--from", tmp_path / "damaged", succeeds=False)
        assert not (tmp_path / "new.db").exists()

    @given(st.integers(100, len(whole) - 1), st.integers(1, 255))
    def changed_or_cut(place, bits):
        refused(whole[:place] + bytes([whole[place] ^ bits]) + whole[place + 1 :])
        refused(whole[:place])

    refused(whole[:-1000])
    refused(b"")
    changed_or_cut()


def test_a_restore_replaces_only_tables_in_which_nothing_has_happened(database, study, start, use_new, tmp_path):
    write_first_release(study)
    before = everything(study)
    run("backup", study, "--out", tmp_path / "backup")
    assert "the file exists" in run("backup", study, "--out", tmp_path / "backup", succeeds=False)
    assert "is not empty" in run("restore", study, "--from", tmp_path / "backup", succeeds=False)
    use_new(database)
    start(study)
    run("restore", study, "--from", tmp_path / "backup")
    assert everything(study) == before


def test_another_programs_database_and_a_newer_backup_are_refused(study, tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE answers (n)")
        assert "no backup of a study" in run("restore", study, "--from", tmp_path / "other.db", succeeds=False)
        connection.execute("CREATE TABLE alembic_version AS SELECT '9999' AS version_num")
        assert "newer Facespace" in run("restore", study, "--from", tmp_path / "other.db", succeeds=False)
    assert not (study / "study-data").exists()
