"""The figures of fitted models: held-out fits, weights, and the structure among traits."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from analysis.report.plots.figures import (
    COLOURS,
    MAX_TICKS,
    WIDTH,
    blank,
    colour,
    figure_of,
    legend_above,
    marker,
    short,
    wrapped,
)

NORMAL_95 = 1.96
MAX_NUMBERED_TRAITS = 12  # in a matrix of more, the cells are too small for numbers
LABEL_LETTERS = 11
GAP = 0.6  # between the two ends of a row of faces, in faces


def _dots(axes: Axes, rows: pd.DataFrame, y: np.ndarray, index: int, is_filled: pd.Series) -> object:
    """Draw each row's r with its interval, and return a handle for the legend."""
    margin = NORMAL_95 * rows["se"]
    axes.hlines(y, (rows["r"] - margin).clip(-1), (rows["r"] + margin).clip(upper=1), color=colour(index), lw=0.9)
    fill = np.where(is_filled, colour(index), "white")
    axes.scatter(rows["r"], y, 22, fill, marker=marker(index), edgecolors=colour(index), zorder=3)
    return axes.scatter([], [], 22, colour(index), marker=marker(index))


def _finish_rows(axes: Axes, names: list[str], ceilings: pd.Series, keys: dict[str, object]) -> Figure:
    y = np.arange(len(names))
    if ceilings.notna().any():
        keys["ceiling"] = axes.vlines(ceilings, y - 0.45, y + 0.45, color="0.55", linewidth=2.5)
    axes.axvline(0, color="0.3", linewidth=0.6)
    axes.set_yticks(y, [short(name, 36) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.set_xlim(min(axes.get_xlim()[0], -0.02), 1.02)
    axes.set_xlabel("r on held-out stimuli")
    axes.grid(axis="y", color="0.93")
    axes.set_axisbelow(True)
    legend_above(axes, list(keys.values()), list(keys))
    return figure_of(axes)


def trait_chart(rows: pd.DataFrame) -> Figure:
    """Draw how well some layers predict each trait. The `rows` of `predictions.csv` also have `trait` and `name`."""
    traits = rows.groupby("trait")["r"].max().sort_values(ascending=False).index
    layers = list(rows.groupby("name", sort=False))
    axes = blank(6.5, 1.1 + len(traits) * (0.13 + 0.06 * len(layers)))
    keys = {}
    for index, (name, of_layer) in enumerate(layers):
        y = traits.get_indexer(pd.Index(of_layer["trait"])) + 0.7 * (index - (len(layers) - 1) / 2) / len(layers)
        keys[short(name)] = _dots(axes, of_layer, y, index, of_layer["significant"])
    return _finish_rows(axes, traits.tolist(), rows.groupby("trait")["r_ceiling"].mean()[traits], keys)


def gain_chart(rows: pd.DataFrame, plain: str, fitted: str) -> Figure:
    """Draw fitted models beside plain ones.

    Parameters
    ----------
    rows : DataFrame
        Of `predictions.csv`, with a `name` for each.
    plain, fitted : str
        What the legend calls the two.
    """
    axes = blank(6.5, 1.2 + 0.22 * len(rows))
    y = np.arange(len(rows))
    axes.barh(y, rows["gain"], 0.5, rows["r_plain"], color=COLOURS[0], alpha=0.15)
    axes.use_sticky_edges = False
    keys: dict[str, object] = {plain: axes.scatter(rows["r_plain"], y, 16, COLOURS[1], marker="D", zorder=3)}
    keys[fitted] = _dots(axes, rows, y, 0, rows["significant_gain"])
    return _finish_rows(axes, rows["name"].tolist(), rows["r_ceiling"], keys)


def depth_chart(rows: pd.DataFrame) -> Figure:
    """Draw the mean r of each layer, with a panel for each model. The `rows` have `model`, `layer` and `r`."""
    models = list(rows.groupby("model", sort=False))
    figure = Figure(figsize=(min(WIDTH, 1.5 + 0.25 * len(rows) + 0.6 * len(models)), 2.8), layout="constrained")
    widths = [len(layers) + 1 for _, layers in models]
    panels = figure.subplots(1, len(models), sharey=True, squeeze=False, width_ratios=widths)[0]
    step = -(-len(rows) // MAX_TICKS)
    for index, (axes, (model, layers)) in enumerate(zip(panels, models, strict=True)):
        x = np.arange(len(layers))
        axes.plot(x, layers["r"], color=colour(index), marker=marker(index), markersize=3, linewidth=1)
        axes.axhline(0, color="0.3", linewidth=0.6)
        axes.set_xticks(x[::step], [short(layer, 18) for layer in layers["layer"].iloc[::step]], rotation=90)
        axes.set_xlim(-0.7, len(layers) - 0.3)
        axes.set_title(short(model, 18))
    panels[0].set_ylabel("mean r on held-out stimuli")
    return figure


def weight_chart(rows: pd.DataFrame) -> Figure:
    """Draw the weights of a mix. The `rows` have `name` and `weight`."""
    axes = blank(5, 0.8 + 0.22 * len(rows))
    axes.barh(np.arange(len(rows)), rows["weight"], 0.7, color=COLOURS[0])
    axes.set_yticks(np.arange(len(rows)), [short(name, 36) for name in rows["name"]])
    axes.invert_yaxis()
    axes.set_xlabel("standardised weight")
    return figure_of(axes)


def trait_matrix(correlations: pd.DataFrame) -> Figure:
    """Draw `correlations` that have a row for each trait, and a column for each trait or component."""
    n_rows, n_columns = correlations.shape
    cell = 0.42 if n_rows <= MAX_NUMBERED_TRAITS else min(0.17, 6.5 / n_rows)  # inches
    axes = blank(2.3 + cell * n_columns, 1.3 + cell * n_rows)
    image = axes.imshow(correlations, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="none", aspect="auto")
    size = min(7, 50 * cell)
    axes.set_xticks(range(n_columns), map(short, correlations.columns), rotation=90, size=size)
    axes.set_yticks(range(n_rows), map(short, correlations.index), size=size)
    if n_rows <= MAX_NUMBERED_TRAITS:
        for (row, column), r in np.ndenumerate(correlations.to_numpy()):
            text = "" if np.isnan(r) else f"{r:z.2f}".replace("-", "−")
            axes.text(column, row, text, ha="center", va="center", size=6.5, color="white" if abs(r) > 0.6 else "black")
    figure_of(axes).colorbar(image, label="r", shrink=0.6)
    return figure_of(axes)


def ends_sheet(rows: pd.DataFrame, pictures: Mapping[str, Image.Image]) -> Figure:
    """Draw a row for each scale, with its lowest stimuli on the left and its highest on the right.

    Parameters
    ----------
    rows : DataFrame
        Has `scale` (a row's title), `end` ("low" or "high"), `words` (which describe that end) and `stimulus`, in
        the order to draw them in.
    pictures : mapping of square pictures
        By stimulus. One that has none is shown by its id.
    """
    scales = list(rows.groupby("scale", sort=False))
    width = max(len(row) for _, row in scales) + GAP  # in faces
    height = 1.65 if pictures else 1.15
    figure = Figure(figsize=(0.8 * width, 0.8 * height * len(scales)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height * len(scales), 0))
    axes.set_axis_off()
    for index, (scale, row) in enumerate(scales):
        top, bottom = index * height + 0.5, (index + 1) * height - 0.21
        axes.text(0.03, top - 0.28, short(scale, 60), weight="bold")
        for end, left in (("low", 0), ("high", (width + GAP) / 2)):
            shown = row[row["end"] == end]
            axes.text(left + 0.03, top - 0.07, short(shown["words"].iloc[0], 14 * len(shown)), size=7, color="0.3")
            for x, stimulus in zip(left + np.arange(len(shown)), shown["stimulus"], strict=True):
                if stimulus in pictures:
                    extent = (x + 0.03, x + 0.97, bottom, top)
                    axes.imshow(pictures[stimulus], extent=extent, aspect="auto", interpolation="none")
                else:
                    axes.fill_between([x + 0.03, x + 0.97], top, bottom, color="0.93", linewidth=0)
                    label = wrapped(stimulus, LABEL_LETTERS)
                    axes.text(x + 0.5, (top + bottom) / 2, label, ha="center", va="center", size=6)
    return figure
