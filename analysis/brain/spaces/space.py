"""What a surface and a volume have in common: numbered places that files fill and maps are written over."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:  # importing it would load nibabel
    from analysis.io.brain_files import BrainFile


class Space(Protocol):
    @property
    def size(self) -> int: ...

    @property
    def coordinates(self) -> np.ndarray:
        """Places × 3, in millimetres."""

    def vertices_of(self, file: "BrainFile", side: str, mask: np.ndarray) -> np.ndarray:
        """Return the place of each of a file's columns, or -1. Refuse a file that does not fit."""

    def neighborhoods(self, mask: np.ndarray, radius: float) -> list[np.ndarray]:
        """Return each masked place's searchlight, as indices among the masked places."""

    def describe(self, place: int) -> str: ...

    def write(self, maps: np.ndarray, names: Sequence[str], stem: Path) -> list[Path]:
        """Write maps × places in the input's format, and return the files."""


def over_all_vertices(maps: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Spread maps × masked vertices over all vertices of a space, with NaN outside the `mask`."""
    values = np.full((len(maps), len(mask)), np.nan, np.float32)
    values[:, mask] = maps
    return values
