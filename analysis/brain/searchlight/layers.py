"""Model RDMs as rows that make a searchlight's correlations with all of them one product."""

from dataclasses import dataclass

import numpy as np

from analysis.brain.searchlight.kernel import CANCELLED, GroupRDMs
from analysis.compute.devices import Array, NumpyArrays
from analysis.rdm import RDMs
from analysis.stats.correlation import MIN_PAIRS, standardize


@dataclass
class UnitLayers:
    """Layers that have the same pairs of one set of stimuli."""

    rows: np.ndarray  # their indices among all the models
    unit: np.ndarray  # layers × pairs: centred and of unit length, and zero at a missing pair
    present: np.ndarray | None  # 1 or 0 for each pair; None if none is missing


def prepare_layers(models: RDMs) -> list[UnitLayers]:
    """Group layers by the pairs that they lack. One that is constant or nearly empty is left out, and so NaN."""
    groups: dict[bytes, list[tuple[int, np.ndarray]]] = {}
    for row, values in enumerate(models.values):
        scores = standardize(values)
        present = ~np.isnan(scores)
        if present.sum() >= MIN_PAIRS:
            unit = np.where(present, scores / np.sqrt(present.sum()), 0).astype(np.float32)
            groups.setdefault(present.tobytes(), []).append((row, unit))
    masks = [np.frombuffer(key, bool) for key in groups]
    return [
        UnitLayers(
            np.array([row for row, _ in group]),
            np.stack([unit for _, unit in group]),
            None if mask.all() else mask.astype(np.float32),
        )
        for group, mask in zip(groups.values(), masks, strict=True)
    ]


def weighted_moments(arrays: NumpyArrays, values: Array, squares: Array, weights: Array) -> tuple[Array, Array]:
    """Return the mean and the SD of some RDMs under each of some weightings of their pairs.

    Parameters
    ----------
    arrays : NumpyArrays
        The device.
    values, squares : (n_rdms, n_pairs) arrays
        The RDMs, and their squares, which the caller computes once for all batches.
    weights : (n_weightings, n_pairs) array

    Returns
    -------
    mean, sd : (n_rdms, n_weightings) arrays
        The SD is NaN where an RDM does not vary.
    """
    xp = arrays.xp
    total = weights.sum(-1).clip(1)
    mean = values @ weights.T / total
    mean_square = squares @ weights.T / total
    variance = mean_square - mean**2
    return mean, xp.sqrt(xp.where((variance > CANCELLED * mean_square) & (total >= MIN_PAIRS), variance, xp.nan))


def lengths_over(arrays: NumpyArrays, rdms: GroupRDMs, present: Array | None, squares: Array | None = None) -> Array:
    """Return each RDM's length once it is centred over a mask's pairs.

    Parameters
    ----------
    arrays : NumpyArrays
    rdms : GroupRDMs
    present : (n_masks, n_pairs) array, or None for all pairs
    squares : (n_centres, n_pairs) array, optional
        The RDMs' squared values, if they are at hand.

    Returns
    -------
    (n_centres, n_masks) array
    """
    if present is None:
        return arrays.put(rdms.length[:, None], arrays.xp.float32)
    present = arrays.put(present).reshape(-1, rdms.values.shape[1])
    _, sd = weighted_moments(arrays, rdms.values, rdms.values**2 if squares is None else squares, present)
    return sd * arrays.xp.sqrt(present.sum(-1))
