"""Shuffles and resamples of the stimuli, and what each does to the pairs. Every test draws its own from here.

The functions that take `axis` and `take` serve both layouts of a batch (stimuli × draws or draws × stimuli), and the
arrays of any device.
"""

from collections.abc import Callable, Sequence

import numpy as np

from analysis.compute.devices import Array
from analysis.compute.seeds import generator
from analysis.rdm import mean_of_present

Take = Callable[[Array, Array, int], Array]  # `numpy.take`, or a device's


def shuffles(stimuli: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Return count × stimuli orders. Everything that is compared on these stimuli gets the same ones."""
    unshuffled = np.tile(np.arange(len(stimuli)), (count, 1))
    return generator(seed, "shuffle", list(stimuli)).permuted(unshuffled, axis=1)


def observed_and_shuffles(stimuli: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Return (1 + count) × stimuli: the order that was observed, and then the `shuffles`."""
    return np.vstack([np.arange(len(stimuli)), shuffles(stimuli, count, seed)])


def resamples(stimuli: Sequence[str], count: int, seed: int) -> np.ndarray:
    """Return count × stimuli: how often each bootstrap resample draws each stimulus."""
    n_stimuli = len(stimuli)
    return generator(seed, "resample", list(stimuli)).multinomial(n_stimuli, np.full(n_stimuli, 1 / n_stimuli), count)


class ShuffledPairs:
    """Where a batch of shuffles takes each pair's value from.

    Parameters
    ----------
    orders : 2D array of int
        The shuffles, with the stimuli along `axis`.
    axis : int
    take : callable
        `numpy.take`, or that of the device which holds the arrays.
    """

    def __init__(self, orders: Array, *, axis: int, take: Take = np.take) -> None:
        self.row_starts = orders * orders.shape[axis]
        self.columns = orders
        self.axis = axis
        self.take = take

    def cells(self, first: Array, second: Array) -> Array:
        """Return indices into a flattened square RDM, with the pairs of `first` and `second` along the `axis`."""
        cells = self.take(self.row_starts, first, self.axis)
        cells += self.take(self.columns, second, self.axis)
        return cells


def pair_weights(counts: Array, first: Array, second: Array, *, axis: int, take: Take = np.take) -> Array:
    """Say how often each resample holds each pair. The pairs of a stimulus with its own copy are left out.

    Parameters
    ----------
    counts : 2D array
        How often each resample drew each stimulus, with the stimuli along `axis`.
    first, second : (n_pairs,) arrays of int
        The two stimuli of each pair.
    axis : int
    take : callable
        `numpy.take`, or that of the device which holds the arrays.

    Returns
    -------
    2D array
        Like `counts`, with the pairs along `axis`.
    """
    weights = take(counts, first, axis)
    weights *= take(counts, second, axis)
    return weights


def sample_sd(draws: np.ndarray) -> np.ndarray:
    """Return each estimate's sample SD, over the draws that are not NaN.

    Parameters
    ----------
    draws : (n_draws, n_estimates) array

    Returns
    -------
    (n_estimates,) array
    """
    count = (~np.isnan(draws)).sum(0)
    squares = np.nansum((draws - mean_of_present(draws)) ** 2, axis=0)
    return np.sqrt(squares / np.where(count > 1, count - 1, np.nan))
