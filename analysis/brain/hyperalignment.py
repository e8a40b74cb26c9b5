"""Searchlight hyperalignment: one sparse matrix for each subject, from its vertices to a common space."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from analysis.brain.blocks import Neighborhoods, nearby_first, run_blocks
from analysis.brain.patterns import CHUNK_VALUES
from analysis.brain.procrustes import local_transforms
from analysis.brain.searchlight.maps import checked_neighborhoods as checked_neighborhoods
from analysis.compute.cache import Result
from analysis.compute.devices import NumpyArrays
from analysis.compute.digests import digest_of
from analysis.compute.progress import Tick
from analysis.compute.runner import Runner
from analysis.errors import UserError

RIDGE = 1e-3
FEWEST_VOLUMES = 3
# The products of a patch cost the square of its vertices, which is least per centre at twice a searchlight's width.
PATCH_IN_SEARCHLIGHTS = 4
AT_THE_RIM = 1e-9  # a weight that counts only where a vertex has no other


@dataclass
class Series:
    """Each subject's volumes × vertices, or a NumPy file of vertices × volumes whose name stands for its contents."""

    subjects: Sequence[np.ndarray | Path]

    def read(self, subject: int, vertices: np.ndarray) -> np.ndarray:
        own = self.subjects[subject]
        # Mapped anew each time, so that the movies never gather in memory.
        return np.asarray(np.load(own, mmap_mode="r")[vertices].T if isinstance(own, Path) else own[:, vertices])

    @cached_property
    def digest(self) -> str:
        return digest_of(*(own.name if isinstance(own, Path) else own for own in self.subjects))

    def of_vertices(self, vertices: np.ndarray) -> "Series":
        return Series([self.read(subject, vertices) for subject in range(len(self.subjects))])


@dataclass
class PatchJob:
    """Align the searchlights of one patch, which share the products between the subjects' series."""

    weights: list[np.ndarray]
    ridge: float

    @property
    def digest(self) -> str:
        return digest_of("hyperalignment", self.ridge, np.concatenate(self.weights))

    def __call__(self, arrays: NumpyArrays, sets: Sequence[Series], neighborhoods: Neighborhoods, tick: Tick) -> Result:
        vertices = np.unique(np.concatenate(neighborhoods))
        panels, usable = _products(arrays, sets[0], vertices, tick)
        n_subjects, width = usable.shape
        members = [np.searchsorted(vertices, own) for own in neighborhoods]
        total = np.zeros((width, width, n_subjects), np.float32)
        at_once = max(1, arrays.batch_values // (n_subjects * max(map(len, members))) ** 2)
        for start in range(0, len(members), at_once):
            batch = members[start : start + at_once]
            size = max(map(len, batch))
            padded = np.array([np.pad(own, (0, size - len(own)), constant_values=width - 1) for own in batch])
            flags = arrays.put(np.ascontiguousarray(usable[:, padded].swapaxes(0, 1)))
            found = arrays.get(local_transforms(arrays, _cut_out(arrays, panels, padded), flags, self.ridge))
            for own, weights, local in zip(batch, self.weights[start:], found, strict=False):
                total[own[:, None], own] += (local[:, : len(own), : len(own)] * weights).transpose(1, 2, 0)
            tick(len(batch))
        rows, columns = np.nonzero(total.any(2))
        # The vertices are numbered within the patch, as they are on a cluster's worker.
        return {"rows": rows.astype(np.int32), "columns": columns.astype(np.int32), "values": total[rows, columns]}


def unit_columns(series: np.ndarray) -> np.ndarray:
    """Centre each column of volumes × vertices and scale it to unit length, so that products are correlations.

    The result is float32. A column that is constant or not finite is missing, and becomes 0.
    """
    n_volumes, n_vertices = series.shape
    scores = np.empty(series.shape, np.float32)
    step = max(1, CHUNK_VALUES // n_volumes)
    for start in range(0, n_vertices, step):
        chunk = series[:, start : start + step].astype(float)
        with np.errstate(invalid="ignore", over="ignore"):
            chunk -= chunk[0].copy()  # a constant becomes exactly zero
            chunk -= chunk.mean(0)
            squares = np.einsum("tv,tv->v", chunk, chunk)
            scores[:, start : start + step] = chunk * np.sqrt(n_volumes / np.where(squares > 0, squares, np.nan))
    return np.nan_to_num(scores / np.float32(np.sqrt(n_volumes)), copy=False)


def _products(arrays: NumpyArrays, series: Series, vertices: np.ndarray, tick: Tick) -> tuple[list, np.ndarray]:
    """Return Xₛᵀ[X₀ … Xₛ] for each subject, and which vertices each has. One more, always missing, pads batches."""
    first = series.read(0, vertices[:1])
    unit = np.zeros((len(series.subjects), len(vertices) + 1, len(first)), np.float32)
    for subject, own in enumerate(unit):
        own[:-1] = unit_columns(series.read(subject, vertices)).T
    stacked, panels = arrays.put(unit), []
    for subject in range(len(unit)):
        panels.append(stacked[subject] @ stacked[: subject + 1].reshape(-1, len(first)).T)
        tick(0)  # lets Ctrl-C through
    return panels, np.asarray(unit.any(2), np.float32)


def _cut_out(arrays: NumpyArrays, panels: list, members: np.ndarray) -> list:
    """Return each panel's rows and columns for each of a batch of searchlights."""
    (count, size), width = members.shape, len(panels[0])
    rows = arrays.put(members)
    columns = arrays.put((members[:, None] + width * np.arange(len(panels))[:, None]).reshape(count, -1))
    if count == 1:  # several times faster than indexing with two arrays
        return [
            arrays.take(arrays.take(panel, rows[0], 0), columns[0, : (subject + 1) * size], 1)[None]
            for subject, panel in enumerate(panels)
        ]
    return [panel[rows[..., None], columns[:, None, : (subject + 1) * size]] for subject, panel in enumerate(panels)]


def _membership(neighborhoods: Neighborhoods, n_vertices: int) -> sparse.csr_array:
    ends = np.cumsum([0, *map(len, neighborhoods)])
    return sparse.csr_array((np.ones(ends[-1], bool), np.concatenate(neighborhoods), ends), (len(ends) - 1, n_vertices))


def patches(neighborhoods: Neighborhoods, n_vertices: int, most_vertices: int) -> list[np.ndarray]:
    """Group the centres into compact patches, each grown by the searchlight that overlaps it most."""
    holders = _membership(neighborhoods, n_vertices).tocsc()
    sizes = np.array([len(own) for own in neighborhoods])
    free, found = np.ones(len(sizes), bool), []
    for seed in nearby_first(neighborhoods, n_vertices):
        if not free[seed]:
            continue
        inside, shared, centres = np.zeros(n_vertices, bool), np.zeros(len(sizes), int), [seed]
        free[seed], near, following, count = False, np.empty(0, int), seed, 0
        while True:
            added = neighborhoods[following][~inside[neighborhoods[following]]]
            inside[added], count = True, count + len(added)
            touched = np.concatenate([holders.indices[holders.indptr[v] : holders.indptr[v + 1]] for v in added])
            np.add.at(shared, touched, 1)
            near = np.union1d(near, touched[free[touched]])
            covered = near[shared[near] == sizes[near]]
            free[covered], centres = False, centres + covered.tolist()
            near = near[free[near]]
            if not len(near):
                break
            following = near[np.argmax(shared[near] / sizes[near])]
            limit = min(most_vertices, PATCH_IN_SEARCHLIGHTS * sizes[centres].mean())
            if count + sizes[following] - shared[following] > limit:
                break
        found.append(np.array(centres)[np.argsort(sizes[centres], kind="stable")])
    return found


def fit_transforms(
    series: Series,
    n_vertices: int,
    neighborhoods: Neighborhoods,
    closeness: Sequence[np.ndarray],
    runner: Runner,
    title: str,
    ridge: float = RIDGE,
) -> Iterator[sparse.csr_array]:
    """Yield each subject's transform. `closeness` weighs each searchlight's members as targets."""
    closeness = [own.clip(AT_THE_RIM) for own in closeness]
    totals = np.bincount(np.concatenate(neighborhoods), np.concatenate(closeness), n_vertices)
    weights = [
        (own / totals[members]).astype(np.float32) for own, members in zip(closeness, neighborhoods, strict=True)
    ]
    n_subjects = len(series.subjects)
    # The products may take half of a block's memory, at 4 bytes for each value of one triangle.
    groups = patches(neighborhoods, n_vertices, int(np.sqrt(runner.share_out()[1] / 4) / n_subjects))
    blocks = [(PatchJob([weights[c] for c in own], ridge), [neighborhoods[c] for c in own]) for own in groups]

    membership = _membership(neighborhoods, n_vertices)
    reach = (membership.T @ membership + sparse.eye_array(n_vertices, dtype=bool)).tocsr().sorted_indices()
    keys = np.repeat(np.arange(n_vertices) * n_vertices, np.diff(reach.indptr)) + reach.indices
    values = np.zeros((len(keys), n_subjects), np.float32)
    values[np.searchsorted(keys, np.flatnonzero(totals == 0) * (n_vertices + 1))] = 1  # in no searchlight
    for result, (_, members) in zip(run_blocks(runner, blocks, [series], title), blocks, strict=True):
        vertices = np.unique(np.concatenate(members))
        pairs = vertices[result["rows"]] * n_vertices + vertices[result["columns"]]
        values[np.searchsorted(keys, pairs)] += result["values"]
    indices, ends = sparse.safely_cast_index_arrays(reach)
    for own in values.T:
        transform = sparse.csr_array((own, indices, ends), reach.shape, copy=True)
        transform.eliminate_zeros()  # so that a missing vertex's NaN reaches no other
        yield transform


def hyperalign(
    series: ArrayLike | Sequence[np.ndarray],
    neighborhoods: Sequence[ArrayLike],
    distances: Sequence[ArrayLike] | None = None,
    radius: float | None = None,
    *,
    ridge: float = RIDGE,
    device: str = "auto",
    scheduler: str | None = None,
    memory_gb: float | None = None,
    workers: int | None = None,
    cache: Path | str | None = None,
) -> list[sparse.csr_array]:
    """Return each subject's sparse vertices × vertices transform: `aligned = new_series[0] @ transforms[0]`.

    `series` is subjects × time × vertices, or a list of each subject's array. `neighborhoods` has an array of
    vertex indices for each centre. With their `distances` from the centre, overlapping searchlights are weighted
    by (radius - distance) / radius, and otherwise equally. The radius defaults to the largest distance.

    A vertex that is constant or NaN in a subject is missing there: its row and column of that transform are empty.
    One that is in no neighbourhood is left as it is. Procrustes from X to Y is UVᵀ of XᵀY + ridge ‖XᵀY‖ I.
    """
    subjects = [np.asarray(own) for own in series]  # type: ignore[union-attr]
    if not subjects or any(own.ndim != 2 or own.dtype.kind not in "iuf" for own in subjects):
        raise UserError("`series` must hold numbers, as subjects × time × vertices.")
    n_volumes, n_vertices = subjects[0].shape
    for subject, own in enumerate(subjects):
        if own.shape != subjects[0].shape:
            raise UserError(
                f"`series`, subject {subject}: it has {own.shape[0]} volumes × {own.shape[1]} vertices, and subject 0 "
                f"has {n_volumes} × {n_vertices}. Give all the same movie on the same mesh."
            )
    if n_volumes < FEWEST_VOLUMES or not 0 <= ridge < np.inf:
        raise UserError(f"Hyperalignment needs {FEWEST_VOLUMES} or more volumes, and a `ridge` of 0 or more.")
    members = checked_neighborhoods(neighborhoods, n_vertices)
    closeness = _closeness(members, distances, radius)
    firsts = {centre: np.unique(own, return_index=True)[1] for centre, own in enumerate(members) if len(own)}
    if not firsts:
        raise UserError("Every neighbourhood is empty. Give an array of vertex indices for each centre.")
    members, closeness = ([each[centre][kept] for centre, kept in firsts.items()] for each in (members, closeness))
    runner = Runner(device, scheduler, memory_gb, workers, Path(cache) if cache else None)
    return list(fit_transforms(Series(subjects), n_vertices, members, closeness, runner, "Hyperalignment", ridge))


def _closeness(members: Neighborhoods, distances: Sequence[ArrayLike] | None, radius: float | None) -> list[np.ndarray]:
    if distances is None:
        return [np.ones(len(own)) for own in members]
    given = [np.asarray(own, float) for own in distances]
    if [own.shape for own in given] != [own.shape for own in members]:
        raise UserError("`distances` must have one value for each member of each neighbourhood, in the same order.")
    together = np.concatenate(given)
    radius = (together.max(initial=0) or 1) if radius is None else radius
    if not (0 < radius < np.inf and ((together >= 0) & (together <= radius * 1.001)).all()):
        raise UserError("`distances` must lie between 0 and `radius`, in the same unit.")
    return [1 - own / radius for own in given]
