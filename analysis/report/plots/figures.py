"""The look that all figures share."""

import math
import re
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from analysis.report.look import chosen_colour, column_inches, report_settings

COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999"]  # Okabe & Ito
STYLE = {
    "axes.prop_cycle": f"cycler(color={COLOURS})",
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a $ in a user's name is a $
    "svg.fonttype": "none",
    "svg.hashsalt": "facespace",
}
MARKERS = "osD^vP<>X"  # nine against eight colours, so that a pairing comes back only after 72
WIDTH = 9.0
MIN_PANEL_INCHES = 1.5  # in a narrow column, panels go into more rows before they get smaller than this
MAX_TICKS = 45


def colour(index: int) -> str:
    """Return the colour of the series with this index. A study's `style` may bring colours of its own."""
    of_style = matplotlib.rcParams["axes.prop_cycle"].by_key().get("color") if report_settings().style else None
    if of_style:
        return to_hex(of_style[index % len(of_style)])
    return COLOURS[index % len(COLOURS)]


def colour_of(name: object, index: int) -> str:
    """Return the colour that `[report]` gives a source or a category, or else that of the series with this index."""
    return chosen_colour(name) or colour(index)


def figure_width(wanted: float = WIDTH) -> float:
    """Return the inches across a new figure: the column width in `[report]`, or else what is wanted, within a page."""
    return column_inches() or min(wanted, WIDTH)


def marker(index: int) -> str:
    """Return the marker of the series with this index."""
    return MARKERS[index % len(MARKERS)]


def short(label: object, most: int = 28) -> str:
    """Cut the middle out of a label that has more than `most` letters."""
    text = str(label)
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def wrapped(label: object, most: int) -> str:
    """Break a long name into two lines, after a space, a dash or an underscore if it has one."""
    text = str(label)
    if len(text) <= most:
        return text
    breaks = [found.end() for found in re.finditer(r"[ _-]", text[:-1])] or [len(text) // 2]
    cut = min(breaks, key=lambda index: abs(index - len(text) / 2))
    return f"{short(text[:cut].strip(), most)}\n{short(text[cut:], most)}"


def blank(width: float, height: float) -> Axes:
    """Return the axes of a new figure that pyplot knows nothing of."""
    return Figure(figsize=(figure_width(width), height), layout="constrained").add_subplot()


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """A notebook shows only the figures that pyplot made."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(figure_width(width), height), layout="constrained")[1]


def figure_of(axes: Axes) -> Figure:
    """Return the figure that some axes belong to."""
    figure = axes.get_figure(root=True)
    assert figure
    return figure


def inches_across(axes: Axes) -> float:
    """Return the width of some axes."""
    return figure_of(axes).get_figwidth() * axes.get_position().width


def grid(n_panels: int, max_columns: int, max_inches: float, shape: float = 0.93) -> tuple[Figure, list[Axes]]:
    """Return a figure with the axes of its panels.

    Parameters
    ----------
    n_panels, max_columns : int
    max_inches : float
        The greatest width of a panel.
    shape : float
        A panel's height over its width.
    """
    max_columns = min(max_columns, max(1, int(figure_width() / MIN_PANEL_INCHES)))
    rows = math.ceil(n_panels / max_columns)
    columns = math.ceil(n_panels / rows)
    side = figure_width(max_inches * columns) / columns
    figure = Figure(figsize=(side * columns, side * rows * shape), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(n_panels)]


def legend_above(axes: Axes, handles: list, labels: list[str], lift: float = 0) -> None:
    """Put a legend above the axes.

    Parameters
    ----------
    axes : Axes
    handles, labels : list
        Labels are passed by hand, because Matplotlib drops those that start with an underscore.
    lift : float
        Inches of room to leave between the axes and the legend.
    """
    widths = sorted(0.45 + 0.06 * len(label) for label in labels)
    columns = max(1, int((np.cumsum(widths[::-1]) <= inches_across(axes)).sum()))
    height = figure_of(axes).get_figheight() * axes.get_position().height
    position: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1 + lift / height), "borderaxespad": 0.2}
    axes.legend(handles, labels, ncols=columns, frameon=False, columnspacing=1.2, handletextpad=0.5, **position)
