"""Features become RDMs by a distance that suits them, or by the one that the study names."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from PIL import Image
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist
from scipy.stats import special_ortho_group
from torch import nn

from analysis import RDMs, UserError, analyze, network_rdms, write_rdms
from analysis.pipeline.networks import run_networks
from analysis.pipeline.outputs import Outputs
from tests.analysis.helpers import seeds

IDS = [f"s{number}" for number in range(12)]
NOISE = np.random.default_rng(0).normal(size=(12, 120))
AGE_AND_RATING = NOISE[:, :2] * [7, 0.6] + [27, 3]
SHAPES = 100 * NOISE[0, :20].reshape(10, 2) + 5 * NOISE[:, 20:40].reshape(12, 10, 2)
LANDMARKS = [f"{axis}{point}" for point in range(10) for axis in "xy"]


def table(values, columns):
    return pd.DataFrame(values, pd.Index(IDS, name="stimulus"), columns).to_csv()


def numbered(count):
    return [f"f{number}" for number in range(count)]


def scipy_procrustes(shapes):
    return [np.sqrt(procrustes(one, other)[2]) for at, one in enumerate(shapes) for other in shapes[at + 1 :]]


@pytest.fixture
def network_of(study_of, tmp_path):
    def network_of(content=None, keys="", **arrays):
        np.savez(tmp_path / "f.npz", stimuli=IDS, **arrays)
        study = study_of(f'[networks.n]\nmodel = "f.{"npz" if arrays else "csv"}"\n{keys}', f=content or "")
        outputs = Outputs()
        sources, _ = run_networks(study, {}, tmp_path, "cpu", outputs)
        return sources[0], outputs.notes

    return network_of


@pytest.mark.parametrize(
    ("values", "columns", "metric"),
    [
        (AGE_AND_RATING, ["age", "attractiveness"], "seuclidean"),
        (AGE_AND_RATING, ["f1", "f2"], "seuclidean"),
        (AGE_AND_RATING[:, :1], ["age"], "euclidean"),
        (NOISE[:, :2], ["x", "y"], "euclidean"),
        ((NOISE - NOISE.mean(0))[:, :3] * [20, 4, 1], ["PC1", "PC2", "PC3"], "euclidean"),
        (NOISE[:, :12] * np.arange(1, 13), [f"width of {letter}" for letter in "abcdefghijkl"], "seuclidean"),
        (NOISE[:, :16], numbered(16), "correlation"),
        (NOISE, [f"class {chr(97 + number // 26)}{chr(97 + number % 26)}" for number in range(120)], "correlation"),
    ],
)
def test_a_table_of_features_gets_a_distance_that_suits_its_columns(network_of, values, columns, metric):
    source, _ = network_of(table(values, columns))
    assert source.sets["all"].values[0] == pytest.approx(pdist(values, metric))


@pytest.mark.parametrize("form", ["{axis}{point}", "{axis}_{point}", "lm{point}.{axis}", "point_{axis}_{point}"])
def test_landmarks_get_the_procrustes_distance(network_of, form):
    columns = [form.format(axis=axis, point=point) for axis in "XY" for point in range(10)]
    source, _ = network_of(table(SHAPES.transpose(0, 2, 1).reshape(12, 20), columns))
    assert source.sets["all"].values[0] == pytest.approx(scipy_procrustes(SHAPES))


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(seeds)
def test_no_shift_scale_or_turn_changes_the_distance_of_landmarks_but_a_mirror_does(network_of, seed):
    rng, n_axes = np.random.default_rng(seed), 2 + seed % 2
    shapes = rng.normal(size=(20, n_axes)) + rng.normal(0, 0.1, (12, 20, n_axes))
    turns = special_ortho_group.rvs(n_axes, 12, random_state=rng)
    moved = rng.uniform(1, 9, (12, 1, 1)) * shapes @ turns + rng.normal(0, 50, (12, 1, n_axes))
    assert network_of(shape=moved)[0].sets["all"].values[0] == pytest.approx(scipy_procrustes(shapes))
    moved[1] = moved[0] * [-1, 1, 1][:n_axes]
    assert network_of(shape=moved)[0].sets["all"].values[0, 0] > 0.3


def test_real_landmarks(shared, study_of, tmp_path):
    files = sorted((shared / "london-faces" / "templates_1350px").glob("*.tem"))[:12]
    shapes = np.array([np.loadtxt(file, skiprows=1, max_rows=189) for file in files])
    columns = [f"{axis}{point}" for point in range(189) for axis in "xy"]
    study = study_of('[networks.n]\nmodel = "f.csv"', f=table(shapes.reshape(12, -1), columns))
    sources, _ = run_networks(study, {}, tmp_path, "cpu")
    assert sources[0].sets["all"].values[0] == pytest.approx(scipy_procrustes(shapes))


@pytest.mark.parametrize(
    ("distance", "metric"),
    [(name, name) for name in ("correlation", "cosine", "euclidean")] + [("standardised-euclidean", "seuclidean")],
)
def test_a_key_chooses_the_distance_of_a_table(network_of, distance, metric):
    values = SHAPES.reshape(12, 20)
    source, _ = network_of(table(values, LANDMARKS), f'distance = "{distance}"')
    assert source.sets["all"].values[0] == pytest.approx(pdist(values, metric))
    assert source.details["distance"] == distance


def test_equal_distances_stay_equal_for_rank_metrics(network_of):
    ages = np.arange(12.0)[:, None] + 20
    assert network_of(table(ages, ["age"]))[0].sets["all"].values[0].tolist() == pdist(ages).tolist()


@pytest.mark.parametrize("name", ["Unnamed: 0", "X", "index"])
def test_a_column_of_row_numbers_or_of_one_value_is_no_feature(network_of, name):
    values = np.column_stack([np.arange(12), AGE_AND_RATING, np.where(NOISE[:, 0] > 0, 0.1 + 0.2, 0.3)])
    source, _ = network_of(table(values, [name, "age", "rating", "light"]).replace(".0,", ","))
    assert source.sets["all"].values[0] == pytest.approx(pdist(AGE_AND_RATING, "seuclidean"))


@pytest.mark.parametrize(
    ("content", "distance", "message"),
    [
        (table(AGE_AND_RATING, ["age", "rating"]), "correlation", "needs 3 or more features, and there are 2"),
        (table(AGE_AND_RATING, ["age", "rating"]), "procrustes", "Name the columns x1, y1"),
        (table(AGE_AND_RATING, ["age", "rating"]), "euclidian", "no distance 'euclidian'. Did you mean 'euclidean'"),
        (table(AGE_AND_RATING[:, :1] * NOISE[0, :20], numbered(20)), None, "beyond rounding errors"),
        (table(np.eye(12), numbered(12)), "euclidean", "beyond rounding errors"),
        (table(np.ones((12, 2)), ["age", "rating"]), None, "beyond rounding errors"),
        (table(AGE_AND_RATING[:, :1] * SHAPES[0].ravel(), LANDMARKS), None, "beyond rounding errors"),
        (table(NOISE[:, :21], [*LANDMARKS, "confidence"]), None, "landmarks, but not 'confidence'"),
        ("stimulus,age,sex\na,20,f\nb,30,m", None, "the column `sex` holds no numbers"),
        (table(1 - np.corrcoef(NOISE), IDS), None, "it is a finished RDM. Name it in `rdms`"),
    ],
    ids=["two", "no landmarks", "unknown", "proportional", "one-hot", "constant", "one shape", "mixed", "text", "rdm"],
)
def test_features_that_give_no_rdm_are_refused_with_the_cause(network_of, content, distance, message):
    with pytest.raises(UserError, match=message):
        network_of(content, f'distance = "{distance}"' if distance else "")


def test_a_layer_of_rounding_errors_and_a_stimulus_with_no_landmarks_are_left_out_and_named(network_of):
    shapes = SHAPES.copy()
    shapes[0] = 0
    source, notes = network_of(wide=NOISE, flat=AGE_AND_RATING[:, :1] * NOISE[0], shape=shapes)
    assert np.isnan(source.sets["all"].values).sum(axis=1).tolist() == [0, 66, 11]
    flat, gaps = notes
    assert "'flat', beyond rounding errors" in flat and "in 'shape', some stimuli" in gaps
    assert source.details["distance"] == {"wide": "correlation", "flat": "correlation", "shape": "procrustes"}


def test_the_report_and_the_provenance_name_the_distance(study_of, tmp_path):
    write_rdms(RDMs([pdist(AGE_AND_RATING, "seuclidean")], IDS, ["p"]), tmp_path / "p.npz")
    np.savez(tmp_path / "e.npz", stimuli=IDS, wide=NOISE, flat=AGE_AND_RATING[:, :1] * NOISE[0])
    toml = '[behavior.p]\nrdms = "p.npz"\n[networks.n]\nmodel = "f.csv"\n[networks.e]\nmodel = "e.npz"\n'
    toml += "[analysis]\npermutations = 0\nbootstraps = 0"
    results = analyze(study_of(toml, f=table(AGE_AND_RATING, ["age", "attractiveness"])))
    r = results.rsa.set_index("layer")["r"]
    assert r["features"] == pytest.approx(1) and np.isnan(r["flat"])
    provenance = json.loads((results.folder / "provenance.json").read_text())
    assert provenance["networks"]["n"]["distance"] == "standardised-euclidean"
    report = (results.folder / "report.html").read_text(encoding="utf-8")
    assert "In n, the dissimilarity of two stimuli was the Euclidean distance" in report
    assert "beyond rounding errors" in report


@pytest.fixture
def pictures(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (5, 16, 16, 3), dtype=np.uint8)
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    return pixels.reshape(5, -1) / 255


PLAIN = {"size": 16, "mean": (0, 0, 0), "std": (1, 1, 1), "device": "cpu"}


@pytest.mark.parametrize("distance", ["correlation", "cosine", "euclidean"])
def test_a_network_takes_a_distance(tmp_path, pictures, distance):
    rdms = network_rdms(nn.Sequential(nn.Tanh()), tmp_path, layers=["0"], distance=distance, **PLAIN)
    assert rdms.values[0] == pytest.approx(pdist(np.tanh(pictures), distance), rel=1e-4)


def test_a_networks_layer_of_two_units_has_no_correlations(tmp_path, pictures):
    module = nn.Sequential(nn.Flatten(), nn.Linear(768, 2))
    with pytest.warns(UserWarning, match="in '1', beyond rounding errors"):
        rdms = network_rdms(module, tmp_path, layers=["0", "1"], **PLAIN)
    assert np.isnan(rdms.values).sum(axis=1).tolist() == [0, 10]
    with pytest.raises(UserError, match="'procrustes' is for tables of features"):
        network_rdms(module, tmp_path, distance="procrustes", **PLAIN)
