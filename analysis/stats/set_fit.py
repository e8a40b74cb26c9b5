"""Fit layers within one set of stimuli, in every draw: by a metric's fast path, or by its plain function."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from analysis.rdm import Block, mean_of_present, to_square
from analysis.stats.cells import Cell
from analysis.stats.correlation import standardize
from analysis.stats.cosines import Cosine, ends_of
from analysis.stats.drawn_sums import resampled, shuffled, shuffled_ratings
from analysis.stats.metrics import FastDraws, metric_named, similarities
from analysis.stats.ranks import ranks
from analysis.stats.resampling import ShuffledPairs, pair_weights, sample_sd
from analysis.stats.sums import ScoredLayers


@dataclass(frozen=True)
class StimulusDraws:
    """What is done to one set's stimuli. Each array has a column for each of them."""

    orders: np.ndarray  # shuffles × stimuli
    counts: np.ndarray  # resamples × stimuli: how often each is drawn
    folds: np.ndarray  # folds × stimuli: flags. A fold is a resample that draws each of its stimuli once.


@dataclass
class SetFit:
    """One set's values of a metric. Each array has a column for each layer."""

    group: np.ndarray  # 1 × layers
    individual: np.ndarray  # participants × layers
    left_out: np.ndarray  # jackknife groups × layers
    shuffles: np.ndarray  # (1 + shuffles) × layers; the first row is the order that was observed
    resamples: np.ndarray  # resamples × layers
    folds: np.ndarray  # folds × layers
    chance: np.ndarray | None = None  # participants × layers: `individual` over all shuffles, where that is not 0


def fit_set(cell: Cell, draws: StimulusDraws, metric: str) -> SetFit:
    """Compare a cell's RDMs with its layers, as observed and in each of the `draws`."""
    record = metric_named(metric)
    fast = record.fast_draws
    if record.cosine:
        fit = _fit_by_cosine(cell, draws, record.cosine)
    elif fast is None:
        fit = _fit_plainly(cell, draws, metric)
    elif fast.by_rank:
        fit = _fit_by_rank(cell, draws, metric, fast)
    else:
        fit = _fit_by_pearson(cell, draws)
    for values in vars(fit).values():
        if values is not None:
            values[:, np.isnan(fit.group[0])] = np.nan  # a layer with no r in this set has no draws in it
    return fit


def _fit_plainly(cell: Cell, draws: StimulusDraws, metric: str) -> SetFit:
    """Build the RDMs of each draw, and compare them."""
    n_stimuli, n_layers = len(cell.stimuli), len(cell.layers)
    first, second = np.triu_indices(n_stimuli, 1)
    square = to_square(cell.group[0], n_stimuli).ravel()

    null = np.empty((len(draws.orders), n_layers))
    for index, order in enumerate(draws.orders):
        cells = ShuffledPairs(order[None], axis=1).cells(first, second)  # 1 × pairs
        null[index] = similarities(square[cells], cell.layers, metric)[0]

    def in_resamples(counts: np.ndarray) -> np.ndarray:
        values = np.empty((len(counts), n_layers))
        for index, drawn in enumerate(counts.astype(int)):
            copies = pair_weights(drawn[None], first, second, axis=1)[0]  # of each pair
            values[index] = similarities(cell.group.repeat(copies, 1), cell.layers.repeat(copies, 1), metric)[0]
        return values

    r, individual, left_out = _observed(
        cell, lambda block: similarities(block.values, cell.layers[:, block.pairs], metric)
    )
    null = np.vstack([r, null * cell.widening])
    return SetFit(r, individual, left_out, null, in_resamples(draws.counts), in_resamples(draws.folds))


def _fit_by_pearson(cell: Cell, draws: StimulusDraws) -> SetFit:
    layers = ScoredLayers.standardized(cell.layers)

    def correlate(block: Block) -> np.ndarray:
        return layers.at(block.pairs).observed(standardize(block.values)).correlation()

    r, individual, left_out = _observed(cell, correlate)
    x = standardize(cell.group)[0]
    if cell.mean_ratings is None:
        null = shuffled(x, layers, draws.orders)
    else:
        null = shuffled_ratings(cell.mean_ratings, layers, draws.orders)
    resampled_r, folds = _resampled_r(x, layers, draws)
    return SetFit(r, individual, left_out, np.vstack([r, null * cell.widening]), resampled_r, folds)


def _fit_by_rank(cell: Cell, draws: StimulusDraws, metric: str, fast: FastDraws) -> SetFit:
    r, individual, left_out = _observed(
        cell, lambda block: similarities(block.values, cell.layers[:, block.pairs], metric)
    )
    group_ranks, layer_ranks = ranks(cell.group), ranks(cell.layers)
    x = standardize(group_ranks)[0]
    layers = ScoredLayers.standardized(layer_ranks)
    null = shuffled(x, layers, draws.orders)
    resampled_r, folds = _resampled_r(x, layers, draws)

    scale = fast.scale(group_ranks, layer_ranks) if fast.scale else np.ones(len(layers))
    null = scale * np.vstack([layers.observed(x[None]).correlation(), null * cell.widening])
    if fast.resampled_sd:
        scale = fast.resampled_sd(group_ranks, layer_ranks, draws.counts) / np.maximum(sample_sd(resampled_r), 1e-12)
    resampled_r = r + scale * (resampled_r - mean_of_present(resampled_r))
    return SetFit(r, individual, left_out, null, resampled_r, folds)


def _fit_by_cosine(cell: Cell, draws: StimulusDraws, cosine: Cosine) -> SetFit:
    """The shuffles, and the observed order among them, are each less their mean, so that a maximum treats all alike."""
    chances = []

    def compare(block: Block) -> np.ndarray:
        ends = ends_of(block, len(cell.stimuli))
        cosines, chance = cosine.table_and_chance(block.values, cell.layers[:, block.pairs], ends)
        chances.append(chance)
        return cosines

    r, individual, left_out = _observed(cell, compare)
    chance = np.vstack(chances)[1 : 1 + len(individual)]

    # A shuffle keeps an RDM's length and mean. What it changes is the covariance of one side with the other's dual.
    unit, duals = cosine.scaled(cell.group)[0], cosine.scaled(cell.layers)[1]
    x = standardize(unit)
    layers = ScoredLayers.standardized(duals)
    correlations = [layers.observed(x).correlation(), shuffled(x[0], layers, draws.orders) * cell.widening]
    null = np.vstack(correlations) * _sd(unit) * _sd(duals)

    in_resamples = cosine.resampled(cell.group[0], cell.layers, np.vstack([draws.counts, draws.folds]))
    resampled_r, folds = np.split(in_resamples, [len(draws.counts)])
    return SetFit(r, individual, left_out, null, resampled_r, folds, None if cosine.centred else chance)


def _sd(values: np.ndarray) -> np.ndarray:
    """Return the SD of each row over the pairs that it has."""
    return np.sqrt(mean_of_present((values - mean_of_present(values, 1)[:, None]) ** 2, 1))


def _observed(cell: Cell, compare: Callable[[Block], np.ndarray]) -> list[np.ndarray]:
    """Return the fits of the group, of each participant, and of the group without some of them."""

    def fits_of(blocks: Iterable[Block]) -> np.ndarray:
        return np.vstack([np.empty((0, len(cell.layers))), *map(compare, blocks)])

    return [compare(Block.of_rdm(cell.group[0])), fits_of(cell.individual), fits_of(cell.left_out)]


def _resampled_r(x: np.ndarray, layers: ScoredLayers, draws: StimulusDraws) -> list[np.ndarray]:
    """Return Pearson's r in the resamples, and in the folds."""
    return np.split(resampled(x, layers, np.vstack([draws.counts, draws.folds])), [len(draws.counts)])
