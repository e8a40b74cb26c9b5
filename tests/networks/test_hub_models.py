"""Hugging Face's models, against the outputs that transformers itself gives."""

import json
import shutil

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file

from analysis import UserError, load_study, network_rdms
from analysis.pipeline.networks import check_networks
from tests.helpers import need
from tests.networks.helpers import assert_rdms_equal, load, outputs_of
from tests.networks.tiny_models import save_tiny

PICTURES = [Image.fromarray(pixels) for pixels in np.random.default_rng(0).integers(0, 256, (3, 30, 44, 3), np.uint8)]


def ours(model, **settings):
    network = load(model, **settings)
    return outputs_of(network, map(network.prepare, PICTURES))


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-4 * float(abs(expected).max()), rtol=0)


@pytest.fixture(scope="module")
def tiny_vit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("vit")
    return folder, *save_tiny("vit", folder)


@pytest.fixture
def vit_copy(tiny_vit, tmp_path):
    return shutil.copytree(tiny_vit[0], tmp_path / "vit")


@torch.no_grad()
@pytest.mark.parametrize("name", ["facebook/dinov2-small", "google/vit-base-patch16-224"])
def test_published_models_give_transformers_own_hidden_states(name):
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name)
        module = transformers.AutoModel.from_pretrained(name)
    except OSError:
        need(None, f"{name} from Hugging Face")
    expected = module(**processor(PICTURES[:1], return_tensors="pt"), output_hidden_states=True)
    network = load(f"hf/{name}")
    found = outputs_of(network, [network.prepare(PICTURES[0])])
    assert list(found) == ["input", *(f"block{number}" for number in range(1, 13)), "embedding"]
    for number in range(1, 13):
        assert_close(found[f"block{number}"], expected.hidden_states[number])
    assert_close(found["embedding"], expected.last_hidden_state[:, 0])  # this ViT's pooler was never trained
    assert len(network.details()["revision"]) == 40


@torch.no_grad()
@pytest.mark.parametrize(("kind", "n_leading"), [("vit", 1), ("registers", 4), ("clip", 1), ("siglip", 0)])
def test_each_choice_of_tokens(tmp_path, kind, n_leading):
    module, processor = save_tiny(kind, tmp_path)
    run = getattr(module, "get_image_features", module.base_model)
    expected = run(**processor(PICTURES, return_tensors="pt"), output_hidden_states=True)
    block = expected.hidden_states[1]
    assert_close(ours(tmp_path)["block1"], block)
    means = ours(tmp_path, tokens="mean")
    assert_close(means["block1"][:, 0], block[:, n_leading:].mean(dim=1))
    assert_close(means["embedding"], expected.last_hidden_state[:, 0] if kind == "vit" else expected.pooler_output)
    if n_leading:
        assert_close(ours(tmp_path, tokens="class")["block1"][:, 0], block[:, 0])
    else:
        with pytest.raises(UserError, match="has no class token"):
            load(tmp_path, tokens="class")


@torch.no_grad()
@pytest.mark.parametrize("kind", ["resnet", "swin"])
def test_stages_give_the_blocks_that_they_repeat(tmp_path, kind):
    module, processor = save_tiny(kind, tmp_path)
    expected = module(**processor(PICTURES, return_tensors="pt"), output_hidden_states=True)
    found = ours(tmp_path)
    assert list(found) == ["input", "block1", "block2", "block3", "embedding"]
    assert_close(found["block3"], expected.hidden_states[-1])
    assert_close(found["embedding"], expected.pooler_output)


def test_tokens_are_chosen_in_timm_too_and_refused_where_there_are_none(tmp_path):
    whole = ours("timm/test_vit", untrained=True)["blocks.1"]
    assert_close(ours("timm/test_vit", untrained=True, tokens="mean")["blocks.1"][:, 0], whole[:, 1:].mean(axis=1))
    save_tiny("resnet", tmp_path)
    with pytest.raises(UserError, match="no tokens to choose from"):
        load(tmp_path, tokens="mean")


@torch.no_grad()
def test_a_masked_autoencoder_sees_every_patch_in_its_place(tmp_path):
    module, processor = save_tiny("mae", tmp_path)
    module.config.mask_ratio = 0.0
    shuffled = module(**processor(PICTURES, return_tensors="pt"), output_hidden_states=True)
    in_place = shuffled.hidden_states[1][:, 1:].take_along_dim(shuffled.ids_restore[:, :, None], dim=1)
    assert_close(ours(tmp_path)["block1"][:, 1:], in_place)


@torch.no_grad()
def test_rdms_follow_the_models_own_preprocessing(tiny_vit, make_stimuli):
    folder, module, processor = tiny_vit
    stimuli = make_stimuli(5)
    pixels = processor([Image.open(file) for file in sorted(stimuli.iterdir())], return_tensors="pt")["pixel_values"]
    output = module.vit(pixels, output_hidden_states=True)
    layers = {"input": pixels, "block1": output.hidden_states[1], "block2": output.hidden_states[2]}
    layers["embedding"] = output.last_hidden_state[:, 0]
    assert_rdms_equal(network_rdms(folder, stimuli), {name: layer.flatten(1) for name, layer in layers.items()})


def test_size_and_mean_replace_the_models_own(tiny_vit):
    found = ours(tiny_vit[0], size=32, mean=(0, 0, 0), std=(1, 1, 1))
    assert found["block1"].shape == (3, 17, 12)
    whole = np.asarray(PICTURES[0].resize((32, 32), Image.Resampling.BICUBIC)) / 255
    assert_close(found["input"][0], whole.transpose(2, 0, 1))


def edit_json(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_models_own_code_is_never_run(vit_copy, tmp_path):
    (vit_copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    edit_json(vit_copy / "config.json", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    edit_json(vit_copy / "config.json", attn_implementation="own/kernel", _attn_implementation="own/kernel")
    assert "block2" in load(vit_copy).widths
    edit_json(vit_copy / "config.json", model_type="own")
    with pytest.raises(UserError, match="code that comes with a model is never run"):
        load(vit_copy)
    assert not (tmp_path / "ran").exists()


def test_faulty_folders_are_explained(vit_copy):
    file = vit_copy / "model.safetensors"
    weights = {name: tensor.clone() for name, tensor in load_file(file).items()}
    save_file({name: tensor for name, tensor in weights.items() if "cls_token" not in name}, file)
    with pytest.raises(UserError, match=r"its weights lack 'embeddings\.cls_token"):
        load(vit_copy)
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(UserError, match="could not be loaded"):
        load(vit_copy)
    file.unlink()
    torch.save(weights, vit_copy / "pytorch_model.bin")
    with pytest.raises(UserError, match=r"Pickles .* are never read"):
        load(vit_copy)
    edit_json(vit_copy / "preprocessor_config.json", do_center_crop=False)
    with pytest.raises(UserError, match="Set `size`"):
        load(vit_copy, untrained=True)
    (vit_copy / "preprocessor_config.json").unlink()
    with pytest.raises(UserError, match="Choose a vision model"):
        load(vit_copy)


def test_a_model_that_cannot_be_had_is_refused_by_check(make_study, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    study = make_study('[networks.net]\nmodel = "hf/nobody/nothing"', 3)
    with pytest.raises(UserError, match=r"networks\.net: hf/nobody/nothing could not be fetched .* give their folder"):
        check_networks(load_study(study))
