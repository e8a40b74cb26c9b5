"""The parcels that a model fits best."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.report.look import display_name
from analysis.report.plots.figures import colour, figure_of
from analysis.report.plots.labels import row_chart
from analysis.report.plots.marks import fillings


def parcel_ranking(rows: pd.DataFrame, label: str) -> Figure:
    """Draw a few parcels from the top down, with a filled mark where the fit is significant.

    Parameters
    ----------
    rows : DataFrame
        One row of `parcels.csv` for each parcel, in the order to draw.
    label : str
        Of the metric.
    """
    names = [display_name(parcel) for parcel in rows["parcel"]]
    if rows["layer"].nunique() > 1:
        names = [f"{name} ({display_name(layer)})" for name, layer in zip(names, rows["layer"], strict=True)]
    axes = row_chart(names, 6.5, label)
    positions = np.arange(len(rows))
    fills = fillings(colour(0), rows["significant"])
    axes.hlines(positions, 0, rows["r"], color="0.85", zorder=1)
    axes.axvline(0, color="0.6", linewidth=0.8, zorder=1)
    axes.scatter(rows["r"], positions, facecolors=fills, edgecolors=colour(0), zorder=2)
    return figure_of(axes)
