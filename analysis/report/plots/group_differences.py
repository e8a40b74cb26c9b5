"""Differences between groups of participants, with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.report.plots.figures import blank, colour, figure_of, legend_above, short

INCHES_PER_ROW = 0.24


def plot_group_differences(rows: pd.DataFrame, names: list[str], unit: str) -> Figure:
    """Draw each difference on a line of its own, with a colour for each two groups.

    Parameters
    ----------
    rows : DataFrame
        Some rows of `group_attributes.csv`.
    names : list of str
        What each row measures.
    unit : str
        Of the differences.
    """
    axes = blank(6, 1.1 + INCHES_PER_ROW * len(rows))
    rows = rows.assign(height=np.arange(len(rows)))
    handles = []
    labels = []
    for index, ((group, other), pair) in enumerate(rows.groupby(["group", "other"], sort=False)):
        handles.append(axes.hlines(pair["height"], pair["ci_low"], pair["ci_high"], color=colour(index)))
        labels.append(f"{short(group)} − {short(other)}")
        fills = np.where(pair["significant"], colour(index), "white")
        axes.scatter(pair["difference"], pair["height"], s=22, c=fills, edgecolors=colour(index), zorder=3)
    axes.axvline(0, color="#999999", linewidth=0.8)
    axes.set_yticks(rows["height"], [short(name, 48) for name in names])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.set_xlabel(f"Difference between the groups, in {unit}")
    legend_above(axes, handles, labels)
    return figure_of(axes)
