"""Numbers and names as the report's sentences write them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

from analysis.io.rdm_files import ALL

Item = TypeVar("Item")
SYMBOLS = {"pearson": "r", "spearman": "rho", "rho-a": "rho-a", "tau-a": "tau-a"}


def number(value: float) -> str:
    return f"{value:z.{3 if abs(value) < 0.0995 else 2}f}".replace("-", "−")


def p_value(value: float, name: str = "p") -> str:
    """Return a clause to append, which is empty when there is no p."""
    if math.isnan(value):
        return ""
    return f", {name} < 0.001" if value < 0.00095 else f", {name} = {number(value)}"


def count(amount: int, noun: str, plural: str = "") -> str:
    return f"{amount:,} {noun if amount == 1 else plural or noun + 's'}"


def series(items: Iterable[object], most: int = 8) -> str:
    texts = [str(item) for item in items]
    if len(texts) > most:
        texts = [*texts[: most - 1], f"{len(texts) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(texts[:-1]), *texts[-1:]]))


def scope_name(scope: str) -> str:
    return "all stimuli" if scope == ALL else f"each {scope}"


def within(scope: str) -> str:
    """Return a clause to append, which is empty for all stimuli."""
    return "" if scope == ALL else f", within each {scope}"


def file_name(*parts: str) -> str:
    return ".".join([*parts[:2], *(part for part in parts[2:] if part != ALL)])


def chunks(items: Sequence[Item], most: int) -> Iterator[list[Item]]:
    """Split into the fewest parts of near-equal size."""
    size = math.ceil(len(items) / max(1, math.ceil(len(items) / most)))
    return (list(items[start : start + size]) for start in range(0, len(items), size or 1))
