"""An action that spends money, described before it is done. Commands and admin pages confirm the same one."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass
class Proposal:
    description: str
    carry_out: Callable[[], str]


def money(minor_units: float) -> str:
    return f"{minor_units / 100:,.2f}"
