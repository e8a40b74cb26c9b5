"""Maps of r and alpha, and their permutation tests."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from analysis.brain.blocks import Neighborhoods, run_searchlights
from analysis.brain.patterns import Patterns, gather_patterns
from analysis.brain.searchlight.kernel import GroupRDMs, group_rdms
from analysis.brain.searchlight.layers import UnitLayers, lengths_over, prepare_layers
from analysis.compute.cache import Result
from analysis.compute.devices import Array, NumpyArrays
from analysis.compute.digests import digest_of
from analysis.compute.progress import Tick
from analysis.compute.runner import Runner
from analysis.errors import UserError, listing
from analysis.rdm import RDMs, as_sets, mean_of_present, pair_count, to_square
from analysis.stats.p_values import TIE, family_wise_p, p_of_count
from analysis.stats.resampling import ShuffledPairs, shuffles

SHUFFLES_AT_ONCE = 256
MAX_BLOCK = 20_000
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


@dataclass
class MapJob:
    """A block's r with each model and its alpha, averaged over the sets, and what its shuffles give."""

    stimuli: list[list[str]]  # of each set
    layers: list[list[UnitLayers]]  # of each set
    widening: np.ndarray  # sets × models: what the shuffled correlations are multiplied by
    n_models: int
    permutations: int
    seed: int

    @cached_property
    def digest(self) -> str:
        """What the result depends on, beside the data and the neighbourhoods."""
        return digest_of("maps", self.stimuli, self.n_models, self.permutations, self.seed, self.widening, self.layers)

    def block_size(self, memory: float) -> int:
        """Return how many centres fit in a block of `memory` bytes."""
        pairs = sum(pair_count(len(stimuli)) for stimuli in self.stimuli)
        has_gaps = any(group.present is not None for groups in self.layers for group in groups)
        copies = 2 if has_gaps else 1  # a model with gaps needs the squares of the RDMs too
        if not self.permutations:
            return min(MAX_BLOCK, int(min(memory, max(PLAIN_BLOCK_BYTES, memory / 8)) / (4 * pairs * copies)))
        # Each block makes its own shuffled models, which pays only if the block is large.
        centres = memory / (4 * (pairs * copies + 4 * self.permutations))
        return int(min(MAX_BLOCK, max(centres - SHUFFLES_AT_ONCE, centres / 2), max(2000, 2e8 / pairs / 8)))

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        """Return `r` and `alpha`, and with shuffles each model's `reached`, `z` and `peaks`."""
        features = len(sets[0].usable) * max(1, len(neighborhoods[0]))
        share = features / (features + self.permutations * self.n_models) / len(sets)  # of the arithmetic
        rdms = [group_rdms(arrays, patterns, neighborhoods, lambda done: tick(done * share)) for patterns in sets]
        r = np.full((len(sets), self.n_models, len(neighborhoods)), np.nan)
        for index, (of_set, groups) in enumerate(zip(rdms, self.layers, strict=True)):
            for group in groups:
                products = of_set.values @ arrays.put(group.unit).T
                r[index, group.rows] = arrays.get(products / lengths_over(arrays, of_set, group.present)).T
        alpha = mean_of_present(np.array([of_set.alpha for of_set in rdms]))
        result = {"r": mean_of_present(r).clip(-1, 1), "alpha": alpha}
        if self.permutations and self.n_models:
            step = (1 - share * len(sets)) * len(neighborhoods) / (self.n_models * len(sets) * self.permutations)
            orders = [arrays.put(shuffles(stimuli, self.permutations, self.seed)) for stimuli in self.stimuli]
            tests = [
                self._test(arrays, rdms, orders, model, r[:, model], lambda done: tick(done * step))
                for model in range(self.n_models)
            ]
            result |= {name: np.array([test[name] for test in tests]) for name in tests[0]}
        return result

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
                    _add_shuffled(arrays, rdms[index], unit, group.present, orders[index], weights[index], null, tick)
        return _scores_on_device(arrays, mean_of_present(r), null)


def _scores_on_device(arrays: NumpyArrays, r: np.ndarray, null: Array) -> Result:
    """Count the shuffles that reach each centre's `r`, and give its `z` and the shuffles' `peaks`.

    This is `p_values.shuffle_scores` for a `null` of centres × shuffles that is too large to copy or to fetch from a
    GPU, and which is overwritten.
    """
    xp = arrays.xp
    n_shuffles = null.shape[1]
    observed = r - TIE
    reached = arrays.get((null >= arrays.put(observed, xp.float32)[:, None]).sum(-1))
    unshuffled = arrays.put(np.nan_to_num(observed), xp.float32)  # it counts as one of the shuffles
    total = null.sum(-1) + unshuffled
    squares = xp.linalg.vecdot(null, null) + unshuffled**2
    variance = (squares - total**2 / (1 + n_shuffles)) / n_shuffles
    varies = variance > TIE**2
    sd = xp.sqrt(xp.where(varies, variance, xp.nan))
    null /= sd[:, None]
    null[~varies] = -xp.inf
    return {"reached": reached, "z": observed / arrays.get(sd), "peaks": arrays.get(xp.amax(null, 0))}


def _add_shuffled(
    arrays: NumpyArrays,
    rdms: GroupRDMs,
    unit: np.ndarray,
    present: np.ndarray | None,
    orders: Array,
    weight: np.ndarray,
    null: Array,
    tick: Tick,
) -> None:
    """Add `weight` times each centre's r with each shuffle of one model to `null`, which is centres × shuffles.

    `unit` and `present` are the model's row of `UnitLayers`, and `orders` is shuffles × stimuli.
    """
    xp = arrays.xp
    n = orders.shape[1]
    first, second = (arrays.put(side) for side in np.triu_indices(n, 1))
    models = [arrays.put(to_square(values, n).ravel()) for values in (unit, present) if values is not None]
    squares = None if present is None else rdms.values**2
    size = min(len(orders), len(null) + 16, max(SHUFFLES_AT_ONCE, arrays.batch_values // len(unit)))
    step = max(1, arrays.batch_values // 4 // len(unit))
    buffers = [arrays.empty(size, len(unit)) for _ in models]  # shuffles × pairs
    for start in range(0, len(orders), size):
        batch = orders[start : start + size]
        shuffled = [buffer[: len(batch)] for buffer in buffers]
        for row in range(0, len(batch), step):
            index = ShuffledPairs(batch[row : row + step], axis=1, take=arrays.take).cells(first, second)
            for model, out in zip(models, shuffled, strict=True):
                arrays.take(model, index.reshape(-1), 0, out[row : row + step].reshape(-1))
        # A model's missing pairs move with its stimuli.
        lengths = lengths_over(arrays, rdms, None if present is None else shuffled[1], squares)
        r = rdms.values @ shuffled[0].T  # centres × shuffles
        r *= xp.nan_to_num(arrays.put(weight[:, None], xp.float32) / lengths)
        null[:, start : start + size] += r
        tick(len(batch))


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


def compute_maps(
    sets: Sequence[Patterns],
    neighborhoods: Neighborhoods,
    models: Sequence[RDMs],
    permutations: int,
    seed: int,
    runner: Runner,
    title: str,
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

    Returns
    -------
    SearchlightResult
    """
    labels = models[0].labels
    layers = []
    widening = np.ones((len(sets), len(labels)))
    for index, (patterns, rdms) in enumerate(zip(sets, models, strict=True)):
        matching, widening[index] = patterns.matching(rdms)
        layers.append(prepare_layers(matching))
    job = MapJob([patterns.stimuli for patterns in sets], layers, widening, len(labels), permutations, seed)
    r, p, q, p_fwe, z = (np.full((len(labels), len(neighborhoods)), np.nan) for _ in range(5))
    alpha = np.full(len(neighborhoods), np.nan)
    peaks = np.full((len(labels), permutations), -np.inf)
    for centres, block in run_searchlights(runner, job, sets, neighborhoods, title):
        r[:, centres] = block["r"]
        alpha[centres] = block["alpha"]
        if "reached" in block:
            p[:, centres] = p_of_count(block["reached"], permutations)
            z[:, centres] = block["z"]
            peaks = np.maximum(peaks, block["peaks"])
    p[np.isnan(r)] = np.nan
    if permutations:
        for model in range(len(labels)):
            q[model] = false_discovery_rate(p[model])
            p_fwe[model] = family_wise_p(p[model], np.nan_to_num(z[model], nan=-np.inf), peaks[model])
    return SearchlightResult(r, alpha, p, q, p_fwe, labels, z, peaks)


def searchlight_rsa(
    patterns: ArrayLike,
    stimuli: Sequence[str],
    neighborhoods: Sequence[ArrayLike],
    models: RDMs | Sequence[RDMs],
    permutations: int = 0,
    seed: int = 0,
    device: str = "auto",
    *,
    scheduler: str | None = None,
    memory_gb: float | None = None,
    workers: int | None = None,
    cache: Path | str | None = None,
) -> SearchlightResult:
    """Correlate the subjects' mean RDM (1 - Pearson's r) in each neighbourhood with each model.

    Parameters
    ----------
    patterns : (n_subjects, n_stimuli, n_vertices) array
        NaN and constant vertices are missing. A subject counts at a centre where three or more vertices are left, and
        a centre with no subject is NaN.
    stimuli : sequence of str
        The id of each of the patterns' stimuli.
    neighborhoods : sequence of arrays
        The vertex indices of each searchlight.
    models : RDMs, or a list with one for each set of stimuli
        They are matched by stimulus id. Results are computed within each set and averaged.
    permutations : int
        How often the stimuli are shuffled within their sets. With 0, the maps are not tested.
    seed : int
        Fixes the shuffles.
    device : str
        Where the arithmetic runs: "auto", "cpu" or a GPU, such as "cuda".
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
        `r`, `p`, `q` and `p_fwe` are models × centres, and `alpha` is the reliability at each centre.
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
    n_subjects, _, n_vertices = values.shape
    members = checked_neighborhoods(neighborhoods, n_vertices)
    prepared = gather_patterns(
        lambda subject: (values[subject], ids, f"`patterns`, subject {subject}"), n_subjects, ids, n_vertices
    )
    by_set = [prepared.of_stimuli(of_set) for of_set in shared]
    runner = Runner(device, scheduler, memory_gb, workers, Path(cache) if cache else None)
    return compute_maps(by_set, members, sets, permutations, seed, runner, "Searchlights")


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
