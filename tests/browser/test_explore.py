"""The report's RDM, map and scatter show the values that NumPy gives."""

import base64
import io

import numpy as np
import pytest
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect
from scipy.cluster.hierarchy import leaves_list, linkage
from scipy.spatial.distance import pdist, squareform

from analysis import analyze
from analysis.report.explore.views import explore_fragments
from tests.explored_study import IDS, LAYERS, write_explored_study

PAGE = (
    '<!doctype html><html lang="en"><title>Views</title><meta name="viewport" content="width=device-width">'
    '<body style="max-width: 52rem">'
)
BOXES = "tiles => tiles.map(tile => [tile.title, ...['x', 'y', 'width'].map(key => tile.getBoundingClientRect()[key])])"


def drawn(page, name):
    view = page.locator(f"#explore-{name}")
    view.scroll_into_view_if_needed()
    expect(view).to_have_attribute("aria-busy", "false")
    return view


def shown_pair(view):
    """Return the rows of the two stimuli on the card, and its values."""
    expect(view).to_have_attribute("aria-busy", "false")
    rows = tuple(IDS.index(name) for name in view.locator(".explore-pair strong").all_inner_texts())
    return rows, view.locator("dd").all_inner_texts()


def rounded(*values):
    return pytest.approx(list(values), rel=0.006, abs=1e-4)


def check_rdm(page, truth):
    view = drawn(page, "rdm")
    cells = view.get_by_role("application")
    assert view.locator(".explore-block-names span").all_inner_texts() == ["young", "<img src=x>"]
    assert shown_pair(view) == ((0, 2), ["not measured"])

    cell = cells.bounding_box()["width"] / 12
    cells.hover(position={"x": 7.5 * cell, "y": 2.5 * cell})  # the even stimuli come first, and then the odd ones
    pair, values = shown_pair(view)
    assert (pair, [float(values[0])]) == ((4, 3), rounded(truth["people"][4, 3]))
    for row, picture in zip(pair, view.locator(".explore-pair img").all(), strict=True):
        jpeg = base64.b64decode(picture.get_attribute("src").partition(",")[2])
        assert Image.open(io.BytesIO(jpeg)).getpixel((9, 9))[0] == pytest.approx(10 * row, abs=4)
    page.mouse.move(0, 0)

    view.get_by_label("RDM of").select_option("net")
    expect(view.get_by_role("slider")).to_have_attribute("aria-valuetext", LAYERS[1])
    view.get_by_role("slider").press("ArrowRight")
    view.get_by_label("Order by").select_option("Clustering")
    drawn(page, "rdm")
    cells.press("Shift+ArrowDown")
    square = truth[LAYERS[2]][::-1, ::-1]
    order = leaves_list(linkage(squareform(square), "average"))
    pair, values = shown_pair(view)
    assert (pair, [float(values[0])]) == ((23 - order[10], 23 - order[1]), rounded(square[order[10], order[1]]))
    pixels = np.array(
        cells.locator("canvas").evaluate("canvas => [...canvas.getContext('2d').getImageData(0, 0, 24, 24).data]")
    ).reshape(24, 24, 4)
    upper = np.triu_indices(24, 1)
    ordered = square[np.ix_(order, order)][upper]
    low, high = np.percentile(ordered, [1, 99], method="nearest")
    colours = colormaps["viridis"]((ordered - low) / (high - low), bytes=True)
    np.testing.assert_allclose(pixels[upper], colours, atol=8)  # the page has 64 of its 256 colours


def check_map(page, truth):
    view = drawn(page, "map")
    tiles = view.get_by_role("toolbar").get_by_role("button")
    view.get_by_label("Set").first.select_option(index=1)
    drawn(page, "map")
    boxes = tiles.evaluate_all(BOXES)
    assert [box[0] for box in boxes] == IDS[12:]
    corners = [box[1:3] for box in boxes]
    assert pdist(corners, "chebyshev").min() >= boxes[0][3]
    assert np.corrcoef(pdist(corners), squareform(truth["people"][12:, 12:]))[0, 1] > 0.95

    tiles.nth(5).tap()
    drawn(page, "map")
    for column, source in {"People": "people", "Model": LAYERS[1], "Brain": "ffa"}.items():
        nearest = 12 + np.argsort(truth[source][17, 12:])[1:6]
        group = view.get_by_role("group", name=column)
        assert group.locator(".explore-name").all_inner_texts() == [IDS[row] for row in nearest]
        values = [float(text) for text in group.locator(".explore-value").all_inner_texts()]
        assert values == rounded(*truth[source][17, nearest])

    leftmost = int(np.argmin([x for x, _ in corners]))
    tiles.nth(leftmost).press("ArrowRight")
    drawn(page, "map")
    expect(view.locator("[aria-pressed=true]")).to_be_focused()
    assert view.locator("[aria-pressed=true]").bounding_box()["x"] > corners[leftmost][0]
    page.keyboard.press("+")
    assert tiles.first.bounding_box()["width"] == pytest.approx(1.5 * boxes[0][3], abs=1)


def check_scatter(page, truth):
    view = drawn(page, "scatter")
    expect(view).to_contain_text("Pairs measured in both: 65")
    plot = view.get_by_role("application")
    side = plot.bounding_box()["width"]
    plot.tap(position={"x": side - 2, "y": 2})
    for _ in range(3):
        plot.press("Shift+ArrowRight")
    pair, values = shown_pair(view)
    model = truth[LAYERS[1]]
    assert model[pair] == model[:12, :12].max()
    assert [float(text) for text in values] == rounded(truth["people"][pair], model[pair])
    assert view.locator("dt").all_inner_texts() == ["people", f"net, {LAYERS[1]}"]


def test_the_views_show_the_rdms_by_mouse_touch_and_keyboard(tmp_path, new_page, axe):
    truth = write_explored_study(tmp_path)
    fragments = explore_fragments(analyze(tmp_path, report=False))
    page = new_page(has_touch=True)
    page.set_content(PAGE + "".join(str(fragment.html) for fragment in fragments))
    check_rdm(page, truth)
    check_map(page, truth)
    check_scatter(page, truth)
    assert axe(page) == []
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
