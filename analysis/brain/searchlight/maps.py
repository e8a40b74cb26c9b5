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
from analysis.rdm import RDMs, mean_of_present, pair_count, to_square
from analysis.stats.p_values import TIE, family_wise_p, p_of_count
from analysis.stats.resampling import ShuffledPairs, shuffles

SHUFFLES_AT_ONCE = 256
LARGEST_BLOCK = 20_000
# Without shuffles, a larger block gains nothing, and a small one loses little when a run is interrupted.
PLAIN_BLOCK_BYTES = 2.6e8


@dataclass
class SearchlightResult:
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
    stimuli: list[list[str]]  # of each set
    layers: list[list[UnitLayers]]  # of each set
    widening: np.ndarray  # sets × models: what the shuffled correlations are multiplied by
    n_models: int
    permutations: int
    seed: int

    @cached_property
    def digest(self) -> str:
        return digest_of("maps", self.stimuli, self.n_models, self.permutations, self.seed, self.widening, self.layers)

    def block_size(self, memory: float) -> int:
        pairs = sum(pair_count(len(stimuli)) for stimuli in self.stimuli)
        copies = 1 + any(group.present is not None for groups in self.layers for group in groups)
        if not self.permutations:
            return min(LARGEST_BLOCK, int(min(memory, max(PLAIN_BLOCK_BYTES, memory / 8)) / (4 * pairs * copies)))
        # Each block makes its own shuffled models, which pays only if the block is large.
        centres = memory / (4 * (pairs * copies + 4 * self.permutations))
        return int(min(LARGEST_BLOCK, max(centres - SHUFFLES_AT_ONCE, centres / 2), max(2000, 2e8 / pairs / 8)))

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        features = len(sets[0].usable) * max(1, len(neighborhoods[0]))
        share = features / (features + self.permutations * self.n_models) / len(sets)  # of the arithmetic
        rdms = [group_rdms(arrays, patterns, neighborhoods, lambda done: tick(done * share)) for patterns in sets]
        r = np.full((len(sets), self.n_models, len(neighborhoods)), np.nan)
        for index, (own, groups) in enumerate(zip(rdms, self.layers, strict=True)):
            for group in groups:
                products = own.values @ arrays.put(group.unit).T
                r[index, group.rows] = arrays.get(products / lengths_over(arrays, own, group.present)).T
        result = {"r": mean_of_present(r).clip(-1, 1), "alpha": mean_of_present(np.array([own.alpha for own in rdms]))}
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
        """Test one model's map, whose r in each set is given. Sets are shuffled within themselves."""
        xp, counted = arrays.xp, ~np.isnan(r)
        null = arrays.empty(r.shape[1], self.permutations)
        null[:] = 0
        for own, groups, own_orders, weight in zip(
            rdms, self.layers, orders, self.widening[:, [model]] * counted / counted.sum(0).clip(1), strict=True
        ):
            for group in (group for group in groups if model in group.rows):
                _add_shuffled(
                    arrays, own, group.unit[group.rows == model][0], group.present, own_orders, weight, null, tick
                )
        observed = mean_of_present(r) - TIE
        reached = arrays.get((null >= arrays.put(observed, xp.float32)[:, None]).sum(-1))
        # The observed order counts as one of the shuffles, or it alone could be an outlier of its SD.
        unshuffled = arrays.put(np.nan_to_num(observed), xp.float32)
        total, squares = null.sum(-1) + unshuffled, xp.linalg.vecdot(null, null) + unshuffled**2
        variance = (squares - total**2 / (1 + self.permutations)) / self.permutations
        varies = variance > TIE**2
        spread = xp.sqrt(xp.where(varies, variance, xp.nan))
        null /= spread[:, None]
        null[~varies] = -xp.inf
        return {"reached": reached, "z": observed / arrays.get(spread), "peaks": arrays.get(xp.amax(null, 0))}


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
    """Add `weight` times each centre's r with each shuffle of one model to `null`."""
    xp, n = arrays.xp, orders.shape[1]
    first, second = (arrays.put(side) for side in np.triu_indices(n, 1))
    models = [arrays.put(to_square(values, n).ravel()) for values in (unit, present) if values is not None]
    squares = None if present is None else rdms.values**2
    size = min(len(orders), len(null) + 16, max(SHUFFLES_AT_ONCE, arrays.batch_values // len(unit)))
    step = max(1, arrays.batch_values // 4 // len(unit))
    buffers = [arrays.empty(size, len(unit)) for _ in models]
    for start in range(0, len(orders), size):
        batch = orders[start : start + size]
        shuffled = [buffer[: len(batch)] for buffer in buffers]
        for row in range(0, len(batch), step):
            index = ShuffledPairs(batch[row : row + step], axis=1, take=arrays.take).cells(first, second)
            for model, out in zip(models, shuffled, strict=True):
                arrays.take(model, index.reshape(-1), 0, out[row : row + step].reshape(-1))
        # A model's missing pairs move with its stimuli.
        lengths = lengths_over(arrays, rdms, None if present is None else shuffled[1], squares)
        r = rdms.values @ shuffled[0].T
        r *= xp.nan_to_num(arrays.put(weight[:, None], xp.float32) / lengths)
        null[:, start : start + size] += r
        tick(len(batch))


def false_discovery_rate(p: np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg's adjusted p over the values that are not NaN."""
    from scipy.stats import false_discovery_control  # slow to import

    q, tested = p.copy(), ~np.isnan(p)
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
    """Map models over sets of stimuli, given as one `Patterns` and one `RDMs` for each, and average the sets."""
    labels = models[0].labels
    layers, widening = [], np.ones((len(sets), len(labels)))
    for index, (patterns, rdms) in enumerate(zip(sets, models, strict=True)):
        matching, widening[index] = patterns.matching(rdms)
        layers.append(prepare_layers(matching))
    job = MapJob([patterns.stimuli for patterns in sets], layers, widening, len(labels), permutations, seed)
    r, p, q, p_fwe, z = (np.full((len(labels), len(neighborhoods)), np.nan) for _ in range(5))
    alpha, peaks = np.full(len(neighborhoods), np.nan), np.full((len(labels), permutations), -np.inf)
    for centres, block in run_searchlights(runner, job, sets, neighborhoods, title):
        r[:, centres], alpha[centres] = block["r"], block["alpha"]
        if "reached" in block:
            p[:, centres] = p_of_count(block["reached"], permutations)
            z[:, centres] = block["z"]
            peaks = np.maximum(peaks, block["peaks"])
    p[np.isnan(r)] = np.nan
    for model in range(len(labels) if permutations else 0):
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

    `patterns` is subjects × stimuli × vertices, and `neighborhoods` has an array of vertex indices for each
    centre. NaN and constant vertices are missing. A subject counts at a centre where three or more vertices
    are left, and a centre with no subject is NaN.

    `models` are matched by stimulus id. With a sequence, each RDMs is one set of stimuli: results are computed
    within each and averaged. `scheduler` is a Dask cluster's address, and `cache` a folder to resume from.
    """
    values, ids = np.asarray(patterns), [str(stimulus) for stimulus in stimuli]
    if values.ndim != 3 or values.shape[1] != len(ids) or not len(values):
        raise UserError(
            f"`patterns` is {' × '.join(map(str, values.shape))}, but must be subjects × {len(ids)} stimuli × vertices."
            + (" It looks transposed: swap its last two axes." if values.shape[2:] == (len(ids),) else "")
        )
    sets = [models] if isinstance(models, RDMs) else list(models)
    if isinstance(models, RDMs) and (unknown := sorted(set(ids) - set(models.stimuli))):
        raise UserError(
            f"The models lack the stimuli {listing(unknown)}. Use the same ids, or leave those patterns out."
        )
    shared = [sorted(set(ids) & set(rdms.stimuli)) for rdms in sets]
    if not sets or min(map(len, shared)) < 3 or any(rdms.labels != sets[0].labels for rdms in sets):
        raise UserError("Each set of models needs the same labels, and three or more of the patterns' stimuli.")
    members = checked_neighborhoods(neighborhoods, values.shape[2])
    prepared = gather_patterns(
        lambda s: (values[s], ids, f"`patterns`, subject {s}"), len(values), ids, values.shape[2]
    )
    runner = Runner(device, scheduler, memory_gb, workers, Path(cache) if cache else None)
    return compute_maps(
        [prepared.of_stimuli(own) for own in shared], members, sets, permutations, seed, runner, "Searchlights"
    )


def checked_neighborhoods(neighborhoods: Sequence[ArrayLike], n_vertices: int) -> list[np.ndarray]:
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
