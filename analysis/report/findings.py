"""What one section adds to the report."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pandas as pd
from matplotlib.figure import Figure


@dataclass
class Panel:
    """A figure that is yet to be drawn."""

    name: str  # of its file under `figures/`, without the extension
    title: str
    caption: str  # how to read it, as plain text
    draw: Callable[[], Figure]
    table: pd.DataFrame | None = None  # the numbers behind it, written beside it


@dataclass
class Findings:
    """One section of the report. Those with the same title are joined."""

    title: str
    sentences: list[str] = field(default_factory=list)  # for the report's opening
    panels: list[Panel] = field(default_factory=list)
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)  # short tables for the page, by their captions
    methods: list[str] = field(default_factory=list)  # sentences on what ran
    notes: list[str] = field(default_factory=list)  # what was skipped or is undefined, and why
