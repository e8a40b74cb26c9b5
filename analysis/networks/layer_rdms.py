"""An RDM for each layer, checked for layers that tell no stimuli apart."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from analysis.errors import UserError, listing
from analysis.networks.store import Store
from analysis.rdm import RDMs
from analysis.stats.distances import DISTANCES, ROUNDING, Distance, find_distance

DISTANCE_OF_NETWORKS = "correlation"  # the paper's


@dataclass
class LayerRDMs:
    """The RDMs of a network or of a table of features, and how they were made."""

    rdms: RDMs
    distances: dict[str, str]  # by layer, a name in `DISTANCES`
    grams: dict[str, np.ndarray]  # by layer, n_stimuli × n_stimuli
    notes: list[str]
    features: Callable[[str], np.ndarray] | None = None  # reads a layer as n_stimuli × n_features
    widths: dict[str, int] = field(default_factory=dict)  # each layer's number of features


def distance_of_network(name: str | None, where: str) -> str:
    """Return the distance for a network that is run, given the `name` in its settings, or None for the default."""
    name = name or DISTANCE_OF_NETWORKS
    if not find_distance(name).suits_networks:
        usable = [other for other, distance in DISTANCES.items() if distance.suits_networks]
        raise UserError(f"{where}: the distance '{name}' is for tables of features. A network takes {listing(usable)}.")
    return name


def rdms_of_store(store: Store, keys: Mapping[str, str], distance_name: str, network: str) -> LayerRDMs:
    """Compute the RDMs of a network that was run.

    Parameters
    ----------
    store : Store
        It lacks none of the stimuli.
    keys : mapping of str to str
        The hash of each stimulus's file, by its id.
    distance_name : str
        What `distance_of_network` returned.
    network : str
        Its name, for messages.

    Returns
    -------
    LayerRDMs
    """
    distance = find_distance(distance_name)
    hashes = list(keys.values())
    values, grams = {}, {}
    for layer, products in store.products(hashes, network):
        if distance.of_products:
            values[layer] = distance.of_products(products)
        else:
            values[layer] = distance.of_features(store.features(hashes, layer))
        if products.n_features < distance.min_features:
            values[layer][:] = 0  # which `checked_rdms` leaves empty
        grams[layer] = products.gram()
    layers = checked_rdms(values, list(keys), dict.fromkeys(values, distance_name), grams, network)
    layers.widths = store.widths
    if not store.without_activations(hashes):
        layers.features = partial(store.features, hashes)
    return layers


def checked_rdms(
    values: Mapping[str, np.ndarray],
    stimuli: Sequence[str],
    distances: dict[str, str],
    grams: dict[str, np.ndarray],
    where: str,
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
    where : str
        Names the network in messages.

    Returns
    -------
    LayerRDMs
        Its notes name the empty layers. If all would be empty, that is an error.
    """
    rdms = RDMs(np.array(list(values.values())), stimuli, values)
    flat, with_gaps, notes = [], [], []
    for layer, rdm in zip(rdms.labels, rdms.values, strict=True):
        if len(rdm) > 1 and _is_flat(rdm, find_distance(distances[layer])):
            rdm[:] = np.nan
            flat.append(layer)
        elif np.isnan(rdm).any():
            with_gaps.append(layer)
    if flat:
        fault = (
            f"{where}: the {distances[flat[0]]} distance does not tell the pairs of stimuli apart in "
            f"{listing(flat)}, beyond rounding errors."
        )
        if len(flat) == len(rdms):
            raise UserError(f"{fault} Check the features, or set another `distance`.")
        notes.append(f"{fault} Those RDMs are empty. Another `distance` may suit them.")
    if with_gaps:
        notes.append(
            f"{where}: in {listing(with_gaps)}, some stimuli have one value for all features. Their "
            f"{distances[with_gaps[0]]} distances are undefined, and are left out."
        )
    return LayerRDMs(rdms, distances, grams, notes)


def _is_flat(rdm: np.ndarray, distance: Distance) -> bool:
    measured = rdm[~np.isnan(rdm)]
    if not len(measured):
        return True
    scale = measured.max() if distance.has_unit else max(1, measured.max())
    return bool(len(measured) > 1 and np.ptp(measured) <= ROUNDING * scale)
