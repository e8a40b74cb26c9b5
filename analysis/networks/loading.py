"""Load any kind of network, ready to run."""

import sys
from collections.abc import Callable

import torch

from analysis.compute.devices import choose_device, explaining_full_gpu
from analysis.io.files import sha256_of
from analysis.networks.catalog import Model
from analysis.networks.classic import load_torchvision, load_trained
from analysis.networks.faces.alignment import CROP_PIXELS
from analysis.networks.graphs.graph import Program
from analysis.networks.graphs.mxnet_files import read_mxnet
from analysis.networks.settings import Network
from analysis.networks.tapped import HALF, TappedNetwork
from analysis.networks.weights import INSIGHTFACE_TERMS, PACKS, onnx_zoo_file, pack_file

RAW_PIXELS = (0.0, 0.0, 0.0), (1 / 255, 1 / 255, 1 / 255)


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
    load = {"timm": _load_timm, "torchvision": load_torchvision, "trained": load_trained}.get(model.kind, _load_graph)
    return on_device(lambda target: configured(load(model, target), model.settings, model.place), device)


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


def configured(network: TappedNetwork, settings: Network, place: str) -> TappedNetwork:
    """Apply the user's settings, and run the network once so that any fault shows now.

    Parameters
    ----------
    network : TappedNetwork
        It is changed in place, and returned.
    settings : Network
        Its section of the study file.
    place : str
        Where that section is, for messages.

    Returns
    -------
    TappedNetwork
    """
    network.wanted = settings.layers
    network.place = place
    if settings.size and network.size != (settings.size, settings.size):
        network.native_size = network.size
        network.size = (settings.size, settings.size)
    network.mean = settings.mean or network.mean
    network.std = settings.std or network.std
    assert network.widths and network.batch_size
    return network


def _load_timm(model: Model, device: torch.device) -> TappedNetwork:
    from analysis.networks.timm_models import load_timm  # timm takes seconds to import

    return load_timm(model, device)


def _load_graph(model: Model, device: torch.device) -> TappedNetwork:
    path = model.path or (pack_file(model.name, "network") if model.name in PACKS else onnx_zoo_file())
    if model.kind == "mxnet":
        graph = read_mxnet(path)
    else:
        from analysis.networks.graphs.onnx_files import read_onnx

        graph = read_onnx(path)
    mean, std = RAW_PIXELS if model.kind == "mxnet" or graph.normalises_input() else (HALF, HALF)
    program = Program(graph, graph.arcface_layers(), device)
    size = graph.size or (CROP_PIXELS, CROP_PIXELS)
    weights = (model.files() or [path])[-1]
    held = sum(value.nbytes for value in program.constants.values())
    notes: dict[str, object] = {"terms": INSIGHTFACE_TERMS} if model.name else {}
    return TappedNetwork(program, device, size, mean, std, sha256_of(weights), held, notes=notes)
