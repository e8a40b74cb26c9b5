"""Two conditions, or two groups of participants, side by side."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.io.rdm_files import ALL
from analysis.report.plots.figures import colour, grid, marker, short

SIDES = ("first", "second")
MAX_MODELS = 5
MAX_TICKS = 10
DODGE = 0.1  # of the step between layers, so that the two sides' bars do not hide each other


def sibling_figure(pair: pd.Series, fits: pd.DataFrame, unordered: Collection[str]) -> Figure:
    """Draw the two sides' agreement, and their fit to each model's layers. A star marks a significant difference.

    Parameters
    ----------
    pair : Series
        A row of `conditions.csv`.
    fits : DataFrame
        Its rows of `condition_fits.csv`, if it has any.
    unordered : collection of str
        The models whose layers are not joined by a line.

    Returns
    -------
    Figure
    """
    models = [rows for _, rows in fits.groupby(["model", "scope"], sort=False)] if len(fits) else []
    models = sorted(models, key=lambda rows: not rows["significant"].any())[:MAX_MODELS]
    figure, axes = grid(1 + len(models), 3, 3.2)
    _draw_agreement(axes[0], pair)
    for panel, rows in zip(axes[1:], models, strict=True):
        _draw_fits(panel, rows, rows["model"].iloc[0] not in unordered)
    if models:
        levels = [short(pair[f"level_{side}"]) for side in SIDES]
        figure.legend(axes[1].containers, levels, loc="outside upper center", ncols=2, frameon=False)
    return figure


def _draw_agreement(axes: Axes, pair: pd.Series) -> None:
    heights = [pair["agreement_first"], pair["agreement_second"], pair["agreement_across"]]
    margins = [pair["margin_first"], pair["margin_second"], np.nan]
    axes.bar(range(3), heights, 0.6, yerr=margins, color=[colour(0), colour(1), "0.7"], error_kw={"linewidth": 0.8})
    axes.axhline(0, color="0.3", linewidth=0.8)
    axes.set_xticks(range(3), [*(short(pair[f"level_{side}"], 14) for side in SIDES), "one of each"])
    axes.set(title="Agreement", ylabel="mean r between two participants")
    _draw_stars(axes, [0.5] if pair["agreement_differs"] else [])


def _draw_fits(axes: Axes, rows: pd.DataFrame, is_ordered: bool) -> None:
    x = np.arange(len(rows))
    for index, side in enumerate(SIDES):
        axes.errorbar(
            x + DODGE * (2 * index - 1),
            rows[f"r_{side}"],
            rows[f"margin_{side}"],
            color=colour(index),
            marker=marker(index),
            markersize=4 if len(rows) <= 2 * MAX_TICKS else 1.5,
            linestyle="-" if is_ordered else "",
            linewidth=0.9,
            elinewidth=0.6,
        )
    axes.axhline(0, color="0.3", linewidth=0.8)
    step = math.ceil(len(rows) / MAX_TICKS)
    names = [short(layer, 16) for layer in rows["layer"].iloc[::step]]
    axes.set_xticks(x[::step], names, rotation=45, ha="right", rotation_mode="anchor")
    model, scope = rows[["model", "scope"]].iloc[0]
    title = short(model) if scope == ALL else f"{short(model)}, each {short(scope, 12)}"
    axes.set(title=title, ylabel="participants' mean r", xlim=(-0.6, len(rows) - 0.4))
    _draw_stars(axes, x[rows["significant"].to_numpy(bool)].tolist())


def _draw_stars(axes: Axes, positions: list[float]) -> None:
    low, high = axes.get_ylim()
    axes.plot(positions, [high] * len(positions), "k*", markersize=5)
    axes.set_ylim(low, high + 0.06 * (high - low))
