"""MXNet and ONNX files, against plain torch and onnxruntime."""

import json
import shutil
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import helper, numpy_helper
from torch import nn

from analysis import UserError
from analysis.networks.faces.detector import onnxruntime
from analysis.networks.graphs.mxnet_files import read_params
from tests.networks.fake_arcface import random_arcface, write_mxnet, write_onnx
from tests.networks.helpers import arcface_layers, damaged, load, outputs_of

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:Constant folding")
PICTURES = np.random.default_rng(0).integers(0, 256, (3, 112, 112, 3), np.uint8)
PIXELS = PICTURES.transpose(0, 3, 1, 2).astype(np.float32)


def by_onnxruntime(path, pixels):
    session = onnxruntime.InferenceSession(path)
    return np.concatenate([session.run(None, {session.get_inputs()[0].name: one[None]})[0] for one in pixels])


def test_resnet100_has_the_papers_52_layers_in_both_formats(tmp_path):
    network = random_arcface((3, 13, 30, 3), (2, 2, 4, 4))
    names = ["input", *(f"_plus{number}" for number in range(49)), "pre_fc1", "fc1"]
    for path, scale in [(write_mxnet(network, tmp_path), 128), (write_onnx(network, tmp_path / "r100.onnx"), 127.5)]:
        found = outputs_of(load(path), PICTURES)
        assert list(found) == names
        for layer, expected in arcface_layers(network, torch.tensor(PIXELS - 127.5) / scale).items():
            np.testing.assert_allclose(found[layer], expected, atol=1e-4)
    np.testing.assert_allclose(found["fc1"], by_onnxruntime(path, PIXELS / 127.5 - 1), atol=1e-4)


def test_a_checkpoint_opens_by_either_file_or_its_archive(arcface_folder, tmp_path):
    archive = shutil.make_archive(tmp_path / "r100", "zip", arcface_folder.parent, arcface_folder.name)
    expected = outputs_of(load(arcface_folder), PICTURES)["fc1"]
    for model in (arcface_folder / "model-symbol.json", arcface_folder / "model-0000.params", archive):
        assert (outputs_of(load(model), PICTURES)["fc1"] == expected).all()


class Varied(nn.Module):
    """What other face networks are made of: their own scaling, depthwise convolutions, gates, a unit embedding."""

    def __init__(self):
        super().__init__()
        first = [nn.Conv2d(3, 6, 5, 2, 1), nn.ReLU6(), nn.MaxPool2d(3, 2, ceil_mode=True), nn.AvgPool2d(2)]
        self.body = nn.Sequential(*first, nn.Conv2d(6, 6, 3, dilation=2, groups=6), nn.LeakyReLU(0.2))
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(6, 6, 1), nn.Sigmoid())
        self.dense = nn.Linear(6, 5, bias=False)

    def forward(self, x):
        x = self.body((x - 120) / 60)
        x = (x * self.gate(x) + x).tanh().mean((2, 3), keepdim=True)
        return nn.functional.normalize(self.dense(x.view(x.size(0), -1)))


@pytest.mark.parametrize("options", [{}, {"opset_version": 18, "input_names": ["x"], "dynamic_axes": {"x": [0]}}])
@pytest.mark.filterwarnings("ignore:No names were found")
def test_other_operators_agree_with_onnxruntime(tmp_path, options):
    torch.manual_seed(0)
    path = write_onnx(Varied().eval(), tmp_path / "varied.onnx", **options)
    np.testing.assert_allclose(outputs_of(load(path), PICTURES)["fc1"], by_onnxruntime(path, PIXELS), atol=1e-5)


def zoo_style(spatial):
    """A graph as MXNet exported them: raw pixels, weights listed as inputs, slopes reshaped, `spatial` on BatchNorm."""
    rng = np.random.default_rng(0)
    shapes = {"w": (3, 3, 3, 3), "g": 3, "b": 3, "m": 3, "v": 3, "slope": 3, "dense": (4, 3 * 112 * 112), "bias": 4}
    arrays = {name: rng.uniform(0.1, 1, shape).astype("f") for name, shape in shapes.items()}
    arrays |= {"half": np.float32([127.5]), "scale": np.float32([1 / 128]), "shape": np.array([1, -1, 1, 1])}
    arrays["dense"] = (arrays["dense"] - 0.55) / 100
    nodes = [
        helper.make_node("Identity", ["data"], ["id"]),
        helper.make_node("Sub", ["id", "half"], ["centred"]),
        helper.make_node("Mul", ["centred", "scale"], ["x"]),
        helper.make_node("Conv", ["x", "w"], ["conv"], pads=[0, 2, 2, 0]),
        helper.make_node("BatchNormalization", ["conv", *"gbmv"], ["bn"], spatial=spatial, epsilon=2e-5),
        helper.make_node("Reshape", ["slope", "shape"], ["slopes"]),
        helper.make_node("PRelu", ["bn", "slopes"], ["act"]),
        helper.make_node("Add", ["act", "x"], ["_plus7"]),
        helper.make_node("Dropout", ["_plus7"], ["kept"], ratio=0.4),
        helper.make_node("Flatten", ["kept"], ["flat"]),
        helper.make_node("Gemm", ["flat", "dense", "bias"], ["out"], transB=1),
    ]
    weights = [numpy_helper.from_array(values, name) for name, values in arrays.items()]
    inputs = [helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in weights]
    inputs.append(helper.make_tensor_value_info("data", 1, [1, 3, 112, 112]))
    graph = helper.make_graph(nodes, "zoo", inputs, [helper.make_tensor_value_info("out", 1, [1, 4])], weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 8)], ir_version=3)


def test_the_model_zoos_old_revision_loads_though_onnxruntime_refuses_it(tmp_path):
    for spatial in (0, 1):
        onnx.save(zoo_style(spatial), tmp_path / f"{spatial}.onnx")
    found = outputs_of(load(tmp_path / "0.onnx"), PICTURES)
    assert list(found) == ["input", "_plus0", "fc1"]
    np.testing.assert_allclose(found["fc1"], by_onnxruntime(tmp_path / "1.onnx", PIXELS), atol=1e-4)


def test_faults_in_a_graph_are_named(arcface_folder, tmp_path):
    model = zoo_style(1)
    whole = model.SerializeToString()
    (tmp_path / "cut.onnx").write_bytes(whole[: len(whole) // 2])
    model.graph.node[8].op_type = "Erf"
    onnx.save(model, tmp_path / "odd.onnx")
    for name, old, new in [("odd", '"Dropout"', '"ROIPooling"'), ("lacking", "pre_fc1_bias", "other_bias")]:
        file = shutil.copytree(arcface_folder, tmp_path / name) / "model-symbol.json"
        file.write_text(file.read_text().replace(old, new))
    file = shutil.copytree(arcface_folder, tmp_path / "cut") / "model-0000.params"
    file.write_bytes(file.read_bytes()[:50_000])
    for name, message in {
        "cut.onnx": "cut.onnx: the ONNX file is cut short",
        "odd.onnx": "operator 'Erf' is not supported",
        "odd": "operator 'ROIPooling' is not supported",
        "lacking": "no weights for 'other_bias'",
        "cut": "model-0000.params: the MXNet weights are cut short",
    }.items():
        with pytest.raises(UserError, match=message):
            load(tmp_path / name)
    with pytest.raises(UserError, match=r"no layer 'plus2'\. Did you mean '_plus2'"):
        load(arcface_folder, layers=["plus2"])
    with pytest.raises(UserError, match="fails on RGB pictures of 64 × 64"):
        load(arcface_folder, size=64)


def test_a_checkpoint_over_the_limit_is_refused_unread(arcface_folder, tmp_path):
    with (shutil.copytree(arcface_folder, tmp_path / "big") / "model-0000.params").open("r+b") as file:
        file.truncate(2**31 + 1)
    with pytest.raises(UserError, match="limit of 2 GiB"):
        load(tmp_path / "big")


def params_file(*array_headers):
    arrays = [header + struct.pack("<iii6e", 2, 0, 2, *range(6)) for header in array_headers]
    names = [struct.pack("<Q", 5) + f"arg:{index}".encode() for index in range(len(arrays))]
    return b"".join([struct.pack("<QQQ", 0x112, 0, len(arrays)), *arrays, struct.pack("<Q", len(arrays)), *names])


EVERY_VERSION = params_file(
    struct.pack("<III", 2, 2, 3),
    struct.pack("<IIqq", 0xF993FAC8, 2, 2, 3),
    struct.pack("<IiIqq", 0xF993FAC9, 0, 2, 2, 3),
    struct.pack("<IiIqq", 0xF993FACA, 0, 2, 2, 3),
)


def test_arrays_of_every_version_are_read():
    arrays = read_params(EVERY_VERSION, Path("x"))
    assert {name: array.tolist() for name, array in arrays.items()} == {name: [[0, 1, 2], [3, 4, 5]] for name in "0123"}


@settings(max_examples=400)
@given(damaged(EVERY_VERSION))
def test_damaged_params_are_read_or_refused(data):
    with suppress(UserError):
        assert sum(array.nbytes for array in read_params(data, Path("x")).values()) < len(data)


@given(st.data())
def test_a_damaged_graph_runs_or_is_refused(arcface_folder, tmp_path_factory, data):
    symbol = json.loads((arcface_folder / "model-symbol.json").read_text())
    node = data.draw(st.sampled_from(symbol["nodes"]))
    junk = [None, 3, "", "Pooling", "BatchNorm", [], [[9999, 0]], [[0, 0]], {"stride": "(0, 0)"}, {"eps": []}]
    node[data.draw(st.sampled_from(["op", "name", "inputs", "attrs"]))] = data.draw(st.sampled_from(junk))
    folder = shutil.copytree(arcface_folder, tmp_path_factory.getbasetemp() / "fuzz", dirs_exist_ok=True)
    (folder / "model-symbol.json").write_text(json.dumps(symbol))
    with suppress(UserError):
        assert "input" in load(folder).widths
