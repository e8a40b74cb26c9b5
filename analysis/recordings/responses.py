"""A brain source's responses to the stimuli, whether they come from finished patterns or from scans."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from analysis.brain.patterns import Patterns
from analysis.brain.spaces.space import OwnSpace, Space
from analysis.compute.runner import Runner
from analysis.recordings.summary import ScanSummary
from analysis.stats.order import TrialOrder


@dataclass
class Loaded:
    """A source's patterns, and what else the long work found."""

    patterns: Patterns  # over the masked vertices, in their order; with `own_spaces`, over each subject's own
    masks: dict[str, np.ndarray] = field(default_factory=dict)  # regions that were found, as flags over all vertices
    peaks: dict[str, int] = field(default_factory=dict)  # and their vertices
    differences: list[tuple[str, str]] = field(default_factory=list)  # pairs of those regions to compare
    scans: ScanSummary | None = None
    write_transforms: Callable[[Path], None] | None = None  # into a folder of results
    write_patterns: Callable[[Path], None] | None = None  # likewise
    order: TrialOrder | None = None  # of the trials in scans, whether or not the patterns are corrected for it
    notes: list[str] = field(default_factory=list)  # what the report should say of how the patterns were read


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
    # Each subject's, where they have none in common. `space` and `mask` are then the first subject's.
    own_spaces: list[OwnSpace] = field(default_factory=list)
    why_own_spaces: str = ""  # a clause for messages, such as "the runs are in each subject's T1w space"

    def space_of(self, subject: int) -> OwnSpace:
        """Return where the patterns of the subject with this index lie."""
        return self.own_spaces[subject] if self.own_spaces else OwnSpace(self.space, self.mask)
