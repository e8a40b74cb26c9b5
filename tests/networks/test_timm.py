"""timm's checkpoints load whatever their parts are called, and at the size that the study sets."""

import json
from argparse import Namespace

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch import nn

from analysis import UserError
from tests.networks.helpers import load, outputs_of


def assert_embeddings_equal(network, module):
    pictures = np.random.default_rng(0).integers(0, 256, (2, *network.size, 3), np.uint8)
    found = outputs_of(network, pictures)
    with torch.no_grad():
        features = module.eval().forward_features(torch.tensor(found["input"]))
        expected = module.forward_head(features, pre_logits=True)
    np.testing.assert_allclose(found["embedding"], expected, atol=1e-4 * float(expected.abs().max()))


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod.", "module._orig_mod."])
def test_senet_weights_keep_their_se_module(tmp_path, prefix):
    module = timm.create_model("legacy_seresnet18")
    state = {prefix + name: tensor for name, tensor in module.state_dict().items()}
    assert any("se_module." in name for name in state)
    torch.save(state, tmp_path / "senet.pth")
    assert_embeddings_equal(load("timm/legacy_seresnet18", weights=tmp_path / "senet.pth", size=64), module)


def test_a_checkpoint_of_timms_training_with_one_part_in_parallel(tmp_path):
    module = timm.create_model("test_resnet")
    module.layer1 = nn.DataParallel(module.layer1)
    torch.save({"state_dict": module.state_dict(), "args": Namespace(lr=0.1)}, tmp_path / "last.pth.tar")
    module.layer1 = module.layer1.module
    assert_embeddings_equal(load("timm/test_resnet", weights=tmp_path / "last.pth.tar"), module)


def test_a_checkpoint_whose_head_has_several_parts(tmp_path):
    module = timm.create_model("levit_128s")
    save_file(module.state_dict(), tmp_path / "levit.safetensors")
    assert_embeddings_equal(load("timm/levit_128s", weights=tmp_path / "levit.safetensors"), module)


def write_folder(folder, architecture, side, **shape):
    module = timm.create_model(architecture, **shape)
    save_file(module.state_dict(), folder / "model.safetensors")
    config = {"input_size": [3, side, side], "fixed_input_size": True, "num_classes": module.num_classes}
    described = {"architecture": architecture, "model_args": shape, "pretrained_cfg": config}
    (folder / "config.json").write_text(json.dumps(described))


def test_dinov2_runs_at_224_px(tmp_path):
    write_folder(tmp_path, "vit_small_patch14_dinov2", 518, embed_dim=24, depth=2)
    # In timm's other way to the same end, the position embeddings are resampled for each batch.
    expected = timm.create_model(f"local-dir:{tmp_path}", pretrained=True, dynamic_img_size=True)
    assert_embeddings_equal(load(tmp_path, size=224), expected)


@pytest.mark.parametrize("trained_at", [224, 96])
def test_a_transformers_own_checkpoint_runs_at_another_size(tmp_path, trained_at):
    module = timm.create_model("vit_tiny_patch16_224", img_size=trained_at, dynamic_img_size=True)
    torch.save(module.state_dict(), tmp_path / "vit.pth")
    assert_embeddings_equal(load("timm/vit_tiny_patch16_224", weights=tmp_path / "vit.pth", size=96), module)


def test_a_network_of_one_size_only_says_to_remove_the_key(tmp_path):
    write_folder(tmp_path, "gmlp_ti16_224", 224)
    with pytest.raises(UserError, match=r"112 × 112 px .* Remove `size`.* own 224 × 224 px"):
        load(tmp_path, size=112)
