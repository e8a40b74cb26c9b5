"""Grids of panels that keep a readable size, however narrow the figure is."""

import math
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from analysis.report.plots.figures import figure_of, figure_width, inches_across
from analysis.report.plots.labels import fitted, line_inches, n_lines


def panels(
    n_panels: int, max_columns: int, max_inches: float, *, min_inches: float
) -> tuple[Figure, list[Axes], float]:
    """Return a figure, the axes of its square panels, and the width of one.

    Parameters
    ----------
    n_panels, max_columns : int
    max_inches, min_inches : float
        The width that a panel would like, and the least that it can do with.
    """
    n_fitting = max(1, int(figure_width(max_columns * max_inches) // min_inches))
    n_rows = math.ceil(n_panels / min(max_columns, n_fitting))
    n_columns = math.ceil(n_panels / n_rows)
    side = figure_width(max_inches * n_columns) / n_columns
    figure = Figure(figsize=(side * n_columns, side * n_rows), layout="constrained")
    grid = figure.add_gridspec(n_rows, n_columns)
    return figure, [figure.add_subplot(grid[index]) for index in range(n_panels)], side


def n_panel_rows(all_axes: Sequence[Axes]) -> int:
    """Return the number of rows in a grid of panels."""
    return all_axes[-1].get_subplotspec().rowspan.stop  # type: ignore[union-attr]


def square_inches(axes: Axes) -> float:
    """Return the side of the largest square in some `axes`."""
    return min(inches_across(axes), figure_of(axes).get_figheight() * axes.get_position().height)


def set_title(axes: Axes, title: str, inches: float) -> float:
    """Give `axes` a `title` that is no wider than `inches`, and return its height."""
    if not title:
        return 0
    lines = [fitted(line, inches, size="medium") for line in title.split("\n")]
    # A given y saves Matplotlib the search for one, which measures the axes at every layout.
    axes.set_title("\n".join(lines), size="medium", y=1, pad=4)
    return n_lines(["\n".join(lines)]) * line_inches("medium") + 0.06


def draw_tile(
    axes: Axes,
    stimulus: str,
    pictures: Mapping[str, Image.Image],
    extent: tuple[float, float, float, float],
    inches: float,
) -> None:
    """Draw a stimulus's picture, or its id on grey if it has none.

    Parameters
    ----------
    axes : Axes
    stimulus : str
    pictures : mapping of square pictures, by stimulus
    extent : (left, right, bottom, top)
    inches : float
        From this tile to the next.
    """
    if stimulus in pictures:
        axes.imshow(pictures[stimulus], extent=extent, aspect="auto", interpolation="none")
        return
    left, right, bottom, top = extent
    axes.fill_between([left, right], top, bottom, color="0.93", linewidth=0)
    label = fitted(stimulus, 0.9 * inches, max_lines=2, size="x-small")
    axes.text((left + right) / 2, (top + bottom) / 2, label, ha="center", va="center", size="x-small")
