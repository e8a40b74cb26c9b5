"""What one step of an analysis adds to the results folder and to the report."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass
class Panel:
    name: str  # of its file under `figures/`, without the extension
    title: str
    caption: str  # how to read it, as plain text
    draw: Callable[[], Figure]
    table: pd.DataFrame | None = None  # the numbers behind it, written beside it


@dataclass
class Findings:
    """One section of the report. Tables of the same file name, from any sections, are joined."""

    title: str
    sentences: list[str] = field(default_factory=list)  # for the report's opening
    panels: list[Panel] = field(default_factory=list)
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)  # short tables for the page, by their captions
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by their paths in the results folder
    writers: list[Callable[[Path], object]] = field(default_factory=list)  # write other files, given that folder
    methods: list[str] = field(default_factory=list)  # sentences on what ran
    notes: list[str] = field(default_factory=list)  # what was skipped or is undefined, and why
    provenance: dict[str, object] = field(default_factory=dict)


def layer_name(model: object, layer: object) -> str:
    return f"{model}/{layer}" if layer else str(model)
