"""Keep each design's flags and reliability fresh, without making a page or a worker wait for them."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from threading import Lock
from typing import cast

from flask import current_app

from webapp.current import current_site
from webapp.export.review import ReviewFindings, review_design
from webapp.processes import run_aside
from webapp.storage.models import FINISHED, Participant
from webapp.study.offers import Offer


@dataclass
class LatestReview:
    """The newest flags and reliability of one design and pool, and whether newer ones are on their way."""

    findings: ReviewFindings
    state: str = "updating"  # or "current" or "failed"
    basis: object = None  # the state of the data when the last job began
    job: Future[ReviewFindings] | None = None

    def take_result(self, job: Future[ReviewFindings]) -> None:
        """Take the findings of a `job` that is done. If it failed, the earlier ones stay."""
        error = job.exception()
        if error:
            current_app.logger.error("The review of a task failed: %r", error)
            self.state = "failed"
        else:
            self.findings = job.result()
            self.state = "current"
        self.job = None


class Reviews:
    """The latest review of each design and pool. One is worked out at a time, in another process."""

    def __init__(self) -> None:
        self._latest: dict[tuple[int, str], LatestReview] = {}
        self._lock = Lock()
        self._queue = ThreadPoolExecutor(1)

    def latest(self, design_id: int, pool: str, people: Sequence[Participant]) -> LatestReview:
        """Return what is known now, and start a job if those who finished or those who are analysed have changed."""
        basis = {person.id: person.included for person in people if person.status in FINISHED}
        with self._lock:
            latest = self._latest.setdefault((design_id, pool), LatestReview(ReviewFindings({}, [])))
            if latest.job and latest.job.done():
                latest.take_result(latest.job)
            if not basis:
                latest.findings = ReviewFindings({}, [])
                latest.state = "current"
            elif latest.basis != basis and not latest.job:
                latest.state = "updating"
                latest.basis = basis
                latest.job = self._queue.submit(run_aside, review_design, current_site().study, design_id, pool)
            return latest


@dataclass
class OfferReview:
    """The latest findings of all steps of a session, or of a lone task."""

    steps: dict[str, LatestReview]  # of those that can have any, by name
    flags: dict[str, dict[str, list[str]]]  # for each pseudonym, the steps that raised each flag
    state: str


def latest_review(offer: Offer, pool: str, people: Sequence[Participant]) -> OfferReview:
    """Return the flags and reliability of `offer` in one pool, whose participants are `people`."""
    reviews = cast(Reviews, current_app.extensions["reviews"])
    reviewed = [step for step in offer.steps if step.task.HAS_STIMULI or step.task.judges]
    steps = {step.name: reviews.latest(step.id, pool, people) for step in reviewed}
    flags: dict[str, dict[str, list[str]]] = {}
    for name, review in steps.items():
        for pseudonym, raised in review.findings.flags.items():
            for flag in raised:
                flags.setdefault(pseudonym, {}).setdefault(flag, []).append(name)
    states = {review.state for review in steps.values()}
    return OfferReview(steps, flags, next((state for state in ("updating", "failed") if state in states), "current"))
