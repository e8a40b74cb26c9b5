"""What a browser is told about its participant: the trials, how far they are, and the way out."""

from collections.abc import Sequence
from functools import lru_cache

from markdown_it import MarkdownIt
from sqlalchemy.orm import Session

from webapp.collection.plans import for_browser
from webapp.collection.site import Site
from webapp.recruiters.base import Ids, Recruiter
from webapp.storage.keys import sign
from webapp.storage.models import FINISHED, DesignRow, Draft, JsonObject, Participant, TaskRow
from webapp.study.designs import Design
from webapp.study.media import TEST_CLIP
from webapp.study.words import WORDS
from webapp.tasks.base import Trial

MIN_FAILED_CHECKS = 2  # for the code of failed checks: Prolific's rule for studies of over five minutes


def all_codes(session: Session, design: Design) -> dict[str, str]:
    """Return the completion code of each outcome: the study file's, or else the one made for the task."""
    return session.get_one(TaskRow, design.name).codes | {str(key): code for key, code in design.task.codes.items()}


def way_back(session: Session, design: Design, outcome: str, pool: str, recruiter: Recruiter, ids: Ids) -> JsonObject:
    """Return how a worker gets back to their recruiter, as their browser needs it.

    Parameters
    ----------
    session : Session
        Of the database.
    design : Design
        Gives the codes.
    outcome : str
        How their visit ended, such as "complete" or "no_consent".
    pool : str
        Only the live pool gets real codes.
    recruiter : Recruiter
        The one that sent them.
    ids : Ids
        The recruiter's ids for them.
    """
    if pool != "live":  # a preview's link may be passed around, so it earns no real code
        return {"code": pool.upper()} if outcome in {"complete", "failed_checks"} else {}
    # A code that the recruiter does not know would leave the worker's submission waiting for review.
    known = {"complete", *design.task.codes, *session.get_one(DesignRow, design.id).prolific_outcomes}
    codes = {key: code for key, code in all_codes(session, design).items() if key in known}
    return recruiter.way_back(outcome, codes, ids)


def ending(site: Site, session: Session, design: Design, participant: Participant) -> JsonObject | None:
    """Return the participant's `way_back` with the completion code, or None until every trial is stored."""
    if participant.status not in FINISHED:
        return None
    outcome = "failed_checks" if participant.checks_failed >= MIN_FAILED_CHECKS else "complete"
    recruiter = site.study.recruiter(participant.recruiter)
    if (
        participant.session.return_url
    ):  # the study file's may lead to another project by now, for which they did no work
        recruiter = recruiter.model_copy(update={"return_url": participant.session.return_url})
    return way_back(session, design, outcome, participant.pool, recruiter, participant.ids)


def task_for_browser(design: Design) -> JsonObject:
    """Return the settings and words with which a browser shows the task."""
    task = design.task
    return {
        "kind": task.kind,
        "adapts": task.adapts,
        "settings": task.browser_settings(),
        "words": WORDS | task.WORDS | task.text,
        "minWindow": task.least_window(max(len(members) for members in design.sets.values())),
        "testClip": TEST_CLIP if design.clip_seconds else None,
    }


def session_for_browser(
    site: Site, session: Session, design: Design, participant: Participant, trials: Sequence[Trial]
) -> JsonObject:
    """Return all that a browser needs to begin or resume. It has no stored answer, since some ids can be guessed.

    Parameters
    ----------
    site : Site
        Signs the token with which the browser saves.
    session : Session
        Of the database.
    design : Design
        The one that the participant joined under.
    participant : Participant
        Whose browser it is.
    trials : sequence of Trial
        All of their planned trials.
    """
    in_sets = {stimulus for name in {trial.set for trial in trials} for stimulus in design.sets[name]}
    shown = in_sets if design.task.adapts else {stimulus for trial in trials for stimulus in trial.stimuli}
    draft = session.get(Draft, participant.id)
    return {
        "participant": participant.pseudonym,
        "token": sign(site.key, "participant", participant.pseudonym),
        "task": task_for_browser(design),
        "instructions": instructions_html(design),
        "media": {design.keys[stimulus]: _medium_for_browser(design, stimulus) for stimulus in shown},
        "trials": for_browser(design, trials),
        "done": participant.trials_done,
        "draft": draft.state if draft and draft.number == participant.trials_done + 1 else None,
        "ending": ending(site, session, design, participant),
    }


def _medium_for_browser(design: Design, stimulus: str) -> JsonObject:
    return {key: value for key, value in design.media[stimulus].items() if key != "sha256"}


def instructions_html(design: Design) -> str:
    """Return the task's instructions, or the default ones of its kind, as HTML."""
    return to_html(design.task.instructions or design.task.default_instructions(design.clip_seconds > 0))


@lru_cache(maxsize=64)
def to_html(markdown: str) -> str:
    """Turn Markdown into HTML. Any HTML inside it stays text."""
    return str(MarkdownIt("js-default").render(markdown))
