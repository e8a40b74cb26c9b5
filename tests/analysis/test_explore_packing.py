"""What the report's views are given: packed arrays, inlined text, and RDMs that are thinned out to fit."""

import base64
import json
import re
import zlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.distance import pdist

from analysis import analyze
from analysis.report.explore import selection, views
from analysis.report.explore.inlining import inline
from analysis.report.explore.packing import pack, pack_rounded
from analysis.report.look import look_of
from tests.explored_study import IDS, LAYERS, SETS, write_explored_study


def unpacked(packed):
    codes = np.frombuffer(zlib.decompress(base64.b64decode(packed["data"])), packed["type"]).reshape(packed["shape"])
    if "step" not in packed:
        return codes
    return np.where(codes == 0, np.nan, packed["low"] + (codes - 1.0) * packed["step"])


def data_in(html):
    return json.loads(re.search(r'<script type="application/json"[^>]*>(.*?)</script>', html)[1])


def views_of(results):
    with look_of(results.study):
        return views.explore_fragments(results)


@pytest.fixture(scope="module")
def explored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("explored")
    truth = write_explored_study(folder, report="pictures = false")
    return analyze(folder, report=False), truth


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    arrays(float, st.integers(0, 30), elements=st.floats(-1e6, 1e6, width=32) | st.just(np.nan)),
    st.sampled_from([2, 255, 256, 65_535]),
)
def test_rounded_values_are_right_to_half_a_step(values, levels):
    packed = pack_rounded(values, levels=levels)
    np.testing.assert_allclose(unpacked(packed), values, atol=0.5001 * packed["step"])


def test_packing_keeps_an_array_whatever_its_layout():
    array = np.arange(12, dtype=">u2").reshape(3, 4).T
    np.testing.assert_array_equal(unpacked(pack(array)), array)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.sampled_from(["</script>", "<!--", "<script>", "\\", "&amp;", "{}"]) | st.text()).map("".join))
def test_any_text_stays_inside_its_element(text):
    html = inline("view", {text: text}, "packing.js")
    assert data_in(html) == {text: text}
    assert html.count("<") == inline("view", {}, "packing.js").count("<")


def test_no_picture_is_packed_where_the_study_forbids_them(explored):
    fragments = views_of(explored[0])
    assert data_in(fragments[0].html)["stimuli"] == [{"name": name} for name in SETS["A"] + SETS["B"]]
    assert not any("thinned" in fragment.html for fragment in fragments)


def test_a_large_network_keeps_its_best_layer_and_has_all_layers_in_the_small_sets(explored, monkeypatch):
    results, truth = explored
    room = 2 * 66 + 276 + 2 * (2 * 66 * len(LAYERS))  # the people, the region, and twice the small sets' layers
    monkeypatch.setattr(selection, "MAX_VALUES", room)
    fragments = views_of(results)
    data = data_in(fragments[0].html)
    sets = [found for source in data["sources"] for found in source["sets"]]
    assert sum(layer["values"]["shape"][0] for found in sets for layer in found["layers"]) <= room
    assert all("Large sets of &#39;net&#39; have only some layers" in fragment.html for fragment in fragments)

    whole, *small = data["sources"][1]["sets"]
    assert [layer["name"] for layer in whole["layers"]] == [LAYERS[1], LAYERS[-1]]
    assert [len(found["layers"]) for found in small] == [len(LAYERS)] * 2
    for found in [whole, *small]:
        rows = [IDS.index(data["stimuli"][member]["name"]) for member in found["members"]]
        for layer in found["layers"]:
            expected = truth[layer["name"]][np.ix_(rows, rows)][np.triu_indices(len(rows), 1)]
            np.testing.assert_allclose(unpacked(layer["values"]), expected, atol=1e-3)


def test_the_page_names_what_was_sampled_rounded_or_left_out(explored, monkeypatch):
    monkeypatch.setattr(selection, "MAX_STIMULI", 15)
    monkeypatch.setattr(selection, "MAX_TARGETS", 1)
    monkeypatch.setattr(selection, "MAX_SETS", 1)
    monkeypatch.setattr(views, "MAX_FINE_VALUES", 0)
    html = views_of(explored[0])[0].html
    people, network = data_in(html)["sources"]
    assert (len(people["sets"]), len(network["sets"][0]["members"])) == (1, 15)
    for words in ["rounded to 255 steps", "net&#39; are a sample", "Only some sets of", "no room for &#39;ffa"]:
        assert words in html


def test_triplets_are_shown_by_their_embedding_and_not_by_their_votes(tmp_path):
    random = np.random.default_rng(0)
    places = random.normal(size=(8, 2))
    rows = []
    for trial in range(300):
        shown = random.choice(8, 3, replace=False)
        odd = shown[2 - pdist(places[shown] + 0.3 * random.normal(size=(3, 2))).argmin()]
        rows.append([f"p{trial % 3}", *(IDS[row] for row in [*shown, odd])])
    pd.DataFrame(rows, columns=["participant", "first", "second", "third", "choice"]).to_csv(tmp_path / "odd.csv")
    (tmp_path / "study.toml").write_text(
        '[behavior.odd]\nkind = "triplet"\nrule = "odd"\nfile = "odd.csv"\ndimensions = 2\n'
        "[analysis]\npermutations = 0\nbootstraps = 0\n"
    )
    results = analyze(tmp_path, report=False)
    fragments = views_of(results)
    assert len(fragments) == 2  # one RDM has nothing to be plotted against
    data = data_in(fragments[0].html)
    [found] = data["sources"][0]["sets"]
    names = [data["stimuli"][member]["name"] for member in found["members"]]
    coordinates = results.tables["embedding"].set_index("stimulus").select_dtypes("float").loc[names]
    np.testing.assert_allclose(unpacked(found["layers"][0]["values"]), pdist(coordinates), atol=1e-3)
