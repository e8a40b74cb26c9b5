"""Tables that do not say who answered. All their rows count as one made-up participant, whose name says so."""

from collections.abc import Iterable

UNKNOWN_RATERS = "(no rater ids)"
MEAN_RATINGS = "(mean ratings)"
STAND_INS = {"unknown": UNKNOWN_RATERS, "means": MEAN_RATINGS}  # by the value of the key `raters`


def names_raters(participants: Iterable[object]) -> bool:
    """Say whether these `participants`, a table's or the labels of RDMs, are people and not a stand-in for them."""
    return set(STAND_INS.values()).isdisjoint(participants)
