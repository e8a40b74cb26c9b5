"""The completion codes of a study on Prolific, and what Prolific does when a worker hands in each."""

from collections.abc import Mapping

from webapp.prolific.replies import SCREEN_OUT_ACTION, ProlificStudy
from webapp.study.offers import Offer
from webapp.study.screening import checks_comprehension, screens
from webapp.wording import money

Action = dict[str, object]  # as Prolific's API takes it


def _asks_return(reason: str) -> Action:
    return {"action": "REQUEST_RETURN", "return_reason": reason}


# No code approves or rejects a submission by itself.
OUTCOMES: dict[str, tuple[str, Action]] = {
    "complete": ("COMPLETED", {"action": "MANUALLY_REVIEW"}),
    "failed_checks": ("FAILED_ATTENTION_CHECK", {"action": "MANUALLY_REVIEW"}),
    "no_consent": ("NO_CONSENT", _asks_return("You chose not to take part.")),
    "device": ("INCOMPATIBLE_DEVICE", _asks_return("The study cannot run on your device.")),
    "unavailable": ("OTHER", _asks_return("The study had no place for you.")),
}


def screen_out_payment(offer: Offer, places: int) -> tuple[int, int] | None:
    """Return what Prolific is to pay each who is screened out, in minor units, and to how many at most.

    Parameters
    ----------
    offer : Offer
    places : int
        The study's places, which is also the limit unless the study file sets one.
    """
    if not (screens(offer) and offer.terms.screen_out_reward):
        return None
    return int(offer.terms.screen_out_reward * 100), offer.terms.screen_out_places or places


def completion_codes(offer: Offer, codes: Mapping[str, str], places: int) -> list[dict[str, object]]:
    """Return a draft's `completion_codes`.

    Parameters
    ----------
    offer : Offer
    codes : mapping of str to str
        The code of each outcome. Those that cannot happen in `offer` are left out.
    places : int
        How many workers Prolific is to send.
    """
    outcomes = dict(OUTCOMES)
    payment = screen_out_payment(offer, places)
    if payment:
        reward, slots = payment
        action: Action = {"action": SCREEN_OUT_ACTION, "fixed_screen_out_reward": reward, "slots": slots}
        outcomes["screened_out"] = "FIXED_SCREENOUT", action
    elif screens(offer):
        outcomes["screened_out"] = "OTHER", _asks_return("The study is for another group of people.")
    if checks_comprehension(offer):
        # Prolific allows no rejection for this.
        outcomes["failed_comprehension"] = "OTHER", _asks_return("The questions on the instructions were not passed.")
    return [
        {"code": codes[outcome], "code_type": kind, "actions": [action]} for outcome, (kind, action) in outcomes.items()
    ]


def screening_warnings(offer: Offer, study: ProlificStudy, code: str | None) -> list[str]:
    """Warn if `study` would not pay those who are screened out of `offer`, and hand in `code`, what it promises."""
    if not screens(offer):
        return []
    actions = [action for entry in study.completion_codes or [] if entry.code == code for action in entry.actions]
    paid = sum(action.fixed_screen_out_reward or 0 for action in actions)
    promised = 100 * (offer.terms.screen_out_reward or 0)
    if any(action.action == "AUTOMATICALLY_APPROVE" for action in actions):
        return [f"The code {code} approves by itself, so those who are screened out would get the whole reward."]
    if not paid:
        return [
            "Prolific will not pay those who are screened out, and its rules ask that you do. Set `screen_out_reward` "
            "before you create the draft, or pay them later with a bonus for those screened out."
        ]
    if promised and paid != promised:
        return [f"Prolific will pay {money(paid)} for a screen-out, but `screen_out_reward` is {promised / 100:.2f}."]
    return []
