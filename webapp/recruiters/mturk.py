"""Mechanical Turk's external questions: preview, entry and the submit form."""

from collections.abc import Mapping
from typing import ClassVar
from xml.sax.saxutils import escape

from webapp.recruiters.base import FINISHED_OUTCOMES, BadLink, Ids, Query, Recruiter, WayBack, link_value

SUBMIT_ORIGINS = ("https://www.mturk.com", "https://workersandbox.mturk.com")
SITES = "https://*.mturk.com"  # they frame the task, and the submit form is redirected among them
SCHEMA = "http://mechanicalturk.amazonaws.com/AWSMechanicalTurkDataSchemas/2006-07-14/ExternalQuestion.xsd"
FRAME_HEIGHT = 700


class MTurk(Recruiter):
    """Mechanical Turk, which shows the task in a frame."""

    GIVES_BACK: ClassVar[bool] = True
    IS_GLOBAL: ClassVar[bool] = True
    FRAMING_SITES: ClassVar[tuple[str, ...]] = (SITES,)

    def recognises(self, query: Query) -> bool:
        """Say whether the link has the parameters that MTurk adds."""
        return "hitid" in query or "turksubmitto" in query or {"workerid", "assignmentid"} <= set(query)

    def identify(self, query: Query, browser_id: str, host: str) -> Ids | None:
        """Return the worker's ids and where to submit, or None before they accept the task."""
        if query.get("assignmentid") == "ASSIGNMENT_ID_NOT_AVAILABLE":
            return None
        origin = query.get("turksubmitto", SUBMIT_ORIGINS[0]).rstrip("/")
        if origin not in SUBMIT_ORIGINS:
            raise BadLink("turkSubmitTo is not one of MTurk's addresses")
        names = {"worker": "workerId", "submission": "assignmentId", "study": "hitId"}
        return {key: link_value(query, name) for key, name in names.items()} | {"submit_to": origin}

    def entry_link(self, task_url: str) -> str:
        """Return the XML of an external question, which MTurk takes in place of a link."""
        return (
            f'<ExternalQuestion xmlns="{SCHEMA}"><ExternalURL>{escape(task_url)}</ExternalURL>'
            f"<FrameHeight>{FRAME_HEIGHT}</FrameHeight></ExternalQuestion>"
        )

    def way_back(self, outcome: str, codes: Mapping[str, str], ids: Ids) -> WayBack:
        """Return the form that submits a finished assignment. Anyone else returns the task on MTurk."""
        if outcome not in FINISHED_OUTCOMES:
            return {}
        fields = {"assignmentId": ids["submission"], "hitId": ids["study"], "workerId": ids["worker"]}
        form = {
            "action": f"{ids['submit_to']}/mturk/externalSubmit",
            "fields": fields | {"code": codes["complete"]},
        }
        return {"code": codes["complete"], "form": form}
