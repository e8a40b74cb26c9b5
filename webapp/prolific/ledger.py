"""The record of bonuses: which are paid, which are in doubt, and who may be sent another.

A bonus is `unknown` from just before the pay call, `sent` once Prolific has accepted it, and `paid` once Prolific lists
it. One that stays `unknown` and unlisted for a day is `unpaid`, and only then may it be sent again.

Prolific lists amounts and no labels, so a worker's bonuses of one amount cannot be told apart there. For that reason
none is sent while another of its amount is `unknown`, and a later one takes the place of one that is `unpaid`.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from analysis.errors import listing
from webapp.collection.site import Site
from webapp.prolific.api import ProlificApi
from webapp.prolific.replies import SubmissionDetail
from webapp.prolific.sync import Reconciliation
from webapp.storage.models import Bonus, SessionRow
from webapp.wording import moment, money

DOUBT_SECONDS = 24 * 3600
SUREST_FIRST = ["paid", "sent", "unknown", "unpaid"]


def bonuses_of(session: Session, pseudonyms: Collection[str]) -> dict[str, list[Bonus]]:
    """Return the recorded bonuses of each of these participants."""
    found: dict[str, list[Bonus]] = {name: [] for name in pseudonyms}
    query = select(SessionRow.pseudonym, Bonus).join(Bonus).where(SessionRow.pseudonym.in_(pseudonyms))
    for name, bonus in session.execute(query):
        found[name].append(bonus)
    return found


def is_owed(bonus: Bonus, bonuses: Sequence[Bonus]) -> bool:
    """Say whether a bonus was not paid, and none of the worker's later `bonuses` has taken its place."""
    is_replaced = any(other.amount == bonus.amount and other.created_at > bonus.created_at for other in bonuses)
    return bonus.state == "unpaid" and not is_replaced


def obstacle(bonuses: Sequence[Bonus], label: str, amount: int) -> str | None:
    """Return why a worker with these `bonuses` must not be sent this one, in minor units, or None if they may."""
    for bonus in bonuses:
        if bonus.state == "unknown" and (bonus.label == label or bonus.amount == amount):
            return f"the bonus '{bonus.label}' of {money(bonus.amount)} is in doubt until a sync settles it"
    for bonus in bonuses:
        if bonus.label == label and not is_owed(bonus, bonuses):
            return f"they already have the bonus '{label}'"
    return None


def settle(site: Site, api: ProlificApi, pseudonym: str, submission: str) -> Counter[int]:
    """Bring one worker's bonuses into line with Prolific's list for their `submission`.

    Returns
    -------
    Counter
        The amounts, in minor units, that Prolific lists beyond the recorded bonuses.
    """
    asked_at = time.time()
    payments = api.get(SubmissionDetail, f"/submissions/{submission}/").bonus_payments or []
    listed = Counter(round(amount) for amount in payments)
    query = select(Bonus).join(SessionRow).where(SessionRow.pseudonym == pseudonym).order_by(Bonus.id)
    with site.database.write() as session:
        bonuses = session.scalars(query.with_for_update(of=Bonus)).all()
        for bonus in sorted(bonuses, key=lambda bonus: (SUREST_FIRST.index(bonus.state), -bonus.created_at)):
            if listed[bonus.amount] > 0:
                bonus.state = "paid"
                listed[bonus.amount] -= 1
            elif bonus.state == "unknown" and asked_at > bonus.created_at + DOUBT_SECONDS:
                bonus.state = "unpaid"
    return +listed  # the plus drops the amounts whose count is 0


def _advice(bonus: Bonus, bonuses: Sequence[Bonus]) -> str | None:
    settles_at = bonus.created_at + DOUBT_SECONDS
    if bonus.state == "unknown":
        return f"may not have been paid. Do not pay it in another way: a sync after {moment(settles_at)} will tell."
    if bonus.state == "sent" and time.time() > settles_at:
        return "was accepted by Prolific over a day ago, but is not listed there. Ask Prolific's support about it."
    if is_owed(bonus, bonuses):
        return "was not paid, since Prolific has not listed it in a day. Pay it again, with the same amount and label."
    return None


def settle_open_bonuses(site: Site, api: ProlificApi, found: Reconciliation) -> list[str]:
    """Settle the bonuses of these submissions that are not known to be paid, and return advice on those left."""
    submissions = found.finished | found.screened_out
    with site.database.read() as session:
        recorded = bonuses_of(session, submissions)
        unsettled = [name for name, bonuses in recorded.items() if any(bonus.state != "paid" for bonus in bonuses)]
    for name in unsettled:
        settle(site, api, name, submissions[name].id)

    concerned = defaultdict(list)
    with site.database.read() as session:
        for name, bonuses in bonuses_of(session, unsettled).items():
            for bonus in bonuses:
                advice = _advice(bonus, bonuses)
                if advice:
                    concerned[bonus.label, bonus.amount, advice].append(name)
    return [
        f"The bonus '{label}' of {money(amount)} for {listing(names, len(names))} {advice}"
        for (label, amount, advice), names in concerned.items()
    ]
