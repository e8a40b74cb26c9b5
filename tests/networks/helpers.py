"""The plain computation that the fast one must equal, and damaged copies of files."""

import copy
from pathlib import Path

import numpy as np
import torch
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from analysis.networks.catalog import find_model
from analysis.networks.loading import load_network
from analysis.networks.settings import Network


def load(model, **settings):
    return load_network(find_model(Network(model=str(model), **settings), Path(), "here"), "cpu")


def outputs_of(network, pictures):
    outputs = {}
    network.run(list(pictures), lambda layer, output: outputs.setdefault(layer, output.numpy().copy()))
    return outputs


@torch.no_grad()
def plain_means(module, layers_of, clips, mean, std):
    """One frame at a time, in float64. `layers_of(module, x)` returns the activations by name."""
    module, means = copy.deepcopy(module).double().eval(), {}
    for clip in clips:
        inputs = [torch.tensor((np.asarray(frame) / 255 - mean) / std).permute(2, 0, 1)[None] for frame in clip]
        frames = [{"input": x} | layers_of(module, x) for x in inputs]
        for layer in frames[0]:
            means.setdefault(layer, []).append(np.mean([frame[layer].numpy().ravel() for frame in frames], axis=0))
    return {layer: np.array(rows) for layer, rows in means.items()}


def arcface_layers(module, x):
    layers, x = {}, module.stem(x)
    for number, unit in enumerate(module.units):
        layers[f"_plus{number}"] = x = unit(x)
    return layers | {"pre_fc1": module.pre_fc1(x), "fc1": module.fc1(module.pre_fc1(x))}


def assert_rdms_equal(rdms, means):
    assert rdms.labels == list(means)
    np.testing.assert_allclose(rdms.values, [pdist(rows, "correlation") for rows in means.values()], atol=1e-5, rtol=0)


def damaged(data):
    """A strategy: the bytes with a few changed, and perhaps cut short."""

    def apply(changes, length):
        result = bytearray(data)
        for place, value in changes:
            result[place] = value
        return bytes(result[:length])

    changes = st.lists(st.tuples(st.integers(0, len(data) - 1), st.integers(0, 255)), max_size=4)
    return st.builds(apply, changes, st.none() | st.integers(0, len(data)))
