"""Approve submissions and pay bonuses. A bonus is never paid twice.

Prolific pays again each time its pay call is repeated. So a bonus is committed here as `unknown` before that
call, under a unique label; the call is made once; and only Prolific's own list of payments settles a doubt.
"""

import time
from collections import Counter
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation

from sqlalchemy import delete, select, update
from sqlalchemy.exc import IntegrityError

from analysis.errors import UserError, listing
from webapp.actions import log
from webapp.models import Bonus, DesignRow, Participant
from webapp.participant.places import workers_needed
from webapp.recruiters.prolific_api import NoAnswer, ProlificApi, Refused
from webapp.recruiters.prolific_study import fetch_study
from webapp.recruiters.prolific_sync import SUBMITTED, Reconciliation, linked_study, reconcile
from webapp.recruiters.proposal import Proposal, money
from webapp.site import Site

APPROVALS_PER_CALL, BONUSES_PER_CALL = 1000, 200
LARGEST_BONUS = 100  # in major units: more is most likely an amount in cents


def _chosen(candidates: Sequence[str], pseudonyms: Sequence[str], problem: str) -> list[str]:
    if others := [name for name in pseudonyms if name not in candidates]:
        raise UserError(f"{listing(others)}: {problem}.")
    return list(dict.fromkeys(pseudonyms or candidates))


def approve(site: Site, row: DesignRow, api: ProlificApi, pseudonyms: Sequence[str] = ()) -> Proposal | str:
    """Approve those whose trials are all stored. Flags, exclusion and surplus make no difference to pay."""
    found = reconcile(site, row, api)
    chosen = _chosen(found.payable, pseudonyms, "not finished here and awaiting review on Prolific")
    if not chosen:
        return str(found)

    def carry_out() -> str:
        ids = [found.submissions[name] for name in chosen]
        for start in range(0, len(ids), APPROVALS_PER_CALL):
            api.repeatable(
                "POST",
                "/submissions/bulk-approve/",
                json={"submission_ids": ids[start : start + APPROVALS_PER_CALL]},
            )
        with site.database.write() as session:
            for name in chosen:
                log(session, row.task, "approved on Prolific", pseudonym=name)
        return f"Asked Prolific to approve {len(chosen)} submissions. It can take some minutes."

    summary = (
        f"Approve and pay {len(chosen)} submissions whose trials are all stored: "
        f"{money(fetch_study(api, row)['reward'] * len(chosen))} before Prolific's fees."
    )
    return Proposal("\n".join([summary, *(f"Not approved: {problem}" for problem in found.problems)]), carry_out)


def minor_units(amount: str) -> int:
    try:
        value = Decimal(amount.strip().replace(",", "."))
        if 0 < value <= LARGEST_BONUS and value.as_tuple().exponent in {0, -1, -2}:
            return int(value * 100)
    except InvalidOperation:
        pass
    raise UserError(f"'{amount}' is no usable bonus. Write it as 1.50, and no more than {LARGEST_BONUS}.")


def _settle(site: Site, api: ProlificApi, pseudonym: str, submission: str) -> Counter[int]:
    """Mark the bonuses that Prolific lists as paid, and return the amounts that it lists beyond those."""
    listed = Counter(round(amount) for amount in api.get(f"/submissions/{submission}/").get("bonus_payments") or [])
    own = select(Bonus).join(Participant).where(Participant.pseudonym == pseudonym)
    with site.database.write() as session:
        # A listed payment is credited first to the bonuses that are surest to have been paid.
        for bonus in sorted(session.scalars(own), key=lambda b: (["paid", "sent", "unknown"].index(b.state), b.id)):
            bonus.state = "paid" if listed[bonus.amount] > 0 else bonus.state
            listed[bonus.amount] -= 1
    return +listed


def synchronise(site: Site, row: DesignRow, api: ProlificApi) -> Reconciliation:
    """Reconcile the submissions, and settle the bonuses that are not yet known to be paid."""
    found = reconcile(site, row, api)
    doubtful = (
        select(Participant.pseudonym, Bonus.label, Bonus.state)
        .join(Bonus)
        .where(Participant.task == row.task, Bonus.state != "paid")
    )
    with site.database.read() as session:
        names = {name for name, _, _ in session.execute(doubtful)}
    for name in sorted(names & set(found.submissions)):
        _settle(site, api, name, found.submissions[name])
    with site.database.read() as session:
        found.problems += [
            f"The bonus '{label}' for {name} may not have been paid. "
            "If Prolific still does not list it tomorrow, pay it under a new label."
            for name, label, state in session.execute(doubtful)
            if state == "unknown" and name in found.submissions
        ]
    return found


def status(site: Site, row: DesignRow, api: ProlificApi) -> str:
    """Synchronise, and say whether Prolific has places enough to fill the quotas."""
    found = synchronise(site, row, api)
    with site.database.read() as session:
        is_open = site.design_row(session, row.task).id == row.id
        needed = workers_needed(session, site.design(row)) * is_open
    total = needed + sum(found.states[state] for state in SUBMITTED)
    if needed and total > fetch_study(api, row)["total_available_places"]:
        found.problems.append(
            f"The quotas need {needed} more to finish. Raise Prolific's places to a total of {total}."
        )
    return str(found)


def bonus(
    site: Site, row: DesignRow, api: ProlificApi, amount: str, label: str, pseudonyms: Sequence[str] = ()
) -> Proposal | str:
    """Pay everyone who finished, or those named. Nobody gets two bonuses with the same label."""
    minor, label = minor_units(amount), label.strip().casefold()
    if not (0 < len(label) <= 100 and label.isprintable()):
        raise UserError("Give the bonus a label of up to 100 characters, such as 'extra time'.")
    found = synchronise(site, row, api)
    chosen = _chosen(list(found.submissions), pseudonyms, "no finished Prolific submission in this wave")
    with site.database.read() as session:
        people = {p.pseudonym: p for p in session.scalars(select(Participant).where(Participant.task == row.task))}
        had = set(session.scalars(select(Participant.pseudonym).join(Bonus).where(Bonus.label == label)))
    chosen = [name for name in chosen if pseudonyms or people[name].recruiter_status not in {"RETURNED", "REJECTED"}]
    due = [name for name in chosen if name not in had]
    notes = (
        [f"{len(chosen) - len(due)} already have the bonus '{label}', or a payment of it that is in doubt."]
        if len(due) < len(chosen)
        else []
    )
    # After a restore from a backup, Prolific knows of payments that this database has forgotten.
    if unexplained := [name for name in due if _settle(site, api, name, found.submissions[name])[minor]]:
        notes.append(
            f"Prolific lists a bonus of {money(minor)} for {listing(unexplained)} that is not recorded here, "
            "so they are left out."
        )
    payees = {people[name].id: (name, found.submissions[name]) for name in due if name not in unexplained}
    if not payees:
        return "\n".join(["Nobody is due this bonus.", *notes])

    def carry_out() -> str:
        ids = list(payees)
        for start in range(0, len(ids), BONUSES_PER_CALL):
            _pay(
                site,
                row,
                api,
                {key: payees[key] for key in ids[start : start + BONUSES_PER_CALL]},
                minor,
                label,
            )
        return f"Prolific is paying {money(minor)} to each of {len(payees)} workers."

    summary = (
        f"Pay the bonus '{label}' of {money(minor)} to {len(payees)} workers: "
        f"{money(minor * len(payees))} before Prolific's fees."
    )
    return Proposal("\n".join([summary, *notes]), carry_out)


def _pay(
    site: Site, row: DesignRow, api: ProlificApi, payees: dict[int, tuple[str, str]], minor: int, label: str
) -> None:
    # This one field is in major units. Preparing moves no money, so it may be repeated.
    lines = "\n".join(f"{submission},{minor // 100}.{minor % 100:02}" for _, submission in payees.values())
    batch = api.repeatable(
        "POST", "/submissions/bonus-payments/", json={"study_id": linked_study(row), "csv_bonuses": lines}
    )
    if round(batch["amount"]) != minor * len(payees):
        raise UserError(
            f"Prolific would pay {money(batch['amount'])} instead of {money(minor * len(payees))}, "
            "so this batch was not paid."
        )
    try:
        with site.database.write() as session:
            for key, (name, _) in payees.items():
                session.add(
                    Bonus(participant_id=key, label=label, amount=minor, state="unknown", created_at=time.time())
                )
                log(session, row.task, "ordered a bonus", f"{money(minor)}, {label}", name)
    except IntegrityError as error:
        raise UserError(f"The bonus '{label}' is being paid already, so it was not paid again.") from error

    these = Bonus.participant_id.in_(payees), Bonus.label == label, Bonus.state == "unknown"
    try:
        api.once("POST", f"/bulk-bonus-payments/{batch['id']}/pay/")
    except Refused:
        with site.database.write() as session:
            session.execute(delete(Bonus).where(*these))
            log(session, row.task, "Prolific refused a bonus", label)
        raise
    except NoAnswer as error:
        raise UserError(
            f"{error} The bonus may have been paid, so it will not be sent again. Sync later to settle it."
        ) from error
    with site.database.write() as session:
        session.execute(update(Bonus).where(*these).values(state="sent"))
