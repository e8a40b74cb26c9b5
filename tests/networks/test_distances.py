"""A study's network takes a distance, which costs no second run. A new distance or family is one record."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial.distance import pdist

from analysis import UserError, analyze, load_study, read_rdms
from analysis.networks.families import FAMILIES
from analysis.networks.model import Family
from analysis.networks.tapped import HALF, tap_module
from analysis.pipeline.networks import check_networks
from analysis.stats.distances import DISTANCES, Distance, inner_products
from tests.helpers import edit
from tests.networks.test_runs import sources_of


def test_another_distance_uses_the_activations_that_are_kept(study, arcface_folder, decoded):
    [first] = sources_of(study)
    twin = f'[networks.twin]\nmodel = "{arcface_folder}"\nalign = false\nkeep_activations = false\n'
    edit(study, "[networks.net]", f'{twin}distance = "euclidean"\n[networks.net]')
    euclidean, correlation = sources_of(study)
    assert set(decoded.values()) == {1} and list(study.glob("cache/networks/*/*.f32"))
    assert (euclidean.details["distance"], correlation.details["distance"]) == ("euclidean", "correlation")
    gram = first.grams["fc1"]
    squares = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    assert euclidean.sets["all"].pick("fc1").square() ** 2 == pytest.approx(squares)
    np.testing.assert_array_equal(correlation.sets["all"].values, first.sets["all"].values)

    edit(study, "euclidean", "procrustes")
    with pytest.raises(UserError, match=r"networks\.twin: the distance 'procrustes' is for tables"):
        check_networks(load_study(study))


@pytest.mark.parametrize("name", [name for name, distance in DISTANCES.items() if distance.of_products])
@given(st.integers(0, 2**32), st.integers(2, 8), st.integers(3, 20))
def test_the_fast_path_and_the_general_one_both_equal_scipy(name, seed, n_stimuli, n_features):
    features = np.random.default_rng(seed).normal(3, 2, (n_stimuli, n_features))
    expected = pytest.approx(pdist(features, name), abs=1e-9)
    assert DISTANCES[name].of_features(features) == expected
    assert DISTANCES[name].of_products(inner_products(features)) == expected


@pytest.fixture
def cityblock(monkeypatch):
    monkeypatch.setitem(DISTANCES, "cityblock", Distance("the city-block distance", partial(pdist, metric="cityblock")))


def test_a_new_distance_needs_only_its_general_function_for_a_table(make_study, cityblock):
    study = make_study('[networks.traits]\nmodel = "traits.csv"\ndistance = "cityblock"', 5)
    features = np.random.default_rng(0).normal(size=(5, 4))
    ids = pd.Index([f"secret00{number}" for number in range(1, 6)], name="stimulus")
    pd.DataFrame(features, ids, list("abcd")).to_csv(study / "traits.csv")
    analyze(study, device="cpu")
    [file] = (study / "results").rglob("traits.npz")
    assert read_rdms(file).values[0] == pytest.approx(pdist(features, "cityblock"))
    assert "was the city-block distance" in (study / "results" / "report.html").read_text()

    edit(study, "cityblock", "cityblocks")
    with pytest.raises(UserError, match=r"there is no distance 'cityblocks'\. Did you mean 'cityblock'"):
        load_study(study)


def test_a_new_distance_works_for_a_new_family_of_networks(make_study, cityblock, monkeypatch):
    torch.manual_seed(0)
    module = torch.nn.Conv2d(3, 2, 3)

    def load(_model, device):
        return tap_module(module, {"conv": module}, device, (16, 16), HALF, HALF)

    monkeypatch.setitem(FAMILIES, "tiny", Family(load, names=("tiny",)))
    study = make_study('[networks.net]\nmodel = "tiny"\nkeep_activations = false', 5)
    sources_of(study)  # which leaves the inner products, but not the activations that the new distance needs
    edit(study, "keep_activations = false", '[networks.twin]\nmodel = "tiny"\ndistance = "cityblock"')
    _, twin = sources_of(study)

    files = sorted((study / "stimuli").iterdir())
    pixels = np.float32([Image.open(file).convert("RGB").resize((16, 16), Image.Resampling.BILINEAR) for file in files])
    inputs = torch.tensor(pixels / 127.5 - 1).permute(0, 3, 1, 2)
    expected = [pdist(layer.detach().flatten(1), "cityblock") for layer in (inputs, module(inputs))]
    np.testing.assert_allclose(twin.sets["all"].values, expected, rtol=1e-4)
