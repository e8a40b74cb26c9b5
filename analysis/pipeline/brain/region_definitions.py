"""Turn the study's regions into searchlight centres."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from analysis.brain.paper_regions import PAPER_REGIONS
from analysis.brain.spaces.surface import SIDES, Surface
from analysis.errors import UserError, suggestion
from analysis.recordings.opening import laid_out, open_hemispheres
from analysis.recordings.responses import Responses
from analysis.study.brain import Brain, Region
from analysis.study.file import Study

FARTHEST_PEAK = 10  # millimetres from the nearest analysed vertex
FSAVERAGE5_VERTICES = 10_242
SIDE_OF = {word: side for side, word in SIDES.items()}


@dataclass
class Definitions:
    """Regions as the study or a localizer gives them."""

    masks: dict[str, np.ndarray] = field(default_factory=dict)  # flags over all vertices
    peaks: dict[str, int] = field(default_factory=dict)  # a vertex


def listed_regions(study: Study, name: str, brain: Brain, responses: Responses) -> Definitions:
    """Read the study's own regions. `outside` is applied later, since it may name what a localizer finds.

    Parameters
    ----------
    study : Study
    name, brain
        The source's name, and its section of the study file.
    responses : Responses
        Its opened files, which give the space and the analysed vertices.
    """
    definitions = Definitions()
    known = [*responses.region_names, *brain.regions]
    for key, region in brain.regions.items():
        where = f"{study.path}: brain.{name}.regions.{key}"
        if key in responses.region_names:
            raise UserError(f"{where}: the localizer already gives a region of this name. Rename yours.")
        for other in region.outside:
            if other not in known[: known.index(key)]:
                raise UserError(f"{where}: no region '{other}' comes before it. {suggestion(other, known)}")
        if region.peak is not None:
            definitions.peaks[key] = _peak(region, responses, where)
        else:
            definitions.masks[key] = _mask(study, region, responses, where) & responses.mask
            if not definitions.masks[key].any():
                raise UserError(f"{where}: it holds no analysed vertex or voxel. Check its file and `above`.")
    for pair in brain.differences:
        for other in pair:
            if other not in known:
                where = f"{study.path}: brain.{name}.differences"
                raise UserError(f"{where}: there is no '{other}'. {suggestion(other, known)}")
    return definitions


def centres_of(brain: Brain, definitions: Definitions, mask: np.ndarray) -> dict[str, np.ndarray]:
    """Say which searchlights belong to each region.

    Parameters
    ----------
    brain : Brain
        The source's section of the study file, which says what lies `outside` what.
    definitions : Definitions
    mask : (n_vertices,) array of bool
        The analysed vertices. Each is the centre of one searchlight.

    Returns
    -------
    dict of (n_centres,) arrays of bool, by region
    """
    regions = {key: flags[mask] for key, flags in definitions.masks.items()}
    regions |= {key: np.flatnonzero(mask) == vertex for key, vertex in definitions.peaks.items()}
    for key, region in brain.regions.items():
        for other in set(region.outside) & set(regions):
            regions[key] = regions[key] & ~regions[other]
    return regions


def _mask(study: Study, region: Region, responses: Responses, where: str) -> np.ndarray:
    space = responses.space
    side = SIDE_OF.get(region.hemisphere or "", "")
    flags = np.ones(space.size, bool)
    if region.mask:
        values = laid_out(space, responses.mask, open_hemispheres(study.resolve(region.mask)), side)
        if region.above is None and len(np.unique(values[np.isfinite(values) & (values != 0)])) > 1:
            raise UserError(
                f"{where}: its file has several values. Set `above` for a map, or use `atlas` and `labels`."
            )
        flags = np.nan_to_num(values) != 0 if region.above is None else values > region.above
    elif region.atlas:
        flags = _labelled(study.resolve(region.atlas), region, responses, side, where)
    if side:
        within = np.zeros(space.size, bool)
        if isinstance(space, Surface):
            within[_span(space, side, where)] = True
        else:
            within = space.coordinates[:, 0] < 0 if side == "L" else space.coordinates[:, 0] > 0
        flags &= within
    return flags


def _labelled(atlas: Path, region: Region, responses: Responses, side: str, where: str) -> np.ndarray:
    """Each hemisphere's file has its own table of names, so one number may mean two things."""
    flags = np.zeros(responses.space.size, bool)
    seen = set()
    known: list[str] = []
    for file_side, file in open_hemispheres(atlas).items():
        values = laid_out(responses.space, responses.mask, {file_side: file}, side)
        names = file.labels
        known += names.values()
        for label in region.labels:
            numbers = [label] if isinstance(label, int) else [key for key, text in names.items() if text == label]
            found = np.isin(values, numbers)
            flags |= found
            if found.any():
                seen.add(label)
    for label in region.labels:
        if label not in seen:
            remedy = suggestion(str(label), dict.fromkeys(known)) if known else "Give a number that the file holds."
            raise UserError(f"{where}: {atlas.name} has no label '{label}'. {remedy}")
    return flags


def _span(surface: Surface, side: str, where: str) -> np.ndarray:
    if len(surface.spans) == 1 and (not side or "" in surface.spans):
        return next(iter(surface.spans.values()))
    if side not in surface.spans:
        raise UserError(f"{where}: set `hemisphere` to one that is analysed, left or right.")
    return surface.spans[side]


def _peak(region: Region, responses: Responses, where: str) -> int:
    space = responses.space
    peak = region.peak
    side = SIDE_OF.get(region.hemisphere or "", "")
    if isinstance(peak, tuple):
        distances = np.where(responses.mask, np.linalg.norm(space.coordinates - peak, axis=1), np.inf)
        if distances.min() > FARTHEST_PEAK:
            raise UserError(f"{where}: the peak is {distances.min():.0f} mm from the data. Check its coordinates.")
        return int(distances.argmin())
    if not isinstance(space, Surface):
        raise UserError(f"{where}: in a volume, give the peak in millimetres, as in [40, -52, -18].")
    if isinstance(peak, str):
        if peak not in PAPER_REGIONS:
            raise UserError(f"{where}: the paper has no region '{peak}'. {suggestion(peak, PAPER_REGIONS)}")
        side, peak = PAPER_REGIONS[peak]
        # fsaverage5 and its finer meshes have 10,240 × 4ⁿ + 2 vertices, and all begin with the same ones.
        n_vertices = len(_span(space, side, where))
        if n_vertices < FSAVERAGE5_VERTICES or n_vertices % 10_240 != 2:
            raise UserError(f"{where}: the paper's regions lie on fsaverage, and {space.name} is another mesh.")
    span = _span(space, side, where)
    assert peak is not None
    if peak >= len(span) or not responses.mask[span[peak]]:
        raise UserError(f"{where}: vertex {peak} is not analysed. Count from 0 on the full mesh, inside `mask`.")
    return int(span[peak])
