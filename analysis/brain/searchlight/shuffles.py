"""A block's correlations with the shuffles of one model, and the scores that they give."""

import numpy as np

from analysis.brain.searchlight.kernel import GroupRDMs
from analysis.brain.searchlight.layers import lengths_over
from analysis.compute.cache import Result
from analysis.compute.devices import Array, NumpyArrays
from analysis.compute.progress import Tick
from analysis.rdm import to_square
from analysis.stats.p_values import TIE
from analysis.stats.resampling import ShuffledPairs

SHUFFLES_AT_ONCE = 256


def scores_on_device(arrays: NumpyArrays, r: np.ndarray, null: Array) -> Result:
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


def add_shuffled(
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
