"""The cortex as one or two meshes, with its maps in GIFTI or CIFTI."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.brain.spaces.neighborhoods import surface_neighborhoods
from analysis.errors import UserError

if TYPE_CHECKING:  # importing it would load nibabel
    from analysis.io.brain_files import BrainFile

SIDES = {"L": "left", "R": "right"}


@dataclass
class Mesh:
    coordinates: np.ndarray
    faces: np.ndarray
    inflated: np.ndarray  # for figures


@dataclass
class Surface:
    meshes: dict[str, Mesh]  # by hemisphere, left first; under "" if it is not known
    name: str
    brain_models: Any = None  # where the input was CIFTI

    @cached_property
    def spans(self) -> dict[str, np.ndarray]:
        ends = np.cumsum([len(mesh.coordinates) for mesh in self.meshes.values()])
        return dict(zip(self.meshes, np.split(np.arange(ends[-1]), ends[:-1]), strict=True))

    @property
    def size(self) -> int:
        return sum(map(len, self.spans.values()))

    @cached_property
    def coordinates(self) -> np.ndarray:
        return np.concatenate([mesh.coordinates for mesh in self.meshes.values()])

    def vertices_of(self, file: "BrainFile", side: str, mask: np.ndarray) -> np.ndarray:
        if file.grid is not None:
            raise UserError(f"{file.path}: this is a volume, but the patterns are on a surface. Give a surface file.")
        if file.brain_models is not None:
            return self._cifti_places(file.brain_models, file.path)
        side = side or file.hemisphere
        if side and side not in self.spans and "" not in self.spans:
            return np.full(file.values.shape[-1], -1)  # a hemisphere that is not analysed
        whole = self.spans.get(side, np.arange(self.size))
        # An array may also hold only the masked vertices.
        for places in (whole, whole[mask[whole]]):
            if file.values.shape[-1] == len(places):
                return places
        shape = " × ".join(map(str, file.values.shape))
        remedy = (
            "It looks transposed: put the vertices last."
            if file.values.shape[-2] in {len(whole), mask[whole].sum()}
            else "Set `mesh` to its own mesh, `mask` to its vertices, or `hemisphere` if it has only one."
        )
        raise UserError(f"{file.path}: it is {shape}, but {self.name} has {len(whole)} vertices there. {remedy}")

    def _cifti_places(self, axis: Any, path: Path | str) -> np.ndarray:
        places = np.full(len(axis), -1)
        for side, span in self.spans.items():
            structure = cifti_structure(side)
            if axis.nvertices.get(structure, len(span)) != len(span):
                raise UserError(
                    f"{path}: its {SIDES[side]} hemisphere has {axis.nvertices[structure]} vertices, but {self.name} "
                    f"has {len(span)}. Set `mesh` to its own midthickness surfaces."
                )
            places[axis.name == structure] = span[axis.vertex[axis.name == structure]]
        return places

    def neighborhoods(self, mask: np.ndarray, radius: float) -> list[np.ndarray]:
        found: list[np.ndarray] = []
        for side, mesh in self.meshes.items():
            before = len(found)
            found += [
                own + before
                for own in surface_neighborhoods(mesh.coordinates, mesh.faces, radius, mask[self.spans[side]])
            ]
        return found

    def describe(self, place: int) -> str:
        side, span = next((side, span) for side, span in self.spans.items() if place <= span[-1])
        return f"{SIDES.get(side, '')} vertex {place - span[0]}".strip()

    def write(self, maps: np.ndarray, names: Sequence[str], stem: Path) -> list[Path]:
        import nibabel

        if self.brain_models is not None:
            places = self._cifti_places(self.brain_models, "")
            axes = nibabel.cifti2.ScalarAxis(names), self.brain_models
            image = nibabel.Cifti2Image(np.where(places >= 0, maps[:, places], np.nan).astype(np.float32), axes)
            image.nifti_header.set_intent("ConnDenseScalar")
            image.to_filename(f"{stem}.dscalar.nii")
            return [Path(f"{stem}.dscalar.nii")]
        files = {side: Path(f"{stem}{side and '.'}{side}.func.gii") for side in self.spans}
        for side, file in files.items():
            arrays = [
                nibabel.gifti.GiftiDataArray(
                    values[self.spans[side]].astype(np.float32), meta={"Name": name}, encoding="B64BIN"
                )
                for values, name in zip(maps, names, strict=True)
            ]
            structure = {"AnatomicalStructurePrimary": f"Cortex{SIDES[side].title()}"} if side else {}
            nibabel.GiftiImage(darrays=arrays, meta=nibabel.gifti.GiftiMetaData(structure)).to_filename(file)
        return list(files.values())


def cifti_structure(side: str) -> str:
    return f"CIFTI_STRUCTURE_CORTEX_{SIDES.get(side, '').upper()}"


def read_mesh(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """Read a GIFTI or FreeSurfer surface."""
    import nibabel

    from analysis.io.brain_files import UNREADABLE  # loads nibabel

    try:
        image: Any = ".gii" in path.suffixes and nibabel.load(path)
        points, faces = image.agg_data(("pointset", "triangle")) if image else nibabel.freesurfer.read_geometry(path)
        if np.shape(faces)[1:] != (3,) or np.max(faces) >= len(points):
            raise ValueError("it has no triangles over its vertices")
    except UNREADABLE as error:
        raise UserError(
            f"{path}: this is no readable mesh ({error}). Give a .surf.gii or FreeSurfer surface."
        ) from error
    return np.asarray(points, float), np.asarray(faces)


def fsaverage5(sides: Sequence[str]) -> Surface:
    """The midthickness surface of the fsaverage5 that nilearn ships. Its files are read without importing it."""
    package = find_spec("nilearn")
    if not (package and package.origin):
        raise ModuleNotFoundError(name="nilearn")
    folder, meshes = Path(package.origin).parent / "datasets" / "data" / "fsaverage5", {}
    for side in sides:
        (white, faces), (pial, _), (inflated, _) = (
            read_mesh(folder / f"{kind}_{SIDES[side]}.gii.gz") for kind in ("white", "pial", "infl")
        )
        meshes[side] = Mesh((white + pial) / 2, faces, inflated)
    return Surface(meshes, "fsaverage5")


def surface_from_files(pattern: Path, inflated: Path | None, sides: Sequence[str]) -> Surface:
    """`sides` are the hemispheres that the data have, or none if they do not say."""
    from analysis.io.brain_files import find_files  # loads nibabel

    files, shown = (next(iter(find_files(path).values())) for path in (pattern, inflated or pattern))
    meshes = {}
    for side in sides or sorted(files):
        key = side if side in files or len(sides) > 1 else ""
        if key not in files or key not in shown:
            raise UserError(
                f"{pattern}: there is no mesh for the {SIDES.get(side)} hemisphere. Name both with {{hemi}}."
            )
        meshes[side] = Mesh(*read_mesh(files[key]), read_mesh(shown[key])[0])
        if meshes[side].inflated.shape != meshes[side].coordinates.shape:
            raise UserError(
                f"{shown[key]}: it has other vertices than {files[key].name}. Give the same mesh, inflated."
            )
    return Surface(meshes, pattern.name)
