"""Run the Prolific study of a session or a lone task. Whatever spends money is confirmed first."""

from flask import Blueprint, abort, render_template, request
from flask.typing import ResponseReturnValue

from analysis.errors import UserError
from webapp.admin.view import chosen_view, whole_number
from webapp.collection.places import workers_needed
from webapp.collection.standing import people_of
from webapp.current import current_site
from webapp.prolific import draft as prolific_draft
from webapp.prolific import pay as prolific_pay
from webapp.prolific import review as prolific_review
from webapp.prolific import study as prolific_study
from webapp.prolific.api import PAGE_SECONDS, ProlificApi, has_token
from webapp.prolific.proposal import Outcome, Proposal
from webapp.prolific.sync import first_deadline
from webapp.storage.models import DesignRow
from webapp.study.budget import budget
from webapp.study.screening import screens

blueprint = Blueprint("prolific", __name__)


def _act(row: DesignRow, api: ProlificApi) -> Proposal | Outcome:
    site = current_site()
    form = request.form
    named = form.get("participants", "").replace(",", " ").split()
    match form.get("action"):
        case "price":
            offer = site.offer(row)
            return prolific_study.price(offer, api, prolific_draft.open_places(site, offer))
        case "create":
            return prolific_draft.create(site, row, api)
        case "attach":
            return prolific_draft.attach(site, row, api, form.get("study", "").strip())
        case "publish":
            return prolific_study.publish(site, row, api)
        case "pause":
            return prolific_study.pause(site, row, api)
        case "resume":
            return prolific_study.resume(site, row, api)
        case "places":
            return prolific_study.add_places(site, row, api, whole_number("total") or 0)
        case "sync":
            return prolific_review.sync(site, row, api)
        case "approve":
            return prolific_review.approve(site, row, api, named)
        case "bonus":
            amount = form.get("amount", "")
            label = form.get("label", "")
            return prolific_pay.bonus(
                site, row, api, amount, label, named, screened_out=form.get("to") == "screened_out"
            )
    return abort(400)


@blueprint.route("/tasks/<name:task>/prolific", methods=["GET", "POST"])
def prolific(task: str) -> ResponseReturnValue:
    """Show a task's Prolific page, after the step that its form asks for, or ask to confirm that step."""
    site = current_site()
    outcome = None
    error = None
    with site.database.read() as session:
        view = chosen_view(session, task)
    if request.method == "POST":
        try:
            with ProlificApi(seconds=PAGE_SECONDS) as api:
                outcome = _act(view.row, api)
                if isinstance(outcome, Proposal):
                    # What was confirmed must be what would happen now. Forms change line endings.
                    if request.form.get("confirmed", "").split() != str(outcome.description).split():
                        return render_template("admin/confirm.html", view=view, proposal=outcome)
                    outcome = outcome.carry_out()
        except UserError as mistake:
            outcome = None
            error = str(mistake)
    with site.database.read() as session:
        view = chosen_view(session, task)
        needed = workers_needed(session, view.offer)
        deadline = first_deadline(people_of(session, view.offer, "live"))
    return render_template(
        "admin/prolific.html",
        view=view,
        needed=needed,
        deadline=deadline,
        minutes=budget(view.offer).minutes,
        screens=screens(view.offer),
        has_token=has_token(),
        outcome=outcome,
        error=error,
    )
