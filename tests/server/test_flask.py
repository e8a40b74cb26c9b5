"""Flask's own command and Flask-SQLAlchemy's session work on a study."""

import os
import subprocess
import sys

import httpx
from sqlalchemy import select

from tests.helpers import ROOT, Worker, free_port
from webapp.collection import actions
from webapp.storage.models import TaskRow, db

TASK = '[tasks.pairs]\nkind = "pairwise"\nparticipants_per_set = 2\npractice = false'
FLASK = [sys.executable, "-m", "flask", "--app", "webapp.app"]


def in_study(study):
    return {"cwd": ROOT, "env": os.environ | {"FACESPACE_STUDY": str(study)}, "text": True}


def flask(study, command, typed=""):
    return subprocess.run([*FLASK, command], input=typed, capture_output=True, check=False, **in_study(study))


def test_flask_lists_the_routes_and_its_shell_has_the_tables(make_study):
    study = make_study(TASK, count=3)
    assert "/healthz" in flask(study, "routes").stdout
    assert "['pairs']" in flask(study, "shell", "db.session.scalars(db.select(TaskRow.name)).all()\n").stdout


def test_flask_runs_a_study(make_study):
    port = free_port()
    command = [*FLASK, "run", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, **in_study(make_study(TASK, count=3))) as server:
        try:
            assert any("Running on" in line for line in server.stderr)
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client:
                assert Worker(client, "pairs", participant="w").join().work().session["ending"]["code"]
        finally:
            server.terminate()


def test_flask_names_a_missing_study_without_a_traceback(tmp_path):
    result = flask(tmp_path / "nowhere", "routes")
    assert result.returncode and "nowhere" in result.stderr and "Traceback" not in result.stderr


def test_the_session_of_a_request_sees_one_state_and_can_roll_back(database, make_study, start):
    client = start(make_study(TASK, count=3))
    is_paused = select(TaskRow.paused)
    with client.app.app_context():
        assert db.engine is client.site.database.engine
        assert db.session.scalar(is_paused) is False
        actions.set_paused(client.site, "pairs", True)
        assert db.session.scalar(is_paused) is False
        db.session.rollback()

        db.session.get_one(TaskRow, "pairs").paused = False
        db.session.flush()
        db.session.rollback()
        assert db.session.scalar(is_paused) is True
