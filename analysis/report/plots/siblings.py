"""Two conditions, or two groups of participants, side by side."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analysis.io.rdm_files import ALL
from analysis.report.look import display_name
from analysis.report.plots.curves import PANEL_INCHES, as_layers
from analysis.report.plots.figures import colour_of
from analysis.report.plots.labels import SMALL, figure_legend, fitted, line_inches, n_lines
from analysis.report.plots.marks import label_values
from analysis.report.plots.panels import n_panel_rows, panels, set_title
from analysis.report.plots.strips import divide, margin_inches, name_items, placed

SIDES = ("first", "second")
MAX_MODELS = 5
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
    figure, all_axes, side = panels(1 + len(models), 3, 3.2, min_inches=2.4)
    inches = side - margin_inches()
    levels = [pair[f"level_{name}"] for name in SIDES]
    tints = [colour_of(level, index) for index, level in enumerate(levels)]
    decorations = [_draw_agreement(all_axes[0], pair, tints, inches)]
    for axes, rows in zip(all_axes[1:], models, strict=True):
        decorations.append(_draw_fits(axes, rows, tints, inches, unordered))
    figure.set_figheight((PANEL_INCHES + max(decorations) + 0.2) * n_panel_rows(all_axes))
    figure_legend(figure, [Patch(color=tint) for tint in tints], [display_name(level) for level in levels])
    return figure


def _draw_agreement(axes: Axes, pair: pd.Series, tints: list[str], inches: float) -> float:
    """Return the height of the title and the names."""
    heights = [pair["agreement_first"], pair["agreement_second"], pair["agreement_across"]]
    margins = [pair["margin_first"], pair["margin_second"], np.nan]
    axes.bar(range(3), heights, 0.6, yerr=margins, color=[*tints, "0.7"], error_kw={"linewidth": 0.8})
    axes.axhline(0, color="0.3", linewidth=0.8)
    names = [*(display_name(pair[f"level_{side}"]) for side in SIDES), "one of each"]
    names = [fitted(name, inches / 3 - 0.05, max_lines=5) for name in names]
    axes.set_xticks(range(3), names, size=SMALL)
    axes.set_xlim(-0.5, 2.5)
    label_values(axes, "mean r between two participants", PANEL_INCHES)
    _draw_stars(axes, [0.5] if pair["agreement_differs"] else [])
    return set_title(axes, "Agreement", inches) + n_lines(names) * line_inches()


def _draw_fits(axes: Axes, rows: pd.DataFrame, tints: list[str], inches: float, unordered: Collection[str]) -> float:
    """Return the height of the title and the names."""
    rows = placed(as_layers(rows, unordered), inches)
    divide(axes, rows)
    for index, side in enumerate(SIDES):
        axes.errorbar(
            rows["x"] + DODGE * (2 * index - 1) * rows["step"],
            rows[f"r_{side}"],
            rows[f"margin_{side}"],
            color=tints[index],
            marker="_",  # a filled point would say that the fit is significant
            markersize=5,
            linestyle="-" if rows["joined"].iloc[0] else "",
            linewidth=0.9,
            elinewidth=0.6,
        )
    label_values(axes, "participants' mean r", PANEL_INCHES)
    _draw_stars(axes, rows["x"][rows["significant"].to_numpy(bool)].tolist())
    model, scope = rows[["model", "scope"]].iloc[0]
    title = display_name(model) if scope == ALL else f"{display_name(model)}, each {display_name(scope)}"
    return set_title(axes, title, inches) + name_items(axes, rows, inches)


def _draw_stars(axes: Axes, positions: list[float]) -> None:
    low, high = axes.get_ylim()
    axes.plot(positions, [high] * len(positions), "k*", markersize=5)
    axes.set_ylim(low, high + 0.06 * (high - low))
