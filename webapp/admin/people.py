"""The list of participants, each one's page, and exclusion and erasure."""

from collections.abc import Callable
from typing import Any, NamedTuple

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from analysis.behavior.quality import FLAGS
from analysis.errors import UserError
from webapp.admin.reviews import latest_review
from webapp.admin.view import chosen_view, whole_number
from webapp.collection import actions
from webapp.collection.plans import TRIAL_COLUMNS
from webapp.collection.standing import people_of
from webapp.current import current_site
from webapp.prolific.sync import first_deadline
from webapp.storage.models import Action, AnswerRow, Bonus, DesignRow, Draft, Participant, TrialRow
from webapp.tasks.base import Trial

PAGE_SIZE = 50
FILTERS = ["complete", "active", "expired", "released", "surplus", "erased", "excluded", "flagged"]

blueprint = Blueprint("people", __name__)


class Visit(NamedTuple):
    """Where somebody took part."""

    pseudonym: str
    task: str
    wave: int
    pool: str
    started_at: float


def _visits_matching(session: Session, text: str) -> list[Visit]:
    """Find part of a pseudonym or of a recruiter's id in every task, wave and pool, as an erasure needs."""
    if not text:
        return []
    columns = Participant.pseudonym, Participant.task, DesignRow.wave, Participant.pool, Participant.started_at
    query = select(Participant.ids, *columns).join_from(Participant, DesignRow).order_by(Participant.id)
    return [
        Visit(pseudonym, task, wave, pool, started_at)
        for ids, pseudonym, task, wave, pool, started_at in session.execute(query)
        if text.casefold() in " ".join([pseudonym, *ids.values()]).casefold()
    ]


@blueprint.get("/participants")
def find() -> str:
    with current_site().database.read() as session:
        visits = _visits_matching(session, request.args.get("find", "").strip())
    return render_template("admin/find.html", visits=visits, limit=PAGE_SIZE)


@blueprint.get("/tasks/<name:task>/participants")
def participants(task: str) -> str:
    text = request.args.get("find", "").strip()
    with current_site().database.read() as session:
        view = chosen_view(session, task)
        people = people_of(session, view.design, view.pool)
        review = latest_review(view.design.id, view.pool, people)
        visits = _visits_matching(session, text)
        rows: list[dict[str, Any]] = [
            {
                "person": person,
                "participant": person.pseudonym,
                "status": person.status,
                "trials": person.trials_done,
                "minutes": (person.finished_at - person.started_at) / 60 if person.finished_at else None,
                "started": person.started_at,
                "flags": review.findings.flags.get(person.pseudonym, []),
            }
            for person in people
        ]
    wanted = request.args.get("show", "")
    special: dict[str, Callable[[dict[str, Any]], Any]] = {
        "": lambda row: True,
        "excluded": lambda row: row["person"].exclusion,
        "flagged": lambda row: row["flags"],
    }
    keep = special.get(wanted, lambda row: row["status"] == wanted)
    listed = {row["participant"] for row in rows}
    matching = {visit.pseudonym for visit in visits} if text else listed
    rows = [row for row in rows if keep(row) and row["participant"] in matching]

    sort = request.args.get("sort", "-started")
    column = sort.removeprefix("-")
    if column not in {"participant", "status", "trials", "minutes", "started", "flags"}:
        abort(404)
    rows.sort(key=lambda row: len(row[column]) if column == "flags" else row[column] or 0, reverse=sort != column)
    page = whole_number("page") or 1
    return render_template(
        "admin/participants.html",
        view=view,
        review=review,
        rows=rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE],
        total=len(rows),
        elsewhere=[visit for visit in visits if visit.pseudonym not in listed],
        limit=PAGE_SIZE,
        page=page,
        pages=-(-len(rows) // PAGE_SIZE),
        sort=sort,
        filters=FILTERS,
        meanings=FLAGS,
    )


@blueprint.get("/participants/<name:pseudonym>")
def participant(pseudonym: str) -> str:
    site, page = current_site(), whole_number("page") or 1
    with site.database.read() as session:
        person = session.scalar(select(Participant).where(Participant.pseudonym == pseudonym)) or abort(404)
        design = site.design(session.get_one(DesignRow, person.design_id))
        people = people_of(session, design, person.pool)  # which brings this one's status up to date
        stored = (
            select(*TRIAL_COLUMNS, AnswerRow)
            .join_from(AnswerRow, TrialRow)
            .where(AnswerRow.participant_id == person.id)
        )
        columns, trials = list(design.task.TABLES[""]), []
        for *planned, record in session.execute(
            stored.order_by(AnswerRow.number).limit(PAGE_SIZE).offset((page - 1) * PAGE_SIZE)
        ):
            trial = Trial._make(planned)
            rows = [dict(zip(columns, row, strict=True)) for row in design.task.rows("", trial, record.answer)]
            passed = design.task.passes(trial, record.answer) if trial.role in {"attention", "catch"} else None
            trials.append((trial, record, rows, passed))
        return render_template(
            "admin/participant.html",
            person=person,
            deadline=first_deadline([person]),
            design=design,
            review=latest_review(design.id, person.pool, people),
            meanings=FLAGS,
            stuck=_open_playback_errors(session.get(Draft, person.id), person),
            trials=trials,
            spatial={"x", "y"} <= set(columns),
            page=page,
            pages=-(-person.trials_done // PAGE_SIZE),
            bonuses=session.scalars(select(Bonus).where(Bonus.participant_id == person.id)).all(),
            entries=session.scalars(
                select(Action).where(Action.pseudonym == pseudonym).order_by(Action.id.desc())
            ).all(),
        )


def _open_playback_errors(draft: Draft | None, person: Participant) -> str:
    """A worker whose clip never plays cannot answer, so only their draft says what went wrong."""
    record = draft.state.get("record") if draft and draft.number > person.trials_done else None
    return str(record.get("playback_errors", ""))[:1000] if isinstance(record, dict) else ""


def _back_to(pseudonym: str, message: str, category: str = "done") -> ResponseReturnValue:
    flash(message, category)
    return redirect(url_for(".participant", pseudonym=pseudonym), 303)


@blueprint.post("/participants/<name:pseudonym>/exclude")
def exclude(pseudonym: str) -> ResponseReturnValue:
    actions.exclude(current_site(), pseudonym, request.form.get("reason", ""))
    return _back_to(pseudonym, "Excluded, and their places are free. Their payment is not affected.")


@blueprint.post("/participants/<name:pseudonym>/include")
def undo_exclusion(pseudonym: str) -> ResponseReturnValue:
    site = current_site()
    status = actions.undo_exclusion(site, pseudonym)
    with site.database.read() as session:
        verdict = session.scalars(select(Participant).where(Participant.pseudonym == pseudonym)).one().exclusion
    if verdict:
        return _back_to(pseudonym, f"Your exclusion is undone, but they stay out, as {verdict}.", "warning")
    if status == "surplus":
        message = "The exclusion is undone. Their place was refilled, so they are surplus until a place is free."
        return _back_to(pseudonym, message, "warning")
    return _back_to(pseudonym, "The exclusion is undone.")


@blueprint.post("/participants/<name:pseudonym>/erase")
def erase(pseudonym: str) -> ResponseReturnValue:
    if request.form.get("confirm", "").strip() != pseudonym:
        raise UserError(f"Nothing was erased. Type {pseudonym} to confirm.")
    erased = actions.erase(current_site(), pseudonym)
    return _back_to(pseudonym, f"Erased {', '.join(erased)}. Earlier backups and exports still hold their data.")
