"""Figures of the runs' quality and of what hyperalignment gained."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.report.plots.figures import COLOURS, MAX_TICKS, WIDTH

MEASURES = {
    "displacement": "framewise displacement,\nmean in mm",
    "variance_removed": "variance removed,\nmedian share",
}


def run_quality(runs: pd.DataFrame) -> Figure:
    """One point for each run, above its subject; or for a single subject above its own name."""
    key = "subject" if runs["subject"].nunique() > 1 else "run"
    positions, names = pd.factorize(runs[key])
    measures = [measure for measure in MEASURES if runs[measure].notna().any()]
    figure = Figure(figsize=(min(WIDTH, 2.6 + 0.3 * len(names)), 0.9 + 1.5 * len(measures)), layout="constrained")
    all_axes = figure.subplots(len(measures), sharex=True, squeeze=False)[:, 0]
    order = runs.groupby(key).cumcount()
    count = runs.groupby(key)[key].transform("size")
    for axes, measure in zip(all_axes, measures, strict=True):
        axes.scatter(positions + 0.6 * ((order + 0.5) / count - 0.5), runs[measure], 12, COLOURS[0], linewidths=0)
        axes.set(ylabel=MEASURES[measure], ylim=(0, 1.15 * runs[measure].max() or 1))
    ticks = np.arange(len(names))[:: 1 + len(names) // MAX_TICKS]
    all_axes[-1].set_xticks(ticks, names[ticks], rotation=45, ha="right", rotation_mode="anchor")
    all_axes[-1].set(xlabel=key, xlim=(-0.6, len(names) - 0.4))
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
    figure = Figure(figsize=(6, 2.9), layout="constrained")
    paired, cloud = figure.subplots(1, 2, width_ratios=[2, 3])
    values = subjects[["before", "after"]].to_numpy()
    paired.plot(values.T, color="0.7", linewidth=0.8)
    paired.plot(values.mean(0), "o-", color=COLOURS[0], linewidth=2)
    paired.set_xticks([0, 1], ["before", "after"])
    paired.set(xlim=(-0.3, 1.3), ylabel="between-subject r", title="Each subject, and their mean")
    cloud.scatter(maps[0], maps[1], 4, COLOURS[0], alpha=0.4, linewidths=0, rasterized=True)
    cloud.axline((0, 0), slope=1, color="0.35", linestyle="--", linewidth=1)
    cloud.set(xlabel="r before", ylabel="r after", title="Each vertex or voxel")
    return figure
