"""A region's mean r, with its shuffles and resamples, at a few times the cost of its maps.

The mean of the centres' r is linear in their standardised RDMs. So those are averaged once, and that one RDM
is shuffled. A resample is a weight on each pair: each centre's weighted SD is a product with the weights, and
the centres are averaged, each over its own SD, before the layers come in.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from analysis.brain.any_distance import group_rdms_of, summed_subject_rdms_of
from analysis.brain.blocks import BlockJob, Neighborhoods, run_searchlights
from analysis.brain.patterns import Patterns
from analysis.brain.searchlight.layers import UnitLayers, lengths_over, prepare_layers, weighted_moments
from analysis.brain.whole_regions import labelled_rdms
from analysis.compute.cache import Result
from analysis.compute.devices import Array, NumpyArrays
from analysis.compute.digests import digest_of
from analysis.compute.progress import Tick
from analysis.compute.runner import Runner
from analysis.rdm import RDMs, mean_of_present, pair_count, to_square
from analysis.stats.resampling import ShuffledPairs, observed_and_shuffles, pair_weights, resamples

RESAMPLE_VALUES = 2**25
SHUFFLE_VALUES = 2**22
MAX_BLOCK = 2000

Regions = Mapping[str, np.ndarray]  # flags over the centres, each with at least one


def _weights(arrays: NumpyArrays, counts: np.ndarray, present: np.ndarray | None) -> Iterator[Array]:
    """Yield resamples × pairs in batches."""
    first, second = (arrays.put(side) for side in np.triu_indices(counts.shape[1], 1))
    size = max(16, RESAMPLE_VALUES // len(first))
    for start in range(0, len(counts), size):
        batch = arrays.put(counts[start : start + size], arrays.xp.float32)
        weights = pair_weights(batch, first, second, axis=1, take=arrays.take)
        if present is not None:
            weights *= arrays.put(present)
        yield weights


@dataclass
class SumJob:
    """Sums over a block's centres, for one set of stimuli. The keys end in the number of a group of layers."""

    groups: list[UnitLayers]
    counts: np.ndarray  # resamples × stimuli

    @cached_property
    def digest(self) -> str:
        """What the result depends on, beside the data and the neighbourhoods."""
        return digest_of("region", self.counts, self.groups)

    def block_size(self, memory: float) -> int:
        """Return how many centres fit in a block of `memory` bytes."""
        spare = max(memory - 12 * RESAMPLE_VALUES, memory / 2)
        return min(MAX_BLOCK, int(spare / (8 * pair_count(self.counts.shape[1]) + 20 * len(self.counts))))

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        """Return the sum of the `unit` RDMs, how many `centres` have one, and the `resampled` sums."""
        xp = arrays.xp
        share = 1 / (1 + 3 * len(self.groups) * len(self.counts) / 1000)  # of the work, that the RDMs take
        rdms = group_rdms_of(arrays, sets[0], neighborhoods, lambda done: tick(done * share))
        squares = rdms.values**2  # centres × pairs
        result = {}
        for number, group in enumerate(self.groups):
            scale = xp.nan_to_num(1 / lengths_over(arrays, rdms, group.present, squares)[:, 0])  # centres
            result[f"unit{number}"] = arrays.get(scale @ rdms.values)
            result[f"centres{number}"] = arrays.get((scale > 0).sum())
            unit = arrays.put(group.unit)  # layers × pairs
            parts = [np.empty((0, 2 + len(group.rows)))]
            for weights in _weights(arrays, self.counts, group.present):
                mean, sd = weighted_moments(arrays, rdms.values, squares, weights)  # centres × resamples
                scale = xp.nan_to_num(1 / sd)
                summed = scale.T @ rdms.values  # resamples × pairs
                summed *= weights
                products = summed @ unit.T / weights.sum(-1).clip(1)[:, None]  # resamples × layers
                columns = (scale > 0).sum(0), (mean * scale).sum(0), products
                parts.append(np.column_stack([arrays.get(column) for column in columns]))
                tick((1 - share) * len(neighborhoods) * len(weights) / len(self.counts) / len(self.groups))
            result[f"resampled{number}"] = np.concatenate(parts)  # columns: centres, their means, each layer's product
        return result


class SubjectJob:
    """Each subject's RDMs, summed over a block's centres."""

    digest = "subjects"

    def block_size(self, memory: float) -> int:
        """Return how many centres a block has. The sums take no memory for each."""
        return MAX_BLOCK

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        """Return the block's `summed_subject_rdms_of`."""
        return summed_subject_rdms_of(arrays, sets[0], neighborhoods, tick)


@dataclass
class RegionRDMs:
    """What a region's searchlights give for each subject."""

    subjects: RDMs  # each one's mean over those of the region's centres at which they are usable
    searchlight_sd: np.ndarray  # subjects: the typical SD of one searchlight's RDM


def parts_of(regions: Regions) -> Iterator[tuple[list[str], np.ndarray]]:
    """Split the centres by the regions that they lie in, and yield the names of those and flags over the centres."""
    memberships, part_of = np.unique(np.array(list(regions.values())).T, axis=0, return_inverse=True)
    for part, membership in enumerate(memberships):
        if membership.any():
            yield list(compress(regions, membership)), part_of == part


def _region_totals(
    job: BlockJob, patterns: Patterns, neighborhoods: Neighborhoods, regions: Regions, runner: Runner, title: str
) -> dict[str, Result]:
    """Sum a job over each region. Centres that lie in several regions are computed once."""
    totals: dict[str, Result] = {name: {} for name in regions}
    for names, centres in parts_of(regions):
        members = list(compress(neighborhoods, centres))
        for _, block in run_searchlights(runner, job, [patterns], members, f"{title}, {' & '.join(names)}"):
            for name in names:
                totals[name] = {key: totals[name].get(key, 0) + values.astype(float) for key, values in block.items()}
    return totals


def region_rdms(
    patterns: Patterns, neighborhoods: Neighborhoods, regions: Regions, subjects: Sequence[str], runner: Runner
) -> dict[str, RegionRDMs]:
    """Average each subject's RDMs over the searchlights of each region.

    Parameters
    ----------
    patterns : Patterns
        If they have an order of trials, its effect is removed.
    neighborhoods : sequence of arrays
    regions : mapping of name to (n_centres,) flags
    subjects : sequence of str
        The labels of the RDMs.
    runner : Runner

    Returns
    -------
    dict of RegionRDMs, by region
    """
    rdms = {}
    for name, total in _region_totals(SubjectJob(), patterns, neighborhoods, regions, runner, "RDMs").items():
        usable = total["counts"] > 0
        counts = total["counts"][usable]
        values = total["sums"][usable] / counts[:, None]  # subjects × pairs
        means = labelled_rdms(patterns, values, list(compress(subjects, usable)))
        rdms[name] = RegionRDMs(means, np.sqrt(total["variances"][usable].clip(0) / counts))
    return rdms


def region_draws(
    sets: Sequence[Patterns],
    neighborhoods: Neighborhoods,
    regions: Regions,
    models: Sequence[RDMs],
    permutations: int,
    bootstraps: int,
    seed: int,
    runner: Runner,
) -> dict[str, np.ndarray]:
    """Compute each region's mean r with each model, and its shuffles and resamples.

    Parameters
    ----------
    sets : sequence of Patterns
        One for each set of stimuli. The sets are averaged.
    neighborhoods : sequence of arrays
    regions : mapping of name to (n_centres,) flags
    models : sequence of RDMs
        The same models in each set.
    permutations, bootstraps, seed : int
    runner : Runner

    Returns
    -------
    dict of (1 + permutations + bootstraps, n_models) arrays, by region
        The observed r, then the shuffles, then the resamples.
    """
    draws = np.full((len(sets), len(regions), 1 + permutations + bootstraps, len(models[0])), np.nan)
    for of_set, patterns, rdms in zip(draws, sets, models, strict=True):
        matching, widening = patterns.matching(rdms)
        job = SumJob(prepare_layers(matching), resamples(patterns.stimuli, bootstraps, seed))
        orders = observed_and_shuffles(patterns.stimuli, permutations, seed)
        totals = _region_totals(job, patterns, neighborhoods, regions, runner, "Regions") if job.groups else {}
        for number, group in enumerate(job.groups):
            layer_mean, layer_sd = _layer_moments(group, job.counts)
            for region, total in zip(of_set, totals.values(), strict=True):
                if not total[f"centres{number}"]:
                    continue
                mean_rdm = total[f"unit{number}"] / total[f"centres{number}"]
                region[: len(orders), group.rows] = _shuffled_products(mean_rdm, group.unit, orders)
                centres, means, products = np.split(total[f"resampled{number}"], [1, 2], axis=1)
                resampled = (products - means * layer_mean) / layer_sd / np.where(centres, centres, np.nan)
                region[len(orders) :, group.rows] = resampled
        of_set[:, 1 : len(orders)] *= widening
    return dict(zip(regions, mean_of_present(draws), strict=True))


def _layer_moments(group: UnitLayers, counts: np.ndarray) -> np.ndarray:
    """Return 2 × resamples × layers: each layer's mean and SD in each resample."""
    arrays = NumpyArrays()
    squares = group.unit**2
    parts = [weighted_moments(arrays, group.unit, squares, w) for w in _weights(arrays, counts, group.present)]
    return np.concatenate([np.empty((2, len(group.rows), 0)), *parts], axis=2).mT


def _shuffled_products(rdm: np.ndarray, unit: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """Return orders × layers: the product of one shuffled RDM with each row of layers × pairs."""
    n_stimuli = orders.shape[1]
    square = to_square(rdm.astype(np.float32), n_stimuli).ravel()
    first, second = np.triu_indices(n_stimuli, 1)
    batches = np.array_split(orders, math.ceil(len(orders) / max(16, SHUFFLE_VALUES // len(rdm))))
    products = [square.take(ShuffledPairs(batch, axis=1).cells(first, second)) @ unit.T for batch in batches]
    return np.concatenate(products)
