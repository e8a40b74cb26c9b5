"""Load any kind of network, ready to run."""

import torch

from analysis.devices import choose_device
from analysis.io.files import sha256_of
from analysis.networks.catalog import Model
from analysis.networks.classic import load_torchvision, load_trained
from analysis.networks.faces.alignment import CROP_PIXELS
from analysis.networks.graph import Program
from analysis.networks.mxnet_files import read_mxnet
from analysis.networks.settings import Network
from analysis.networks.tapped import HALF, TappedNetwork
from analysis.networks.weights import INSIGHTFACE_TERMS, PACKS, onnx_zoo_file, pack_file

RAW_PIXELS = (0.0, 0.0, 0.0), (1 / 255, 1 / 255, 1 / 255)


def load_network(model: Model, device: str) -> TappedNetwork:
    target = choose_device(device)
    if model.kind == "timm":
        from analysis.networks.timm_models import load_timm

        network = load_timm(model, target)
    else:
        load = {"torchvision": load_torchvision, "trained": load_trained}.get(model.kind, _load_graph)
        network = load(model, target)
    return configured(network, model.settings, model.place)


def configured(network: TappedNetwork, settings: Network, place: str) -> TappedNetwork:
    """Apply the user's settings, and run the network once so that any fault shows now."""
    network.wanted, network.place = settings.layers, place
    network.size = (settings.size, settings.size) if settings.size else network.size
    network.mean, network.std = settings.mean or network.mean, settings.std or network.std
    assert network.widths
    return network


def _load_graph(model: Model, device: torch.device) -> TappedNetwork:
    path = model.path or (pack_file(model.name, "network") if model.name in PACKS else onnx_zoo_file())
    if model.kind == "mxnet":
        graph = read_mxnet(path)
    else:
        from analysis.networks.onnx_files import read_onnx

        graph = read_onnx(path)
    mean, std = RAW_PIXELS if model.kind == "mxnet" or graph.normalises_input() else (HALF, HALF)
    program = Program(graph, graph.arcface_layers(), device)
    size = graph.size or (CROP_PIXELS, CROP_PIXELS)
    weights = (model.files() or [path])[-1]
    held = 5 * sum(value.nbytes for value in program.constants.values())  # with the kernels of `winograd`
    notes: dict[str, object] = {"terms": INSIGHTFACE_TERMS} if model.name else {}
    return TappedNetwork(program, device, size, mean, std, sha256_of(weights), held, notes=notes)
