"""Maps of r and alpha, and their tests over stimuli and over subjects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from analysis.brain.any_distance import group_rdms_of
from analysis.brain.blocks import Neighborhoods, run_searchlights
from analysis.brain.given_patterns import patterns_of_arrays
from analysis.brain.patterns import Patterns
from analysis.brain.searchlight.kernel import GroupRDMs, group_rdms
from analysis.brain.searchlight.layers import UnitLayers, lengths_over, prepare_layers
from analysis.brain.searchlight.shuffles import SHUFFLES_AT_ONCE, add_shuffled, scores_on_device
from analysis.brain.searchlight.subject_fits import fit_subjects, tiles_for
from analysis.brain.searchlight.subject_kernel import LayerTiles
from analysis.compute.cache import Result
from analysis.compute.devices import Array, NumpyArrays
from analysis.compute.digests import digest_of
from analysis.compute.progress import Tick
from analysis.compute.runner import Runner
from analysis.errors import UserError, listing
from analysis.rdm import RDMs, RunningMean, as_sets, mean_of_present, pair_count
from analysis.stats.claims import fisher_z
from analysis.stats.p_values import family_wise_p, p_of_count
from analysis.stats.resampling import shuffles
from analysis.stats.sign_flips import flip_test

MAX_BLOCK = 20_000
VALUES_PER_FIT = 8  # the room in float32 that one subject's r takes while it is averaged over the sets
# Without shuffles, a larger block gains nothing, and a small one loses little when a run is interrupted.
PLAIN_BLOCK_BYTES = 2.6e8


@dataclass
class SearchlightResult:
    """Each model's map of r, its tests, and the map of the RDMs' reliability."""

    r: np.ndarray  # models × centres
    alpha: np.ndarray  # centres
    p: np.ndarray  # models × centres, like the next two; NaN without permutations
    q: np.ndarray  # p adjusted for the false discovery rate of each map (Benjamini-Hochberg)
    p_fwe: np.ndarray  # p corrected over each map's centres by the maximum statistic
    labels: list[str]
    z: np.ndarray  # models × centres: r in SDs of its own shuffles
    peaks: np.ndarray  # models × shuffles: the highest such value of any centre
    r_individual: np.ndarray | None = None  # subjects × models × centres; None, like the next two, unless asked for
    p_participants: np.ndarray | None = None  # models × centres: of a one-tailed t test over the subjects' Fisher z
    p_participants_fwe: np.ndarray | None = None  # that p, corrected over the models and the centres together


@dataclass
class MapJob:
    """A block's r with each model and its alpha, averaged over the sets, and what its shuffles give."""

    stimuli: list[list[str]]  # of each set
    layers: list[list[UnitLayers]]  # of each set
    widening: np.ndarray  # sets × models: what the shuffled correlations are multiplied by
    n_models: int
    permutations: int
    seed: int
    n_mapped_subjects: int = 0  # all, if each gets maps of their own
    tiles: Sequence[LayerTiles | None] = ()  # for those, the layers of each set from `tiles_for`

    @cached_property
    def digest(self) -> str:
        """What the result depends on, beside the data and the neighbourhoods."""
        draws = self.permutations, self.seed, self.widening
        return digest_of("maps", self.stimuli, self.n_models, self.layers, draws, self.n_mapped_subjects)

    def block_size(self, memory: float) -> int:
        """Return how many centres fit in a block of `memory` bytes."""
        pairs = sum(pair_count(len(stimuli)) for stimuli in self.stimuli)
        has_gaps = any(group.present is not None for groups in self.layers for group in groups)
        copies = 2 if has_gaps else 1  # a model with gaps needs the squares of the RDMs too
        values = pairs * copies + VALUES_PER_FIT * self.n_mapped_subjects * self.n_models  # of one centre
        if not self.permutations:
            return min(MAX_BLOCK, int(min(memory, max(PLAIN_BLOCK_BYTES, memory / 8)) / (4 * values)))
        # Each block makes its own shuffled models, which pays only if the block is large.
        centres = memory / (4 * (values + 4 * self.permutations))
        return int(min(MAX_BLOCK, max(centres - SHUFFLES_AT_ONCE, centres / 2), max(2000, 2e8 / pairs / 8)))

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        """Return `r`, `alpha` and any `r_individual`, and with shuffles each model's `reached`, `z` and `peaks`."""
        features = len(sets[0].usable) * max(1, len(neighborhoods[0]))
        share = features / (features + self.permutations * self.n_models) / len(sets)  # of the arithmetic
        rdms, of_subjects = self._rdms(arrays, sets, neighborhoods, lambda done: tick(done * share))
        r = np.full((len(sets), self.n_models, len(neighborhoods)), np.nan)
        for index, (of_set, groups) in enumerate(zip(rdms, self.layers, strict=True)):
            for group in groups:
                products = arrays.put(group.unit) @ of_set.values.T  # layers × centres
                r[index, group.rows] = arrays.get(products / lengths_over(arrays, of_set, group.present).T)
        alpha = mean_of_present(np.array([of_set.alpha for of_set in rdms]))
        result = {"r": mean_of_present(r).clip(-1, 1), "alpha": alpha, **of_subjects}
        if self.permutations and self.n_models:
            step = (1 - share * len(sets)) * len(neighborhoods) / (self.n_models * len(sets) * self.permutations)
            orders = [arrays.put(shuffles(stimuli, self.permutations, self.seed)) for stimuli in self.stimuli]
            tests = [
                self._test(arrays, rdms, orders, model, r[:, model], lambda done: tick(done * step))
                for model in range(self.n_models)
            ]
            result |= {name: np.array([test[name] for test in tests]) for name in tests[0]}
        return result

    def _rdms(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> tuple[list[GroupRDMs], Result]:
        """Return each set's group RDMs, and `r_individual` as subjects × models × centres if that is wanted."""
        n_centres = len(neighborhoods)
        ends = np.cumsum([0, *(n_centres * pair_count(len(stimuli)) for stimuli in self.stimuli)])
        scratch = arrays.scratch(int(ends[-1])) if sets[0].is_plain_correlation else None
        shape = n_centres, self.n_mapped_subjects, self.n_models
        mean_r = RunningMean(*shape)
        rdms = []
        for index, patterns in enumerate(sets):
            out = None if scratch is None else scratch[ends[index] : ends[index + 1]].reshape(n_centres, -1)
            if self.n_mapped_subjects:
                r = np.full(shape, np.nan, np.float32)
                layers, tiles = self.layers[index], self.tiles[index]
                rdms.append(fit_subjects(arrays, patterns, neighborhoods, layers, tiles, r, out, tick))
                mean_r.add(r)
            elif patterns.is_plain_correlation:
                rdms.append(group_rdms(arrays, patterns, neighborhoods, tick, out=out))
            else:
                rdms.append(group_rdms_of(arrays, patterns, neighborhoods, tick))
        if not self.n_mapped_subjects:
            return rdms, {}
        return rdms, {"r_individual": mean_r.value().clip(-1, 1).astype(np.float32).transpose(1, 2, 0)}

    def _test(
        self, arrays: NumpyArrays, rdms: list[GroupRDMs], orders: list[Array], model: int, r: np.ndarray, tick: Tick
    ) -> Result:
        """Test one model's map, whose `r` is sets × centres. Sets are shuffled within themselves."""
        counted = ~np.isnan(r)
        weights = self.widening[:, [model]] * counted / counted.sum(0).clip(1)  # sets × centres
        null = arrays.empty(r.shape[1], self.permutations)  # centres × shuffles
        null[:] = 0
        for index, groups in enumerate(self.layers):
            for group in groups:
                if model in group.rows:
                    unit = group.unit[group.rows == model][0]
                    add_shuffled(arrays, rdms[index], unit, group.present, orders[index], weights[index], null, tick)
        return scores_on_device(arrays, mean_of_present(r), null)


def false_discovery_rate(p: np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg's adjusted p over the values that are not NaN.

    Parameters
    ----------
    p : (n_centres,) array

    Returns
    -------
    (n_centres,) array
    """
    from scipy.stats import false_discovery_control  # slow to import

    q = p.copy()
    tested = ~np.isnan(p)
    q[tested] = false_discovery_control(p[tested]) if tested.any() else np.nan
    return q


def map_job(
    sets: Sequence[Patterns], models: Sequence[RDMs], permutations: int, seed: int, *, individual: bool = False
) -> MapJob:
    """Prepare the models for every block of searchlights.

    Parameters
    ----------
    sets, models, permutations, seed, individual
        As for `compute_maps`.

    Returns
    -------
    MapJob
    """
    n_models = len(models[0].labels)
    layers = []
    widening = np.ones((len(sets), n_models))
    for index, (patterns, rdms) in enumerate(zip(sets, models, strict=True)):
        matching, widening[index] = patterns.matching(rdms)
        layers.append(prepare_layers(matching))
    job = MapJob([patterns.stimuli for patterns in sets], layers, widening, n_models, permutations, seed)
    if individual:
        job.n_mapped_subjects = len(sets[0].usable)
        job.tiles = [tiles_for(patterns, groups) for patterns, groups in zip(sets, layers, strict=True)]
    return job


def compute_maps(
    sets: Sequence[Patterns],
    neighborhoods: Neighborhoods,
    models: Sequence[RDMs],
    permutations: int,
    seed: int,
    runner: Runner,
    title: str,
    *,
    individual: bool = False,
) -> SearchlightResult:
    """Map models over sets of stimuli, and average the sets.

    Parameters
    ----------
    sets : sequence of Patterns
        One for each set of stimuli.
    neighborhoods : sequence of arrays
        The vertices of each searchlight.
    models : sequence of RDMs
        The same models in each set.
    permutations, seed : int
    runner : Runner
    title : str
        Of the progress bar.
    individual : bool
        Whether each subject is mapped too, and the maps are tested over the subjects.

    Returns
    -------
    SearchlightResult
    """
    labels = models[0].labels
    job = map_job(sets, models, permutations, seed, individual=individual)
    shape = job.n_mapped_subjects, len(labels), len(neighborhoods)
    r_individual = np.empty(shape, np.float32) if individual else None
    r, p, q, p_fwe, z = (np.full((len(labels), len(neighborhoods)), np.nan) for _ in range(5))
    alpha = np.full(len(neighborhoods), np.nan)
    peaks = np.full((len(labels), permutations), -np.inf)
    for centres, block in run_searchlights(runner, job, sets, neighborhoods, title):
        r[:, centres] = block["r"]
        alpha[centres] = block["alpha"]
        if r_individual is not None:
            r_individual[..., centres] = block["r_individual"]
        if "reached" in block:
            p[:, centres] = p_of_count(block["reached"], permutations)
            z[:, centres] = block["z"]
            peaks = np.maximum(peaks, block["peaks"])
    p[np.isnan(r)] = np.nan
    if permutations:
        for model in range(len(labels)):
            q[model] = false_discovery_rate(p[model])
            p_fwe[model] = family_wise_p(p[model], np.nan_to_num(z[model], nan=-np.inf), peaks[model])
    result = SearchlightResult(r, alpha, p, q, p_fwe, labels, z, peaks, r_individual)
    if r_individual is not None:
        over_subjects = flip_test(fisher_z(r_individual), seed=seed, runner=runner)
        result.p_participants = over_subjects.p
        result.p_participants_fwe = over_subjects.p_fwe
    return result


def searchlight_rsa(
    patterns: ArrayLike,
    stimuli: Sequence[str],
    neighborhoods: Sequence[ArrayLike],
    models: RDMs | Sequence[RDMs],
    permutations: int = 0,
    seed: int = 0,
    device: str = "auto",
    *,
    individual: bool = False,
    runs: ArrayLike | None = None,
    distance: str = "correlation",
    noise: str = "none",
    residuals: Sequence[ArrayLike] | np.ndarray | None = None,
    scheduler: str | None = None,
    memory_gb: float | None = None,
    workers: int | None = None,
    cache: Path | str | None = None,
) -> SearchlightResult:
    """Correlate the subjects' mean RDM in each neighbourhood with each model.

    Parameters
    ----------
    patterns : (n_subjects, n_stimuli, n_vertices) array
        NaN and constant vertices are missing. A subject counts at a centre where three or more vertices are left, and
        a centre with no subject is NaN. With `runs`, there is a row for each stimulus in each run, and a row of NaN is
        a stimulus that this subject's run lacks.
    stimuli : sequence of str
        The stimulus of each of the patterns' rows.
    neighborhoods : sequence of arrays
        The vertex indices of each searchlight.
    models : RDMs, or a list with one for each set of stimuli
        They are matched by stimulus id. Results are computed within each set and averaged.
    permutations : int
        How often the stimuli are shuffled within their sets. With 0, there is no such test.
    seed : int
        Fixes the shuffles and the sign flips.
    device : str
        Where the arithmetic runs: "auto", "cpu" or a GPU, such as "cuda".
    individual : bool
        Whether each subject is mapped too, and the maps are tested over the subjects.
    runs : (n_rows,) array, optional
        The run of each row, where stimuli repeat.
    distance : str
        Between two patterns: "correlation" (1 - Pearson's r), "cosine", "euclidean", or with `runs` "crossnobis".
    noise : str
        What the patterns are normalised by: "none", "diagonal" (each vertex's noise) or "full" (its covariance).
    residuals : sequence of (n_volumes, n_vertices) arrays, optional
        Each subject's noise. Without them, it comes from the repeats over `runs`.
    scheduler : str, optional
        The address of a Dask cluster to run on.
    memory_gb : float, optional
        The memory for the blocks of searchlights in progress. On a cluster, it is for each block.
    workers : int, optional
        How many blocks run at once.
    cache : Path or str, optional
        A folder that keeps finished blocks, so that an interrupted run resumes.

    Returns
    -------
    SearchlightResult
        `r`, `p`, `q` and `p_fwe` are models × centres, and `alpha` is the reliability at each centre. With
        `individual`, `r_individual` is subjects × models × centres, and `p_participants_fwe` is models × centres,
        corrected over both.
    """
    values = np.asarray(patterns)
    ids = [str(stimulus) for stimulus in stimuli]
    if values.ndim != 3 or values.shape[1] != len(ids) or not len(values):
        shape = " × ".join(map(str, values.shape))
        message = f"`patterns` is {shape}, but must be subjects × {len(ids)} stimuli × vertices."
        if values.shape[2:] == (len(ids),):
            message += " It looks transposed: swap its last two axes."
        raise UserError(message)
    sets = as_sets(models)
    if isinstance(models, RDMs):
        unknown = sorted(set(ids) - set(models.stimuli))
        if unknown:
            raise UserError(
                f"The models lack the stimuli {listing(unknown)}. Use the same ids, or leave those patterns out."
            )
    shared = [sorted(set(ids) & set(rdms.stimuli)) for rdms in sets]
    if not sets or min(map(len, shared)) < 3 or any(rdms.labels != sets[0].labels for rdms in sets):
        raise UserError("Each set of models needs the same labels, and three or more of the patterns' stimuli.")
    members = checked_neighborhoods(neighborhoods, values.shape[2])
    prepared = patterns_of_arrays(values, ids, runs=runs, distance=distance, noise=noise, residuals=residuals)
    by_set = [prepared.of_stimuli(of_set) for of_set in shared]
    runner = Runner(device, scheduler, memory_gb, workers, Path(cache) if cache else None)
    return compute_maps(by_set, members, sets, permutations, seed, runner, "Searchlights", individual=individual)


def checked_neighborhoods(neighborhoods: Sequence[ArrayLike], n_vertices: int) -> list[np.ndarray]:
    """Return a user's neighbourhoods as arrays of indices, and refuse any that names no vertex of `n_vertices`."""
    members = [np.asarray(vertices) for vertices in neighborhoods]
    if not members:
        raise UserError("`neighborhoods` is empty. Give an array of vertex indices for each centre.")
    for centre, vertices in enumerate(members):
        if vertices.size and (
            vertices.ndim != 1 or vertices.dtype.kind not in "iu" or vertices.min() < 0 or vertices.max() >= n_vertices
        ):
            raise UserError(
                f"Neighbourhood {centre} must list whole numbers from 0 to {n_vertices - 1}, since the patterns have "
                f"{n_vertices} vertices. Check that both come from the same mesh and mask."
            )
    return [vertices.astype(np.intp).ravel() for vertices in members]
