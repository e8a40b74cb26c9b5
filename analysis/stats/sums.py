"""The sums behind every shuffle and resample, for all layers at once.

Each statistic is a function of six sums over pairs, under a weight on each pair: 0 or 1 for a pair that is missing
or present, and the product of two stimuli's counts in a bootstrap resample. So all layers and a whole batch of
draws cost a few matrix products. The pairs go by in spans that fit the processor's cache.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, reduce
from importlib.util import find_spec
from multiprocessing.pool import ThreadPool
from typing import Any

import numpy as np

from analysis.rdm import to_square
from analysis.stats.correlation import FEWEST_PAIRS, FLAT, standardize

DRAWS_PER_BATCH = 1024
VALUES_PER_SPAN = 2**19
MOST_SPAN_PAIRS = 2048
MANY_PAIRS = 2**10  # from here on draws are summed in float32, span by span, and on every core
FLAT_IN_FLOAT32 = 1e-5


@dataclass
class Sums:
    """Each is draws × layers. x is the RDM that is shuffled or resampled, and y a layer."""

    count: np.ndarray
    x: np.ndarray
    xx: np.ndarray
    y: np.ndarray
    yy: np.ndarray
    xy: np.ndarray
    flat: float = FLAT

    def _variance(self, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
        count = np.where(self.count >= FEWEST_PAIRS, self.count, np.nan)
        variance = squares / count - (total / count) ** 2
        return np.where(variance > self.flat * squares / count, variance, np.nan)

    def covariance(self) -> np.ndarray:
        count = self.count.clip(1)
        return self.xy / count - self.x * self.y / count**2

    def correlation(self) -> np.ndarray:
        return (self.covariance() / np.sqrt(self._variance(self.x, self.xx)) / self.layer_sd()).clip(-1, 1)

    def slope(self) -> np.ndarray:
        """Of the layer on x. Where x is 0 or 1, that is the difference between the layer's two means."""
        return self.covariance() / self._variance(self.x, self.xx)

    def layer_sd(self) -> np.ndarray:
        return np.sqrt(self._variance(self.y, self.yy))


Statistic = Callable[[Sums], np.ndarray]


class ScoredLayers:
    """Rows of values, layers × pairs, prepared once for all draws. `scores` is 0 where a pair is missing."""

    def __init__(self, scores: np.ndarray, present: np.ndarray) -> None:
        self.scores, self.present = scores, present
        # ScoredLayers nearly always miss the same pairs, and then one row of counts serves them all.
        self.masks, self.mask_of = distinct_rows(present)
        self.dtype = np.float32 if scores.shape[1] >= MANY_PAIRS else np.float64

    @classmethod
    def standardized(cls, values: np.ndarray) -> "ScoredLayers":
        scores = standardize(values)
        scores[np.isnan(scores)] = 0
        return cls(scores, ~np.isnan(values))

    def __len__(self) -> int:
        return len(self.scores)

    def only(self, pairs: np.ndarray) -> "ScoredLayers":
        return self if pairs.all() else ScoredLayers(self.scores.compress(pairs, 1), self.present.compress(pairs, 1))

    def products(self, x: np.ndarray, weights: np.ndarray, span: slice) -> np.ndarray:
        """Return the six sums side by side. `x` and `weights` are pairs × draws, or one column for all draws."""
        y, masks = self.scores[:, span].astype(x.dtype, copy=False), self.masks[:, span].astype(x.dtype)
        if x.shape[1] == 1 < weights.shape[1]:
            return np.vstack([masks, masks * x.T, masks * x.T**2, y, y * y, y * x.T]) @ weights
        weighted = x if weights.shape[1] == 1 and weights.all() else x * weights
        parts = [masks @ weights, masks @ weighted, masks @ (weighted * x), y @ weights, y**2 @ weights, y @ weighted]
        return np.vstack([np.broadcast_to(part, (len(part), x.shape[1])) for part in parts])

    def sums(self, products: np.ndarray, flat: float = FLAT) -> Sums:
        count, x, xx = (part[self.mask_of].T for part in np.split(products[: 3 * len(self.masks)], 3))
        y, yy, xy = (part.T for part in np.split(products[3 * len(self.masks) :], 3))
        return Sums(count, x, xx, y, yy, xy, flat)

    def observed(self, rows: np.ndarray) -> Sums:
        """Sum each of some RDMs with each layer, over the pairs that both have."""
        spans = [slice(first, first + MOST_SPAN_PAIRS) for first in range(0, max(rows.shape[1], 1), MOST_SPAN_PAIRS)]
        return self.sums(reduce(np.add, (self.products(*_filled(rows[:, span].T), span) for span in spans)))


def distinct_rows(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows, and the place of each row among them."""
    places: dict[bytes, int] = {}
    place_of = np.array([places.setdefault(row.tobytes(), len(places)) for row in np.packbits(flags, 1)], int)
    return flags[np.unique(place_of, return_index=True)[1]], place_of


def _filled(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    missing = np.isnan(x)
    if not missing.any():
        return x, np.ones((len(x), 1), x.dtype)
    return np.where(missing, 0, x), (~missing).astype(x.dtype)


@cache
def _blas() -> Any:
    """Finding the loaded libraries takes longer than a small set's draws, so it is done once."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _mapper(parallel: bool) -> Iterator[Callable[..., Any]]:
    if not (parallel and find_spec("threadpoolctl")):  # a bare compute node leaves the threads to its BLAS
        yield map
        return
    allowed = [pool["num_threads"] for pool in _blas().info()]
    with _blas().limit(limits=1), ThreadPool(min(allowed, default=os.cpu_count())) as pool:
        yield pool.imap


def _over_draws(
    layers: ScoredLayers,
    draws: list[np.ndarray],
    inputs: Callable[..., tuple[np.ndarray, np.ndarray]],
    statistic: Statistic,
) -> np.ndarray:
    """`inputs` takes a span of pairs and a batch of each of the `draws`, as columns, and gives x and the weights."""
    n_pairs, large = layers.scores.shape[1], layers.dtype is np.float32
    parts = [np.empty((0, len(layers)))]
    for start in range(0, len(draws[0]), DRAWS_PER_BATCH):
        batch = [np.ascontiguousarray(rows[start : start + DRAWS_PER_BATCH].T) for rows in draws]
        length = min(VALUES_PER_SPAN // batch[0].shape[1], MOST_SPAN_PAIRS)

        def products(first: int, batch: list[np.ndarray] = batch, length: int = length) -> np.ndarray:
            span = slice(first, first + length)
            return layers.products(*inputs(span, *batch), span)

        with _mapper(large) as each:
            spans = each(products, range(0, n_pairs, length))
            total = next(spans).astype(float)
            for more in spans:
                total += more
        parts.append(statistic(layers.sums(total, FLAT_IN_FLOAT32 if large else FLAT)))
    return np.concatenate(parts)


def shuffled(
    x: np.ndarray, layers: ScoredLayers, orders: np.ndarray, statistic: Statistic = Sums.correlation
) -> np.ndarray:
    """Return shuffles × layers, for one condensed RDM whose stimuli are put in each of the `orders`."""
    n = orders.shape[1]
    square = to_square(x.astype(layers.dtype), n).ravel()
    first, second = np.triu_indices(n, 1)
    complete = not np.isnan(x).any()

    def inputs(span: slice, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = rows.take(first[span], 0)
        cells += columns.take(second[span], 0)
        values = square.take(cells, mode="wrap")  # the default mode checks every index, which takes twice as long
        return (values, np.ones((len(values), 1), values.dtype)) if complete else _filled(values)

    return _over_draws(layers, [orders * n, orders], inputs, statistic)


def resampled(
    x: np.ndarray, layers: ScoredLayers, counts: np.ndarray, statistic: Statistic = Sums.correlation
) -> np.ndarray:
    """Return resamples × layers, for one condensed RDM. `counts` says how often each resample drew each stimulus.

    Weighting pairs by the product of the counts leaves out the pairs of a stimulus with its own copy.
    """
    first, second = np.triu_indices(counts.shape[1], 1)
    values, present = _filled(x[:, None].astype(layers.dtype))
    complete = present.all()

    def inputs(span: slice, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = counts.take(first[span], 0)
        weights *= counts.take(second[span], 0)
        return values[span], weights if complete else weights * present[span]

    return _over_draws(layers, [counts.astype(layers.dtype)], inputs, statistic)
