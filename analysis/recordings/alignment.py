"""A study's hyperalignment: fit on the movie, apply to the patterns, and test on them."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from analysis.brain.hyperalignment import Series, fit_transforms
from analysis.brain.spaces.neighborhoods import ROUNDING, surface_searchlights
from analysis.brain.spaces.surface import Surface
from analysis.compute.cache import save_result
from analysis.compute.digests import digest_of
from analysis.compute.progress import Tick, progress
from analysis.io.files import replacing
from analysis.recordings.averaging import read_patterns
from analysis.recordings.cleaning import unit_columns
from analysis.recordings.plan import MAIN, MOVIE
from analysis.recordings.settings import Hyperalignment
from analysis.recordings.workspace import Workspace

Files = dict[str, Path]  # by subject


def spacing_of(work: Workspace, settings: Hyperalignment) -> float:
    """A sphere at every voxel would take weeks, so in a volume the centres are half a radius apart."""
    default = 0 if isinstance(work.space, Surface) else settings.radius / 2
    return default if settings.spacing is None else settings.spacing


def searchlights(work: Workspace, radius: float, spacing: float) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return members and their distances, for centres such that every place is within `spacing` of one."""
    if isinstance(work.space, Surface):
        found: list[tuple[np.ndarray, np.ndarray]] = []
        for side, mesh in work.space.meshes.items():
            members, distances = surface_searchlights(
                mesh.coordinates, mesh.faces, radius, work.mask[work.space.spans[side]]
            )
            found += [(own + len(found), how_far) for own, how_far in zip(members, distances, strict=True)]
        around = found.__getitem__
    else:
        tree = KDTree(work.space.coordinates[work.mask])

        def around(centre: int) -> tuple[np.ndarray, np.ndarray]:  # type: ignore[misc]
            members = np.array(tree.query_ball_point(tree.data[centre], radius + ROUNDING, return_sorted=True))
            return members, np.linalg.norm(tree.data[members] - tree.data[centre], axis=1)

    covered, kept = np.zeros(work.mask.sum(), bool), []
    for centre in range(len(covered)):
        if not covered[centre]:
            own, how_far = around(centre)
            covered[own[how_far < spacing]] = True
            kept.append((own, how_far))
    return [own for own, _ in kept], [how_far for _, how_far in kept]


def subject_transforms(work: Workspace, settings: Hyperalignment) -> Files:
    """Return the file of each subject's transform, over the masked places."""
    spacing, scans = spacing_of(work, settings), work.plan.tasks[MOVIE]
    faces = [mesh.faces for mesh in work.space.meshes.values()] if isinstance(work.space, Surface) else []
    fit = digest_of(settings.radius, spacing, work.space.coordinates, *faces)
    files = work.keep({subject: work.file("transform", work.plan.scans(MOVIE), fit, subject) for subject in scans})
    if all(file.exists() for file in files.values()):
        return files
    movies = {subject: work.file("movie", own).with_suffix(".npy") for subject, own in scans.items()}

    def store(subject: str, tick: Tick) -> None:
        # Vertices come first, so that a patch of them is read in few pieces.
        movie, done = np.empty((work.mask.sum(), sum(scan.n_volumes for scan in scans[subject])), np.float32), 0
        for scan in scans[subject]:
            movie[:, done : done + scan.n_volumes] = np.nan_to_num(work.cleaned(scan)[0], copy=False).T
            done += scan.n_volumes
            tick(1)
        with replacing(movies[subject]) as draft:
            np.save(draft, movie)

    n_volumes = sum(scan.n_volumes for scan in next(iter(scans.values())))
    work.for_subjects(MOVIE, movies, store, "Cleaning the movie", 4 * n_volumes * work.mask.sum())
    members, distances = searchlights(work, settings.radius, spacing)
    closeness = [1 - own / settings.radius for own in distances]
    runner = replace(work.runner, cache=work.folder / "patches")
    transforms = fit_transforms(
        Series(list(movies.values())),
        int(work.mask.sum()),
        members,
        closeness,
        runner,
        f"Hyperalignment of {work.name}",
    )
    for file, transform in zip(files.values(), transforms, strict=True):
        with replacing(file) as draft:
            sparse.save_npz(draft, transform, compressed=False)
    return files


def project(values: np.ndarray, transform: sparse.csr_array) -> np.ndarray:
    """Take maps × places to the common space. What is missing here or was in the movie is NaN."""
    missing = np.isnan(values).any(0) | (np.diff(transform.indptr) == 0)
    aligned = np.where(missing, 0, values) @ transform
    aligned[:, missing] = np.nan
    return np.asarray(aligned)


def aligned_patterns(work: Workspace, patterns: Files, transforms: Files) -> Files:
    """Averaging volumes and projecting them are both linear, so the patterns are projected in their place."""
    files = {
        subject: work.file("aligned", [], file.name, transforms[subject].name) for subject, file in patterns.items()
    }

    def apply(subject: str, tick: Tick) -> None:
        aligned = project(read_patterns(patterns[subject]), sparse.csr_array(sparse.load_npz(transforms[subject])))
        save_result({"patterns": aligned}, files[subject])
        tick(len(work.plan.tasks[MAIN][subject]))

    work.for_subjects(MAIN, files, apply, "Aligning the patterns")
    return work.keep(files)


def between_subjects(work: Workspace, patterns: Files) -> np.ndarray:
    """Return subjects × places: the r over stimuli between a subject's responses and the mean of the others'."""

    def each(title: str) -> Iterable[np.ndarray]:
        return (unit_columns(read_patterns(file)) for file in progress(patterns.values(), title))

    def correlate() -> dict[str, np.ndarray]:
        total, rows = sum(each("Averaging the subjects")), []
        for own in each("Correlating the subjects"):
            others = unit_columns(total - own)
            rows.append(np.where(own.any(0) & others.any(0), np.einsum("sv,sv->v", own, others), np.nan))
        return {"r": np.array(rows)}

    return work.remembered(work.file("between", [], [file.name for file in patterns.values()]), correlate)["r"]


def write_transforms(work: Workspace, transforms: Files, results: Path) -> None:
    """Write each over all places of the space, so that it applies to a run as it comes."""
    places, folder = np.flatnonzero(work.mask).astype(np.int32), results / "transforms" / work.name
    folder.mkdir(parents=True)
    for subject, file in progress(transforms.items(), "Writing the transforms"):
        own = sparse.csr_array(sparse.load_npz(file))
        ends = own.indptr[np.cumsum([0, *work.mask])]
        whole = sparse.csr_array((own.data, places[own.indices], ends), (work.space.size, work.space.size))
        sparse.save_npz(folder / f"sub-{subject}.npz", whole, compressed=False)
