"""32 workers each save 380 trials as fast as they can, to Facespace and to psiTurk, both on SQLite.

psiTurk 3.3.1 needs a Python 3.8 environment of its own, with `cryptography<37`. PSITURK_ENV names its folder.
"""

import asyncio
import json
import os
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from benchmarks.common import make_study
from benchmarks.load import RECORD, Connection, percentiles
from tests.helpers import Server, free_port

CLIENTS, TRIALS = 32, 380
PAIRS = '[tasks.pairs]\nkind = "pairwise"\npractice = false\nparticipants_per_set = 10000'
BROWSER = "User-Agent: Mozilla/5.0 (X11; Linux x86_64) Chrome/120.0 Safari/537.36\r\n"
PSITURK_CONFIG = """\
[Database Parameters]
database_url = sqlite:///participants.db
table_name = assignments
[Server Parameters]
host = 127.0.0.1
port = {port}
"""


async def _facespace_worker(connection: Connection, name: str) -> None:
    session = await connection.join(name)
    for number in range(1, TRIALS + 1):
        await connection.save(session, number)


async def _psiturk_worker(connection: Connection, name: str) -> None:
    await connection.call("GET", f"/exp?hitId=h&assignmentId=a{name}&workerId=w{name}&mode=debug", headers=BROWSER)
    trials = []
    for number in range(1, TRIALS + 1):  # psiturk.js sends the whole record each time
        trial = {"stimuli": [3, 14], "rating": number % 10 + 1, **RECORD}
        trials.append(json.dumps({"uniqueid": f"w{name}:a{name}", "current_trial": number, "trialdata": trial}))
        body = f'{{"currenttrial": {number}, "data": [{",".join(trials)}], "eventdata": [], "questiondata": {{}}}}'
        await connection.call("PUT", f"/sync/w{name}:a{name}", body.encode())


def _rate(title: str, port: int, worker: Callable[[Connection, str], Awaitable[None]]) -> float:
    times: list[float] = []

    async def everyone() -> None:
        await asyncio.wait_for(asyncio.gather(*(worker(Connection(port, times), str(n)) for n in range(CLIENTS))), 300)

    began = time.perf_counter()
    asyncio.run(everyone())
    rate = CLIENTS * TRIALS / (time.perf_counter() - began)
    print(f"{title}: {rate:.0f} saves a second, {percentiles(times)}")
    return rate


def _psiturk_rate(environment: Path, folder: Path) -> float:
    port = free_port()
    (folder / "templates").mkdir(parents=True)
    for page in ("exp.html", "error.html", "thanks-mturksubmit.html", "closepopup.html"):
        (folder / "templates" / page).write_text("ok")
    (folder / "static").mkdir()
    (folder / "config.txt").write_text(PSITURK_CONFIG.format(port=port))
    variables = os.environ | {"HOME": str(folder)}
    subprocess.run(
        [environment / "bin" / "python", "-c", "from psiturk import db, models; db.init_db()"],
        cwd=folder,
        env=variables,
        check=True,
    )
    command = [
        environment / "bin" / "gunicorn",
        "-w",
        "5",
        "-k",
        "gevent",
        "-b",
        f"127.0.0.1:{port}",
        "--log-level=error",
        "psiturk.experiment:app",
    ]
    with subprocess.Popen(command, cwd=folder, env=variables) as server:
        try:
            time.sleep(10)  # for all five of its workers
            return _rate("psiTurk", port, _psiturk_worker)
        finally:
            server.send_signal(signal.SIGINT)


def measure(scratch: Path) -> None:
    with Server(make_study(scratch / "study", PAIRS, 20)) as server:
        ours = _rate("Facespace", server.port, _facespace_worker)
    if environment := os.environ.get("PSITURK_ENV"):
        print(f"{ours / _psiturk_rate(Path(environment), scratch / 'psiturk'):.1f} times psiTurk")
    else:
        print("Set PSITURK_ENV to compare with psiTurk.")
