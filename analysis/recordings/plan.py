"""A source's runs once they are checked: all that the long work needs but the scans' values."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from analysis.recordings.headers import Header
from analysis.recordings.runs import Run

# The three tasks that a run may belong to.
MAIN = "stimuli"
MOVIE = "movie"
LOCALIZER = "localizer"


@dataclass
class Scan:
    """A run with what its checks found. Where one failed, the later fields stay empty."""

    run: Run
    headers: dict[str, Header] = field(default_factory=dict)
    confounds: pd.DataFrame = field(default_factory=pd.DataFrame)
    displacement: float = np.nan  # the mean, in millimetres
    n_unsteady: int = 0  # the first volumes, taken before the signal settled. Cleaning leaves them at 0
    tr: float = 0  # seconds between volumes
    start: float = 0  # of the first volume, on the events' clock
    events: pd.DataFrame = field(default_factory=pd.DataFrame)
    other_events: pd.DataFrame = field(default_factory=pd.DataFrame)  # that a GLM models, such as probes
    windows: list[range] = field(default_factory=list)  # the volumes of each event, for the window estimate
    strangers: list[str] = field(default_factory=list)  # events that are no stimuli of the study
    too_early: list[str] = field(default_factory=list)  # stimuli whose windows hold only unsteady volumes
    too_late: list[str] = field(default_factory=list)  # stimuli whose responses peak after the scan's end

    @property
    def n_volumes(self) -> int:
        """Its length, or 0 if it could not be read."""
        return next((header.n_volumes for header in self.headers.values()), 0)

    @property
    def times(self) -> np.ndarray:
        """When each volume was taken, on the events' clock."""
        return self.start + self.tr * np.arange(self.n_volumes)

    @cached_property
    def names(self) -> list[str]:
        """What each event showed. Ask only once the checks have settled the `events`."""
        return self.events["name"].tolist() if len(self.events) else []

    @property
    def n_values(self) -> int:
        """The size of its files, in numbers."""
        return sum(header.n_volumes * header.n_vertices for header in self.headers.values())


@dataclass
class ScanPlan:
    """All runs of one source that are not excluded."""

    subjects: list[str]
    stimuli: list[str]
    tasks: dict[str, dict[str, list[Scan]]]  # by MAIN, MOVIE or LOCALIZER, and then by subject
    notes: set[str]  # for the report
    why_own_spaces: str = ""  # a clause that says why the subjects have no common space, if so

    def scans(self, task: str) -> list[Scan]:
        """Return all subjects' runs of a task."""
        return [scan for scans in self.tasks.get(task, {}).values() for scan in scans]

    def all_scans(self) -> list[Scan]:
        """Return the runs of every task."""
        return [scan for task in self.tasks for scan in self.scans(task)]

    @property
    def n_movie_volumes(self) -> int:
        """The length of the movie, which is the same for every subject."""
        return sum(scan.n_volumes for scan in self.tasks[MOVIE][self.subjects[0]])


def run_rows(scans: list[Scan]) -> tuple[list[str], list[str]]:
    """Return the stimulus and the run of each row of the run-wise patterns of one subject's `scans`."""
    rows = [(name, scan.run.label or "1") for scan in scans for name in sorted(set(scan.names))]
    return [name for name, _ in rows], [run for _, run in rows]
