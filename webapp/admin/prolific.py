"""Run a task's Prolific study from the admin pages. Whatever spends money is confirmed first."""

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

blueprint = Blueprint("prolific", __name__)


def _act(row: DesignRow, api: ProlificApi) -> Proposal | Outcome:
    site = current_site()
    form = request.form
    named = form.get("participants", "").replace(",", " ").split()
    match form.get("action"):
        case "price":
            design = site.design(row)
            return prolific_study.price(design, api, prolific_draft.open_places(site, design))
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
            return prolific_pay.bonus(site, row, api, form.get("amount", ""), form.get("label", ""), named)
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
        needed = workers_needed(session, view.design)
        deadline = first_deadline(people_of(session, view.design, "live"))
    return render_template(
        "admin/prolific.html",
        view=view,
        needed=needed,
        deadline=deadline,
        minutes=budget(view.design).minutes,
        has_token=has_token(),
        outcome=outcome,
        error=error,
    )
