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

Message = dict[str, Any]  # the JSON of a request or a reply, as static/worker/ sends and reads it


@dataclass
class Crowd:
    """How many simulated workers there are, and how they behave."""

    participants: int
    pool: str = "simulated"
    careless: float = 0  # the share who answer at random or always alike
    dropout: float = 0  # the share who stop part-way
    pace: float = 0  # 1 is a human's
    at_once: int = 8
    name: str = field(default_factory=lambda: secrets.token_hex(4))  # the same name means the same people


class Simulation:
    """The workers of one crowd in one task. `client` reaches the server, and `work` may run in many threads."""

    def __init__(self, site: Site, design: Design, crowd: Crowd, client: httpx.Client) -> None:
        self.site = site
        self.design = design
        self.crowd = crowd
        self.client = client
        study = site.study
        self.space = planted_space(study.stimulus_set, study.stimuli.attributes, study.seed)
        self.stimulus_of_file = {medium["file"]: stimulus for stimulus, medium in design.media.items()}

    def call(self, method: str, path: str, body: Message, token: str = "") -> Message:
        """Send a request and return its reply. As a browser does, try again while the server is away."""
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

    def enter(self, number: int) -> Message:
        """Open the task's link as the worker with this `number`, and take a place unless they have one."""
        task = self.design.name
        pool = self.crowd.pool
        query = {
            "participant": f"sim-{self.crowd.name}-{number}",
            "pool": pool,
            "key": sign(self.site.key, "pool", task, pool),
        }
        reply = self.call("POST", f"/api/tasks/{task}/arrive", {"query": query})
        if reply["state"] != "new":
            return reply
        return self.call("POST", f"/api/tasks/{task}/join", {"ticket": reply["ticket"]})

    def _as_trial(self, planned: Message, media: Message) -> Trial:
        """Put the stimuli's ids back into a trial. Browsers know only their keys and their prepared files."""
        files = [media[str(key)]["file"] for key in planned["stimuli"]]
        if not set(files) <= set(self.stimulus_of_file):
            raise UserError("The server shows stimuli that this study lacks. Simulate with the study that it serves.")
        stimuli = [self.stimulus_of_file[file] for file in files]
        return Trial(planned["set"], planned["role"], stimuli, planned["detail"])

    def work(self, number: int) -> str:
        """Play one worker, and return how it ended for them."""
        rng = generator(self.design.seed, self.design.name, self.crowd.name, number)
        observer = Observer(self.site.study.stimulus_set, self.space, rng, careless=rng.random() < self.crowd.careless)
        stops_at = rng.random() if rng.random() < self.crowd.dropout else 1  # a share of the trials
        slowness = rng.lognormal(0, 0.25)
        if observer.careless and rng.random() < 0.5:  # half of the careless also rush
            slowness *= 0.15
        entered = self.enter(number)
        if entered["state"] != "session":
            return f"turned away ({entered['reason']})"
        state = entered["session"]
        while not state.get("ending"):
            if (state["done"] + 1) / len(state["trials"]) > stops_at:
                return "dropped out"
            planned = state["trials"][state["done"]]
            trial = self._as_trial(planned, state["media"])
            seconds = self.design.task.seconds(trial, self.design.clip_seconds) * slowness * rng.lognormal(0, 0.3)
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
    """Send a crowd through a task.

    Parameters
    ----------
    site : Site
    task : str
        The task's name.
    crowd : Crowd
    url : str, optional
        A running server of this study. Without it, the application runs in this process.

    Returns
    -------
    Counter of str
        How many finished, dropped out, or were turned away for each reason.
    """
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
