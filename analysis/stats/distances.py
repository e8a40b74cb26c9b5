"""The ways in which features become dissimilarities. A new one is a record in `DISTANCES`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from analysis.errors import UserError, listing
from analysis.rdm import RDMs

if TYPE_CHECKING:
    from analysis.networks.store import Products

# Activations are single-precision numbers, and sums of their products are good to about 1e-7.
ROUNDING = 1e-6
ROUNDING_OF_COLUMNS = 1e-12


@dataclass(frozen=True)
class LayerProducts:
    """One layer of `Products`: all that is kept of a network's activations."""

    centred: np.ndarray  # n_stimuli × n_stimuli, of features less their mean within each stimulus
    means: np.ndarray  # n_stimuli
    n_features: int

    def gram(self) -> np.ndarray:
        """Return the n_stimuli × n_stimuli inner products of the features as they were."""
        return self.centred + self.n_features * np.outer(self.means, self.means)


@dataclass(frozen=True)
class Distance:
    """Both functions return a condensed RDM. Features that are at hand go to `of_features`, if there is one."""

    words: str  # for the report's methods
    of_products: Callable[[LayerProducts], np.ndarray] | None = None
    of_features: Callable[[np.ndarray], np.ndarray] | None = None  # takes n_stimuli × n_features
    fewest_features: int = 1
    has_unit: bool = False  # the features', so that no value is too small to be real
    needs_landmarks: bool = False  # `of_features` then takes n_stimuli × n_points × n_axes


def _one_minus_cosines(gram: np.ndarray) -> np.ndarray:
    """A stimulus of no length has no direction, and gets NaN."""
    first, second = np.triu_indices(len(gram), 1)
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.nan))
    return (1 - gram[first, second] / lengths[first] / lengths[second]).clip(0, 2)


def _correlation(layer: LayerProducts) -> np.ndarray:
    return _one_minus_cosines(layer.centred)


def _cosine(layer: LayerProducts) -> np.ndarray:
    return _one_minus_cosines(layer.gram())


def _euclidean_of_products(layer: LayerProducts) -> np.ndarray:
    first, second = np.triu_indices(len(layer.means), 1)
    squared_lengths = layer.centred[first, first] + layer.centred[second, second]
    squares = squared_lengths - 2 * layer.centred[first, second]
    squares += layer.n_features * (layer.means[first] - layer.means[second]) ** 2
    if (squares <= ROUNDING * squared_lengths).all():  # the root would make rounding errors look large
        return np.zeros_like(squares)
    return np.sqrt(squares.clip(0))


def varying_columns(features: np.ndarray) -> np.ndarray:
    """Return the columns of `features` (n_stimuli × n_features) that differ by more than rounding errors."""
    return features[:, np.ptp(features, axis=0) > ROUNDING_OF_COLUMNS * abs(features).max(axis=0)]


def _euclidean(features: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import pdist  # reading a study file should not wait for SciPy

    return pdist(varying_columns(features))


def _standardised_euclidean(features: np.ndarray) -> np.ndarray:
    varying = varying_columns(features)
    return _euclidean(varying / varying.std(axis=0, ddof=1) if varying.size else varying)


def _procrustes(landmarks: np.ndarray) -> np.ndarray:
    """The full Procrustes distance, which no shift, scaling or rotation changes. A mirror image is another shape."""
    shapes = landmarks - landmarks.mean(axis=1, keepdims=True)
    sizes = np.linalg.norm(shapes, axis=(1, 2))
    has_size = np.ptp(landmarks, axis=1).any(axis=1)  # trackers write zeros where they found no face
    shapes /= np.where(has_size, sizes, 1)[:, None, None]
    rows = []
    for index, shape in enumerate(shapes):
        products = shape.T @ shapes[index + 1 :]  # n_later_stimuli × n_axes × n_axes
        singular_values = np.linalg.svd(products, compute_uv=False)
        singular_values[:, -1] *= np.sign(np.linalg.det(products))
        distances = np.sqrt((1 - singular_values.sum(axis=1) ** 2).clip(0))
        rows.append(np.where(has_size[index] & has_size[index + 1 :], distances, np.nan))
    return np.concatenate(rows)


DISTANCES = {
    # Over two features r is 1 or -1, and over one so is the cosine.
    "correlation": Distance("1 − Pearson's r between features", _correlation, fewest_features=3),
    "cosine": Distance("1 − the cosine between features", _cosine, fewest_features=2),
    "euclidean": Distance("the Euclidean distance between features", _euclidean_of_products, _euclidean, has_unit=True),
    "standardised-euclidean": Distance(
        "the Euclidean distance between features that were each standardised over the stimuli",
        of_features=_standardised_euclidean,
    ),
    "procrustes": Distance(
        "the full Procrustes distance between landmarks", of_features=_procrustes, needs_landmarks=True
    ),
}
DISTANCE_OF_NETWORKS = "correlation"  # the paper's


def distance_of_network(name: str | None, place: str) -> str:
    """Return the distance for a network that is run, given the `name` in its settings at `place`, or None."""
    name = name or DISTANCE_OF_NETWORKS
    if not DISTANCES[name].of_products:
        usable = [other for other, distance in DISTANCES.items() if distance.of_products]
        raise UserError(f"{place}: the distance '{name}' is for tables of features. A network takes {listing(usable)}.")
    return name


@dataclass
class LayerRDMs:
    """The RDMs of a network or of a table of features, and how they were made."""

    rdms: RDMs
    distances: dict[str, str]  # by layer, a name in `DISTANCES`
    grams: dict[str, np.ndarray]  # by layer, n_stimuli × n_stimuli
    notes: list[str]


def rdms_of_products(products: Products, stimuli: Sequence[str], distance: str, place: str) -> LayerRDMs:
    """Compute the RDMs of a network that was run.

    Parameters
    ----------
    products : Products
        With `centred` of shape (n_layers, n_stimuli, n_stimuli).
    stimuli : sequence of str
        The n_stimuli ids.
    distance : str
        What `distance_of_network` returned.
    place : str
        Names the network in messages.

    Returns
    -------
    LayerRDMs
    """
    record = DISTANCES[distance]
    assert record.of_products
    values = {}
    for (layer, n_features), centred, means in zip(
        products.widths.items(), products.centred, products.means, strict=True
    ):
        values[layer] = record.of_products(LayerProducts(centred, means, n_features))
        if n_features < record.fewest_features:
            values[layer][:] = 0
    return checked_rdms(values, stimuli, dict.fromkeys(values, distance), products.grams(), place)


def checked_rdms(
    values: Mapping[str, np.ndarray],
    stimuli: Sequence[str],
    distances: dict[str, str],
    grams: dict[str, np.ndarray],
    place: str,
) -> LayerRDMs:
    """Put layers together, and leave empty those whose pairs differ by rounding errors at most.

    Parameters
    ----------
    values : mapping of str to array of shape (n_pairs,)
        Each layer's condensed RDM.
    stimuli : sequence of str
        The n_stimuli ids.
    distances, grams : dict
        As in `LayerRDMs`.
    place : str
        Names the network in messages.

    Returns
    -------
    LayerRDMs
        Its notes name the empty layers. If all would be empty, that is an error.
    """
    rdms = RDMs(np.array(list(values.values())), stimuli, values)
    flat, notes = [], []
    for layer, rdm in zip(rdms.labels, rdms.values, strict=True):
        if len(rdm) > 1 and _is_flat(rdm, DISTANCES[distances[layer]]):
            rdm[:] = np.nan
            flat.append(layer)
    if flat:
        fault = (
            f"{place}: the {distances[flat[0]]} distance does not tell the pairs of stimuli apart in "
            f"{listing(flat)}, beyond rounding errors."
        )
        if len(flat) == len(rdms):
            raise UserError(f"{fault} Check the features, or set another `distance`.")
        notes.append(f"{fault} Those RDMs are empty. Another `distance` may suit them.")
    gaps = [
        layer for layer, rdm in zip(rdms.labels, rdms.values, strict=True) if layer not in flat and np.isnan(rdm).any()
    ]
    if gaps:
        notes.append(
            f"{place}: in {listing(gaps)}, some stimuli have one value for all features. Their {distances[gaps[0]]} "
            "distances are undefined, and are left out."
        )
    return LayerRDMs(rdms, distances, grams, notes)


def _is_flat(rdm: np.ndarray, distance: Distance) -> bool:
    measured = rdm[~np.isnan(rdm)]
    if not len(measured):
        return True
    scale = measured.max() if distance.has_unit else max(1, measured.max())
    return bool(len(measured) > 1 and np.ptp(measured) <= ROUNDING * scale)
