"""Pay bonuses, and never one twice.

Prolific pays again each time its pay call is repeated. So a bonus is committed here as `unknown` before that
call, under a unique label; the call is made once; and only Prolific's own list of payments settles a doubt.
`ledger.py` has the rules.
"""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from decimal import Decimal, InvalidOperation

from sqlalchemy import delete, select, update

from analysis.errors import UserError, listing
from webapp.collection.actions import log
from webapp.collection.places import lock_task
from webapp.collection.site import Site
from webapp.prolific.api import NoAnswer, ProlificApi, Refused, parse
from webapp.prolific.ledger import bonuses_of, is_owed, obstacle, settle, settle_open_bonuses
from webapp.prolific.proposal import Outcome, Proposal
from webapp.prolific.replies import BonusBatch
from webapp.prolific.review import chosen_among
from webapp.prolific.sync import AT_WORK, Reconciliation, linked_study, reconcile
from webapp.storage.models import WITHDRAWN, Bonus, DesignRow, SessionRow
from webapp.wording import counted, money

BONUSES_PER_CALL = 200
MAX_BONUS = 100  # in major units: more is most likely an amount in cents


def minor_units(amount: str) -> int:
    """Read a bonus such as 1.50 or 1,50, and return it in cents or pence."""
    try:
        value = Decimal(amount.strip().replace(",", "."))
        if 0 < value <= MAX_BONUS and value.as_tuple().exponent in {0, -1, -2}:
            return int(value * 100)
    except InvalidOperation:
        pass
    raise UserError(f"'{amount}' is no usable bonus. Write it as 1.50, and no more than {MAX_BONUS}.")


def bonus(
    site: Site,
    row: DesignRow,
    api: ProlificApi,
    amount: str,
    label: str,
    pseudonyms: Sequence[str] = (),
    *,
    screened_out: bool = False,
) -> Proposal | Outcome:
    """Propose a bonus for everyone who finished, or for those named.

    Parameters
    ----------
    site, row, api
        The study, the wave of its task or session, and the client.
    amount : str
        For each worker, in major units, as the researcher typed it.
    label : str
        Nobody gets two bonuses with one label.
    pseudonyms : sequence of str
        Those to pay. Without any, those who were returned or rejected are left out.
    screened_out : bool
        Pay those who were screened out and got nothing from Prolific, in place of those who finished.
    """
    minor = minor_units(amount)
    label = label.strip().casefold()
    if not (0 < len(label) <= 100 and label.isprintable()):
        raise UserError("Give the bonus a label of up to 100 characters, such as 'extra time'.")
    found = reconcile(site, row, api)
    submissions = _submissions_to_pay(found, pseudonyms, screened_out)
    settle_open_bonuses(site, api, found)
    payees, warnings = _payees(site, api, submissions, minor, label)
    still_open = [name for name, entry in found.screened_out.items() if entry.status in {*AT_WORK, "AWAITING REVIEW"}]
    if screened_out and still_open:
        warnings.append(
            f"Left out until they return the study, since Prolific may yet pay them: {listing(still_open)}."
        )
    if not payees:
        return Outcome("Nobody is due this bonus.", warnings)

    def carry_out() -> Outcome:
        for start in range(0, len(payees), BONUSES_PER_CALL):
            batch = {name: submissions[name] for name in payees[start : start + BONUSES_PER_CALL]}
            _pay(site, row, api, batch, minor, label)
        return Outcome(f"Prolific is paying a bonus of {money(minor)} to {counted(len(payees), 'worker')}.")

    summary = (
        f"Pay the bonus '{label}' of {money(minor)} to {counted(len(payees), 'worker')}: "
        f"{money(minor * len(payees))} before Prolific's fees."
    )
    return Proposal(Outcome(summary, warnings), carry_out)


def _submissions_to_pay(found: Reconciliation, pseudonyms: Sequence[str], screened_out: bool) -> dict[str, str]:
    """Return the id of each chosen worker's submission, by pseudonym."""
    if screened_out:
        unpaid = found.screened_out_unpaid
        chosen = chosen_among(unpaid, pseudonyms, "not screened out in this wave and left unpaid by Prolific")
        return {name: unpaid[name].id for name in chosen}
    chosen = chosen_among(found.finished, pseudonyms, "no finished Prolific submission in this wave")
    if not pseudonyms:
        chosen = [name for name in chosen if found.finished[name].status not in WITHDRAWN]
    return {name: found.finished[name].id for name in chosen}


def _payees(
    site: Site, api: ProlificApi, submissions: Mapping[str, str], minor: int, label: str
) -> tuple[list[str], list[str]]:
    """Return whose `submissions` may be paid, and what the researcher should know about them and the others."""
    with site.database.read() as session:
        recorded = bonuses_of(session, submissions)
    payees = []
    notes = defaultdict(list)
    for name, bonuses in recorded.items():
        reason = obstacle(bonuses, label, minor)
        # After a restore from a backup, Prolific knows of payments that this database has forgotten.
        if reason is None and settle(site, api, name, submissions[name])[minor]:
            reason = f"Prolific lists a bonus of {money(minor)} that is not recorded here"
        if reason:
            notes[f"Left out, since {reason}"].append(name)
            continue
        payees.append(name)
        for earlier in bonuses:
            if earlier.amount != minor or earlier.label == label:
                continue
            if is_owed(earlier, bonuses):
                notes[f"It takes the place of the unpaid bonus '{earlier.label}'"].append(name)
            elif earlier.state != "unpaid":
                notes[f"It comes on top of the bonus '{earlier.label}' of the same amount"].append(name)
    return payees, [f"{note}: {listing(names)}." for note, names in notes.items()]


def _record_order(site: Site, row: DesignRow, names: Sequence[str], minor: int, label: str) -> dict[int, bool]:
    """Commit the bonuses as `unknown`. Return their ids, each with whether it was ordered before and not paid."""
    ordered = {}
    with site.database.write() as session:
        lock_task(session, row.task)  # of two confirmations at once, the second sees the first one's bonuses
        for name, bonuses in bonuses_of(session, names).items():
            if obstacle(bonuses, label, minor):
                raise UserError(f"A bonus like '{label}' is being paid already, so it was not paid again.")
            unpaid = next((bonus for bonus in bonuses if bonus.label == label), None)
            session_id = session.scalar(select(SessionRow.id).where(SessionRow.pseudonym == name))
            bonus = unpaid or Bonus(session_id=session_id, label=label)
            bonus.amount = minor
            bonus.state = "unknown"
            bonus.created_at = time.time()
            session.add(bonus)
            log(session, row.task, "ordered a bonus", f"{money(minor)}, {label}", name)
            session.flush()
            ordered[bonus.id] = unpaid is not None
    return ordered


def _pay(site: Site, row: DesignRow, api: ProlificApi, submissions: Mapping[str, str], minor: int, label: str) -> None:
    # This one field is in major units. Preparing moves no money, so it may be repeated.
    lines = "\n".join(f"{submission},{minor // 100}.{minor % 100:02}" for submission in submissions.values())
    request = {"study_id": linked_study(row), "csv_bonuses": lines}
    batch = parse(BonusBatch, api.repeatable("POST", "/submissions/bonus-payments/", json=request))
    if round(batch.amount) != minor * len(submissions):
        raise UserError(
            f"Prolific would pay {money(batch.amount)} instead of {money(minor * len(submissions))}, "
            "so this batch was not paid."
        )
    ordered = _record_order(site, row, list(submissions), minor, label)
    these = Bonus.id.in_(ordered), Bonus.state == "unknown"
    try:
        api.once("POST", f"/bulk-bonus-payments/{batch.id}/pay/")
    except Refused:
        with site.database.write() as session:
            still_owed = [bonus_id for bonus_id, was_unpaid in ordered.items() if was_unpaid]
            session.execute(update(Bonus).where(*these, Bonus.id.in_(still_owed)).values(state="unpaid"))
            session.execute(delete(Bonus).where(*these))
            log(session, row.task, "Prolific refused a bonus", label)
        raise
    except NoAnswer as error:
        raise UserError(
            f"{error} The bonus may have been paid, so it will not be sent again. Sync later to settle it."
        ) from error
    with site.database.write() as session:
        session.execute(update(Bonus).where(*these).values(state="sent"))
