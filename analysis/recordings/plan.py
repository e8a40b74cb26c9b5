"""A source's runs once they are checked: all that the long work needs but the scans' values."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from analysis.compute.digests import digest_of
from analysis.recordings.headers import Header
from analysis.recordings.runs import Run

MAIN, MOVIE, LOCALIZER = "stimuli", "movie", "localizer"


@dataclass
class Scan:
    """A run with what its checks found. Where one failed, the later fields stay empty."""

    run: Run
    headers: dict[str, Header] = field(default_factory=dict)
    confounds: pd.DataFrame = field(default_factory=pd.DataFrame)
    displacement: float = np.nan  # the mean, in millimetres
    n_unsteady: int = 0  # the first volumes, taken before the signal settled. Cleaning leaves them at 0
    tr: float = 0
    start: float = 0
    events: pd.DataFrame = field(default_factory=pd.DataFrame)
    windows: list[range] = field(default_factory=list)
    strangers: list[str] = field(default_factory=list)  # events that are no stimuli of the study
    too_early: list[str] = field(default_factory=list)  # stimuli whose windows hold only unsteady volumes

    @property
    def n_volumes(self) -> int:
        return next((header.n_volumes for header in self.headers.values()), 0)

    @property
    def names(self) -> list[str]:
        return self.events["name"].tolist() if len(self.events) else []

    @property
    def digest(self) -> str:
        """Scans are too large to hash on every run, so their size and time of change stand for them."""
        files = [
            (str(path.resolve()), path.stat().st_size, path.stat().st_mtime_ns) for path in self.run.scans.values()
        ]
        timing = self.tr, self.start, self.n_unsteady, self.events.to_numpy().tolist()
        return digest_of(files, self.confounds.to_numpy(float), *timing)


@dataclass
class ScanPlan:
    subjects: list[str]
    stimuli: list[str]
    tasks: dict[str, dict[str, list[Scan]]]  # by MAIN, MOVIE or LOCALIZER, and then by subject
    notes: set[str]

    def scans(self, task: str) -> list[Scan]:
        return [scan for own in self.tasks.get(task, {}).values() for scan in own]
