"""An untrained copy has its network's shape, follows its seed, and owes nothing to the trained weights."""

import numpy as np
import pytest
import torch
from PIL import Image

from analysis import UserError, network_rdms
from analysis.networks.classic import FaceNetwork, save_trained
from tests.networks.fake_arcface import random_arcface, write_mxnet
from tests.networks.helpers import load, outputs_of
from tests.networks.test_runs import sources_of
from tests.networks.tiny_models import save_tiny

PICTURE = Image.fromarray(np.random.default_rng(0).integers(0, 256, (40, 40, 3), np.uint8))


def last_layer(model, **settings):
    network = load(model, **settings)
    return list(outputs_of(network, [network.prepare(PICTURE)]).values())[-1]


def trained_further(module):
    with torch.no_grad():
        for weights in module.state_dict().values():
            if weights.is_floating_point():
                weights.add_(0.1 * torch.rand_like(weights))
    return module


def save_mxnet(folder):
    folder.mkdir()
    return write_mxnet(trained_further(random_arcface((1, 1, 1, 1), (4, 4, 4, 4))), folder)


def save_face_network(folder):
    save_trained(trained_further(FaceNetwork("alexnet", 0.02)), folder / "network.safetensors", {})
    return folder


def save_vit(folder):
    module, _ = save_tiny("vit", folder)
    torch.manual_seed(len(folder.name))
    trained_further(module).save_pretrained(folder)
    return folder


@pytest.mark.parametrize("save", [save_mxnet, save_face_network, save_vit])
def test_a_copy_follows_its_seed_and_not_the_weights(tmp_path, save):
    first, second = save(tmp_path / "first"), save(tmp_path / "second")
    trained, untrained = last_layer(first), last_layer(first, untrained=True)
    assert trained.shape == untrained.shape
    assert not np.allclose(trained, last_layer(second))
    assert not np.allclose(trained, untrained)
    np.testing.assert_array_equal(last_layer(second, untrained=True), untrained)
    assert not np.allclose(last_layer(first, untrained=True, seed=1), untrained)


@pytest.mark.parametrize("model", ["alexnet", "face-alexnet", "timm/test_resnet"])
def test_a_named_copy_needs_no_file_and_leaves_torchs_generator_alone(model):
    state = torch.get_rng_state()
    assert last_layer(model, untrained=True).std() > 0
    assert torch.equal(torch.get_rng_state(), state)


def test_a_copy_of_a_module_forgets_even_its_running_means(make_stimuli):
    stimuli = make_stimuli(4)
    module = torch.nn.Sequential(torch.nn.Conv2d(3, 4, 3), torch.nn.BatchNorm2d(4), torch.nn.ReLU())
    before = network_rdms(module, stimuli, size=16, untrained=True).values
    trained = network_rdms(trained_further(module), stimuli, size=16).values
    np.testing.assert_array_equal(network_rdms(module, stimuli, size=16, untrained=True).values, before)
    np.testing.assert_array_equal(network_rdms(module, stimuli, size=16).values, trained)
    assert not np.allclose(before, trained)


def test_a_study_keeps_its_copies_apart_and_records_them(make_study, arcface_folder):
    keys = {"trained": "", "copy": "untrained = true", "other": "untrained = true\nseed = 1"}
    sections = [f"[networks.{name}]\nmodel = '{arcface_folder}'\nalign = false\n{key}" for name, key in keys.items()]
    sources = sources_of(make_study("\n".join(sections), 3))
    assert len({source.sets["all"].values[-1, 0] for source in sources}) == 3
    assert sources[2].description.endswith("(untrained)")
    assert sources[2].details["seed"] == 1


def test_a_table_has_no_untrained_copy(tmp_path):
    (tmp_path / "features.csv").touch()
    with pytest.raises(UserError, match="`untrained` applies to a network"):
        load(tmp_path / "features.csv", untrained=True)
