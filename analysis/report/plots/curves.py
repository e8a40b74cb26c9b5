"""Curves over layers. All models lie side by side on one axis, each with its name above it."""

import math
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.errors import UserError, listing
from analysis.report.plots.figures import (
    WIDTH,
    axes_or_new,
    colour,
    inches_across,
    legend_above,
    marker,
    short,
    wrapped,
)
from analysis.stats.metrics import metric_named

BEHAVIOUR = "behaviour"  # stands for the model where the "layers" are behavioural sources
INCHES_PER_LABEL = 0.125
FAR = 4  # a ceiling this many times the highest value would flatten the curves, so it is written and not drawn


def plot_layers(
    table: pd.DataFrame,
    ax: Axes | None = None,
    alpha: float | Mapping[str, float] | None = None,
    unordered: Collection[str] = (),
) -> Axes:
    """Draw r over the layers, with a line for each target.

    Bands are 95% intervals. Filled points are significant, and a star marks the best layer if it is.

    Parameters
    ----------
    table : DataFrame
        The result of `rsa`, or rows of `rsa.csv` in one scope.
    ax : Axes, optional
        Where to draw. By default, a new figure is made.
    alpha : float, or mapping of target to float, optional
        The reliability, whose root is drawn as the ceiling.
    unordered : collection of str
        The models whose layers are not joined by a line.

    Returns
    -------
    Axes
    """
    table = as_layers(table)
    series = "target" if "target" in table and table["target"].nunique() > 1 else None
    axes = axes_or_new(ax, *size_for(table))
    targets = table["target"].unique().tolist() if "target" in table else [""]
    alphas = [alpha.get(target) if isinstance(alpha, Mapping) else alpha for target in targets]
    ceilings = [math.sqrt(value) if value and value > 0 else math.nan for value in alphas]
    notes = ["" if math.isnan(ceiling) else f" (ceiling {ceiling:.2f})" for ceiling in ceilings]
    draw_curves(axes, table, "r", series, unordered, notes)
    metric = table["metric"].iloc[0] if "metric" in table else "pearson"
    axes.set_ylabel(metric_named(metric).label)
    near = np.fmax.reduce(ceilings) < FAR * table["r"].max()
    for index, ceiling in enumerate(ceilings):
        if near and not math.isnan(ceiling):
            axes.axhline(ceiling, color=colour(index) if series else "0.35", linestyle="--", linewidth=0.9)
            axes.update_datalim([(0, ceiling)], updatex=False)
    axes.autoscale(axis="y")
    if not series and not math.isnan(ceilings[0]):
        text = f"ceiling\n{ceilings[0]:.2f}" + ("" if near else " ↑")
        transform = axes.get_yaxis_transform() if near else axes.transAxes
        at = (1, ceilings[0] if near else 1)
        axes.annotate(text, at, (3, 0), transform, "offset points", va="center", size=7, color="0.3")
    return axes


def as_layers(table: pd.DataFrame, model: str = "model") -> pd.DataFrame:
    """Give the table a `model` and a `layer` in every row."""
    if table.empty:
        raise UserError("The table has no rows to draw. Check the names that you chose them by.")
    if "scope" in table and table["scope"].nunique() > 1:
        raise UserError(f"The rows are of the scopes {listing(table['scope'].unique())}. Choose those of one.")
    names = table[model] if model in table else pd.Series("", table.index)
    layers = table["layer"].fillna("")
    return table.assign(model=names.mask(layers == "", BEHAVIOUR), layer=layers.mask(layers == "", names))


def size_for(table: pd.DataFrame) -> tuple[float, float]:
    """Return the width and height, in inches, that a table's layers need."""
    counts = table.groupby("model")["layer"].nunique()
    return min(WIDTH, max(4.2, 1.6 + 0.2 * counts.sum() + 0.6 * len(counts))), 3.3


def draw_curves(
    axes: Axes, table: pd.DataFrame, value: str, series: str | None, unordered: Collection[str], notes: list[str]
) -> None:
    """Draw a value over the layers of some models.

    Parameters
    ----------
    axes : Axes
    table : DataFrame
        A row for each layer of each line.
    value : str
        The column to draw.
    series : str or None
        The column that colour tells apart. With only one line for each model, colour tells the models apart.
    unordered : collection of str
        The models whose RDMs are not the layers of one network.
    notes : list of str
        More lines for the legend.
    """
    models = {str(name): rows for name, rows in table.groupby("model", sort=False)}
    lines = table[series].unique().tolist() if series else []
    # Behaviour takes no colour, so that a network keeps its own in figures with and without it.
    tints = {name: colour(index) for index, name in enumerate(name for name in models if name != BEHAVIOUR)}
    # A model with few layers gets more than its share of the width, to have room for its name.
    widths = np.array([(rows["layer"].nunique() + 1.0) ** 0.7 for rows in models.values()])
    edges = np.append(0, widths.cumsum()) / widths.sum()
    inches = inches_across(axes)
    lift = 0.0
    ticks: dict[float, str] = {}
    axes.axhline(0, color="0.75", linewidth=0.8, zorder=0)
    for index, (name, rows) in enumerate(models.items()):
        layers = rows["layer"].unique()
        positions = np.linspace(edges[index], edges[index + 1], len(layers) + 2)
        gap = positions[1] - positions[0]
        position_of = dict(zip(layers, positions[1:-1], strict=True))
        joined = name not in {*unordered, BEHAVIOUR}
        for line, points in enumerate([rows[rows[series] == line] for line in lines] or [rows]):
            apart = 0 if joined or not series else (line - (len(lines) - 1) / 2) * 0.6 * gap / len(lines)
            x = points["layer"].map(position_of).to_numpy(float) + apart
            look = (colour(line), marker(line)) if series else (tints.get(name, "0.3"), "o")
            _draw_line(axes, x, points, value, *look, joined, size=float(np.clip(gap * inches * 130, 7, 24)))
            if not series and len(layers) > 1 and points["significant"].any():
                _mark_best(axes, x, points, value, named=gap * inches < INCHES_PER_LABEL)
        shown = layers[::-1][:: math.ceil(INCHES_PER_LABEL / (gap * inches))]
        ticks |= {position_of[layer]: short(layer, 24) for layer in shown}
        title = wrapped(name, max(7, int((len(positions) - 1) * gap * inches / 0.07)))
        lift = max(lift, 0.18 + 0.14 * title.count("\n"))
        above = axes.get_xaxis_transform()
        axes.annotate(
            title, (positions.mean(), 1), (0, 3), above, "offset points", ha="center", weight="bold", gid="model"
        )
        if index:
            axes.axvline(edges[index], color="0.85", linewidth=0.8, zorder=0)
    crowded = len(ticks) * 0.19 > inches
    axes.set_xticks(list(ticks), list(ticks.values()), size=7, rotation=90 if crowded else 45, ha="right")
    for label in axes.get_xticklabels():
        label.set(rotation_mode="anchor", va="center" if crowded else "top")
    axes.set_xlim(0, 1)
    axes.set_ymargin(0.14)
    if series:
        handles = [Line2D([], [], color=colour(line), marker=marker(line), markersize=4) for line in range(len(lines))]
        legend_above(axes, handles, [short(line) + note for line, note in zip(lines, notes, strict=True)], lift)


def _draw_line(
    axes: Axes, x: np.ndarray, rows: pd.DataFrame, value: str, tint: str, shape: str, joined: bool, size: float
) -> None:
    y, low, high = (rows[column].to_numpy(float) for column in (value, "ci_low", "ci_high"))
    if joined and len(x) > 1:
        axes.fill_between(x, low, high, color=tint, alpha=0.18, linewidth=0)
        axes.plot(x, y, color=tint, linewidth=1.1)
    else:
        axes.vlines(x, low, high, color=tint, linewidth=1.1)
    fill = np.where(rows["significant"], tint, "white")
    axes.scatter(x, y, size, marker=shape, facecolors=fill, edgecolors=tint, linewidths=0.7, zorder=3)


def _mark_best(axes: Axes, x: np.ndarray, rows: pd.DataFrame, value: str, named: bool) -> None:
    best = int(np.nanargmax(rows[value].to_numpy(float)))
    if not rows["significant"].iloc[best]:
        return
    top = x[best], np.fmax(rows[value].iloc[best], rows["ci_high"].iloc[best])
    text = f"{short(rows['layer'].iloc[best], 16)}\n★" if named else "★"
    axes.annotate(text, top, (0, 1), textcoords="offset points", ha="center", va="bottom", size=7, gid="best")


def layer_rows(table: pd.DataFrame, alphas: Mapping[str, float], unordered: Collection[str]) -> Figure:
    """Draw each target on its own axes, one above the other and on one scale."""
    targets = dict(list(table.groupby("target", sort=False)))
    width, height = size_for(as_layers(table))
    several = len(targets) > 1
    figure = Figure(figsize=(width, 1.3 + 1.05 * len(targets) if several else height), layout="constrained")
    all_axes = figure.subplots(len(targets), sharey=True, squeeze=False)[:, 0]
    for axes, (target, rows) in zip(all_axes, targets.items(), strict=True):
        plot_layers(rows, axes, alphas, unordered)
        if several:
            figure.supylabel(axes.get_ylabel(), size=8)
            axes.set_ylabel(wrapped(target, 14), rotation=0, ha="right", va="center", weight="bold")
        if axes is not all_axes[-1]:
            axes.set_xticks([])
        for text in list(axes.texts):
            if text.get_gid() == "model" and axes is not all_axes[0]:
                text.remove()
            elif text.get_gid() == "best" and several:
                text.set_text("★")
    return figure
