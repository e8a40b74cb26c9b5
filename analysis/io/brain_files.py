"""Find and open brain data: NumPy, GIFTI, CIFTI, NIfTI and FreeSurfer annotations."""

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
from analysis.io.path_patterns import matching_files, side_of

UNREADABLE = (OSError, ValueError, EOFError, KeyError, ImageFileError, ExpatError, zipfile.BadZipFile, zlib.error)

Files = dict[str, Path]  # by hemisphere, "L" and "R", or under "" if the name does not say


def find_files(pattern: Path) -> dict[str, Files]:
    """Return each subject's files. `{subject}` and `{hemi}` stand for parts of the path, and `*` for anything."""
    text = pattern.as_posix()
    if "{subject}" not in text:
        text = text.replace("*", "{subject}", 1)
    found: dict[str, Files] = {}
    for path, parts in matching_files(Path(text)).items():
        files = found.setdefault(parts.get("subject", ""), {})
        side = side_of(parts)
        if side in files:
            raise UserError(f"{pattern}: both {files[side].name} and {path.name} match for one subject. Narrow it.")
        files[side] = path
    if not found:
        raise UserError(f"{pattern}: no file matches. Check the path in the study file.")
    return found


@dataclass
class BrainFile:
    """What a brain file holds, whatever its format. A voxel counts as a vertex."""

    path: Path
    values: np.ndarray  # (n_maps, n_vertices), or in NumPy files also (n_subjects, n_maps, n_vertices)
    names: list[str] | None = None  # of the maps, where the file has them
    subjects: list[str] | None = None
    labels: dict[int, str] = field(default_factory=dict)  # an atlas's names
    hemisphere: str = ""
    grid: Any = None  # a NIfTI image
    brain_models: Any = None  # a CIFTI file's axis of vertices


def open_brain_file(path: Path) -> BrainFile:
    """Open a file by its extension. Large arrays are mapped, and not read, where the format allows it."""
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
            names = arrays["stimuli"].astype(str).tolist() if "stimuli" in arrays else None
            subjects = arrays["labels"].astype(str).tolist() if "labels" in arrays else None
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
    maps = image.header.get_axis(0)
    vertices = image.header.get_axis(1)
    if not isinstance(vertices, nibabel.cifti2.BrainModelAxis) or not vertices.surface_mask.any():
        raise ValueError("it has no surface vertices, as a dense CIFTI file has")
    labels = {key: name for key, (name, _) in maps.label[0].items()} if hasattr(maps, "label") else {}
    names = maps.name.tolist() if hasattr(maps, "name") else None
    return BrainFile(path, np.asanyarray(image.dataobj), names, labels=labels, brain_models=vertices)
