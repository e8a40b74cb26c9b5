"""The parcels that a model fits best."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.report.plots.figures import blank, colour, figure_of, short


def parcel_ranking(rows: pd.DataFrame, label: str) -> Figure:
    """Draw a few parcels from the top down, with a filled mark where the fit is significant.

    Parameters
    ----------
    rows : DataFrame
        One row of `parcels.csv` for each parcel, in the order to draw.
    label : str
        Of the metric.
    """
    axes = blank(6.5, 0.7 + 0.19 * len(rows))
    positions = np.arange(len(rows))
    fills = [colour(0) if significant else "white" for significant in rows["significant"]]
    axes.hlines(positions, 0, rows["r"], color="0.85", zorder=1)
    axes.axvline(0, color="0.6", linewidth=0.8, zorder=1)
    axes.scatter(rows["r"], positions, facecolors=fills, edgecolors=colour(0), zorder=2)
    axes.set_yticks(positions, [short(parcel, 36) for parcel in rows["parcel"]])
    axes.set(xlabel=label, ylim=(len(rows) - 0.4, -0.6))
    if rows["layer"].nunique() > 1:
        layers = axes.secondary_yaxis("right")
        layers.set_ticks(positions, [short(layer) for layer in rows["layer"]], color="0.3")
        layers.tick_params(length=0)
        layers.spines["right"].set_visible(False)
    return figure_of(axes)
