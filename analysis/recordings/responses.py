"""A brain source's responses to the stimuli, whether they come from finished patterns or from scans."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from analysis.brain.patterns import Patterns
from analysis.brain.spaces.space import Space
from analysis.compute.runner import Runner
from analysis.recordings.summary import ScanSummary
from analysis.stats.order import TrialOrder


@dataclass
class Loaded:
    """A source's patterns, and what else the long work found."""

    patterns: Patterns  # over the masked vertices, in their order
    masks: dict[str, np.ndarray] = field(default_factory=dict)  # regions that were found, as flags over all vertices
    peaks: dict[str, int] = field(default_factory=dict)  # and their vertices
    differences: list[tuple[str, str]] = field(default_factory=list)  # pairs of those regions to compare
    scans: ScanSummary | None = None
    write_transforms: Callable[[Path], None] | None = None  # into a folder of results
    order: TrialOrder | None = None  # of the trials in scans, whether or not the patterns are corrected for it


@dataclass
class Responses:
    """All that is known once the files are checked. `load` does the long work."""

    space: Space
    mask: np.ndarray  # which of the space's vertices are analysed
    subjects: list[str]
    stimuli: list[str]  # the study's ids
    files: list[Path]  # that are read
    load: Callable[[Runner], Loaded]
    runs: dict[str, list[str]] = field(default_factory=dict)  # each run's stimuli, where each is in one run only
    region_names: list[str] = field(default_factory=list)  # of the masks and peaks that `load` may find
