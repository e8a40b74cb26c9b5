"""Load any kind of network, ready to run."""

import sys
from collections.abc import Callable

import torch

from analysis.compute.devices import choose_device, explaining_full_gpu
from analysis.errors import UserError
from analysis.networks.model import Model
from analysis.networks.settings import Network
from analysis.networks.tapped import TappedNetwork
from analysis.networks.untrained import seeded


def load_network(model: Model, device: str) -> TappedNetwork:
    """Load a network, and show any fault of its files, its settings or the device.

    Parameters
    ----------
    model : Model
        As `find_model` gives it.
    device : str
        As for `choose_device`.

    Returns
    -------
    TappedNetwork
    """
    load = model.family.load
    assert load, "a table of features is no network"

    def build(target: torch.device) -> TappedNetwork:
        with seeded(model.settings.seed):
            network = load(model, target)
        return configured(network, model.settings, model.where)

    return on_device(build, device)


def on_device(build: Callable[[torch.device], TappedNetwork], device: str) -> TappedNetwork:
    """Build a network on a device. With "auto", one that is too large for the GPU goes on the CPU.

    Parameters
    ----------
    build : callable
        Takes a torch device, and returns the configured network.
    device : str
        As for `choose_device`.

    Returns
    -------
    TappedNetwork
    """
    target = choose_device(device)
    with explaining_full_gpu("Fewer `layers` need less."):
        try:
            return build(target)
        except torch.OutOfMemoryError:
            if device != "auto":
                raise
    print("A network does not fit in the GPU's memory, so it runs on the CPU.", file=sys.stderr)
    return build(torch.device("cpu"))


def configured(network: TappedNetwork, settings: Network, where: str) -> TappedNetwork:
    """Apply the user's settings, and run the network once so that any fault shows now.

    Parameters
    ----------
    network : TappedNetwork
        It is changed in place, and returned.
    settings : Network
        Its section of the study file.
    where : str
        Where that section is, for messages.

    Returns
    -------
    TappedNetwork
    """
    network.wanted = settings.layers
    network.where = where
    if settings.size and network.size != (settings.size, settings.size):
        network.native_size = network.size
        network.size = (settings.size, settings.size)
    network.mean = settings.mean or network.mean
    network.std = settings.std or network.std
    if settings.frames:
        if not network.n_frames:
            raise UserError(f"{where}: `frames` is for a video network. For this one, set `faces.stride`.")
        network.n_frames = settings.frames
    if settings.untrained:
        network.notes |= {"untrained": True, "seed": settings.seed}
    network.tokens = settings.tokens
    assert network.widths and network.batch_size  # each is found by a trial run
    return network
