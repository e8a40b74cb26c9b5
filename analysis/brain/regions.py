"""A region's mean r, with its shuffles and resamples, at a few times the cost of its maps.

The mean of the centres' r is linear in their standardised RDMs. So those are averaged once, and that one RDM
is shuffled. A resample is a weight on each pair: each centre's weighted SD is a product with the weights, and
the centres are averaged, each over its own SD, before the layers come in.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.brain.blocks import Neighborhoods, Result, Runner
from analysis.brain.kernel import Tick, group_rdms, summed_subject_rdms
from analysis.brain.layers import Layers, lengths_over, prepare_layers, weighted_moments
from analysis.brain.patterns import Patterns, digest_of
from analysis.devices import Array, NumpyArrays
from analysis.rdm import RDMs, mean_of_present, pair_count
from analysis.stats.correlation import Models, resamples, shuffled_correlations, shuffles, standardize

RESAMPLE_VALUES = 2**25
LARGEST_BLOCK = 2000


def _weights(arrays: NumpyArrays, counts: np.ndarray, present: np.ndarray | None) -> Iterator[Array]:
    """Yield resamples × pairs in batches."""
    first, second = (arrays.put(side) for side in np.triu_indices(counts.shape[1], 1))
    size = max(16, RESAMPLE_VALUES // len(first))
    for start in range(0, len(counts), size):
        batch = arrays.put(counts[start : start + size], arrays.xp.float32)
        weights = arrays.take(batch, first, 1)
        weights *= arrays.take(batch, second, 1)
        if present is not None:
            weights *= arrays.put(present)
        yield weights


@dataclass
class SumJob:
    """Sums over a block's centres, for one set of stimuli. The keys end in the number of a group of layers."""

    groups: list[Layers]
    counts: np.ndarray  # resamples × stimuli

    @cached_property
    def digest(self) -> str:
        return digest_of("region", self.counts, *(part for group in self.groups for part in vars(group).values()))

    def block_size(self, memory: float) -> int:
        spare = max(memory - 12 * RESAMPLE_VALUES, memory / 2)
        return min(LARGEST_BLOCK, int(spare / (8 * pair_count(self.counts.shape[1]) + 20 * len(self.counts))))

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        xp, share = arrays.xp, 1 / (1 + 3 * len(self.groups) * len(self.counts) / 1000)
        rdms = group_rdms(arrays, sets[0], neighborhoods, lambda done: tick(done * share))
        squares, result = rdms.values**2, {}
        for number, group in enumerate(self.groups):
            scale = xp.nan_to_num(1 / lengths_over(arrays, rdms, group.present, squares)[:, 0])
            result[f"unit{number}"] = arrays.get(scale @ rdms.values)
            result[f"centres{number}"] = arrays.get((scale > 0).sum())
            parts, unit = [np.empty((0, 2 + len(group.rows)))], arrays.put(group.unit)
            for weights in _weights(arrays, self.counts, group.present):
                mean, spread = weighted_moments(arrays, rdms.values, squares, weights)
                scale = xp.nan_to_num(1 / spread)
                summed = scale.T @ rdms.values
                summed *= weights
                columns = (scale > 0).sum(0), (mean * scale).sum(0), summed @ unit.T / weights.sum(-1).clip(1)[:, None]
                parts.append(np.column_stack([arrays.get(column) for column in columns]))
                tick((1 - share) * len(neighborhoods) * len(weights) / len(self.counts) / len(self.groups))
            result[f"resampled{number}"] = np.concatenate(parts)  # columns: centres, their means, each layer's product
        return result


class SubjectJob:
    digest = "subjects"

    def block_size(self, memory: float) -> int:
        return LARGEST_BLOCK

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        sums, counts = summed_subject_rdms(arrays, sets[0], neighborhoods, tick)
        return {"sums": sums.astype(np.float32), "counts": counts}


def _total(blocks: Iterator[tuple[np.ndarray, Result]]) -> Result:
    total: Result = {}
    for _, block in blocks:
        total = {name: total.get(name, 0) + values.astype(float) for name, values in block.items()}
    return total


def region_rdms(
    patterns: Patterns, neighborhoods: Neighborhoods, subjects: Sequence[str], runner: Runner, title: str
) -> RDMs:
    """Return each subject's mean RDM over the centres at which they are usable."""
    total = _total(runner.run(SubjectJob(), [patterns], neighborhoods, title))
    return RDMs(total["sums"] / np.where(total["counts"], total["counts"], np.nan)[:, None], patterns.stimuli, subjects)


class RegionStatistics:
    """Holds what all regions share for one scope: its models, shuffles and resamples."""

    def __init__(
        self, sets: Sequence[Patterns], models: Sequence[RDMs], permutations: int, bootstraps: int, seed: int
    ) -> None:
        self.sets, self.n_models = sets, len(models[0])
        self.orders = [shuffles(patterns.stimuli, permutations, seed) for patterns in sets]
        self.jobs = [
            SumJob(prepare_layers(rdms.over(patterns.stimuli)), resamples(patterns.stimuli, bootstraps, seed))
            for patterns, rdms in zip(sets, models, strict=True)
        ]
        self.moments = [[self._layer_moments(group, job.counts) for group in job.groups] for job in self.jobs]

    @staticmethod
    def _layer_moments(group: Layers, counts: np.ndarray) -> np.ndarray:
        """Return 2 × resamples × layers: each layer's mean and SD in each resample."""
        arrays, squares = NumpyArrays(), group.unit**2
        parts = [weighted_moments(arrays, group.unit, squares, w) for w in _weights(arrays, counts, group.present)]
        return np.concatenate([np.empty((2, len(group.rows), 0)), *parts], axis=2).mT

    def draws(
        self, neighborhoods: Neighborhoods, runner: Runner, title: str
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the region's mean r for each model: as observed, in each shuffle, and in each resample."""
        n_shuffles, n_resamples = len(self.orders[0]), len(self.jobs[0].counts)
        draws = np.full((len(self.sets), 1 + n_shuffles + n_resamples, self.n_models), np.nan)
        for own, patterns, job, orders, moments in zip(
            draws, self.sets, self.jobs, self.orders, self.moments, strict=True
        ):
            total = _total(runner.run(job, [patterns], neighborhoods, title)) if job.groups else {}
            for number, (group, (layer_mean, layer_sd)) in enumerate(zip(job.groups, moments, strict=True)):
                if not total[f"centres{number}"]:
                    continue
                missing = np.zeros(group.unit.shape[1], bool) if group.present is None else group.present == 0
                mean_rdm = np.where(missing, np.nan, total[f"unit{number}"] / total[f"centres{number}"])
                length = np.nanstd(mean_rdm) * np.sqrt((~missing).sum())  # under 1, as far as the centres differ
                every_order = np.vstack([np.arange(orders.shape[1]), orders])
                models = Models(np.where(missing, np.nan, group.unit.astype(float)))
                own[: 1 + n_shuffles, group.rows] = length * shuffled_correlations(
                    standardize(mean_rdm), models, every_order
                )
                centres, means, products = np.split(total[f"resampled{number}"], [1, 2], axis=1)
                own[1 + n_shuffles :, group.rows] = (
                    (products - means * layer_mean) / layer_sd / np.where(centres, centres, np.nan)
                )
        mean = mean_of_present(draws)
        return mean[0], mean[1 : 1 + n_shuffles], mean[1 + n_shuffles :]
