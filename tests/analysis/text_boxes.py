"""Measure where a figure's texts are drawn, and say which are cut off or overlap."""

import warnings
from itertools import combinations
from unittest import mock

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

DOTS_PER_INCH = 144  # fine enough that hinting hardly changes a text's width
TOLERANCE = 1.0  # in dots. A text's box has room for accents and descenders, so boxes may touch.
MIN_AXES_INCHES = 0.3


def drawn_texts(figure):
    """Return each text that is really drawn, with the corners of its box, turned as the text is."""
    figure.set_dpi(DOTS_PER_INCH)
    FigureCanvasAgg(figure)
    drawn = {}

    def record(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn[id(text)] = (text.get_text(), _corners(text, renderer))

    with mock.patch.object(Text, "draw", record), warnings.catch_warnings():
        warnings.filterwarnings("error", "constrained_layout not applied")
        figure.draw_without_rendering()
    return list(drawn.values())


def _corners(text, renderer):
    middle = Text.get_window_extent(text, renderer).get_points().mean(0)
    angle = text.get_rotation()
    text.set_rotation(0)
    half = Text.get_window_extent(text, renderer).size / 2 - TOLERANCE
    text.set_rotation(angle)
    corners = half * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    return Affine2D().rotate_deg(angle).transform(corners) + middle


def label_faults(figure, names=()):
    """Return a line for each text that is cut off, each two that overlap, and each of the `names` that is missing."""
    texts = drawn_texts(figure)
    faults = [f"cut off: {text!r}" for text, box in texts if (box < 0).any() or (box > figure.bbox.size).any()]
    paths = [(text, Path(box), *box.min(0).tolist(), *box.max(0).tolist()) for text, box in texts]
    for (one, path, left, low, right, high), (other, other_path, *bounds) in combinations(paths, 2):
        is_near = left < bounds[2] and bounds[0] < right and low < bounds[3] and bounds[1] < high
        if is_near and path.intersects_path(other_path):
            faults.append(f"overlap: {one!r} and {other!r}")
    written = ["".join(text.split()) for text, _ in texts]
    faults += [f"missing: {name!r}" for name in names if not any("".join(name.split()) in text for text in written)]
    for axes in figure.axes:
        is_panel = axes.axison and not hasattr(axes, "_colorbar")
        if is_panel and min(axes.bbox.size) < MIN_AXES_INCHES * DOTS_PER_INCH:
            faults.append("squeezed: the labels leave no room for a panel")
    return faults
