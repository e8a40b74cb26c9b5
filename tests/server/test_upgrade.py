"""A database of revision 0001 opens whole. `revision_0001.json` has the rows that the first release wrote."""

import json
from copy import deepcopy
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, select, text
from sqlalchemy.exc import IntegrityError

from tests.helpers import Worker, read_csv, run
from webapp.collection import actions
from webapp.collection.standing import people_of
from webapp.storage.database import Database, database_url
from webapp.storage.migrations import migrate
from webapp.storage.models import Bonus, SessionRow, db
from webapp.storage.upgrade import upgrade

ROWS = json.loads(Path(__file__).with_name("revision_0001.json").read_text(encoding="utf-8"))
TASKS = """
[tasks.rate]
kind = "rating"
recruiter = "prolific"
participants_per_set = 3
reward = 1.15
practice = false
questions = [{ name = "warm", prompt = "Wie w\\u00e4rmend?", options = ["kalt", "warm"] }]

[tasks.sort]
kind = "arrangement"
participants_per_set = 2
practice = false

[tasks.pairs]
kind = "pairwise"
participants_per_set = 2
practice = false
"""


def tables_of(connection):
    found = MetaData()
    found.reflect(connection)
    return [table for table in found.sorted_tables if table.name != "alembic_version"]


def write_first_release(study, rows=ROWS):
    """Give a study the first release's database, and return it."""
    (study / "study-data").mkdir(exist_ok=True)
    stored = Database(database_url(study / "study-data"))
    with stored.transaction() as connection:
        migrate(connection, "0001")
        for table in tables_of(connection):
            assert rows[table.name], "every table must be filled"
            for row in rows[table.name]:
                connection.execute(table.insert(), {name: value for name, value in row.items() if value is not None})
            if "id" in table.columns and not stored.file:
                sequence = f"pg_get_serial_sequence('{table.name}', 'id')"
                connection.execute(text(f"SELECT setval({sequence}, max(id)) FROM {table.name}"))
    stored.engine.dispose()
    return stored


@pytest.fixture
def old_study(database, make_study):
    study = make_study(TASKS, count=3, top='url = "https://faces.test"')
    write_first_release(study)
    return study


def test_upgrading_keeps_every_value_of_every_table(old_study):
    expected = deepcopy(ROWS)
    expected["participants"][2]["exclusion"] = None  # it follows from their status on Prolific
    for number in (2, 3, 4, 8):  # slots in tasks without samples, which mean nothing in revision 0001
        expected["places"][number - 1]["slot"] = 0
    expected["sessions"] = []
    for person in expected["participants"]:
        moved = {
            key: person.pop(key) for key in ("pseudonym", "pool", "recruiter", "person", "ids", "recruiter_status")
        }
        session = {"id": person["id"], "name": person["task"], "consented_at": person["started_at"]}
        expected["sessions"].append(session | moved)
        person["session_id"] = person["id"]
    for bonus in expected["bonuses"]:
        bonus["session_id"] = bonus.pop("participant_id")
    for design in expected["designs"]:
        design["spec_version"] = 1

    run("export", old_study, "--out", old_study / "export")
    stored = Database(database_url(old_study / "study-data"))
    with stored.engine.connect() as connection:
        assert connection.scalar(text("SELECT version_num FROM alembic_version")) != "0001"
        tables = {table.name: table for table in tables_of(connection)}
        for name, rows in expected.items():
            query = select(*(tables[name].c[column] for column in rows[0])).order_by(*tables[name].primary_key)
            assert [dict(row) for row in connection.execute(query).mappings()] == rows
        assert set(connection.execute(text("SELECT watched_ms, signs FROM answers"))) == {(None, None)}
        assert compare_metadata(MigrationContext.configure(connection), db.metadata) == []
        if stored.file:
            assert not connection.exec_driver_sql("PRAGMA foreign_key_check").all()
    stored.engine.dispose()

    people = read_csv(old_study / "export" / "participants.csv")
    assert {"pdb610469bd", "p4403634045", "pabc897671d"} <= set(people["participant"][people["included"]])
    assert list(people["exclusion"].dropna()) == ["Zu schnell – 0,2 s", "returned on Prolific"]
    assert list(read_csv(old_study / "export" / "pairs.csv")["rating"]) == [3, 4, 2, 4, 3, 2, 3, 2, 4, 2, 3, 4]
    assert len(list((old_study / "study-data" / "backups").iterdir())) == 1


def test_collection_goes_on_after_the_upgrade(old_study, start):
    client = start(old_study)
    halfway = Worker(client, "sort", participant="b").arrive()
    assert (halfway.pseudonym, halfway.session["draft"]) == ("p34b546d6e4", {"positions": [[0.25, -0.5]]})
    assert halfway.work().session["ending"]["code"] == "UEBJTNXM"
    assert Worker(client, "rate", PROLIFIC_PID="new").join().work().session["ending"]["code"] == "RGKVMXRZ"


def test_foreign_keys_hold_in_the_process_that_upgraded(old_study):
    database = Database(database_url(old_study / "study-data"))
    upgrade(database, old_study / "study-data")
    with pytest.raises(IntegrityError), database.write() as session:
        session.add(Bonus(session_id=999, label="nobody's", amount=1, state="sent", created_at=0))
    database.engine.dispose()


def test_an_upgrade_that_fails_at_its_end_changes_nothing(old_study, monkeypatch):
    def everything():
        with database.engine.connect() as connection:
            revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
            queries = {table.name: select(table).order_by(*table.primary_key) for table in tables_of(connection)}
            return revision, {name: connection.execute(query).all() for name, query in queries.items()}

    def migrate_and_fail(connection, revision):
        migrate(connection, revision)
        raise InterruptedError

    database = Database(database_url(old_study / "study-data"))
    before = everything()
    monkeypatch.setattr("webapp.storage.upgrade.migrate", migrate_and_fail)
    with pytest.raises(InterruptedError):
        upgrade(database, old_study / "study-data")
    assert everything() == before
    database.engine.dispose()


def test_erasure_after_the_upgrade_leaves_no_id_behind(database, old_study, start):
    site, person = start(old_study).site, ROWS["participants"][0]
    assert actions.erase(site, person["pseudonym"]) == [person["pseudonym"]]
    with site.database.read() as session:
        erased = session.get_one(SessionRow, person["id"])
        assert (erased.person, erased.ids, erased.recruiter_status) == (None, {}, None)
        assert session.scalars(select(Bonus.amount).where(Bonus.session_id == erased.id)).first() == 150
    if database == "sqlite":
        on_disk = b"".join(file.read_bytes() for file in (old_study / "study-data").glob("facespace.db*"))
        assert ROWS["participants"][1]["ids"]["worker"].encode() in on_disk
        assert person["ids"]["worker"].encode() not in on_disk


def test_a_design_in_a_newer_format_is_refused(old_study, start):
    with start(old_study).site.database.transaction() as connection:
        connection.execute(text("UPDATE designs SET spec_version = 99"))
    assert "by a newer Facespace" in run("export", old_study, "--out", old_study / "export", succeeds=False)


def analysed(site, task):
    with site.database.read() as session:
        people = people_of(session, site.design(site.design_row(session, task)), "live")
        return [person.id for person in people if person.included]


def test_a_full_task_analyses_the_same_people_after_the_upgrade(database, make_study, start):
    """The first release could leave a surplus worker alone in a slot, and two holders in another."""
    rows = deepcopy(ROWS)
    for person, place, slot in zip(rows["participants"][:4], rows["places"][:4], [0, 1, 2, 2], strict=True):
        person.update(status="complete", exclusion=None, recruiter_status=None, finished_at=person["started_at"] + 1)
        place["slot"] = slot
    rows["participants"][0]["status"] = "surplus"
    study = make_study(TASKS, count=3)
    write_first_release(study, rows)
    assert analysed(start(study).site, "rate") == [2, 3, 4]


@pytest.mark.parametrize(("was_undone", "expected"), [(True, [1, 3]), (False, [1])])
def test_a_returned_worker_is_kept_only_if_the_researcher_chose_so(database, make_study, start, was_undone, expected):
    rows = deepcopy(ROWS)
    rows["participants"][2]["exclusion"] = None
    if was_undone:
        rows["actions"].append(rows["actions"][2] | {"id": 10, "action": "undid the exclusion"})
    study = make_study(TASKS, count=3)
    write_first_release(study, rows)
    assert analysed(start(study).site, "rate") == expected
