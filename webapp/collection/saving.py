"""Store each answer once, durably and in order."""

import time
from random import Random
from typing import Any, Literal

from pydantic import Field, ValidationError
from sqlalchemy import Row, and_, bindparam, delete, insert, or_, select, update
from sqlalchemy.orm import Session

from analysis.io.settings import describe_faults
from webapp.collection.places import finish, places_of, renew_lease
from webapp.collection.plans import (
    TRIAL_COLUMNS,
    answered_trials,
    for_browser,
    planned_trials,
    seconds_present,
    store_trials,
    trials_to_come,
)
from webapp.collection.refusal import Refusal
from webapp.collection.sessions import ending
from webapp.collection.signs import Count, Signs
from webapp.collection.site import Site
from webapp.collection.standing import lease_cutoff
from webapp.storage.models import (
    FINISHED,
    AnswerRow,
    DesignRow,
    Draft,
    JsonObject,
    Participant,
    SessionRow,
    TrialRow,
    select_participants,
)
from webapp.study.designs import Design
from webapp.tasks.base import Answer, Strict, Trial


class Record(Strict):
    """How a trial went. Each description is the column's entry in the codebook."""

    rt_ms: Count = Field(description="Milliseconds from the trial's appearance to its answer.")
    locked_ms: Count = Field(0, description="The part of rt_ms before the answer unlocked, while clips played.")
    replays: Count = Field(0, description="How often the worker asked to see a stimulus again.")
    viewport_width: Count = Field(0, description="The browser window's width in CSS pixels.")
    viewport_height: Count = Field(0, description="The browser window's height in CSS pixels.")
    pixel_ratio: float = Field(1, gt=0, le=100, description="Device pixels per CSS pixel.")
    focus_lost: Count = Field(0, description="How often the worker left the window during the trial.")
    away_ms: Count = Field(0, description="Milliseconds spent outside the window.")
    input: Literal["", "mouse", "touch", "pen", "keyboard"] = Field("", description="The last means of input.")
    playback_errors: str = Field(
        "", max_length=1000, pattern=r"^[^\x00]*$", description="What the browser reported when media failed."
    )


class SentRecord(Record):
    """A record as the browser sends it. An answer that waited in a browser through an upgrade has no `watched_ms`."""

    watched_ms: list[Count] | None = None  # for each of the trial's stimuli, how long it played or was shown


class Submission(Strict):
    """A trial's answer, as a browser sends it."""

    stimuli: list[int]  # what the browser showed, which must be what was planned
    answer: Answer
    record: SentRecord
    signs: Signs | None = None


class DraftSubmission(Strict):
    """The state of the half-done trial `number`. Without a state it is only a sign of life."""

    number: Count
    state: JsonObject | None = None


# Saving is the server's hot path, so its statements are built once.
FIND_TRIAL = (
    select(
        *TRIAL_COLUMNS,
        Participant.id,
        Participant.status,
        Participant.trials_done,
        Participant.trials_total,
        Participant.design_id,
        DesignRow.revision,
    )
    .join_from(SessionRow, Participant)
    .join_from(Participant, DesignRow)
    .outerjoin(TrialRow, and_(TrialRow.participant_id == Participant.id, TrialRow.number == bindparam("number")))
    .where(SessionRow.pseudonym == bindparam("pseudonym"))
)
# Of two tabs that answer the same trial, this matches for one only.
ADVANCE = (
    update(Participant)
    .where(
        Participant.id == bindparam("who"),
        Participant.trials_done == bindparam("before"),
        Participant.status != "erased",
    )
    .values(
        trials_done=Participant.trials_done + 1,
        last_seen=bindparam("now"),
        checks_failed=Participant.checks_failed + bindparam("failed"),
        lapsed=or_(Participant.lapsed, Participant.last_seen < bindparam("cutoff")),
    )
    .returning(Participant.status)
)
STORE_ANSWER = insert(AnswerRow)
LOCK_PARTICIPANT = select_participants().where(SessionRow.pseudonym == bindparam("pseudonym")).with_for_update()


def save_answer(site: Site, pseudonym: str, number: int, submission: Submission) -> JsonObject:
    """Store an answer. This returns only after the commit, and is safe to repeat.

    Parameters
    ----------
    site : Site
        The study.
    pseudonym : str
        The participant's.
    number : int
        The trial's, from 1. All earlier trials must be stored.
    submission : Submission
        It must fit the trial, and equal any answer that is stored for it already.

    Returns
    -------
    dict
        The browser's reply: how many trials are `done`, the `ending` once all are, and an adaptive task's `trials`.
    """
    with site.database.engine.connect() as connection:
        found = connection.execute(FIND_TRIAL, {"pseudonym": pseudonym, "number": number}).first()
    if found is None or found.status == "erased":
        raise Refusal(404, "unknown_participant", "there is no such participant")
    if found.role is None:
        raise Refusal(404, "unknown_trial", f"this participant has no trial {number}")
    design = site.design_by_id(found.design_id, found.revision)
    trial = Trial(*found[: len(TRIAL_COLUMNS)])
    _require_fit(design, trial, submission)
    if number > found.trials_done + 1:
        raise Refusal(409, "out_of_order", f"trial {found.trials_done + 1} must be saved first")
    status = _store(site, design, found, trial, submission) if number == found.trials_done + 1 else None
    if status == "active" and not design.task.adapts and number < found.trials_total:
        return {"done": number}

    # The rest is for a repeated save, a last answer, or a task that adds trials as it goes.
    with site.database.read() as session:
        stored = session.get(AnswerRow, (found.id, number))
        if stored is None or stored.answer != submission.answer:
            raise Refusal(409, "already_answered", "the trial has another answer, which stays")
        participant = session.get_one(Participant, found.id)
        reply: JsonObject = {"done": participant.trials_done, "ending": ending(site, session, design, participant)}
        if design.task.adapts:
            reply["trials"] = for_browser(design, planned_trials(session, found.id))
        return reply


def _require_fit(design: Design, trial: Trial, submission: Submission) -> None:
    try:
        if submission.stimuli != [design.keys[stimulus] for stimulus in trial.stimuli]:
            raise ValueError("these are not the trial's stimuli")
        watched_ms = submission.record.watched_ms
        if watched_ms is not None and len(watched_ms) != len(trial.stimuli):
            raise ValueError(f"watched_ms needs a time for each of the {len(trial.stimuli)} stimuli")
        design.task.check_answer(trial, submission.answer)
    except ValueError as error:
        reason = describe_faults(error)[0] if isinstance(error, ValidationError) else str(error)
        raise Refusal(422, "bad_answer", reason) from error


def _store(
    site: Site, design: Design, found: Row[*tuple[Any, ...]], trial: Trial, submission: Submission
) -> str | None:
    """Store the participant's next answer and return their status before it, or None if another got in first."""
    number = found.trials_done + 1
    now = time.time()
    failed = trial.role == "attention" and not design.task.passes(trial, submission.answer)
    # Choosing a trial takes time, so it happens before the transaction.
    added = None
    if design.task.adapts and trial.role == "main":
        added = _follow_up(site, design, found.id, trial, submission)
    row = {
        "participant_id": found.id,
        "number": number,
        "answer": submission.answer,
        "saved_at": now,
        "signs": vars(submission.signs) if submission.signs else None,
        **vars(submission.record),
    }
    advance = {
        "who": found.id,
        "before": found.trials_done,
        "now": now,
        "failed": int(failed),
        "cutoff": lease_cutoff(design.task),
    }
    with site.database.transaction() as connection:
        status: str | None = connection.scalar(ADVANCE, advance)
        if status is None:
            return None
        connection.execute(STORE_ANSWER, row)
        if added or status != "active" or number == found.trials_total:
            with Session(connection) as session:
                _settle(session, design, session.get_one(Participant, found.id), added)
                session.flush()
    return status


def _follow_up(site: Site, design: Design, participant_id: int, trial: Trial, submission: Submission) -> Trial | None:
    """Return the round that an adaptive task adds after this answer, if it adds one."""
    with site.database.read() as session:
        place = next(place for place in places_of(session, participant_id) if place.set == trial.set)
        history = [
            (past, answer, seconds)
            for past, answer, seconds in answered_trials(session, participant_id)
            if past.set == trial.set and past.role == "main"
        ]
    history.append((trial, submission.answer, seconds_present(submission.record.rt_ms, submission.record.away_ms)))
    stimuli = design.task.stimuli_of(place, design.sets[trial.set], design.seed)
    rng = Random(f"{design.seed}/{participant_id}/{len(history)}")
    return design.task.follow_up(stimuli, history, rng, clip_seconds=design.clip_seconds)


def _settle(session: Session, design: Design, participant: Participant, added: Trial | None) -> None:
    """Do what follows from an answer in its own transaction: add a trial, renew the lease, or finish."""
    if added:
        to_come = trials_to_come(planned_trials(session, participant.id), participant.trials_done, added)
        session.execute(
            delete(TrialRow).where(TrialRow.participant_id == participant.id, TrialRow.number > participant.trials_done)
        )
        store_trials(session, participant.id, to_come, participant.trials_done + 1)
        participant.trials_total += 1
    if participant.trials_done < participant.trials_total:
        renew_lease(session, design, participant)
    else:
        session.execute(delete(Draft).where(Draft.participant_id == participant.id))
        finish(session, design, participant)


def save_draft(site: Site, pseudonym: str, draft: DraftSubmission) -> JsonObject:
    """Keep a half-done trial, and the lease. Browsers send this while the worker is doing something."""
    with site.database.write() as session:
        participant = session.scalar(LOCK_PARTICIPANT, {"pseudonym": pseudonym})
        if participant is None or participant.status == "erased":
            raise Refusal(404, "unknown_participant", "there is no such participant")
        if participant.status not in FINISHED:
            renew_lease(session, site.design(session.get_one(DesignRow, participant.design_id)), participant)
            if draft.state is not None and draft.number == participant.trials_done + 1:
                _keep_fuller_draft(session, participant.id, draft.number, draft.state)
        return {"done": participant.trials_done}


def _keep_fuller_draft(session: Session, participant_id: int, number: int, state: JsonObject) -> None:
    """A forgotten tab must not replace the work that was done in another. Of equal drafts, the later one stays."""
    stored = session.get(Draft, participant_id)
    if stored is None:
        session.add(Draft(participant_id=participant_id, number=number, state=state))
    elif stored.number != number or _work_in(state) >= _work_in(stored.state):
        stored.number = number
        stored.state = state


def _work_in(state: JsonObject) -> int:
    """The page measures its own draft, with a number that never falls while one tab works on."""
    work = state.get("work")
    return work if isinstance(work, int) else 0
