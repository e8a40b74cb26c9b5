"""What every step from scans to patterns starts from: the checked runs, their space, and a cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from analysis.brain.spaces.space import Space
from analysis.compute.cache import Cache, Result
from analysis.compute.digests import digest_of
from analysis.compute.progress import Tick
from analysis.compute.runner import Runner
from analysis.errors import UserError
from analysis.io.brain_files import BrainFile, open_brain_file
from analysis.recordings.bids import FSAVERAGE
from analysis.recordings.cleaning import clean, nuisance_basis
from analysis.recordings.opening import masked_values
from analysis.recordings.plan import Scan, ScanPlan
from analysis.recordings.runs import Faults
from analysis.study.brain import Brain

RECIPE = 1  # raise this when a change to the code changes a cached result
FSAVERAGE5_VERTICES = 10_242
BYTES_PER_VALUE = 16  # of a run while it is read, masked and cleaned


def open_scan(scan: Scan, brain: Brain) -> dict[str, BrainFile]:
    files = {side: open_brain_file(path) for side, path in scan.run.scans.items()}
    if is_thinned(scan, brain):
        return {side: replace(file, values=file.values[:, :FSAVERAGE5_VERTICES]) for side, file in files.items()}
    return files


def is_thinned(scan: Scan, brain: Brain) -> bool:
    """The finer fsaverage meshes start with fsaverage5's vertices, which are what the paper analysed."""
    return scan.run.space in FSAVERAGE[1:] and not brain.mesh


@dataclass
class Workspace:
    name: str
    place: str  # in the study file, for messages
    brain: Brain
    plan: ScanPlan
    space: Space
    mask: np.ndarray
    runner: Runner
    used: set[Path] = field(default_factory=set)

    @cached_property
    def folder(self) -> Path:
        assert self.runner.cache
        return self.runner.cache / "scans"

    def basis(self, scan: Scan) -> np.ndarray:
        return nuisance_basis(scan.confounds.to_numpy(float), self.brain.polynomial)

    def cleaned(self, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """Return a run's z-scored volumes × masked places, and the share of each one's variance that went."""
        series = masked_values(self.space, self.mask, open_scan(scan, self.brain))
        cleaned, removed = clean(series, self.basis(scan))
        if np.isnan(removed).all():
            raise UserError(
                f"{scan.run.path}: every vertex or voxel is constant or has a NaN. Replace the run, or `exclude` it."
            )
        return cleaned, removed

    def file(self, kind: str, scans: Sequence[Scan], *settings: object) -> Path:
        """Name a cached result by everything that it depends on."""
        key = digest_of(RECIPE, self.mask, self.brain.polynomial, [scan.digest for scan in scans], *settings)
        return self.folder / f"{kind}-{key[:32]}.npz"

    def keep(self, files: dict[str, Path]) -> dict[str, Path]:
        self.used.update(files.values())
        return files

    def for_subjects(
        self, task: str, files: dict[str, Path], work: Callable[[str, Tick], object], title: str, extra_bytes: float = 0
    ) -> None:
        """Do the work of each subject whose file is not there yet. It ticks once for each run of the task."""
        faults, scans = Faults(self.place), self.plan.tasks[task]
        todo = [subject for subject, file in files.items() if not file.exists()]

        def attempt(subject: str, tick: Tick) -> None:
            with faults.of(subject):
                work(subject, tick)

        largest = max(
            sum(own.n_volumes * own.n_places for own in scan.headers.values()) for scan in self.plan.scans(task)
        )
        total, tasks = sum(len(scans[subject]) for subject in todo), [partial(attempt, subject) for subject in todo]
        self.runner.run_here(tasks, f"{title} of {self.name}", total, largest * BYTES_PER_VALUE + extra_bytes)
        faults.raise_any()

    def remembered(self, file: Path, work: Callable[[], Result]) -> Result:
        self.used.add(file)
        return Cache(file.parent).remembered(file.stem, work)

    def forget_unused(self) -> None:
        """After a whole run, drop the results of inputs that have since changed, and the cleaned movies."""
        for file in set(self.folder.rglob("*.np[yz]")) - self.used:
            file.unlink()
