"""Report on a study's submissions, and approve those whose trials are all stored."""

import time
from collections.abc import Collection, Sequence

from sqlalchemy import select

from analysis.errors import UserError, listing
from webapp.collection.actions import log
from webapp.collection.site import Site
from webapp.prolific.api import ProlificApi
from webapp.prolific.ledger import settle_open_bonuses
from webapp.prolific.proposal import Outcome, Proposal
from webapp.prolific.study import fetch_study, recruiting_advice
from webapp.prolific.sync import REVIEW_DAYS, Reconciliation, reconcile
from webapp.storage.models import Action, DesignRow
from webapp.wording import counted, moment, money

APPROVED = "approved on Prolific"  # in the log
APPROVALS_PER_CALL = 1000
APPROVAL_SECONDS = 3600  # Prolific lists approvals late. After this long they are offered again, which is safe.


def chosen_among(candidates: Collection[str], pseudonyms: Sequence[str], problem: str) -> list[str]:
    """Return the `pseudonyms`, or all `candidates` if none is given. `problem` says what a non-candidate lacks."""
    others = [name for name in pseudonyms if name not in candidates]
    if others:
        raise UserError(f"{listing(others)}: {problem}.")
    return list(dict.fromkeys(pseudonyms or candidates))


def _awaiting_review(site: Site, found: Reconciliation) -> tuple[list[str], list[str]]:
    """Return the pseudonyms of those who are ready to approve, and of those whom Prolific is approving."""
    lately = select(Action.pseudonym).where(Action.action == APPROVED, Action.at > time.time() - APPROVAL_SECONDS)
    with site.database.read() as session:
        ordered = set(session.scalars(lately))
    waiting = [name for name, submission in found.finished.items() if submission.status == "AWAITING REVIEW"]
    return [name for name in waiting if name not in ordered], [name for name in waiting if name in ordered]


def _summary(site: Site, found: Reconciliation) -> str:
    ready, approving = _awaiting_review(site, found)
    states = ", ".join(f"{count} {state.lower()}" for state, count in found.states.most_common())
    lines = [
        f"Prolific has {states or 'no submissions'}.",
        f"Ready to approve: {len(ready)}. Places freed now: {found.freed}.",
    ]
    if approving:
        lines.append(f"Prolific is still approving {counted(len(approving), 'submission')}.")
    if found.deadline and found.states["AWAITING REVIEW"] > len(approving):
        lines.append(
            f"Prolific approves a submission by itself after {REVIEW_DAYS} days, "
            f"the first of these on {moment(found.deadline)}."
        )
    return "\n".join(lines)


def sync(site: Site, row: DesignRow, api: ProlificApi) -> Outcome:
    """Reconcile this wave's submissions, settle its bonuses, and say what is left for the researcher to do."""
    study = fetch_study(api, row)
    found = reconcile(site, row, api)
    warnings = [*found.problems, *settle_open_bonuses(site, api, found)]
    advice = recruiting_advice(site, row, study, found)
    if advice:
        warnings.append(advice)
    return Outcome(f"The Prolific study is {study.status.lower()}.\n{_summary(site, found)}", warnings)


def approve(site: Site, row: DesignRow, api: ProlificApi, pseudonyms: Sequence[str] = ()) -> Proposal | Outcome:
    """Propose to approve all whose trials are stored, or those named. Flags and exclusion do not bear on pay."""
    study = fetch_study(api, row)
    found = reconcile(site, row, api)
    ready, approving = _awaiting_review(site, found)
    named = chosen_among([*ready, *approving], pseudonyms, "not finished here and awaiting review on Prolific")
    chosen = [name for name in named if name not in approving]
    if not chosen:
        return Outcome(_summary(site, found), found.problems)

    def carry_out() -> Outcome:
        for start in range(0, len(chosen), APPROVALS_PER_CALL):
            names = chosen[start : start + APPROVALS_PER_CALL]
            ids = [found.finished[name].id for name in names]
            api.repeatable("POST", "/submissions/bulk-approve/", json={"submission_ids": ids})
            with site.database.write() as session:
                for name in names:
                    log(session, row.task, APPROVED, pseudonym=name)
        return Outcome(f"Asked Prolific to approve {counted(len(chosen), 'submission')}. It can take some minutes.")

    summary = (
        f"Approve and pay {counted(len(chosen), 'submission')} whose trials are all stored: "
        f"{money(study.reward * len(chosen))} before Prolific's fees."
    )
    return Proposal(Outcome(summary, [f"Not approved: {problem}" for problem in found.problems]), carry_out)
