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
    pictures: bool = False  # whether it shows stimuli; `[report] pictures = false` then leaves it out


@dataclass
class Fragment:
    """An interactive view in the page's "Explore" section. It is hidden in print, and with scripts off."""

    title: str
    html: str  # markup, style and script that load nothing from elsewhere; users' words in it are already escaped
    pictures: bool = False  # whether it holds stimuli


@dataclass
class Findings:
    """One section of the report. Those with the same title are joined."""

    title: str
    sentences: list[str] = field(default_factory=list)  # the page shows the first two, and folds the others away
    panels: list[Panel] = field(default_factory=list)  # the page shows the first, and folds the others away
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)  # short tables for the page, by their captions
    methods: list[str] = field(default_factory=list)  # sentences on what ran
    notes: list[str] = field(default_factory=list)  # what was skipped or is undefined, and why
    fragments: list[Callable[[], Fragment | None]] = field(default_factory=list)  # made only when a page is written
