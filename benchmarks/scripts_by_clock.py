"""How often the server's clock raises `automated` for simulated people on bad connections, and for scripts.

The workers use the real interface, in this process. Only the time of day is simulated, so an hour takes a moment.
"""

from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import pandas as pd

from analysis.compute.seeds import generator
from benchmarks.common import make_study
from benchmarks.flags import flag_shares
from tests.helpers import Worker
from webapp.app import create_app
from webapp.collection.site import Site
from webapp.study.file import load_server_study

# Each takes a person's seconds for every trial. It returns the seconds that are claimed, and when each answer
# reaches the server, counted from taking a place.
Timing = Callable[[np.ndarray, np.random.Generator], tuple[np.ndarray, np.ndarray]]


def person(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Reads for between no time and a minute, with a clock that is up to 1% off and replies that may be slow."""
    answered = rng.choice([0, 60]) * rng.random() + seconds.cumsum()
    return seconds * rng.uniform(0.99, 1.01), np.maximum.accumulate(answered + rng.lognormal(-2.5, 1, len(seconds)))


def person_with_outage(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    claimed, arrivals = person(seconds, rng)
    first, last = np.sort(rng.integers(len(seconds), size=2))
    arrivals[first : last + 1] = arrivals[last]
    return claimed, arrivals


def person_offline_throughout(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    claimed, arrivals = person(seconds, rng)
    return claimed, np.full_like(arrivals, arrivals[-1])


def person_in_a_hurry(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return person(rng.uniform(0.15, 0.4, len(seconds)), rng)


def script_at_once(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return seconds, rng.uniform(0.001, 0.05, len(seconds)).cumsum()


def script_with_true_times(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return person(rng.uniform(0.001, 0.05, len(seconds)), rng)


def script_five_times_as_fast(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return seconds, seconds.cumsum() / 5


def script_that_waits_at_the_end(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    claimed, arrivals = script_at_once(seconds, rng)
    arrivals[-1] = 60 + seconds.sum()
    return claimed, arrivals


def script_at_a_persons_pace(seconds: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """No clock can tell this one from a person."""
    return seconds, seconds.cumsum()


PEOPLE = [person, person_with_outage, person_offline_throughout, person_in_a_hurry]
SCRIPTS = [script_at_once, script_with_true_times, script_five_times_as_fast, script_that_waits_at_the_end]


def clock_flag_shares(client: httpx.Client, site: Site, task: str, timings: list[Timing], count: int) -> pd.DataFrame:
    """Send `count` live workers with each timing, and return the share of them that gets each flag."""
    groups = {}
    now = 2e9
    with patch("time.time", lambda: now):
        for timing in timings:
            for number in range(count):
                rng = generator(task, timing.__name__, number)
                worker = Worker(client, task, participant=f"{timing.__name__}-{number}").join()
                groups[worker.pseudonym] = timing.__name__
                faces = np.array([len(trial["stimuli"]) for trial in worker.session["trials"]])
                claimed, arrivals = timing(5 * faces * rng.lognormal(0, 0.3) * rng.lognormal(0, 0.4, len(faces)), rng)
                started = now
                for index, seconds in enumerate(claimed):
                    now = started + arrivals[index]
                    worker.save(index + 1, record={"rt_ms": round(1000 * seconds)}).raise_for_status()
    return flag_shares(site, task, "live", groups)


def measure(scratch: Path) -> None:
    for kind, count, sets in [("arrangement", 60, 3), ("rating", 20, 1), ("pairwise", 5, 1)]:
        toml = (
            f'[tasks.task]\nkind = "{kind}"\nparticipants_per_set = 2000\nsets = {sets}\nsets_per_participant = {sets}'
        )
        site = Site(load_server_study(make_study(scratch / kind, toml, count))).prepare()
        client = httpx.Client(transport=httpx.WSGITransport(create_app(site)), base_url="http://localhost")
        shares = clock_flag_shares(client, site, "task", [*PEOPLE, *SCRIPTS, script_at_a_persons_pace], 100)
        print(kind, shares[["speeder", "automated"]].round(3), sep="\n")
