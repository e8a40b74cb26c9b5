"""Simulated workers, who use the same HTTP interface as a browser."""

import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

import httpx

from analysis.compute.progress import progress
from analysis.compute.seeds import generator
from analysis.datasets.synthetic.observers import Observer, planted_space
from analysis.errors import UserError
from webapp.app import create_app
from webapp.collection.site import Site
from webapp.storage.keys import sign
from webapp.study.designs import Design, draft_designs
from webapp.tasks.base import Trial

PATIENCE_SECONDS = 60  # how long a server may be away


@dataclass
class Crowd:
    participants: int
    pool: str = "simulated"
    careless: float = 0
    dropout: float = 0
    pace: float = 0  # 1 is a human's
    at_once: int = 8
    name: str = field(default_factory=lambda: secrets.token_hex(4))  # the same name means the same people


class Simulation:
    def __init__(self, site: Site, design: Design, crowd: Crowd, client: httpx.Client) -> None:
        self.site, self.design, self.crowd, self.client = site, design, crowd, client
        study = site.study
        self.space = planted_space(study.stimulus_set, study.stimuli.attributes, study.seed)
        self.stimulus_of_file = {medium["file"]: stimulus for stimulus, medium in design.media.items()}

    def call(self, method: str, path: str, body: dict[str, Any], token: str = "") -> dict[str, Any]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                response = self.client.request(
                    method, path, json=body, headers={"Authorization": f"Bearer {token}"} if token else {}
                )
                if response.is_success:
                    return dict(response.json())
                if response.status_code < 500:
                    raise UserError(
                        f"The server refused a simulated worker ({response.status_code}): "
                        f"{response.text[:200]} Check that it serves this study, with the same secret key."
                    )
            except (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError):
                pass
            time.sleep(0.2)
        raise UserError(
            f"{self.client.base_url} did not answer for {PATIENCE_SECONDS} s. Check --url, and that the server is up."
        )

    def enter(self, number: int) -> dict[str, Any]:
        task, pool = self.design.name, self.crowd.pool
        query = {
            "participant": f"sim-{self.crowd.name}-{number}",
            "pool": pool,
            "key": sign(self.site.key, "pool", task, pool),
        }
        reply = self.call("POST", f"/api/tasks/{task}/arrive", {"query": query})
        return (
            self.call("POST", f"/api/tasks/{task}/join", {"ticket": reply["ticket"]})
            if reply["state"] == "new"
            else reply
        )

    def work(self, number: int) -> str:
        """Play one worker, and return how it ended for them."""
        rng = generator(self.design.seed, self.design.name, self.crowd.name, number)
        observer = Observer(self.site.study.stimulus_set, self.space, rng, careless=rng.random() < self.crowd.careless)
        stops_at = rng.random() if rng.random() < self.crowd.dropout else 1
        haste = rng.lognormal(0, 0.25) * (0.15 if observer.careless and rng.random() < 0.5 else 1)
        if (entered := self.enter(number))["state"] != "session":
            return f"turned away ({entered['reason']})"
        state = entered["session"]
        while not state.get("ending"):
            if (state["done"] + 1) / len(state["trials"]) > stops_at:
                return "dropped out"
            planned = state["trials"][state["done"]]
            files = [state["media"][str(key)]["file"] for key in planned["stimuli"]]
            if not set(files) <= set(self.stimulus_of_file):
                raise UserError(
                    "The server shows stimuli that this study lacks. Simulate with the study that it serves."
                )
            trial = Trial(
                planned["set"],
                planned["role"],
                [self.stimulus_of_file[file] for file in files],
                planned["detail"],
            )
            seconds = self.design.task.seconds(trial, self.design.clip_seconds) * haste * rng.lognormal(0, 0.3)
            time.sleep(seconds * self.crowd.pace)
            body = {
                "stimuli": planned["stimuli"],
                "answer": self.design.task.simulate(trial, observer),
                "record": {"rt_ms": round(1000 * seconds)},
            }
            state |= self.call(
                "PUT",
                f"/api/participants/{state['participant']}/trials/{state['done'] + 1}",
                body,
                state["token"],
            )
        return "finished"


def simulate(site: Site, task: str, crowd: Crowd, url: str | None = None) -> Counter[str]:
    """Send a crowd through a task: to the server at `url`, or else to the application in this process."""
    site.study.require_task(task)
    design = next(design for design in draft_designs(site.study) if design.name == task)
    if url:
        client = httpx.Client(base_url=url, timeout=30, limits=httpx.Limits(max_connections=None))
    else:
        app = create_app(site.prepare_task(task))
        client = httpx.Client(base_url="http://localhost", transport=httpx.WSGITransport(app))
    # In one process, threads would only make the order of arrival a matter of chance.
    pool = ThreadPoolExecutor(crowd.at_once if url or crowd.pace else 1)
    with client:
        try:
            endings = pool.map(Simulation(site, design, crowd, client).work, range(crowd.participants))
            return Counter(progress(endings, f"Simulating {task}", crowd.participants))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
