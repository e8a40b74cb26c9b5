"""The distances between response patterns, for regions and searchlights alike. A new one is a record in the table."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analysis.compute.devices import Array, NumpyArrays
from analysis.errors import UserError, suggestion

NO_LENGTH = 1e-12  # a squared length this small, relative to that before centring, is float32's rounding error


@dataclass
class Members:
    """One subject's patterns in a batch of searchlights or regions, after any whitening. A missing vertex is zeros."""

    present: Array  # centres × vertices, flags
    means: Array  # centres × vertices × stimuli: over the runs, in float64; for a distance between runs, their sum
    by_run: Array = None  # centres × vertices × runs × stimuli, in float32, for a distance between runs
    shown: np.ndarray | None = None  # runs × stimuli, flags
    others: Array = None  # like `by_run`, where each run has a noise estimate of its own: see `weighted_others`


@dataclass(frozen=True)
class PatternDistance:
    """One way to compare two stimuli by their response patterns.

    Attributes
    ----------
    words : str
        Ends the report's sentence "the dissimilarity of two stimuli was …".
    compute : callable
        From the device and `Members` to centres × stimuli × stimuli. It is NaN for a pattern that has no distance.
    min_vertices : int
        With fewer, the distance tells nothing.
    power : int
        Patterns that are twice as large make the distance 2 to this power times as large.
    between_runs : bool
        Whether it multiplies patterns of different runs only. The order of trials then cannot bias it.
    keeps_vertices : bool
        Whether it changes when the patterns are rotated, so that whitening must leave each vertex in its place.
    """

    words: str
    compute: Callable[[NumpyArrays, Members], Array]
    min_vertices: int = 1
    power: int = 0
    between_runs: bool = False
    keeps_vertices: bool = False


def _diagonal(squares: Array) -> Array:
    return squares.diagonal(0, 1, 2)


def _one_minus_cosines(arrays: NumpyArrays, patterns: Array, floor: Array) -> Array:
    """A pattern whose squared length is not above the `floor` has no direction."""
    xp = arrays.xp
    squared_lengths = (patterns**2).sum(1)  # centres × stimuli
    unit = patterns / xp.sqrt(xp.where(squared_lengths > floor, squared_lengths, xp.nan))[:, None]
    return 1 - unit.mT @ unit


def _correlation(arrays: NumpyArrays, members: Members) -> Array:
    count = members.present.sum(1).clip(1)[:, None, None]
    centred = (members.means - members.means.sum(1)[:, None] / count) * members.present[..., None]
    return _one_minus_cosines(arrays, centred, NO_LENGTH * (members.means**2).sum(1))


def _cosine(arrays: NumpyArrays, members: Members) -> Array:
    return _one_minus_cosines(arrays, members.means, 0)


def _squared_distances(arrays: NumpyArrays, products: Array, present: Array) -> Array:
    """Turn centres × stimuli × stimuli inner products G into (Gᵢᵢ + Gⱼⱼ - 2 Gᵢⱼ) / vertices, in place."""
    products *= -2 / arrays.put(present.sum(1).clip(1), products.dtype)[:, None, None]
    squared_lengths = _diagonal(products) / -2  # centres × stimuli
    products += squared_lengths[:, :, None]
    products += squared_lengths[:, None, :]
    return products


def _euclidean(arrays: NumpyArrays, members: Members) -> Array:
    centred = members.means - members.means.mean(2)[..., None]  # a baseline would drown the differences
    return arrays.xp.sqrt(_squared_distances(arrays, centred.mT @ centred, members.present).clip(0))


def _crossnobis(arrays: NumpyArrays, members: Members) -> Array:
    """The products of the runs' sums, less those within runs, are the products between runs."""
    assert members.shown is not None
    n_centres, _, _, n_stimuli = members.by_run.shape
    stacked = members.by_run.reshape(n_centres, -1, n_stimuli)  # centres × (vertices · runs) × stimuli
    if members.others is None:
        products = members.means.mT @ members.means
        products -= stacked.mT @ stacked
    else:
        one_way = stacked.mT @ members.others.reshape(stacked.shape)
        products = (one_way + one_way.mT) / 2
    shown = members.shown.astype(np.float32)
    n_runs = shown.sum(0)
    products /= arrays.put(np.outer(n_runs, n_runs) - shown.T @ shown)  # how many pairs of different runs each has
    return _squared_distances(arrays, products, members.present)


PATTERN_DISTANCES = {
    "correlation": PatternDistance(
        "1 − Pearson's r between their patterns",
        _correlation,
        min_vertices=3,  # with two, every correlation is 1 or -1
        keeps_vertices=True,
    ),
    "cosine": PatternDistance("1 − the cosine between their patterns", _cosine, min_vertices=2),
    "euclidean": PatternDistance(
        "the Euclidean distance between their patterns, over the root of the number of vertices", _euclidean, power=1
    ),
    "crossnobis": PatternDistance(
        "the squared distance between their patterns for each vertex, cross-validated between runs (crossnobis)",
        _crossnobis,
        power=2,
        between_runs=True,
    ),
}

# How the noise is evened out before any distance is taken, with the report's words for it.
NOISES = {
    "none": "",
    "diagonal": "Each vertex was first divided by the SD of its noise.",
    "full": "The patterns were first whitened by the covariance of their noise, shrunk towards its diagonal.",
}


def pattern_distance(name: str) -> PatternDistance:
    """Return the record with this name in `PATTERN_DISTANCES`, or raise a `UserError` that suggests one."""
    if name not in PATTERN_DISTANCES:
        raise UserError(f"There is no distance '{name}' between patterns. {suggestion(name, PATTERN_DISTANCES)}")
    return PATTERN_DISTANCES[name]
