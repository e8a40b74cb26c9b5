"""Find and open brain data: NumPy, GIFTI, CIFTI, NIfTI and FreeSurfer annotations."""

import glob
import re
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError

from analysis.errors import UserError
from analysis.io.stimuli import natural_order

HEMISPHERES = {"l": "L", "lh": "L", "left": "L", "r": "R", "rh": "R", "right": "R"}
UNREADABLE = (OSError, ValueError, EOFError, KeyError, ImageFileError, ExpatError, zipfile.BadZipFile, zlib.error)

Files = dict[str, Path]  # by hemisphere, "L" and "R", or under "" if the name does not say


def find_files(pattern: Path) -> dict[str, Files]:
    """Return each subject's files. `{subject}` and `{hemi}` stand for parts of the path, and `*` for anything."""
    pieces = re.split(r"(\{subject\}|\{hemi\}|\*)", pattern.as_posix())
    if "{subject}" not in pieces and "*" in pieces:
        pieces[pieces.index("*")] = "{subject}"
    groups = {"{subject}": ("subject", "[^/]+"), "{hemi}": ("hemi", f"(?i:{'|'.join(HEMISPHERES)})")}
    expression = ""
    for index, piece in enumerate(pieces):
        if piece in groups:
            name, matches = groups[piece]
            expression += f"(?P={name})" if piece in pieces[:index] else f"(?P<{name}>{matches})"
        else:
            expression += "[^/]*" if piece == "*" else re.escape(piece)
    found: dict[str, Files] = {}
    wild = "".join("*" if index % 2 else glob.escape(piece) for index, piece in enumerate(pieces))
    for path in sorted(map(Path, glob.glob(wild)), key=lambda path: natural_order(str(path))):  # noqa: PTH207
        if match := re.fullmatch(expression, path.as_posix()):
            parts = match.groupdict()
            own, side = (
                found.setdefault(parts.get("subject", ""), {}),
                HEMISPHERES.get(parts.get("hemi", "").lower(), ""),
            )
            if own.setdefault(side, path) != path:
                raise UserError(f"{pattern}: both {own[side].name} and {path.name} match for one subject. Narrow it.")
    if not found:
        raise UserError(f"{pattern}: no file matches. Check the path in the study file.")
    return found


@dataclass
class BrainFile:
    path: Path
    values: np.ndarray  # maps × places, or in NumPy files also subjects × maps × places
    names: list[str] | None = None  # of the maps, where the file has them
    subjects: list[str] | None = None
    labels: dict[int, str] = field(default_factory=dict)  # an atlas's names
    hemisphere: str = ""
    grid: Any = None  # a NIfTI image
    brain_models: Any = None  # a CIFTI file's axis of places


def open_brain_file(path: Path) -> BrainFile:
    try:
        file = _open(path)
    except UNREADABLE as error:
        raise UserError(f"{path}: the file cannot be read ({error}). Give NumPy, GIFTI, CIFTI or NIfTI.") from error
    if file.values.dtype.kind not in "biuf" or file.values.ndim > 3:
        raise UserError(f"{path}: it must hold numbers, as subjects × stimuli × vertices or with fewer axes.")
    return file


def _open(path: Path) -> BrainFile:
    if path.suffix.lower() == ".npy":
        return BrainFile(path, np.atleast_2d(np.load(path, mmap_mode="r")))
    if path.suffix.lower() == ".npz":
        with np.load(path) as arrays:
            names, subjects = (
                arrays[key].astype(str).tolist() if key in arrays else None for key in ("stimuli", "labels")
            )
            return BrainFile(path, np.atleast_2d(arrays["patterns"]), names, subjects)
    if path.suffix.lower() == ".annot":
        numbers, _, names = nibabel.freesurfer.read_annot(path)
        return BrainFile(path, numbers[None], labels={number: name.decode() for number, name in enumerate(names)})
    image: Any = nibabel.load(path)
    if isinstance(image, nibabel.GiftiImage):
        return _from_gifti(path, image)
    if isinstance(image, nibabel.Cifti2Image):
        return _from_cifti(path, image)
    if len(image.shape) > 4:
        raise ValueError(f"it has {len(image.shape)} dimensions")
    values = np.asanyarray(image.dataobj)
    # NIfTI's own order of voxels, so that a large file is not copied.
    return BrainFile(path, values.reshape(int(np.prod(image.shape[:3])), -1, order="F").T, grid=image)


def _from_gifti(path: Path, image: Any) -> BrainFile:
    names = [array.meta.get("Name") for array in image.darrays]
    values = np.vstack([array.data.T for array in image.darrays])
    structure = (dict(image.darrays[0].meta) | dict(image.meta)).get("AnatomicalStructurePrimary")
    side = {"CortexLeft": "L", "CortexRight": "R"}.get(str(structure), "")
    named = all(names) and len(names) == len(values)
    return BrainFile(
        path, values, names if named else None, labels=image.labeltable.get_labels_as_dict(), hemisphere=side
    )


def _from_cifti(path: Path, image: Any) -> BrainFile:
    maps, places = (image.header.get_axis(axis) for axis in (0, 1))
    if not isinstance(places, nibabel.cifti2.BrainModelAxis) or not places.surface_mask.any():
        raise ValueError("it has no surface vertices, as a dense CIFTI file has")
    labels = {key: name for key, (name, _) in maps.label[0].items()} if hasattr(maps, "label") else {}
    names = maps.name.tolist() if hasattr(maps, "name") else None
    return BrainFile(path, np.asanyarray(image.dataobj), names, labels=labels, brain_models=places)
