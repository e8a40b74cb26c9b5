"""The list of participants, each one's page, and exclusion and erasure."""

import math
from collections.abc import Callable
from typing import NamedTuple

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select

from analysis.behavior.quality import FLAGS
from analysis.errors import UserError
from webapp.admin.answers import shown_trials
from webapp.admin.progress import SENT_OUT
from webapp.admin.reviews import latest_review
from webapp.admin.view import chosen_view, whole_number
from webapp.collection import actions
from webapp.collection.parts import conditions_of, open_step
from webapp.collection.places import parts_of
from webapp.collection.standing import people_of
from webapp.current import current_site
from webapp.prolific.sync import first_deadline
from webapp.storage.models import Action, Bonus, DesignRow, Draft, Participant, SessionRow, db

PAGE_SIZE = 50
FILTERS = ["complete", "active", "expired", "released", "sent_out", "surplus", "erased", "excluded", "flagged"]

blueprint = Blueprint("people", __name__)


class Visit(NamedTuple):
    """Where somebody took part."""

    pseudonym: str
    task: str
    wave: int
    pool: str
    started_at: float


class ListedParticipant(NamedTuple):
    """A row of the list of participants."""

    person: Participant
    participant: str  # the pseudonym
    status: str
    trials: int
    minutes: float | None
    started: float
    flags: list[str]


SORT_KEYS: dict[str, Callable[[ListedParticipant], str | float]] = {
    "participant": lambda row: row.participant,
    "status": lambda row: row.status,
    "trials": lambda row: row.trials,
    "minutes": lambda row: row.minutes or 0,
    "started": lambda row: row.started,
    "flags": lambda row: len(row.flags),
}


def _visits_matching(text: str) -> list[Visit]:
    """Find part of a pseudonym or of a recruiter's id in every task, wave and pool, as an erasure needs."""
    if not text:
        return []
    columns = SessionRow.pseudonym, Participant.task, DesignRow.wave, SessionRow.pool, Participant.started_at
    query = select(SessionRow.ids, *columns).join_from(SessionRow, Participant).join_from(Participant, DesignRow)
    leads = query.where(Participant.position == 0).order_by(Participant.id)
    return [
        Visit(pseudonym, task, wave, pool, started_at)
        for ids, pseudonym, task, wave, pool, started_at in db.session.execute(leads)
        if text.casefold() in " ".join([pseudonym, *ids.values()]).casefold()
    ]


@blueprint.get("/participants")
def find() -> str:
    """Search the whole study for a pseudonym or a recruiter's id."""
    visits = _visits_matching(request.args.get("find", "").strip())
    return render_template("admin/find.html", visits=visits, limit=PAGE_SIZE)


def _listed(person: Participant, flags: list[str]) -> ListedParticipant:
    minutes = (person.finished_at - person.started_at) / 60 if person.finished_at else None
    return ListedParticipant(
        person, person.pseudonym, person.status, person.trials_done, minutes, person.started_at, flags
    )


def _passes_filter(row: ListedParticipant, wanted: str) -> bool:
    if wanted == "excluded":
        return bool(row.person.exclusion)
    if wanted == "flagged":
        return bool(row.flags)
    return not wanted or row.status == wanted


@blueprint.get("/tasks/<name:task>/participants")
def participants(task: str) -> str:
    """List the participants of one wave and pool, filtered, sorted and in pages."""
    view = chosen_view(db.session(), task)
    people = people_of(db.session(), view.offer, view.pool)
    review = latest_review(view.offer, view.pool, people)
    flags = review.flags()
    rows = [_listed(person, list(flags.get(person.pseudonym, {}))) for person in people]
    in_this_view = {row.participant for row in rows}

    text = request.args.get("find", "").strip()
    visits = _visits_matching(text)
    matching = {visit.pseudonym for visit in visits} if text else in_this_view
    wanted = request.args.get("show", "")
    rows = [row for row in rows if _passes_filter(row, wanted) and row.participant in matching]

    sort = request.args.get("sort", "-started")
    sort_key = SORT_KEYS.get(sort.removeprefix("-")) or abort(404)
    rows.sort(key=sort_key, reverse=sort.startswith("-"))
    page = whole_number("page") or 1
    return render_template(
        "admin/participants.html",
        view=view,
        review=review,
        rows=rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        total=len(rows),
        elsewhere=[visit for visit in visits if visit.pseudonym not in in_this_view],
        limit=PAGE_SIZE,
        page=page,
        pages=math.ceil(len(rows) / PAGE_SIZE),
        sort=sort,
        filters=FILTERS,
        meanings=FLAGS,
    )


@blueprint.get("/participants/<name:pseudonym>")
def participant(pseudonym: str) -> str:
    """Show one participant's standing, steps, bonuses and log, and a page of their answers in one step."""
    page = whole_number("page") or 1
    person, *steps = parts_of(db.session(), pseudonym) or abort(404)
    offer = current_site().offer(db.session.get_one(DesignRow, person.design_id))
    people = people_of(db.session(), offer, person.pool)  # which brings this one's status up to date
    parts = {part.task: part for part in steps or [person]}
    part = parts.get(request.args.get("step", next(iter(parts)))) or abort(404)
    design = offer.step(part.task)
    current = open_step(list(parts.values()))
    entries = select(Action).where(Action.pseudonym == pseudonym).order_by(Action.id.desc())
    return render_template(
        "admin/participant.html",
        person=person,
        offer=offer,
        steps=steps,
        current=current,
        part=part,
        design=design,
        conditions=conditions_of(db.session(), [part.id for part in parts.values()]),
        deadline=first_deadline([person]),
        review=latest_review(offer, person.pool, people),
        meanings=FLAGS,
        sent_out=SENT_OUT.get(person.session.sent_out_for or ""),
        stuck=_open_playback_errors(current) if current else "",
        trials=shown_trials(part, design.task, page=page, page_size=PAGE_SIZE),
        page=page,
        pages=math.ceil(part.trials_done / PAGE_SIZE),
        bonuses=db.session.scalars(select(Bonus).where(Bonus.session_id == person.session_id)).all(),
        entries=db.session.scalars(entries).all(),
    )


def _open_playback_errors(part: Participant) -> str:
    """A worker whose clip never plays cannot answer, so only their draft says what went wrong."""
    draft = db.session.get(Draft, part.id)
    record = draft.state.get("record") if draft and draft.number > part.trials_done else None
    return str(record.get("playback_errors", ""))[:1000] if isinstance(record, dict) else ""


def _back_to(pseudonym: str, message: str, category: str = "done") -> ResponseReturnValue:
    flash(message, category)
    return redirect(url_for(".participant", pseudonym=pseudonym), 303)


@blueprint.post("/participants/<name:pseudonym>/exclude")
def exclude(pseudonym: str) -> ResponseReturnValue:
    """Exclude a participant, for the reason in the form."""
    actions.exclude(current_site(), pseudonym, request.form.get("reason", ""))
    return _back_to(pseudonym, "Excluded, and their places are free. Their payment is not affected.")


@blueprint.post("/participants/<name:pseudonym>/include")
def undo_exclusion(pseudonym: str) -> ResponseReturnValue:
    """Undo an exclusion, and say so if the participant still stays out of analyses."""
    status = actions.undo_exclusion(current_site(), pseudonym)
    verdict = parts_of(db.session(), pseudonym)[0].exclusion
    if verdict:
        return _back_to(pseudonym, f"Your exclusion is undone, but they stay out, as {verdict}.", "warning")
    if status == "surplus":
        message = "The exclusion is undone. Their place was refilled, so they are surplus until a place is free."
        return _back_to(pseudonym, message, "warning")
    return _back_to(pseudonym, "The exclusion is undone.")


@blueprint.post("/participants/<name:pseudonym>/erase")
def erase(pseudonym: str) -> ResponseReturnValue:
    """Erase a person from every task, if the form repeats their pseudonym."""
    if request.form.get("confirm", "").strip() != pseudonym:
        raise UserError(f"Nothing was erased. Type {pseudonym} to confirm.")
    erased = actions.erase(current_site(), pseudonym)
    return _back_to(pseudonym, f"Erased {', '.join(erased)}. Earlier backups and exports still hold their data.")
