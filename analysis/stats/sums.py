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

from analysis.rdm import absolute_differences, pair_index, stimuli_of_pairs, to_square
from analysis.stats.correlation import FLAT, MIN_PAIRS, standardize
from analysis.stats.resampling import ShuffledPairs, pair_weights

DRAWS_PER_BATCH = 1024
VALUES_PER_SPAN = 2**19
MAX_SPAN_PAIRS = 2048
MANY_PAIRS = 2**10  # from here on draws are summed in float32, span by span, and on every core
FLAT_IN_FLOAT32 = 1e-5
MAX_SAMPLED_SHARE = 0.1  # an RDM with fewer of its pairs is shuffled by moving those pairs alone
MAX_PICKED_SHARE = 0.75  # where fewer of the pairs count, the others are dropped before the draws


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
Products = Callable[[np.ndarray], np.ndarray]  # from stimuli × draws, to what `ScoredLayers.sums` unpacks
PairValues = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from the two stimuli of some pairs, to pairs × draws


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

    @property
    def dtype(self) -> type[np.floating]:
        """The precision of the draws."""
        return np.float32 if self.is_large else np.float64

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
        return self if pairs.all() else self.at(np.flatnonzero(pairs))

    def at(self, pairs: np.ndarray | slice) -> "ScoredLayers":
        """Keep some pairs, with the scores that they have.

        Parameters
        ----------
        pairs : (n_kept,) array of rising indices, or a slice of all pairs
        """
        if isinstance(pairs, slice) or len(pairs) == self.scores.shape[1]:
            return self
        kept = ScoredLayers(self.scores.take(pairs, 1), self.present.take(pairs, 1))
        kept.is_large = self.is_large  # so that an RDM which was made ready for all pairs has their precision
        return kept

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
        return self.sums(self.observed_products(rows))

    def observed_products(self, rows: np.ndarray) -> np.ndarray:
        """Return what `observed` unpacks.

        Parameters
        ----------
        rows : (n_rdms, n_pairs) array
        """
        length = max(MAX_SPAN_PAIRS, VALUES_PER_SPAN // 8 // max(len(rows) + len(self), 1))
        spans = _spans(rows.shape[1], length)
        return reduce(np.add, (self.products(*_filled(rows[:, span].T), span) for span in spans))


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


def _spans(n_pairs: int, length: int) -> list[slice]:
    """Cut the pairs into spans. There is always one, so that sums over no pairs have their shape."""
    return [slice(first, first + length) for first in range(0, max(n_pairs, 1), length)]


def _over_draws(layers: ScoredLayers, draws: np.ndarray, products_of: Products, statistic: Statistic) -> np.ndarray:
    """Return draws × layers. `draws` is draws × stimuli."""
    flat = FLAT_IN_FLOAT32 if layers.is_large else FLAT
    parts = [np.empty((0, len(layers)))]
    for start in range(0, len(draws), DRAWS_PER_BATCH):
        batch = np.ascontiguousarray(draws[start : start + DRAWS_PER_BATCH].T)
        parts.append(statistic(layers.sums(products_of(batch), flat)))
    return np.concatenate(parts)


def _summed(of_span: Callable[[slice], np.ndarray], n_pairs: int, values_per_pair: int) -> np.ndarray:
    """Add up what a function gives for all spans of the pairs, in float64."""
    length = int(np.clip(VALUES_PER_SPAN // values_per_pair, 1, MAX_SPAN_PAIRS))
    with _mapper(parallel=n_pairs >= MANY_PAIRS) as each:
        parts = each(of_span, _spans(n_pairs, length))
        total = next(parts).astype(float)
        for more in parts:
            total += more
    return total


def _pairs_that_count(counted: np.ndarray, n_stimuli: int) -> tuple[np.ndarray | slice, np.ndarray, np.ndarray]:
    """Return the pairs to go through, which are at least those flagged in `counted`, and the two stimuli of each."""
    if np.count_nonzero(counted) >= MAX_PICKED_SHARE * len(counted):
        first, second = np.triu_indices(n_stimuli, 1)
        return slice(None), first, second
    pairs = np.flatnonzero(counted)
    return pairs, *stimuli_of_pairs(pairs, n_stimuli)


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
    measured = np.flatnonzero(~np.isnan(x))
    if len(measured) < MAX_SAMPLED_SHARE * np.count_nonzero(layers.masks.any(0)):
        return _shuffled_sample(measured, x[measured], layers, orders, statistic)
    square = to_square(x.astype(layers.dtype), orders.shape[1]).ravel()

    def values_of(batch: np.ndarray) -> PairValues:
        pairs = ShuffledPairs(batch, axis=0)
        # The default mode checks every index, which takes twice as long.
        return lambda first, second: square.take(pairs.cells(first, second), mode="wrap")

    return _shuffled(x, values_of, layers, orders, statistic)


def shuffled_ratings(ratings: np.ndarray, layers: ScoredLayers, orders: np.ndarray) -> np.ndarray:
    """Correlate the distances between ratings as `shuffled` would, but subtract them anew, which beats looking them up.

    Parameters
    ----------
    ratings : (n_stimuli,) array
        NaN where a stimulus has none.
    layers : ScoredLayers
    orders : (n_shuffles, n_stimuli) array of int

    Returns
    -------
    (n_shuffles, n_layers) array
    """
    scores = standardize(ratings).astype(layers.dtype)

    def values_of(batch: np.ndarray) -> PairValues:
        in_order = scores[batch]  # stimuli × shuffles

        def differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
            values = in_order.take(second, 0)
            values -= in_order.take(first, 0)
            return np.abs(values, out=values)

        return differences

    return _shuffled(absolute_differences(scores[None])[0], values_of, layers, orders, Sums.correlation)


def _shuffled(
    x: np.ndarray,
    values_of: Callable[[np.ndarray], PairValues],
    layers: ScoredLayers,
    orders: np.ndarray,
    statistic: Statistic,
) -> np.ndarray:
    """Go through the layers' pairs, and fetch what each shuffle of `x` puts there. `values_of` takes a batch."""
    pairs, first, second = _pairs_that_count(layers.masks.any(0), orders.shape[1])
    kept = layers.at(pairs)

    def with_gaps(batch: np.ndarray) -> np.ndarray:
        values = values_of(batch)

        def of_span(span: slice) -> np.ndarray:
            return kept.products(*_filled(values(first[span], second[span])), span)

        return _summed(of_span, len(first), batch.shape[1])

    def without_gaps(batch: np.ndarray) -> np.ndarray:
        """Every shuffle then has the same values on both sides, and only xy differs."""
        values = values_of(batch)

        def of_span(span: slice) -> np.ndarray:
            return layers.scores[:, span].astype(layers.dtype) @ values(first[span], second[span])

        products = layers.observed_products(x[None]).repeat(batch.shape[1], axis=1)
        products[len(products) - len(layers) :] = _summed(of_span, len(first), batch.shape[1])
        return products

    if layers.masks.all() and not np.isnan(x).any():
        return _over_draws(layers, orders, without_gaps, statistic)
    return _over_draws(kept, orders, with_gaps, statistic)


def _shuffled_sample(
    pairs: np.ndarray, x: np.ndarray, layers: ScoredLayers, orders: np.ndarray, statistic: Statistic
) -> np.ndarray:
    """Go through the few `pairs` that `x` has, and fetch the layers' values at the pair that each is moved to."""
    n_stimuli = orders.shape[1]
    first, second = stimuli_of_pairs(pairs, n_stimuli)
    powers = np.array([np.ones(len(x)), x, x**2], layers.dtype)  # 3 × measured pairs
    scores = np.ascontiguousarray(layers.scores.T, layers.dtype)  # pairs × layers
    masks = np.ascontiguousarray(layers.masks.T)  # pairs × masks

    def products_of(batch: np.ndarray) -> np.ndarray:
        n_draws = batch.shape[1]
        moved_to = np.argsort(batch, axis=0)  # stimuli × shuffles

        def of_span(span: slice) -> np.ndarray:
            cells = pair_index(moved_to[first[span]], moved_to[second[span]], n_stimuli)  # pairs × shuffles
            present = masks.take(cells, 0).reshape(len(cells), n_draws * masks.shape[1]).astype(layers.dtype)
            y = scores.take(cells, 0).reshape(len(cells), n_draws * len(layers))
            count, x_sum, xx_sum = powers[:, span] @ present
            y_sum, xy_sum = powers[:2, span] @ y
            yy_sum = powers[0, span] @ y**2
            return np.vstack([part.reshape(n_draws, -1).T for part in (count, x_sum, xx_sum, y_sum, yy_sum, xy_sum)])

        return _summed(of_span, len(pairs), n_draws * (1 + len(layers) // 4))

    return _over_draws(layers, orders, products_of, statistic)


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
    pairs, first, second = _pairs_that_count(layers.masks.any(0) & ~np.isnan(x), counts.shape[1])
    layers = layers.at(pairs)
    values, present = _filled(x[pairs, None].astype(layers.dtype))  # pairs × 1
    complete = present.all()

    def products_of(batch: np.ndarray) -> np.ndarray:
        def of_span(span: slice) -> np.ndarray:
            weights = pair_weights(batch, first[span], second[span], axis=0)  # pairs × resamples
            return layers.products(values[span], weights if complete else weights * present[span], span)

        return _summed(of_span, len(first), batch.shape[1])

    return _over_draws(layers, counts.astype(layers.dtype), products_of, statistic)
