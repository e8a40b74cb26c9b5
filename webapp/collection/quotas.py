"""The quotas of an offer: one for each set in each arm of each step, and one for each order of the steps."""

from collections.abc import Sequence
from typing import NamedTuple

from webapp.study.budget import workers_for
from webapp.study.designs import Design
from webapp.study.offers import Offer


class Cell(NamedTuple):
    """What a quota is of. An order of steps counts as a set of the session itself."""

    task: str
    set: str
    arm: str = ""


class Quota(NamedTuple):
    """How many places a cell has, and whether a slot can be filled only by somebody who was given it."""

    size: int
    slots_differ: bool


def order_cell(offer: Offer, order: Sequence[str]) -> Cell:
    """Return the cell of those who do the steps of `offer` in this `order`."""
    return Cell(offer.name, " > ".join(order))


def step_quotas(offer: Offer) -> dict[Cell, Quota]:
    """Return the quotas of the steps of `offer`. It is full once all of these are."""
    return {
        Cell(step.name, name, arm): Quota(step.task.participants_per_set, step.task.slots_differ)
        for step in offer.steps
        if offer.limits(step)
        for arm in step.task.arms
        for name in step.sets
    }


def order_quotas(offer: Offer) -> dict[Cell, Quota]:
    """Share the workers that `offer` needs among its orders, as equally as they divide. One order needs no quota."""
    if len(offer.orders) == 1:
        return {}
    n_workers = workers_to_fill(offer, {})
    n_orders = len(offer.orders)
    return {
        order_cell(offer, order): Quota(len(range(index, n_workers, n_orders)), slots_differ=False)
        for index, order in enumerate(offer.orders)
    }


def all_quotas(offer: Offer) -> dict[Cell, Quota]:
    """Return the quotas of the steps of `offer`, and those of their orders."""
    return step_quotas(offer) | order_quotas(offer)


def workers_to_fill(offer: Offer, filled: dict[Cell, int]) -> int:
    """Return how many more workers `offer` needs, given how many places of each cell are `filled`."""
    return max(_workers_for_step(step, filled) for step in offer.steps if offer.limits(step))


def _workers_for_step(step: Design, filled: dict[Cell, int]) -> int:
    size = step.task.participants_per_set
    total = 0
    for arm in step.task.arms:
        open_places = [max(0, size - filled.get(Cell(step.name, name, arm), 0)) for name in step.sets]
        total += workers_for(step.task, open_places)
    return total
