"""Make a task's draft on Prolific, or attach a study that was made there."""

import re
from collections.abc import Mapping
from html import escape

from sqlalchemy import select

from analysis.errors import UserError
from webapp.collection.actions import log
from webapp.collection.places import workers_needed
from webapp.collection.sessions import all_codes
from webapp.collection.site import Site
from webapp.prolific.api import NoAnswer, ProlificApi, Refused, parse
from webapp.prolific.proposal import Outcome
from webapp.prolific.replies import Project, Projects, ProlificStudy, Studies
from webapp.recruiters.prolific import PARAMETERS, Prolific
from webapp.storage.models import Action, DesignRow, Participant, SessionRow
from webapp.study.budget import budget
from webapp.study.designs import Design

# Entries of the log, which also tell whether an order's reply ever arrived.
ORDERED = "ordered a Prolific draft"
ATTACHED = "attached a Prolific study"


def _asks_return(reason: str) -> dict[str, str]:
    return {"action": "REQUEST_RETURN", "return_reason": reason}


# No code approves or rejects a submission by itself.
OUTCOMES = {
    "complete": ("COMPLETED", {"action": "MANUALLY_REVIEW"}),
    "failed_checks": ("FAILED_ATTENTION_CHECK", {"action": "MANUALLY_REVIEW"}),
    "no_consent": ("NO_CONSENT", _asks_return("You chose not to take part.")),
    "device": ("INCOMPATIBLE_DEVICE", _asks_return("The study cannot run on your device.")),
    "unavailable": ("OTHER", _asks_return("The study had no place for you.")),
}


def prolific_of(site: Site, design: Design) -> Prolific:
    """Return the settings under which this task takes workers from Prolific."""
    for recruiter in site.study.recruiters_of(design.task).values():
        if isinstance(recruiter, Prolific):
            return recruiter
    raise UserError(
        f'{site.study.path}: tasks.{design.name} takes no workers from Prolific. Set `recruiter = "prolific"`.'
    )


def find_study(api: ProlificApi, study_id: str) -> ProlificStudy | None:
    """Return the study with this id, or None if Prolific has none for this token."""
    try:
        return api.get(ProlificStudy, f"/studies/{study_id}/")
    except Refused as error:
        if error.status == 404:
            return None
        raise


def drafts_named(api: ProlificApi, internal_name: str) -> list[str]:
    """Return the ids of the account's drafts that have this internal name."""
    drafts = api.get(Studies, "/studies/", state="UNPUBLISHED").results
    return [draft.id for draft in drafts if draft.internal_name == internal_name]


def open_places(site: Site, design: Design) -> int:
    """Return how many more workers this design's wave has room for, and refuse a full one."""
    with site.database.read() as session:
        places = workers_needed(session, design)
    if not places:
        raise UserError(
            f"Wave {design.wave} of '{design.name}' is full. Raise `participants_per_set`, or start the next wave."
        )
    return places


def _require_workspace(api: ProlificApi, recruiter: Prolific, project: str) -> None:
    workspace = api.get(Project, f"/projects/{project}/").workspace
    if workspace and workspace != recruiter.workspace:
        raise UserError(
            f"The Prolific project {project} is in the workspace {workspace}, but the study file's `workspace` is "
            f"{recruiter.workspace}. Choose a project of that workspace, or change `workspace`."
        )


def _project(api: ProlificApi, recruiter: Prolific) -> str | None:
    """Left to itself, Prolific puts a draft in the account's first project, whichever workspace that is in."""
    if not recruiter.workspace:
        return recruiter.project
    if recruiter.project:
        _require_workspace(api, recruiter, recruiter.project)
        return recruiter.project
    projects = api.get(Projects, f"/workspaces/{recruiter.workspace}/projects/").results
    if not projects:
        raise UserError(f"The Prolific workspace {recruiter.workspace} has no project. Make one on Prolific.")
    return projects[0].id


def draft_fields(
    site: Site, design: Design, api: ProlificApi, *, origin: str, codes: Mapping[str, str], places: int
) -> dict[str, object]:
    """Return the request that creates a task's draft.

    Parameters
    ----------
    site, design, api
        The study, the task's design, and the client that finds its project.
    origin : str
        The server's public address.
    codes : mapping
        The completion code of each outcome.
    places : int
        How many workers Prolific is to send.
    """
    recruiter = prolific_of(site, design)
    plan = budget(design)
    fields: dict[str, object] = {
        "name": design.task.title or site.study.name,
        "internal_name": f"{site.study.name}: {design.name}, wave {design.wave}",
        "description": f"<p>{escape(recruiter.description)}</p>",
        "external_study_url": recruiter.entry_link(site.task_link(origin, design.name)),
        "prolific_id_option": "url_parameters",
        "total_available_places": places,
        "estimated_completion_time": plan.minutes,
        "reward": int(plan.reward * 100),
        "device_compatibility": ["desktop", "tablet"],
        "filters": [],
        "completion_codes": [
            {"code": codes[outcome], "code_type": kind, "actions": [action]}
            for outcome, (kind, action) in OUTCOMES.items()
        ],
    }
    if recruiter.signed:
        fields["is_external_study_url_secure"] = True
    project = _project(api, recruiter)
    if project:
        fields["project"] = project
    return fields


def _require_no_study(site: Site, row: DesignRow, api: ProlificApi) -> None:
    if not row.prolific_study:
        return
    if find_study(api, row.prolific_study):
        raise UserError(f"Wave {row.wave} of '{row.task}' already has the Prolific study {row.prolific_study}.")
    with site.database.read() as session:
        visits = session.scalars(select(SessionRow.ids).join(Participant).where(Participant.task == row.task)).all()
    # Only a draft can be deleted, so a study that has sent workers is merely out of this token's sight.
    if any(ids.get("study") == row.prolific_study for ids in visits):
        raise UserError(
            f"The Prolific study {row.prolific_study} has sent workers, but this token cannot see it. "
            "Check that PROLIFIC_API_TOKEN is of the account that owns it."
        )


def _draft_in_doubt(site: Site, row: DesignRow, api: ProlificApi, name: str, code: str) -> ProlificStudy | None:
    """Return the draft that Prolific made for an earlier order whose reply never arrived."""
    steps = select(Action.action).where(Action.task == row.task, Action.action.in_([ORDERED, ATTACHED]))
    with site.database.read() as session:
        if session.scalar(steps.order_by(Action.id.desc()).limit(1)) != ORDERED:
            return None
    for study_id in drafts_named(api, name):
        draft = find_study(api, study_id)
        if draft and code in draft.codes:
            return draft
    return None


def create(site: Site, row: DesignRow, api: ProlificApi) -> Outcome:
    """Create this wave's draft, which costs nothing. It is safe to repeat, and replaces a draft that was deleted."""
    design = site.design(row)
    path = site.study.path
    _require_no_study(site, row, api)
    if not site.study.url:
        raise UserError(f"{path}: Prolific needs the server's public address. Set `url` at the top.")
    if design.task.reward is None:
        raise UserError(f"{path}: tasks.{row.task} has no `reward`. Set what a worker earns, and restart the server.")
    with site.database.read() as session:
        codes = all_codes(session, design)
    fields = draft_fields(site, design, api, origin=str(site.study.url), codes=codes, places=open_places(site, design))

    draft = _draft_in_doubt(site, row, api, str(fields["internal_name"]), codes["complete"])
    verb = "Found the earlier" if draft else "Created a"
    if draft is None:
        with site.database.write() as session:
            log(session, row.task, ORDERED, f"wave {row.wave}")
        try:
            draft = parse(ProlificStudy, api.once("POST", "/studies/", json=fields))
        except NoAnswer as error:
            raise UserError(
                f"{error} Prolific may have made the draft. Create it again: if it exists, Facespace will attach it."
            ) from error
    return Outcome(f"{verb} draft. {_link(site, row, draft)} Choose its participants on Prolific, then publish it.")


def _require_this_task(site: Site, row: DesignRow, study: ProlificStudy) -> None:
    if not re.search(rf"/t/{row.task}(\?|$)", study.external_study_url or ""):
        raise UserError(f"The Prolific study {study.id} does not lead to /t/{row.task}. Check its id and its link.")
    with site.database.read() as session:
        code = all_codes(session, site.design(row))["complete"]
    if code not in study.codes:
        raise UserError(f"The Prolific study {study.id} lacks this task's completion code, {code}. Add it there.")


def require_fit(site: Site, row: DesignRow, api: ProlificApi, study: ProlificStudy) -> None:
    """Refuse a Prolific study whose workers could not enter this wave's task, or could not be paid for it."""
    _require_this_task(site, row, study)
    recruiter = prolific_of(site, site.design(row))
    needed = list(PARAMETERS.values()) if recruiter.signed else [PARAMETERS["worker"]]
    for name in needed:
        if f"{name}=".lower() not in (study.external_study_url or "").lower():
            raise UserError(f"The link of the Prolific study {study.id} lacks {name}. Use the dashboard's link there.")
    if recruiter.signed and not study.is_external_study_url_secure:
        raise UserError(
            f"The Prolific study {study.id} does not sign its link, so every worker would be refused. "
            "Turn its secure link on, or take `signed` out of the study file."
        )
    if recruiter.signed and study.project:
        _require_workspace(api, recruiter, study.project)


def attach(site: Site, row: DesignRow, api: ProlificApi, study_id: str) -> Outcome:
    """Tie this wave to the Prolific study with this id, in place of any other."""
    study = find_study(api, study_id) if re.fullmatch(r"[A-Za-z0-9]{1,64}", study_id) else None
    if study is None:
        raise UserError(f"Prolific has no study '{study_id}'. Copy its id from the study's address on Prolific.")
    if study.status in {"AWAITING REVIEW", "COMPLETED"}:  # it sends nobody, and its workers must still be paid
        _require_this_task(site, row, study)
    else:
        require_fit(site, row, api, study)
    outcome = Outcome(_link(site, row, study))
    if row.prolific_study and row.prolific_study != study.id:
        outcome.warnings.append(
            f"It takes the place of {row.prolific_study}. To pause that study or pay its workers, attach it again."
        )
    return outcome


def _link(site: Site, row: DesignRow, study: ProlificStudy) -> str:
    with site.database.write() as session:
        codes = all_codes(session, site.design(row))
        stored = session.get_one(DesignRow, row.id)
        stored.prolific_study = study.id
        stored.prolific_outcomes = [outcome for outcome, code in codes.items() if code in study.codes]
        log(session, row.task, ATTACHED, study.id)
    return f"Wave {row.wave} of '{row.task}' is the Prolific study {study.id}."
