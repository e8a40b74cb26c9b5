"""Keep each design's flags and reliability fresh, without making a page or a worker wait for them."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock
from typing import cast

from flask import current_app

from webapp.current import current_site
from webapp.export.review import Findings, review_design
from webapp.processes import run_aside
from webapp.storage.models import FINISHED, Participant


@dataclass
class Latest:
    findings: Findings
    state: str = "updating"  # or "current" or "failed"
    basis: object = None  # the state of the data when the last job began
    job: Future[Findings] | None = None


class Reviews:
    def __init__(self) -> None:
        self._latest: dict[tuple[int, str], Latest] = {}
        self._lock = Lock()
        self._queue = ThreadPoolExecutor(1)

    def latest(self, design_id: int, pool: str, people: Sequence[Participant]) -> Latest:
        """Return what is known now, and start a job if those who finished or those who are analysed have changed."""
        basis = {person.id: person.included for person in people if person.status in FINISHED}
        with self._lock:
            latest = self._latest.setdefault((design_id, pool), Latest(Findings({}, [])))
            if latest.job and latest.job.done():
                if error := latest.job.exception():
                    current_app.logger.error("The review of a task failed: %r", error)
                latest.findings = latest.findings if error else latest.job.result()
                latest.state, latest.job = "failed" if error else "current", None
            if not basis:
                latest.findings, latest.state = Findings({}, []), "current"
            elif latest.basis != basis and not latest.job:
                latest.state, latest.basis = "updating", basis
                latest.job = self._queue.submit(run_aside, review_design, current_site().study, design_id, pool)
            return latest


def latest_review(design_id: int, pool: str, people: Sequence[Participant]) -> Latest:
    """Return the flags and reliability of one design and pool, whose participants are `people`."""
    return cast(Reviews, current_app.extensions["reviews"]).latest(design_id, pool, people)
