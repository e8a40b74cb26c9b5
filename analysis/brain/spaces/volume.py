"""A grid of voxels, with its maps in NIfTI. Voxels count in NIfTI's own order, with the first axis fastest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.brain.spaces.neighborhoods import sphere_neighborhoods
from analysis.errors import UserError

if TYPE_CHECKING:  # importing it would load nibabel
    from analysis.io.brain_files import BrainFile

SAME_POSITION = 0.01  # millimetres; headers hold their affines in float32


@dataclass
class Volume:
    """A `Space` of voxels."""

    shape: tuple[int, ...]
    affine: np.ndarray
    name: str
    codes: tuple[int, int] = (2, 0)  # of the sform and the qform, which tell a viewer the template

    @property
    def size(self) -> int:
        """How many voxels there are."""
        return int(np.prod(self.shape))

    @cached_property
    def coordinates(self) -> np.ndarray:
        """Voxels × 3, in millimetres."""
        import nibabel

        voxels = np.column_stack(np.unravel_index(np.arange(self.size), self.shape, order="F"))
        return np.asarray(nibabel.affines.apply_affine(self.affine, voxels))

    def has_grid_of(self, other: object) -> bool:
        """Say whether another space has the same voxels in the same positions."""
        if not isinstance(other, Volume) or other.shape != self.shape:
            return False
        return np.allclose(other.affine, self.affine, atol=SAME_POSITION)

    def vertices_of(self, file: "BrainFile", side: str, mask: np.ndarray) -> np.ndarray:
        """Return the voxel of each of a file's columns, or -1. Refuse a file that does not fit."""
        if file.grid is None:
            raise UserError(f"{file.path}: {self.name} is a volume, and this file is not. Give a NIfTI file.")
        if not self.has_grid_of(volume_of(file)):
            sizes = [" × ".join(map(str, shape)) for shape in (file.grid.shape[:3], self.shape)]
            raise UserError(
                f"{file.path}: its {sizes[0]} voxels do not lie on the {sizes[1]} of {self.name}. "
                "Resample it to that grid, for example with nilearn's resample_to_img, and a mask or an atlas with "
                'interpolation="nearest". If it is in another space, register it first.'
            )
        return np.arange(self.size)

    def neighborhoods(self, mask: np.ndarray, radius: float) -> list[np.ndarray]:
        """Return each masked voxel's searchlight, as indices among the masked voxels."""
        # With the axes reversed, NumPy's order of the voxels is NIfTI's.
        return sphere_neighborhoods(mask.reshape(self.shape[::-1]), self.affine[:, [2, 1, 0, 3]], radius)

    def describe(self, vertex: int) -> str:
        """Name a voxel by its coordinates."""
        rounded = [round(value, 1) + 0 for value in self.coordinates[vertex]]  # adding 0 turns -0 into 0
        return "[" + ", ".join(f"{value:g}" for value in rounded) + "] mm"

    def image(self, maps: np.ndarray) -> Any:
        """Return maps × voxels as an image, which has three dimensions if there is one map."""
        import nibabel

        values = maps.T.reshape(*self.shape, -1, order="F").astype(np.float32)
        image = nibabel.Nifti1Image(values[..., 0] if len(maps) == 1 else values, self.affine)
        image.header.set_xyzt_units("mm")
        image.set_sform(self.affine, self.codes[0] or 2)
        image.set_qform(self.affine, self.codes[1])
        return image

    def write(self, maps: np.ndarray, names: Sequence[str], stem: Path) -> list[Path]:
        """Write maps × voxels as one NIfTI file, which holds no names, and return it."""
        self.image(maps).to_filename(f"{stem}.nii.gz")
        return [Path(f"{stem}.nii.gz")]


def volume_of(file: "BrainFile") -> Volume:
    """Return the grid that a volume's file lies on."""
    header = file.grid.header
    codes = (int(header["sform_code"]), int(header["qform_code"])) if "sform_code" in header else (2, 0)
    return Volume(file.grid.shape[:3], file.grid.affine, file.path.name, codes)
