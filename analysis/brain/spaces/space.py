"""What a surface and a volume have in common: numbered vertices that files fill and maps are written over."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

import numpy as np

if TYPE_CHECKING:  # importing it would load nibabel
    from analysis.io.brain_files import BrainFile


class Space(Protocol):
    """A surface or a volume. A volume's voxels count as its vertices."""

    @property
    def size(self) -> int:
        """How many vertices there are."""

    @property
    def coordinates(self) -> np.ndarray:
        """Vertices × 3, in millimetres."""

    def vertices_of(self, file: "BrainFile", side: str, mask: np.ndarray) -> np.ndarray:
        """Return the vertex of each of a file's columns, or -1. Refuse a file that does not fit."""

    def neighborhoods(self, mask: np.ndarray, radius: float) -> list[np.ndarray]:
        """Return each masked vertex's searchlight, as indices among the masked vertices.

        Parameters
        ----------
        mask : (n_vertices,) array of bool
        radius : float
            In millimetres.

        Returns
        -------
        list of arrays of int
        """

    def describe(self, vertex: int) -> str:
        """Say where a vertex is, for a table or a caption."""

    def write(self, maps: np.ndarray, names: Sequence[str], stem: Path) -> list[Path]:
        """Write maps in the input's format, and return the files.

        Parameters
        ----------
        maps : (n_maps, n_vertices) array
        names : sequence of str
            Of each map.
        stem : Path
            Without an extension.
        """


@dataclass
class OwnSpace:
    """Where one subject's patterns lie. Their columns are the masked vertices, in order."""

    space: Space
    mask: np.ndarray  # which of the space's vertices are analysed


def over_all_vertices(maps: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Spread maps over all vertices of a space.

    Parameters
    ----------
    maps : (n_maps, n_masked) array
    mask : (n_vertices,) array of bool

    Returns
    -------
    (n_maps, n_vertices) array
        NaN outside the mask.
    """
    values = np.full((len(maps), len(mask)), np.nan, np.float32)
    values[:, mask] = maps
    return values
