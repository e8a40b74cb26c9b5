"""The figures of a triplet task: its embedding's dimensions as rows of faces, and the models' accuracy."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from analysis.report.plots.figures import COLOURS, WIDTH, blank, figure_of, legend_above, short, wrapped

LABEL_LETTERS = 11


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
    side = min(0.8, WIDTH / (n_columns + 1.3))  # inches
    row_height = 1.3 if pictures else 0.85  # in sides
    figure = Figure(figsize=(side * (n_columns + 1.3), side * row_height * len(dimensions)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.3, n_columns), ylim=(row_height * len(dimensions), 0))
    axes.set_axis_off()
    for index, (dimension, row) in enumerate(dimensions):
        top = index * row_height + 0.04
        bottom = top + row_height - 0.36
        title = f"Dimension {dimension}\n{row['variance'].iloc[0]:.0%} of variance"
        axes.text(-1.26, (top + bottom) / 2, title, va="center", size=7)
        for column, (stimulus, coordinate) in enumerate(zip(row["stimulus"], row["coordinate"], strict=True)):
            if stimulus in pictures:
                extent = (column + 0.03, column + 0.97, bottom, top)
                axes.imshow(pictures[stimulus], extent=extent, aspect="auto", interpolation="none")
            else:
                axes.fill_between([column + 0.03, column + 0.97], top, bottom, color="0.93", linewidth=0)
                label = wrapped(stimulus, LABEL_LETTERS)
                axes.text(column + 0.5, (top + bottom) / 2, label, ha="center", va="center", size=6)
            value = f"{coordinate:z.1f}".replace("-", "−")
            axes.text(column + 0.5, bottom + 0.05, value, ha="center", va="top", size=6, color="0.35")
    return figure


def accuracy_chart(table: pd.DataFrame) -> Figure:
    """Draw each model's accuracy between chance and the ceiling.

    Parameters
    ----------
    table : DataFrame
        One target's rows of `triplet_accuracy.csv`, with each one's `name` and whether its fit is `significant`.
    """
    axes = blank(6.5, 1.2 + 0.36 * len(table))
    y = np.arange(len(table))
    percent = table[["accuracy", "ci_low", "ci_high", "accuracy_repeated", "ceiling_lower", "ceiling_upper"]] * 100
    fill = np.where(table["significant"], COLOURS[0], "white")
    axes.hlines(y, percent["ci_low"], percent["ci_high"], color=COLOURS[0], linewidth=1)
    keys = {
        "all trials": axes.scatter(percent["accuracy"], y, c=fill, edgecolors=COLOURS[0], zorder=3),
        "chance": axes.axvline(100 * table["chance"].iloc[0], color="0.3", linestyle="--", linewidth=0.9),
    }
    if percent["ceiling_upper"].notna().any():
        repeated = percent["accuracy_repeated"]
        keys["repeated triplets"] = axes.scatter(repeated, y + 0.2, s=16, c=COLOURS[1], marker="D", zorder=3)
        width = percent["ceiling_upper"] - percent["ceiling_lower"]
        keys["their ceiling"] = axes.barh(y, width, 1, percent["ceiling_lower"], color="0.8", edgecolor="0.8")
    axes.set_yticks(y, [short(name) for name in table["name"]])
    axes.set_ylim(len(table) - 0.5, -0.5)
    axes.set_xlim(min(axes.get_xlim()[0], 100 * table["chance"].iloc[0] - 3), 100)
    axes.set_xlabel("choices predicted (%)")
    legend_above(axes, list(keys.values()), list(keys))
    return figure_of(axes)
