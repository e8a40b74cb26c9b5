"""Shuffle and resample a held-out run's stimuli, where each searchlight has a predicted RDM of its own."""

import numpy as np

from analysis.brain.patterns import Patterns
from analysis.brain.searchlight.layers import weighted_moments
from analysis.compute.devices import NumpyArrays
from analysis.rdm import pair_count, to_square
from analysis.stats.correlation import standardize
from analysis.stats.fit import DrawSettings
from analysis.stats.resampling import ShuffledPairs, observed_and_shuffles, pair_weights, resamples

VALUES_AT_ONCE = 2**21


def summed_draws(
    measured: np.ndarray, predicted: np.ndarray, run: Patterns, settings: DrawSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Sum the searchlights' r between measured and predicted RDMs, in every draw.

    Parameters
    ----------
    measured, predicted : (n_centres, n_pairs) arrays
        None is constant.
    run : Patterns
        The held-out run.
    settings : DrawSettings

    Returns
    -------
    sums, counts : (1 + permutations + bootstraps,) arrays
        The sum over the centres, and how many had an r: as observed, then the shuffles, then the resamples.
    """
    if not len(measured):
        n_draws = 1 + settings.permutations + settings.bootstraps
        return np.zeros(n_draws), np.zeros(n_draws)
    x = standardize(measured).astype(np.float32)
    y = standardize(predicted).astype(np.float32)
    orders = observed_and_shuffles(run.stimuli, settings.permutations, settings.seed)
    shuffled = _shuffled_sums(x, y, orders)
    if run.order:
        shuffled[1:] *= run.order.widening(y.mean(0, keepdims=True))
    r = _resampled_r(x, y, resamples(run.stimuli, settings.bootstraps, settings.seed))
    return np.append(shuffled, np.nansum(r, 0)), np.append(np.full(len(orders), len(x)), (~np.isnan(r)).sum(0))


def _shuffled_sums(x: np.ndarray, y: np.ndarray, orders: np.ndarray) -> np.ndarray:
    """The centres are summed first, into the products of every measured pair with every predicted one."""
    n_stimuli, n_pairs = orders.shape[1], x.shape[1]
    first, second = np.triu_indices(n_stimuli, 1)
    pair_of = to_square(np.arange(pair_count(n_stimuli)), n_stimuli).ravel()
    step = max(1, VALUES_AT_ONCE // max(len(orders), n_pairs))
    shuffled = ShuffledPairs(np.ascontiguousarray(orders.T), axis=0)
    sums = np.zeros(len(orders))
    for start in range(0, n_pairs, step):
        span = slice(start, start + step)
        products = y[:, span].T @ x  # predicted pairs of the span × measured pairs
        moved_to = pair_of.take(shuffled.cells(first[span], second[span]))  # span × orders
        sums += np.take_along_axis(products, moved_to, 1).sum(0, dtype=float)
    return sums / n_pairs


def _resampled_r(x: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return centres × resamples. A resample weights each pair by the product of its stimuli's counts."""
    arrays = NumpyArrays()
    first, second = np.triu_indices(counts.shape[1], 1)
    step = max(1, VALUES_AT_ONCE // len(first))
    parts = [np.empty((len(x), 0))]
    for start in range(0, len(counts), step):
        batch = counts[start : start + step].astype(np.float32)
        weights = pair_weights(batch, first, second, axis=1)  # resamples × pairs
        x_mean, x_sd = weighted_moments(arrays, x, x**2, weights)  # centres × resamples
        y_mean, y_sd = weighted_moments(arrays, y, y**2, weights)
        parts.append(((x * y) @ weights.T / weights.sum(1).clip(1) - x_mean * y_mean) / (x_sd * y_sd))
    return np.hstack(parts)
