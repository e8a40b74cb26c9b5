"""Price, create, publish, pause and enlarge a task's study on Prolific."""

import re
from html import escape
from typing import Any

from analysis.errors import UserError
from webapp.actions import log
from webapp.budget import budget
from webapp.models import DesignRow, TaskRow
from webapp.participant.places import workers_needed
from webapp.participant.sessions import all_codes
from webapp.recruiters.prolific import Prolific
from webapp.recruiters.prolific_api import NoAnswer, ProlificApi, Refused
from webapp.recruiters.prolific_sync import linked_study
from webapp.recruiters.proposal import Proposal, money
from webapp.site import Site


def _asks_return(reason: str) -> dict[str, str]:
    return {"action": "REQUEST_RETURN", "return_reason": reason}


# Nothing is approved or rejected automatically.
OUTCOMES = {
    "complete": ("COMPLETED", {"action": "MANUALLY_REVIEW"}),
    "failed_checks": ("FAILED_ATTENTION_CHECK", {"action": "MANUALLY_REVIEW"}),
    "no_consent": ("NO_CONSENT", _asks_return("You chose not to take part.")),
    "device": ("INCOMPATIBLE_DEVICE", _asks_return("The study cannot run on your device.")),
    "unavailable": ("OTHER", _asks_return("The study had no place for you.")),
}
STATE_AFTER = {"PUBLISH": {"ACTIVE", "PUBLISHING", "SCHEDULED"}, "START": {"ACTIVE"}, "PAUSE": {"PAUSED"}}


def _cost(api: ProlificApi, reward: float, places: int) -> str:
    body = {"reward": reward, "total_available_places": places}
    total = api.repeatable("POST", "/study-cost-calculator/", json=body)["total_cost"]
    return (
        f"{places} places at {money(reward)} cost {money(total)} with Prolific's fees and VAT, "
        "in your workspace's currency."
    )


def fetch_study(api: ProlificApi, row: DesignRow) -> dict[str, Any]:
    return dict(api.get(f"/studies/{linked_study(row)}/"))


def _record(site: Site, row: DesignRow, action: str, detail: str = "") -> None:
    with site.database.write() as session:
        log(session, row.task, action, detail)


def _places(site: Site, row: DesignRow) -> int:
    """Prolific keeps sending workers until its places are filled, so it must not have more than the task has."""
    with site.database.read() as session:
        if places := workers_needed(session, site.design(row)):
            return places
    raise UserError(f"Wave {row.wave} of '{row.task}' is full. Raise `participants_per_set`, or start the next wave.")


def price(site: Site, row: DesignRow, api: ProlificApi) -> str:
    return _cost(api, int(budget(site.design(row)).reward * 100), _places(site, row))


def create(site: Site, row: DesignRow, api: ProlificApi) -> str:
    """Create a draft, which costs nothing."""
    design, study = site.design(row), site.study
    recruiter = next((r for r in study.recruiters_of(design.task).values() if isinstance(r, Prolific)), None)
    if row.prolific_study:
        raise UserError(f"Wave {row.wave} of '{row.task}' already has the Prolific study {row.prolific_study}.")
    if recruiter is None:
        raise UserError(f'{study.path}: tasks.{row.task} takes no workers from Prolific. Set `recruiter = "prolific"`.')
    if not study.url:
        raise UserError(f"{study.path}: Prolific needs the server's public address. Set `url` at the top.")
    if design.task.reward is None:
        raise UserError(
            f"{study.path}: tasks.{row.task} has no `reward`. Set what a worker earns, and restart the server."
        )
    with site.database.read() as session:
        codes = all_codes(session, design)
    plan = budget(design)
    body = {
        "name": design.task.title or study.name,
        "internal_name": f"{study.name}: {row.task}, wave {row.wave}",
        "description": f"<p>{escape(recruiter.description)}</p>",
        "external_study_url": recruiter.entry_link(site.task_link(str(study.url), row.task)),
        "prolific_id_option": "url_parameters",
        "total_available_places": _places(site, row),
        "estimated_completion_time": plan.minutes,
        "reward": int(plan.reward * 100),
        "device_compatibility": ["desktop", "tablet"],
        "filters": [],
        "completion_codes": [
            {"code": codes[outcome], "code_type": kind, "actions": [action]}
            for outcome, (kind, action) in OUTCOMES.items()
        ],
        **({"is_external_study_url_secure": True} if recruiter.signed else {}),
        **({"project": recruiter.project} if recruiter.project else {}),
    }
    try:
        created = api.once("POST", "/studies/", json=body)
    except NoAnswer as error:
        raise UserError(
            f"{error} Look for the draft on Prolific: attach it if it is there, or else create it again."
        ) from error
    return (
        f"Created a draft. {attach(site, row, api, created['id'])} Choose its participants on Prolific, "
        "then publish it."
    )


def attach(site: Site, row: DesignRow, api: ProlificApi, study_id: str) -> str:
    """Tie this wave to a study on Prolific."""
    if not re.fullmatch(r"[A-Za-z0-9]{1,64}", study_id):
        raise UserError(f"'{study_id}' is no Prolific study id. Copy it from the study's address on Prolific.")
    study = api.get(f"/studies/{study_id}/")
    if not re.search(rf"/t/{row.task}(\?|$)", study["external_study_url"]):
        raise UserError(f"The Prolific study {study_id} does not lead to /t/{row.task}. Check its id and its link.")
    with site.database.write() as session:
        known = {code["code"] for code in study.get("completion_codes") or []}
        codes = all_codes(session, site.design(row))
        if codes["complete"] not in known:
            raise UserError(
                f"The Prolific study {study_id} lacks this task's completion code, {codes['complete']}. Add it there."
            )
        stored = session.get_one(DesignRow, row.id)
        stored.prolific_study, stored.prolific_outcomes = (
            study_id,
            [outcome for outcome in codes if codes[outcome] in known],
        )
        log(session, row.task, "attached a Prolific study", study_id)
    return f"Wave {row.wave} of '{row.task}' is the Prolific study {study_id}."


def transition(site: Site, row: DesignRow, api: ProlificApi, action: str) -> str:
    try:
        state = api.once("POST", f"/studies/{linked_study(row)}/transition/", json={"action": action})["status"]
    except (NoAnswer, Refused):
        if (state := fetch_study(api, row)["status"]) not in STATE_AFTER[action]:
            raise
    _record(site, row, f"Prolific study is {state.lower()}")
    return f"The Prolific study is {state.lower()}."


def publish(site: Site, row: DesignRow, api: ProlificApi) -> Proposal:
    study = fetch_study(api, row)  # the draft may have been edited on Prolific
    if study["status"] != "UNPUBLISHED":
        raise UserError(f"The Prolific study is {study['status'].lower()}, and only a draft can be published.")
    with site.database.read() as session:
        if site.design_row(session, row.task).wave != row.wave:
            raise UserError(f"Wave {row.wave} of '{row.task}' is closed. Create a study for the present wave.")
        if session.get_one(TaskRow, row.task).paused:
            raise UserError(f"Entry to '{row.task}' is paused, so workers would be turned away. Resume it first.")
    cost = _cost(api, study["reward"], study["total_available_places"])
    needed = _places(site, row)
    excess = f"The task has room for only {needed}, and would turn the others away." * (
        study["total_available_places"] > needed
    )
    lines = [f"Publish “{study['name']}”. {cost}", excess, site.design(row).consent_warning, site.database.warning]
    return Proposal("\n".join(filter(None, lines)), lambda: transition(site, row, api, "PUBLISH"))


def add_places(site: Site, row: DesignRow, api: ProlificApi, total: int) -> Proposal:
    """The new total is given, not the number to add, so that a repeat adds nothing."""
    study = fetch_study(api, row)
    if total <= (present := study["total_available_places"]):
        raise UserError(f"The Prolific study has {present} places. Give a larger total.")

    def carry_out() -> str:
        api.repeatable("PATCH", f"/studies/{linked_study(row)}/", json={"total_available_places": total})
        _record(site, row, "added Prolific places", f"{present} to {total}")
        return f"The Prolific study has {total} places."

    return Proposal(
        f"Raise the places from {present} to {total}. {_cost(api, study['reward'], total - present)}",
        carry_out,
    )
