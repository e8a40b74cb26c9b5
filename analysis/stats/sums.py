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
from analysis.stats.correlation import FLAT, MIN_PAIRS, standardize
from analysis.stats.resampling import ShuffledPairs, pair_weights

DRAWS_PER_BATCH = 1024
VALUES_PER_SPAN = 2**19
MAX_SPAN_PAIRS = 2048
MANY_PAIRS = 2**10  # from here on draws are summed in float32, span by span, and on every core
FLAT_IN_FLOAT32 = 1e-5


@dataclass
class Sums:
    """Weighted sums over the pairs, each draws × layers. x is the RDM that is shuffled or resampled, and y a layer."""

    count: np.ndarray  # the sum of the weights
    x: np.ndarray
    xx: np.ndarray
    y: np.ndarray
    yy: np.ndarray
    xy: np.ndarray
    flat: float = FLAT  # a variance below this share of the mean square is rounding error

    def _variance(self, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
        count = np.where(self.count >= MIN_PAIRS, self.count, np.nan)
        variance = squares / count - (total / count) ** 2
        return np.where(variance > self.flat * squares / count, variance, np.nan)

    def covariance(self) -> np.ndarray:
        """Return the covariance of x and each layer."""
        count = self.count.clip(1)
        return self.xy / count - self.x * self.y / count**2

    def correlation(self) -> np.ndarray:
        """Return Pearson's r, or NaN where a side is constant or the pairs are too few."""
        return (self.covariance() / np.sqrt(self._variance(self.x, self.xx)) / self.layer_sd()).clip(-1, 1)

    def slope(self) -> np.ndarray:
        """Return each layer's slope on x. Where x is 0 or 1, that is the difference between the layer's two means."""
        return self.covariance() / self._variance(self.x, self.xx)

    def layer_sd(self) -> np.ndarray:
        """Return each layer's SD, or NaN where it is constant."""
        return np.sqrt(self._variance(self.y, self.yy))


Statistic = Callable[[Sums], np.ndarray]
SpanInputs = Callable[[slice], tuple[np.ndarray, np.ndarray]]  # from a span of pairs to its x and its weights


class ScoredLayers:
    """Rows of values, prepared once for all draws.

    Parameters
    ----------
    scores : (n_layers, n_pairs) array
        0 where a pair is missing.
    present : (n_layers, n_pairs) array of bool
    """

    def __init__(self, scores: np.ndarray, present: np.ndarray) -> None:
        self.scores = scores
        self.present = present
        # Layers nearly always miss the same pairs, and then one row of counts serves them all.
        self.masks, self.mask_of = distinct_rows(present)
        self.is_large = scores.shape[1] >= MANY_PAIRS
        self.dtype = np.float32 if self.is_large else np.float64

    @classmethod
    def standardized(cls, values: np.ndarray) -> "ScoredLayers":
        """Z-score each layer.

        Parameters
        ----------
        values : (n_layers, n_pairs) array
            NaN marks a missing pair.
        """
        scores = standardize(values)
        scores[np.isnan(scores)] = 0
        return cls(scores, ~np.isnan(values))

    def __len__(self) -> int:
        return len(self.scores)

    def only(self, pairs: np.ndarray) -> "ScoredLayers":
        """Keep the flagged `pairs`, with the scores that they have.

        Parameters
        ----------
        pairs : (n_pairs,) array of bool
        """
        return self if pairs.all() else ScoredLayers(self.scores.compress(pairs, 1), self.present.compress(pairs, 1))

    def products(self, x: np.ndarray, weights: np.ndarray, span: slice) -> np.ndarray:
        """Compute the six sums over one span of the pairs.

        Parameters
        ----------
        x, weights : (n_span_pairs, n_draws) arrays
            Either may have one column, which serves all draws.
        span : slice

        Returns
        -------
        (3 * n_masks + 3 * n_layers, n_draws) array
            Count, x and xx for each distinct mask of present pairs, and then y, yy and xy for each layer.
        """
        y = self.scores[:, span].astype(x.dtype, copy=False)  # layers × pairs
        masks = self.masks[:, span].astype(x.dtype)  # masks × pairs
        if x.shape[1] == 1 and weights.shape[1] > 1:  # resamples: only the weights differ, so it is one product
            return np.vstack([masks, masks * x.T, masks * x.T**2, y, y * y, y * x.T]) @ weights
        unweighted = weights.shape[1] == 1 and weights.all()
        weighted = x if unweighted else x * weights  # pairs × draws
        parts = [masks @ weights, masks @ weighted, masks @ (weighted * x), y @ weights, y**2 @ weights, y @ weighted]
        return np.vstack([np.broadcast_to(part, (len(part), x.shape[1])) for part in parts])

    def sums(self, products: np.ndarray, flat: float = FLAT) -> Sums:
        """Unpack stacked products into named sums.

        Parameters
        ----------
        products : (3 · n_masks + 3 · n_layers, n_draws) array
            What the method `products` gives, summed over all pairs.
        flat : float
            The share of its mean square under which a variance counts as 0.
        """
        by_mask, by_layer = np.split(products, [3 * len(self.masks)])
        count, x, xx = (part[self.mask_of].T for part in np.split(by_mask, 3))
        y, yy, xy = (part.T for part in np.split(by_layer, 3))
        return Sums(count, x, xx, y, yy, xy, flat)

    def observed(self, rows: np.ndarray) -> Sums:
        """Sum each RDM with each layer, over the pairs that both have.

        Parameters
        ----------
        rows : (n_rdms, n_pairs) array
        """
        spans = [slice(first, first + MAX_SPAN_PAIRS) for first in range(0, max(rows.shape[1], 1), MAX_SPAN_PAIRS)]
        return self.sums(reduce(np.add, (self.products(*_filled(rows[:, span].T), span) for span in spans)))


def distinct_rows(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows of a matrix of flags.

    Parameters
    ----------
    flags : (n_rows, n_columns) array of bool

    Returns
    -------
    distinct : (n_distinct, n_columns) array of bool
        In the order in which they first come.
    index : (n_rows,) array of int
        Of each row, in `distinct`.
    """
    seen: dict[bytes, int] = {}
    index_of_row = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in np.packbits(flags, 1)], int)
    _, first_rows = np.unique(index_of_row, return_index=True)
    return flags[first_rows], index_of_row


def _filled(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs × draws with 0 for NaN, and its weights: 0 for NaN, or one column of ones if there is none."""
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
    """Give a `map` that, if `parallel`, runs on threads which each have single-threaded arithmetic."""
    if not (parallel and find_spec("threadpoolctl")):  # a bare compute node leaves the threads to its BLAS
        yield map
        return
    allowed = [pool["num_threads"] for pool in _blas().info()]
    with _blas().limit(limits=1), ThreadPool(min(allowed, default=os.cpu_count())) as pool:
        yield pool.imap


def _over_draws(
    layers: ScoredLayers, draws: np.ndarray, inputs_of: Callable[[np.ndarray], SpanInputs], statistic: Statistic
) -> np.ndarray:
    """Return draws × layers. `draws` is draws × stimuli, and `inputs_of` takes a batch of them as stimuli × draws."""
    flat = FLAT_IN_FLOAT32 if layers.is_large else FLAT
    parts = [np.empty((0, len(layers)))]
    for start in range(0, len(draws), DRAWS_PER_BATCH):
        batch = np.ascontiguousarray(draws[start : start + DRAWS_PER_BATCH].T)
        span_length = min(VALUES_PER_SPAN // batch.shape[1], MAX_SPAN_PAIRS)
        products = _summed_products(layers, inputs_of(batch), span_length)
        parts.append(statistic(layers.sums(products, flat)))
    return np.concatenate(parts)


def _summed_products(layers: ScoredLayers, inputs: SpanInputs, span_length: int) -> np.ndarray:
    """Add up the products of all spans of pairs, in float64."""

    def products(start: int) -> np.ndarray:
        span = slice(start, start + span_length)
        return layers.products(*inputs(span), span)

    with _mapper(parallel=layers.is_large) as each:
        spans = each(products, range(0, layers.scores.shape[1], span_length))
        total = next(spans).astype(float)
        for more in spans:
            total += more
    return total


def shuffled(
    x: np.ndarray, layers: ScoredLayers, orders: np.ndarray, statistic: Statistic = Sums.correlation
) -> np.ndarray:
    """Compare one RDM with each layer, with its stimuli put in each of some orders.

    Parameters
    ----------
    x : (n_pairs,) array
    layers : ScoredLayers
    orders : (n_shuffles, n_stimuli) array of int
    statistic : callable
        From the `Sums` to the values that are returned.

    Returns
    -------
    (n_shuffles, n_layers) array
    """
    n_stimuli = orders.shape[1]
    square = to_square(x.astype(layers.dtype), n_stimuli).ravel()
    first, second = np.triu_indices(n_stimuli, 1)
    complete = not np.isnan(x).any()

    def inputs_of(batch: np.ndarray) -> SpanInputs:
        pairs = ShuffledPairs(batch, axis=0)

        def inputs(span: slice) -> tuple[np.ndarray, np.ndarray]:
            # The default mode checks every index, which takes twice as long.
            values = square.take(pairs.cells(first[span], second[span]), mode="wrap")  # pairs × shuffles
            return (values, np.ones((len(values), 1), values.dtype)) if complete else _filled(values)

        return inputs

    return _over_draws(layers, orders, inputs_of, statistic)


def resampled(
    x: np.ndarray, layers: ScoredLayers, counts: np.ndarray, statistic: Statistic = Sums.correlation
) -> np.ndarray:
    """Compare one RDM with each layer, in each of some resamples of the stimuli.

    Parameters
    ----------
    x : (n_pairs,) array
    layers : ScoredLayers
    counts : (n_resamples, n_stimuli) array
        How often each resample drew each stimulus.
    statistic : callable
        From the `Sums` to the values that are returned.

    Returns
    -------
    (n_resamples, n_layers) array
    """
    first, second = np.triu_indices(counts.shape[1], 1)
    values, present = _filled(x[:, None].astype(layers.dtype))  # pairs × 1
    complete = present.all()

    def inputs_of(batch: np.ndarray) -> SpanInputs:
        def inputs(span: slice) -> tuple[np.ndarray, np.ndarray]:
            weights = pair_weights(batch, first[span], second[span], axis=0)  # pairs × resamples
            return values[span], weights if complete else weights * present[span]

        return inputs

    return _over_draws(layers, counts.astype(layers.dtype), inputs_of, statistic)
