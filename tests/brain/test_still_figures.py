"""Figures of brains and time courses keep every label whole, at any width, and obey `[report]`."""

from itertools import combinations
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from analysis.brain.spaces.surface import Mesh, Surface
from analysis.brain.spaces.volume import Volume
from analysis.report.look import look_of
from analysis.report.plots.brain_maps import layer_figure, map_figure
from analysis.report.plots.brain_views import upright_voxels
from analysis.report.plots.figures import STYLE
from analysis.report.plots.time_courses import plot_latencies, plot_layers_over_time, plot_time_courses
from analysis.study.report import Report

CORNERS = 50.0 * np.vstack([np.eye(3), -np.eye(3)])
OCTAHEDRON = Mesh(CORNERS, np.array([[x, y, z] for x in (0, 3) for y in (1, 4) for z in (2, 5)]), CORNERS)
SURFACE = Surface({"L": OCTAHEDRON, "R": OCTAHEDRON}, "octahedra")
VOLUME = Volume((8, 9, 7), np.diag([3.0, 3, -20, 1]), "box")


def course(height):
    time = np.arange(-5, 25) / 100
    r = height * np.exp(-(((time - 0.15) / 0.04) ** 2))
    return pd.DataFrame({"time": time, "r_individual": r, "se_individual": 0.02, "significant": r > 0.1})


def figures(n_names):
    names = [f"a_network_with_a_very_long_name_{number}/blocks.{number}.attention.output" for number in range(n_names)]
    courses = {name: course(0.5 / (1 + index)) for index, name in enumerate(names)}
    rng = np.random.default_rng(0)
    titles = [2 * name for name in names[:2]]
    times = {"onset": 0.1, "onset_low": 0.08, "onset_high": 0.11, "peak": 0.15, "peak_low": 0.14, "peak_high": 0.17}
    return [
        *(map_figure(space, rng.normal(size=(len(titles), space.size)), titles, "r") for space in (SURFACE, VOLUME)),
        layer_figure(SURFACE, rng.integers(n_names, size=SURFACE.size).astype(float), "net", names),
        plot_time_courses(dict(list(courses.items())[:7]), course(0).assign(lower=0.5, upper=0.6), "Pearson's r"),
        plot_layers_over_time(courses, "Pearson's r"),
        plot_latencies(pd.DataFrame(times, names[:30]), names[:30]),
    ]


def drawn_texts(figure, monkeypatch):
    """Return each text that drawing the figure puts on it, with its box."""
    boxes = {}
    draw = Text.draw

    def record(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text():
            boxes[text] = text.get_window_extent(renderer)

    with monkeypatch.context() as patch:
        patch.setattr(Text, "draw", record)
        FigureCanvasAgg(figure).draw()
    return [(text.get_text(), box) for text, box in boxes.items()]


@pytest.mark.parametrize(("n_names", "width"), [(1, None), (5, "84 mm"), (50, "84 mm")])
def test_no_label_is_cut_or_overlaps(monkeypatch, n_names, width):
    with look_of(SimpleNamespace(report=Report(width=width))), matplotlib.rc_context(STYLE):
        for figure in figures(n_names):
            assert width is None or figure.get_figwidth() == pytest.approx(84 / 25.4)
            texts = drawn_texts(figure, monkeypatch)
            assert len(texts) > 3
            page = figure.bbox.padded(1)
            assert [text for text, box in texts if not all(page.contains(*corner) for corner in box.corners())] == []
            assert [(a, b) for (a, first), (b, second) in combinations(texts, 2) if first.overlaps(second)] == []


def test_time_courses_take_their_names_order_and_colours_from_the_study():
    report = Report(names={"net": "My network"}, order=["net"], colours={"net": "#0072b2"})
    with look_of(SimpleNamespace(report=report)):
        figure = plot_time_courses({"task": course(0.3), "net/fc": course(0.2)}, None, "r")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["My network/fc", "task"]
    assert [line.get_color().lower() for line in figure.axes[0].lines[:2]] == ["#0072b2", "#d55e00"]


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([-3.0, -1.0, 2.0])] * 3))
def test_upright_voxels_run_right_forwards_and_up_however_the_file_lies(order, steps):
    affine = np.eye(4)
    affine[:3, :3] = np.diag(steps)[:, order]
    volume = Volume((2, 3, 4), affine, "turned")
    voxels, sizes = upright_voxels(volume, np.ones(volume.size, bool))
    np.testing.assert_allclose(sizes, np.abs(steps))
    for axis in range(3):
        np.testing.assert_allclose(np.diff(volume.coordinates[voxels][..., axis], axis=axis), sizes[axis])
