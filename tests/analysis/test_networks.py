import json

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from scipy.spatial.distance import pdist

from analysis import read_rdms
from analysis.io.media import frames
from analysis.networks import layer_rdms
from analysis.networks.timm_models import blocks
from tests.helpers import edit, run


def test_layers_equal_a_frame_by_frame_loop_and_are_cached(make_study, monkeypatch):
    study = make_study('duration = 0.25\n[networks.net]\nmodel = "net"', count=5, seconds=0.4)
    torch.manual_seed(0)
    shape = {"channels": [8, 8, 16, 16]}
    network = timm.create_model("resnet10t", **shape).eval()
    (study / "net").mkdir()
    save_file(network.state_dict(), study / "net" / "model.safetensors")
    config = {"input_size": [3, 224, 224], "mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.4], "interpolation": "bicubic"}
    (study / "net" / "config.json").write_text(
        json.dumps({"architecture": "resnet10t", "model_args": shape, "pretrained_cfg": config})
    )
    run("analyze", study)
    found = read_rdms(study / "results" / "rdms" / "net.npz")

    def activations(picture):
        x = torch.tensor((np.asarray(picture.resize((224, 224))) / 255 - config["mean"]) / config["std"]).permute(
            2, 0, 1
        )[None]
        first = network.layer1(network.maxpool(network.act1(network.bn1(network.conv1(x)))))
        return [x.ravel(), first.ravel(), network.forward_features(x).mean((2, 3)).ravel()]

    network.double().requires_grad_(False)
    clips = [
        [activations(frame) for frame, _ in list(frames(file))[:5]] for file in sorted((study / "stimuli").iterdir())
    ]
    for index, layer in enumerate(["input", "layer1.0", "embedding"]):
        means = [np.mean([frame[index].numpy() for frame in clip], axis=0) for clip in clips]
        assert found.values[found.labels.index(layer)] == pytest.approx(pdist(means, "correlation"), abs=1e-5)

    monkeypatch.setattr(layer_rdms, "layer_rdms", None)
    run("analyze", study)
    edit(study, "0.25", "0.3")
    with pytest.raises(TypeError):  # a changed input must run the network again
        run("analyze", study)


@pytest.mark.parametrize(
    ("name", "first", "count"),
    [
        ("resnet18", "layer1.0", 8),
        ("vit_tiny_patch16_224", "blocks.0", 12),
        ("convnext_atto", "stages.0.blocks.0", 12),
        ("vgg11", "features.1", 13),
    ],
)
def test_blocks_have_the_librarys_names(name, first, count):
    with torch.device("meta"):
        names = [name for name, _ in blocks(timm.create_model(name))]
    assert (names[0], len(names)) == (first, count)
