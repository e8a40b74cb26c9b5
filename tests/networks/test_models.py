"""torchvision's and timm's networks, modules from Python, and where weights come from."""

import functools
import hashlib
import http.server
import json
import re
import threading
import zipfile

import numpy as np
import pytest
import timm
import torch
import torchvision
from PIL import Image
from safetensors.torch import save_file
from torch import nn

from analysis import UserError
from analysis.io.media import frames
from analysis.networks import weights
from analysis.networks.api import network_rdms
from analysis.networks.blocks import default_layers
from analysis.networks.classic import FaceNetwork, paper_names, save_trained
from tests.helpers import free_port
from tests.networks.helpers import assert_rdms_equal, load, outputs_of, plain_means

ALEXNET = ["input", "conv1", "pool1", "conv2", "pool2", "conv3", "conv4", "conv5", "pool5", "fc1", "fc2"]
BLOCKS = [[*(f"block{b}_conv{c + 1}" for c in range(n)), f"block{b}_pool"] for b, n in enumerate([2, 2, 3, 3, 3], 1)]
VGG16 = ["input", *(name for block in BLOCKS for name in block), "fc1", "fc2"]
IMAGENET = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def resized_clips(folder, side, how=Image.Resampling.BILINEAR):
    return [[frame.resize((side, side), how) for frame, _ in frames(file)] for file in sorted(folder.iterdir())]


def test_alexnet_equals_torchvisions_own_layers(make_stimuli, tmp_path):
    torch.manual_seed(0)
    module = torchvision.models.alexnet(num_classes=7)
    torch.save({"state_dict": nn.DataParallel(module).state_dict(), "epoch": 3}, tmp_path / "faces.pth")
    found = network_rdms("alexnet", make_stimuli(3), weights=tmp_path / "faces.pth", device="cpu")

    def layers(net, x):
        maps = {
            name: net.features[:end](x) for name, end in zip(ALEXNET[1:], [2, 3, 5, 6, 8, 10, 12, 13], strict=False)
        }
        flat = maps["pool5"].flatten(1)
        return maps | {"fc1": net.classifier[:3](flat), "fc2": net.classifier[:6](flat)}

    assert_rdms_equal(found, plain_means(module, layers, resized_clips(make_stimuli(3), 224), *IMAGENET))
    with pytest.raises(UserError, match="for another architecture"):
        load("vgg16_bn", weights=tmp_path / "faces.pth")


@pytest.mark.parametrize("name", ["vgg16", "vgg16_bn"])
def test_vgg16_has_the_papers_layers_each_after_its_activation(name):
    with torch.device("meta"):
        layers = paper_names(torchvision.models.get_model(name).features, True)
    assert list(layers) == VGG16[1:-2]
    assert all(isinstance(part, nn.MaxPool2d if "pool" in layer else nn.ReLU) for layer, part in layers.items())


@pytest.mark.parametrize(("architecture", "names"), [("alexnet", ALEXNET), ("vgg16", VGG16)])
def test_face_networks_come_back_from_their_checkpoint(tmp_path, architecture, names):
    module = FaceNetwork(architecture, 0.03).eval()
    save_trained(module, tmp_path / "network.safetensors", {})
    pictures = np.random.default_rng(0).integers(0, 256, (2, 112, 112, 3), np.uint8)
    found = outputs_of(load(f"face-{architecture}", weights=tmp_path), pictures)
    assert list(found) == names
    expected = module(torch.tensor(pictures).permute(0, 3, 1, 2) / 127.5 - 1).detach()
    np.testing.assert_allclose(found["fc2"], expected, rtol=1e-3, atol=1e-4 * float(expected.std()))
    file = tmp_path / "network.safetensors"
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(UserError, match="cut short"):
        load(file)


def test_a_transformer_gets_its_own_preprocessing(make_stimuli, tmp_path):
    torch.manual_seed(0)
    shape = {"img_size": 48, "embed_dim": 24, "depth": 3}
    module = timm.create_model("vit_tiny_patch16_224", **shape)
    save_file(module.state_dict(), tmp_path / "model.safetensors")
    config = {"input_size": [3, 48, 48], "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4], "interpolation": "bicubic"}
    described = {"architecture": "vit_tiny_patch16_224", "model_args": shape, "pretrained_cfg": config}
    (tmp_path / "config.json").write_text(json.dumps(described))

    def layers(net, x):
        tokens = net._pos_embed(net.patch_embed(x))
        blocks = {f"blocks.{index}": net.blocks[: index + 1](tokens) for index in range(3)}
        return blocks | {"embedding": net.forward_features(x)[:, 0]}

    clips = resized_clips(make_stimuli(5, 0.4), 48, Image.Resampling.BICUBIC)
    expected = plain_means(module, layers, clips, config["mean"], config["std"])
    assert_rdms_equal(network_rdms(tmp_path, make_stimuli(5, 0.4), device="cpu"), expected)


def test_a_timm_name_takes_weights_from_a_file_and_any_module_as_a_layer(tmp_path):
    state = timm.create_model("test_resnet", num_classes=3).state_dict()
    torch.save(state, tmp_path / "own.pt")
    assert list(load("timm/test_resnet", weights=tmp_path / "own.pt", layers=["act1"]).widths) == ["act1"]
    del state["bn1.weight"]
    torch.save(state, tmp_path / "own.pt")
    with pytest.raises(UserError, match=r"'bn1\.weight'"):
        load("timm/test_resnet", weights=tmp_path / "own.pt")


@pytest.mark.parametrize(
    ("name", "first", "count"),
    [
        ("resnet18", "layer1.0", 8),
        ("vit_tiny_patch16_224", "blocks.0", 12),
        ("convnext_atto", "stages.0.blocks.0", 12),
        ("swin_tiny_patch4_window7_224", "layers.0.blocks.0", 12),
        ("inception_v3", "Conv2d_1a_3x3", 16),
    ],
)
def test_blocks_have_the_librarys_names(name, first, count):
    with torch.device("meta"):
        names = list(default_layers(timm.create_model(name, num_classes=0)))
    assert (names[0], len(names)) == (first, count)


def test_any_module_is_tapped_before_it_is_overwritten_and_left_as_it_was(make_stimuli):
    torch.manual_seed(0)
    module = nn.Sequential(
        nn.Conv2d(3, 4, 3), nn.ReLU(inplace=True), nn.Dropout(), nn.Flatten(), nn.Linear(4 * 30**2, 6)
    )
    folder = make_stimuli(5, 0.4)
    found = network_rdms(module, folder, layers=["input", "0", "output"], size=32, faces={"stride": 3}, device="cpu")
    clips = [clip[::3] for clip in resized_clips(folder, 32)]
    assert_rdms_equal(found, plain_means(module, lambda net, x: {"0": net[0](x), "output": net(x)}, clips, *IMAGENET))
    assert module.training
    module[4].bias.data[0] = torch.nan
    with pytest.raises(UserError, match=r"secret001\.mp4 are not finite"):
        network_rdms(module, folder, size=32, device="cpu")


class Toucher:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_checkpoint_never_runs_code(tmp_path):
    torch.save({"weight": Toucher(tmp_path / "ran")}, tmp_path / "code.pth")
    with pytest.raises(UserError, match="never run"):
        load("alexnet", weights=tmp_path / "code.pth")
    assert not (tmp_path / "ran").exists()
    (tmp_path / "cut.pth").write_bytes((tmp_path / "code.pth").read_bytes()[:200])
    with pytest.raises(UserError, match="cut short"):
        load("alexnet", weights=tmp_path / "cut.pth")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("arcface", r"save it as .*insightface.model-r100-ii\.zip.*non-commercial"),
        ("arcface-onnx", r"save it as .*arcfaceresnet100-8\.onnx"),
        ("antelopev2", r"Fetch https://.*antelopev2\.zip .* save it as .*antelopev2\.zip"),
        ("vgg16_bn", r"Fetch https://download.* save it as .*checkpoints.vgg16_bn-6c64b313\.pth"),
        ("face-vgg16", "never published.*train"),
        ("alexnt", "Did you mean 'alexnet'"),
        ("timm/resnet18.a1_in1", "Did you mean 'resnet18.a1_in1k'"),
    ],
)
def test_missing_weights_are_an_error_that_says_what_goes_where(model, message):
    with pytest.raises(UserError, match=message):
        load(model)


def test_a_file_is_checked_against_its_hash(arcface_folder, tmp_path):
    digest = hashlib.sha256((arcface_folder / "model-0000.params").read_bytes()).hexdigest()
    assert load(arcface_folder, sha256=digest).details()["weights_sha256"] == digest
    with pytest.raises(UserError, match="SHA-256"):
        load(arcface_folder, sha256="0" * 64)
    (tmp_path / "insightface").mkdir()
    (tmp_path / "insightface" / "model-r100-ii.zip").write_bytes(b"another file")
    with pytest.raises(UserError, match="not eab0e5bc"):
        load("arcface")


def test_a_pack_is_fetched_once_and_checked(tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as archive:
        archive.writestr("pack/det.onnx", b"detector")
        archive.writestr("pack/net.onnx", b"network")
    roles = {"detector": ("det.onnx", hashlib.sha256(b"detector").hexdigest()), "network": ("net.onnx", "0" * 64)}
    port = free_port()
    monkeypatch.setitem(weights.PACKS, "pack", roles)
    monkeypatch.setattr(weights, "PACK_URL", f"http://127.0.0.1:{port}/{{}}.zip")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", port), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert weights.pack_file("pack", "detector").read_bytes() == b"detector"
            for name, message in [("pack", "SHA-256"), ("absent", "404")]:
                with pytest.raises(UserError, match=message):
                    weights.Published(tmp_path / "empty" / "file", weights.PACK_URL.format(name), "0" * 8).fetch()
        finally:
            server.shutdown()
    assert not list((tmp_path / "empty").iterdir())
    assert weights.pack_file("pack", "detector").read_bytes() == b"detector"
    with pytest.raises(UserError, match=re.escape("net.onnx: its SHA-256")):
        weights.pack_file("pack", "network")
