"""A session holds who someone is, and a participant their part in a task."""

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import OperationalError

from tests.helpers import Worker
from webapp.collection.saving import FIND_TRIAL
from webapp.storage.models import Participant, SessionRow

TASK = '[tasks.pairs]\nkind = "pairwise"\nparticipants_per_set = 2\npractice = false'


def test_only_consent_makes_a_session_and_a_reload_makes_no_other(database, make_study, start):
    client = start(make_study(TASK, count=3))
    Worker(client, "pairs", participant="looks").arrive()
    worker = Worker(client, "pairs", participant="joins").join().join()
    with client.site.database.read() as session:
        stored = session.scalars(select(SessionRow)).one()
        assert (stored.name, stored.pseudonym, stored.ids) == ("pairs", worker.pseudonym, {"worker": "joins"})
        assert session.scalars(select(Participant)).one().session is stored


@pytest.mark.parametrize(
    "lock",
    [
        lambda session: session.get_one(Participant, 1, with_for_update=True),
        lambda session: session.scalars(select(Participant).with_for_update()).one(),
    ],
    ids=["by id", "by query"],
)
def test_locking_a_participant_locks_their_session(postgres, make_study, start, monkeypatch, lock):
    monkeypatch.setenv("FACESPACE_DATABASE_URL", postgres())
    client = start(make_study(TASK, count=3))
    Worker(client, "pairs", participant="w").join()
    with client.site.database.write() as first:
        lock(first)
        with pytest.raises(OperationalError, match="could not obtain lock"), client.site.database.write() as second:
            second.execute(select(SessionRow).with_for_update(nowait=True))


def test_a_save_finds_its_trial_without_reading_a_whole_table(make_study, start):
    query = text(f"EXPLAIN QUERY PLAN {FIND_TRIAL}")
    with start(make_study(TASK, count=3)).site.database.engine.connect() as connection:
        steps = [step.detail for step in connection.execute(query, {"pseudonym": "p", "step": 0, "number": 1})]
    assert len(steps) == 4 and all(step.startswith("SEARCH") for step in steps)
