"""One brain source at one radius: what each of its analyses starts from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from analysis.brain.patterns import Patterns
from analysis.brain.searchlight.kernel import MIN_VERTICES
from analysis.compute.runner import Runner
from analysis.pipeline.brain.results import Families
from analysis.pipeline.outputs import Outputs
from analysis.recordings.responses import Responses

EVERYWHERE = "all searchlights"


def file_stem(*parts: str) -> str:
    """Join users' names into one that is safe for a file."""
    return "_".join(re.sub(r"[^\w-]+", "-", part) for part in parts if part)


@dataclass
class Cortex:
    """The searchlights of one source and radius, and where their results go."""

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
    families: Families
    outputs: Outputs

    @property
    def name(self) -> str:
        """The source's name at this radius."""
        return self.source + self.suffix

    @property
    def n_too_small(self) -> int:
        """How many searchlights have too few usable vertices in every subject."""
        usable = np.ascontiguousarray(self.patterns.usable.T)  # vertices × subjects
        return int(sum(usable[vertices].sum(0).max() < MIN_VERTICES for vertices in self.neighborhoods))

    @property
    def named_regions(self) -> dict[str, np.ndarray]:
        """Flags over the centres for each region, by its name in the results, and last for all searchlights."""
        regions = {self.region_name(region): centres for region, centres in self.regions.items()}
        return regions | {EVERYWHERE: np.ones(len(self.neighborhoods), bool)}

    def region_name(self, region: str) -> str:
        """Return a region's name in the results."""
        return f"{self.source}_{region}{self.suffix}"

    def describe(self, centre: int) -> str:
        """Say where a searchlight lies."""
        return self.responses.space.describe(int(np.flatnonzero(self.responses.mask)[centre]))

    def add_maps(self, maps: np.ndarray, names: Sequence[str], stem: str) -> None:
        """Add a file of maps to the outputs.

        Parameters
        ----------
        maps : (n_maps, n_centres) array
        names : sequence of str
            Of each map.
        stem : str
            The file's name under `maps/`, without its extension.
        """
        self.outputs.add_maps(self.responses.space, self.responses.mask, maps, names, stem)
