"""One brain source at one radius: what each of its analyses starts from."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from analysis.brain.patterns import Patterns
from analysis.brain.searchlight.kernel import FEWEST_VERTICES
from analysis.compute.blocks import Runner
from analysis.pipeline.brain.results import Families
from analysis.recordings.responses import Responses
from analysis.report.plots.brain_maps import map_figure

EVERYWHERE = "all searchlights"


def file_name(*parts: str) -> str:
    return "_".join(re.sub(r"[^\w-]+", "-", part) for part in parts if part)


@dataclass
class Cortex:
    source: str
    suffix: str  # of names, for every radius but the first
    radius: float
    responses: Responses
    patterns: Patterns
    neighborhoods: list[np.ndarray]
    regions: dict[str, np.ndarray]  # flags over the centres, by the regions' own names
    peaks: set[str]  # the regions that are one searchlight
    runner: Runner
    seed: int
    unordered: set[str]  # the models whose layers are not drawn as a curve
    families: Families

    @property
    def name(self) -> str:
        return self.source + self.suffix

    @property
    def enough_vertices(self) -> np.ndarray:
        usable = np.ascontiguousarray(self.patterns.usable.T)
        return np.array([usable[own].sum(0).max() >= FEWEST_VERTICES for own in self.neighborhoods])

    def region_name(self, region: str) -> str:
        return f"{self.source}_{region}{self.suffix}"

    @property
    def named_regions(self) -> dict[str, np.ndarray]:
        """Flags over the centres for each region, by its name in the results, and last for all searchlights."""
        regions = {self.region_name(region): centres for region, centres in self.regions.items()}
        return regions | {EVERYWHERE: np.ones(len(self.neighborhoods), bool)}

    @property
    def these_subjects(self) -> str:
        """Whom a test over the stimuli alone speaks for."""
        n_subjects = len(self.responses.subjects)
        return "this one subject" if n_subjects == 1 else f"these {n_subjects} subjects"

    def describe(self, centre: int) -> str:
        return self.responses.space.describe(int(np.flatnonzero(self.responses.mask)[centre]))

    def everywhere(self, maps: np.ndarray) -> np.ndarray:
        """Spread maps × centres over all places, with NaN outside the mask."""
        values = np.full((len(maps), self.responses.space.size), np.nan, np.float32)
        values[:, self.responses.mask] = maps
        return values

    def writer(self, maps: np.ndarray, names: Sequence[str], stem: str) -> Callable[[Path], object]:
        def write(folder: Path) -> None:
            (folder / "maps").mkdir(exist_ok=True)
            self.responses.space.write(self.everywhere(maps), names, folder / "maps" / stem)

        return write

    def drawing(
        self,
        maps: np.ndarray,
        titles: Sequence[str],
        label: str,
        outlined: np.ndarray | None = None,
        centre: float | None = 0,
    ) -> Callable[[], Figure]:
        flags = None if outlined is None else self.everywhere(outlined) == 1
        return partial(map_figure, self.responses.space, self.everywhere(maps), titles, label, flags, centre)
