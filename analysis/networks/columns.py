"""What the columns of a table of features are, and so which distance suits them."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from analysis.io.landmark_files import MIN_POINTS
from analysis.stats.distances import varying_columns

AXES = "xyz"
MIN_OF_AN_EMBEDDING = 10  # numbered columns
MIN_OF_A_LAYER = 4  # the layers of one network should share a distance, even where they narrow
MAX_MEASUREMENTS = 99  # named columns; more are a network's classes or the like
MAX_SPREAD_RATIO = 5  # between the SDs of a few columns that share a unit
MIN_FOR_SPREADS = 10  # stimuli; the SDs of fewer differ that much by chance
# The axis comes first (x0, x_nose), last (nose_x, lm1x), or between a word and a number (point_x_1).
AXIS_IN_NAME = [re.compile(pattern) for pattern in (r"()([xyz])(.+)", r"(.+)([xyz])()", r"(.+)([xyz])([\W_]*\d+)")]


def landmark_columns(names: Sequence[str]) -> np.ndarray:
    """Find the columns that hold the coordinates of points.

    Parameters
    ----------
    names : sequence of str
        The headers, in lower case.

    Returns
    -------
    array of int, of shape (n_points, n_axes)
        The indices of each point's x, y and maybe z. It is empty unless there are three points or more.
    """
    best: list[list[int]] = []
    for pattern in AXIS_IN_NAME:
        points: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)
        for index, name in enumerate(names):
            match = pattern.fullmatch(name)
            if match:
                before, axis, after = match.groups()
                points[before, after][axis] = index
        whole = [point for point in points.values() if {"x", "y"} <= set(point)]
        axes = AXES if all("z" in point for point in whole) else AXES[:2]
        if len(whole) >= max(MIN_POINTS, len(best) + 1):
            best = [[point[axis] for axis in axes] for point in whole]
    return np.array(best, dtype=np.intp)


def suitable_distance(features: np.ndarray, names: Sequence[str], *, among_layers: bool) -> str:
    """Choose the distance for features that are no landmarks.

    Parameters
    ----------
    features : array of shape (n_stimuli, n_features)
        One layer.
    names : sequence of str
        The n_features headers, or none for an array.
    among_layers : bool
        Whether the file has other layers.

    Returns
    -------
    str
        A name in `DISTANCES`.
    """
    n_features = features.shape[1]
    stems = {re.sub(r"\d+", "", name) for name in names}
    are_dimensions = len(stems) <= 1 or stems <= set(AXES)  # pc1, pc2, …, as against age, height, …
    if not are_dimensions:
        return "standardised-euclidean" if n_features <= MAX_MEASUREMENTS else "correlation"
    if n_features >= MIN_OF_AN_EMBEDDING:
        return "correlation"
    if not _seem_to_share_a_unit(features):
        return "standardised-euclidean"
    return "correlation" if among_layers and n_features >= MIN_OF_A_LAYER else "euclidean"


def _seem_to_share_a_unit(features: np.ndarray) -> bool:
    """Principal components and MDS coordinates differ in spread on purpose, and are known by their means of zero."""
    varying = varying_columns(features)
    if not varying.size:
        return True
    spreads = varying.std(axis=0)
    are_centred = (abs(varying.mean(axis=0)) < spreads / 100).all()
    sizes = spreads if len(varying) >= MIN_FOR_SPREADS else abs(varying).mean(axis=0)
    return bool(are_centred or sizes.max() <= MAX_SPREAD_RATIO * sizes.min())
