"""Figures of the runs' quality and of what hyperalignment gained."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.report.plots.figures import COLOURS, figure_width
from analysis.report.plots.panels import panels, set_title
from analysis.report.plots.strips import margin_inches, name_items

MEASURES = {
    "displacement": "framewise displacement,\nmean in mm",
    "variance_removed": "variance removed,\nmedian share",
}


def run_quality(runs: pd.DataFrame) -> Figure:
    """One point for each run, above its subject; or for a single subject above its own name."""
    key = "subject" if runs["subject"].nunique() > 1 else "run"
    positions, names = pd.factorize(runs[key])
    measures = [measure for measure in MEASURES if runs[measure].notna().any()]
    width = figure_width(2.6 + 0.3 * len(names))
    figure = Figure(figsize=(width, 1), layout="constrained")
    all_axes = figure.subplots(len(measures), sharex=True, squeeze=False)[:, 0]
    order = runs.groupby(key).cumcount()
    count = runs.groupby(key)[key].transform("size")
    for axes, measure in zip(all_axes, measures, strict=True):
        x = (positions + 0.2 + 0.6 * (order + 0.5) / count) / len(names)
        axes.scatter(x, runs[measure], 12, COLOURS[0], linewidths=0)
        axes.set(ylabel=MEASURES[measure], ylim=(0, 1.15 * runs[measure].max() or 1))
    items = pd.DataFrame({"x": (np.arange(len(names)) + 0.5) / len(names), "label": names.astype(str)})
    below = name_items(all_axes[-1], items, width - margin_inches())
    all_axes[-1].set(xlabel=key, xlim=(0, 1))
    figure.set_figheight(below + 0.3 + 1.6 * len(measures))
    return figure


def alignment_gain(subjects: pd.DataFrame, maps: np.ndarray) -> Figure:
    """Draw how much more alike hyperalignment makes the subjects.

    Parameters
    ----------
    subjects : DataFrame
        The rows of `hyperalignment.csv`.
    maps : (2, n_vertices) array
        The mean over subjects at each vertex, before and after.
    """
    figure, (paired, cloud), side = panels(2, 2, 3, min_inches=2.2)
    values = subjects[["before", "after"]].to_numpy()
    paired.plot(values.T, color="0.7", linewidth=0.8)
    paired.plot(values.mean(0), "o-", color=COLOURS[0], linewidth=2)
    paired.set_xticks([0, 1], ["before", "after"])
    paired.set(xlim=(-0.3, 1.3), ylabel="between-subject r")
    set_title(paired, "Each subject, and their mean", side - 0.7)
    cloud.scatter(maps[0], maps[1], 4, COLOURS[0], alpha=0.4, linewidths=0, rasterized=True)
    cloud.axline((0, 0), slope=1, color="0.35", linestyle="--", linewidth=1)
    cloud.set(xlabel="r before", ylabel="r after")
    set_title(cloud, "Each vertex or voxel", side - 0.7)
    return figure
