"""The look that all figures share."""

import matplotlib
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
