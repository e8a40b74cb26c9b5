"""Read the points of a scale as survey programs write them."""

import re

import pandas as pd

_NUMBER = r"(?P<number>[+\-\N{MINUS SIGN}]?\d+(?:[.,]\d+)?)"
_WORDS = r"[^\W\d]\D*"
# Survey programs export a point with its anchor: "1 (not at all)", "1 - not at all", "1 = low", "Very much (7)".
ANCHORED = [
    re.compile(rf"{_NUMBER}(?:\s*[-\N{{EN DASH}}\N{{EM DASH}}=:.)(\[]\s*|\s+){_WORDS}"),
    re.compile(rf"{_WORDS}[(\[]{_NUMBER}[)\]]"),
]


def without_anchors(cells: pd.Series) -> pd.Series:
    """Reduce `cells` such as `7 (very)` to their numbers, and leave all others as they are."""
    return cells.map({cell: _without_anchor(cell) for cell in cells.unique()}).astype(str)


def _without_anchor(cell: str) -> str:
    for pattern in ANCHORED:
        match = pattern.fullmatch(cell)
        if match:
            return match["number"]
    return cell
