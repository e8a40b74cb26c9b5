"""The figures of a triplet task: its embedding's dimensions as rows of faces, and the models' accuracy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from analysis.report.look import display_name
from analysis.report.plots.figures import COLOURS, figure_of, figure_width
from analysis.report.plots.labels import SMALL, figure_legend, line_inches, row_chart
from analysis.report.plots.marks import CEILING_FILL, fillings
from analysis.report.plots.panels import draw_tile


def dimension_rows(rows: pd.DataFrame, pictures: Mapping[str, Image.Image]) -> Figure:
    """Draw a row of stimuli for each dimension, from its low end to its high end.

    Parameters
    ----------
    rows : DataFrame
        Has `dimension`, `variance` (its share), `stimulus` and `coordinate`, in the order to draw them in.
    pictures : mapping of square pictures
        By stimulus. One that has none is shown by its id.
    """
    dimensions = list(rows.groupby("dimension", sort=False))
    n_columns = max(len(row) for _, row in dimensions)
    side = figure_width(0.8 * n_columns) / n_columns  # inches
    line = line_inches() / side  # in sides, as all below
    picture_height = 0.94 if pictures else 0.6
    row_height = picture_height + 2.9 * line
    figure = Figure(figsize=(side * n_columns, side * row_height * len(dimensions)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, n_columns), ylim=(row_height * len(dimensions), 0))
    axes.set_axis_off()
    for index, (dimension, row) in enumerate(dimensions):
        top = index * row_height + 1.4 * line
        bottom = top + picture_height
        title = f"Dimension {dimension}: {row['variance'].iloc[0]:.0%} of variance"
        axes.text(0.03, top - 0.35 * line, title, size=SMALL, weight="bold")
        for column, (stimulus, coordinate) in enumerate(zip(row["stimulus"], row["coordinate"], strict=True)):
            draw_tile(axes, stimulus, pictures, (column + 0.03, column + 0.97, bottom, top), side)
            value = f"{coordinate:z.1f}".replace("-", "−")
            axes.text(column + 0.5, bottom + 0.2 * line, value, ha="center", va="top", size="x-small", color="0.35")
    return figure


def accuracy_chart(table: pd.DataFrame) -> Figure:
    """Draw each model's accuracy between chance and the ceiling.

    Parameters
    ----------
    table : DataFrame
        One target's rows of `triplet_accuracy.csv`, with each one's `name` and whether its fit is `significant`.
    """
    axes = row_chart(map(display_name, table["name"]), 6.5, "choices predicted (%)", min_row_inches=0.36)
    y = np.arange(len(table))
    percent = table[["accuracy", "ci_low", "ci_high", "accuracy_repeated", "ceiling_lower", "ceiling_upper"]] * 100
    fill = fillings(COLOURS[0], table["significant"])
    axes.hlines(y, percent["ci_low"], percent["ci_high"], color=COLOURS[0], linewidth=1)
    keys: dict[str, Any] = {
        "all trials": axes.scatter(percent["accuracy"], y, c=fill, edgecolors=COLOURS[0], zorder=3),
        "chance": axes.axvline(100 * table["chance"].iloc[0], color="0.3", linestyle="--", linewidth=0.9),
    }
    if percent["ceiling_upper"].notna().any():
        repeated = percent["accuracy_repeated"]
        keys["repeated triplets"] = axes.scatter(repeated, y + 0.2, s=50, c=COLOURS[1], marker="|", zorder=3)
        width = percent["ceiling_upper"] - percent["ceiling_lower"]
        keys["their ceiling"] = axes.barh(
            y, width, 1, percent["ceiling_lower"], color=CEILING_FILL, edgecolor=CEILING_FILL, zorder=0
        )
    axes.set_xlim(min(axes.get_xlim()[0], 100 * table["chance"].iloc[0] - 3), 100)
    figure_legend(figure_of(axes), list(keys.values()), list(keys))
    return figure_of(axes)
