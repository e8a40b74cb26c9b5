"""Find the surface or volume that a brain source's files lie on, and lay files out over it."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from analysis.brain.spaces.space import Space
from analysis.brain.spaces.surface import SIDES, Surface, cifti_structure, fsaverage5, surface_from_files
from analysis.brain.spaces.volume import volume_of
from analysis.errors import UserError
from analysis.io.brain_files import BrainFile, find_files, open_brain_file
from analysis.study.brain import Brain
from analysis.study.file import Study

Opened = Mapping[str, BrainFile]  # by hemisphere, "L" and "R", or under "" if the file's name does not say


def open_space(study: Study, brain: Brain, files: Opened) -> tuple[Space, np.ndarray]:
    """Return the space of one subject's files, and which of its places are analysed."""
    first = next(iter(files.values()))
    space: Space = volume_of(first) if first.grid is not None else _surface(study, brain, files)
    mask = np.ones(space.size, bool)
    if brain.mask:
        mask = np.nan_to_num(laid_out(space, mask, open_hemispheres(study.resolve(brain.mask)))) != 0
    covered = np.zeros(space.size, bool)
    for side, file in files.items():
        places = space.vertices_of(file, side, mask)
        covered[places[places >= 0]] = True
    mask &= covered
    if first.grid is not None and not brain.mask:
        # Most of a volume is air, which statistical maps leave at zero or NaN.
        mask &= np.fmax.reduce(first.values) > np.fmin.reduce(first.values)
    if not mask.any():
        place = study.resolve(brain.mask) if brain.mask else first.path
        raise UserError(f"{place}: it leaves no vertex or voxel to analyse. Check the file, `mask` and `hemisphere`.")
    return space, mask


def _surface(study: Study, brain: Brain, files: Opened) -> Surface:
    axis = next(iter(files.values())).brain_models
    if brain.hemisphere:
        sides = [side for side, word in SIDES.items() if word == brain.hemisphere]
    elif axis is not None:
        sides = [side for side in SIDES if cifti_structure(side) in axis.nvertices]
    else:
        sides = sorted({side or file.hemisphere for side, file in files.items()} - {""})
    if brain.mesh:
        surface = surface_from_files(study.resolve(brain.mesh), brain.inflated and study.resolve(brain.inflated), sides)
    else:
        surface = fsaverage5(sides or list(SIDES))
    if axis is not None and "" in surface.meshes:
        raise UserError(f"{study.resolve(brain.mesh or '')}: CIFTI needs a mesh for each hemisphere. Use {{hemi}}.")
    surface.brain_models = axis
    return surface


def masked_values(space: Space, mask: np.ndarray, files: Opened) -> np.ndarray:
    """Return maps × masked places. A place that no file has is NaN."""
    first = next(iter(files.values()))
    rank, values = np.cumsum(mask) - 1, None
    for side, file in files.items():
        if file.values.shape[:-1] != first.values.shape[:-1]:
            raise UserError(
                f"{file.path}: it has {file.values.shape[-2]} maps, and {first.path.name} has "
                f"{first.values.shape[-2]}. Give both hemispheres the same ones."
            )
        places = space.vertices_of(file, side, mask)
        kept = (places >= 0) & mask[places]
        if len(files) == 1 and kept.sum() == mask.sum() and (np.diff(places[kept]) > 0).all():
            return file.values if kept.all() else file.values.compress(kept, axis=-1)
        if values is None:
            values = np.full((*file.values.shape[:-1], mask.sum()), np.nan, np.result_type(file.values, np.float32))
        values[..., rank[places[kept]]] = file.values[..., kept]
    assert values is not None
    return values


def open_hemispheres(pattern: Path) -> dict[str, BrainFile]:
    """Open a file that belongs to no subject, or the two that `{hemi}` stands for."""
    first, *others = find_files(pattern).values()
    if others:
        raise UserError(f"{pattern}: this must be one file, or one for each {{hemi}}, but more match. Narrow it.")
    return {side: open_brain_file(path) for side, path in first.items()}


def laid_out(space: Space, mask: np.ndarray, files: Opened, side: str = "") -> np.ndarray:
    """Return a mask, atlas or map over all places."""
    values = np.full(space.size, np.nan)
    for own_side, file in files.items():
        if file.values.size != file.values.shape[-1]:
            raise UserError(f"{file.path}: it holds several maps. Give a file with one.")
        whole = file.values.size in {space.size, mask.sum()}  # `side` only says where a smaller file belongs
        places = space.vertices_of(file, own_side or ("" if whole else side), mask)
        values[places[places >= 0]] = file.values.ravel()[places >= 0]
    return values
