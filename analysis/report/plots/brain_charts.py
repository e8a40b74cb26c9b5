"""Charts that sum up maps, by layer and by region."""

import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.report.plots.figures import COLOURS, MAX_TICKS, WIDTH
from analysis.stats.claims import LEVEL

FIRST = COLOURS[1]
SECOND = "0.45"


def _by_model(
    figure: Figure, rows: pd.DataFrame, unordered: Collection[str]
) -> Iterator[tuple[Axes, np.ndarray, pd.DataFrame, str]]:
    """Yield axes, positions, rows and line style for each network, and for the behavioural sources together."""
    behavioural = rows["layer"] == ""
    rows = rows.assign(
        panel=rows["model"].mask(behavioural, "behaviour"), layer=rows["layer"].mask(behavioural, rows["model"])
    )
    panels = {str(name): panel for name, panel in rows.groupby("panel", sort=False)}
    widths = np.sqrt([len(panel) for panel in panels.values()])
    figure.set_size_inches(min(WIDTH, 2.4 + 1.1 * widths.sum()), 3.2)
    all_axes = figure.subplots(1, len(panels), sharey=True, width_ratios=widths.tolist(), squeeze=False)[0]
    all_axes[0].set_ylabel("Pearson's r")
    for axes, width, (name, panel) in zip(all_axes, widths, panels.items(), strict=True):
        x = np.arange(len(panel))
        ticks = x[::-1][:: math.ceil(len(x) * widths.sum() / width / MAX_TICKS)]
        axes.set_xticks(ticks, panel["layer"].to_numpy()[ticks], rotation=45, ha="right", rotation_mode="anchor")
        axes.set(title=name, xlim=(-0.6, len(x) - 0.4), ymargin=0.12)
        axes.axhline(0, color="0.8", linewidth=0.8)
        yield axes, x, panel, "" if name in {*unordered, "behaviour"} else "-"
    figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)


def map_curves(rows: pd.DataFrame, unordered: Collection[str]) -> Figure:
    """Draw rows of `maps.csv`: the mean r of each layer's highest searchlights, and of all of them."""
    figure = Figure(layout="constrained")
    for axes, x, panel, line in _by_model(figure, rows, unordered):
        axes.plot(x, panel["top_r"], f".{line}", color=FIRST, label="highest 1% of searchlights")
        axes.plot(x, panel["mean_r"], f".{line}", color=SECOND, label="all searchlights")
        axes.plot(x[panel["best"]], panel["top_r"][panel["best"]], "o", color="black", markersize=8, fillstyle="none")
    return figure


def difference_curves(rows: pd.DataFrame, unordered: Collection[str]) -> Figure:
    """Draw the rows of `differences.csv` for one pair of regions and one scope."""
    figure = Figure(layout="constrained")
    for axes, x, panel, line in _by_model(figure, rows, unordered):
        for side, colour, shift in (("first", FIRST, -0.08), ("second", SECOND, 0.08)):
            axes.plot(x + shift, panel[f"r_{side}"], f"_{line}", color=colour, ms=5, lw=1, label=panel[side].iloc[0])
            axes.vlines(x + shift, panel[f"ci_low_{side}"], panel[f"ci_high_{side}"], color=colour, lw=1)
        marked = x[panel["significant"]]
        axes.plot(marked, np.full(len(marked), 0.97), ".", color="black", ms=4, transform=axes.get_xaxis_transform())
    return figure


def _dots(axes: Axes, table: pd.DataFrame, series: str, value: str, reference: float) -> None:
    regions = list(dict.fromkeys(table["region"]))
    for (name, rows), colour, marker, shift in zip(
        table.groupby(series, sort=False), (FIRST, COLOURS[0]), "os", (-0.14, 0.14), strict=True
    ):
        y = np.array([regions.index(region) for region in rows["region"]]) + shift
        if "ci_low" in rows:
            axes.hlines(y, rows["ci_low"], rows["ci_high"], color=colour, linewidth=1)
        fill = np.where(rows["p_fwe"] <= LEVEL, colour, "white")
        axes.scatter(rows[value], y, 18, marker=marker, facecolors=fill, edgecolors=colour, linewidths=0.8, zorder=3)
        axes.plot([], [], marker, color=colour, ms=4, label=str(name))
    axes.axvline(reference, color="0.6", linewidth=0.8)
    axes.set_yticks(range(len(regions)), regions)
    axes.set(ylim=(len(regions) - 0.5, -0.5), xlabel="Pearson's r" if value == "r" else value)


def region_dots(table: pd.DataFrame, series: str, value: str, reference: float) -> Figure:
    """Draw each region's `value` for the two kinds in the column `series`, with a line at the `reference`.

    Parameters
    ----------
    table : DataFrame
        A row for each `region` and kind.
    series, value : str
        The columns with the kind and with the number.
    reference : float
        What chance gives.
    """
    figure = Figure(figsize=(5, 1.2 + 0.24 * table["region"].nunique()), layout="constrained")
    _dots(figure.add_subplot(), table, series, value, reference)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def reweighting_summary(maps: Mapping[str, np.ndarray], table: pd.DataFrame) -> Figure:
    """Draw a histogram of each method's map, beside its rows of `reweighting.csv`.

    Parameters
    ----------
    maps : mapping of (n_centres,) arrays, by method
    table : DataFrame
    """
    figure = Figure(figsize=(7.5, max(2.6, 1.2 + 0.24 * table["region"].nunique())), layout="constrained")
    counts, regions = figure.subplots(1, 2)
    defined = [values[~np.isnan(values)] for values in maps.values()]
    edges = np.histogram_bin_edges(np.concatenate(defined), 60)
    for values, colour in zip(defined, (FIRST, COLOURS[0]), strict=True):
        counts.stairs(np.histogram(values, edges)[0], edges, color=colour)
    counts.set(xlabel="Pearson's r", ylabel="searchlights")
    _dots(regions, table, "method", "r", 0)
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
