"""The report's figures. Each function returns a Matplotlib figure and touches no global state."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image
from scipy.cluster.hierarchy import leaves_list, linkage

from analysis.rdm import RDMs
from analysis.stats.mds import mds

STYLE = {
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,  # a $ in a user's name is a $
    "svg.fonttype": "none",
    "svg.hashsalt": "facespace",
}
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]  # Okabe & Ito
WIDTH = 9.0
MOST_TICKS = 45
SIGNIFICANCE = 0.05


def layer_curves(rows: pd.DataFrame, alpha: float, unordered: set[str]) -> Figure:
    """Draw one target's rows of `rsa.csv`. The layers of `unordered` models are not joined by a line."""
    behavioural = rows["layer"] == ""
    rows = rows.assign(
        panel=rows["model"].mask(behavioural, "behaviour"),
        layer=rows["layer"].mask(behavioural, rows["model"]),
    )
    panels = {str(name): panel for name, panel in rows.groupby("panel", sort=False)}
    widths = np.sqrt([len(panel) for panel in panels.values()])
    figure = Figure(figsize=(min(WIDTH, 2.2 + 1.1 * widths.sum()), 3.1), layout="constrained")
    all_axes = figure.subplots(1, len(panels), sharey=True, width_ratios=widths.tolist(), squeeze=False)[0]
    for index, (axes, (name, panel)) in enumerate(zip(all_axes, panels.items(), strict=True)):
        joined = name not in {*unordered, "behaviour"}
        _draw_curve(axes, panel, COLOURS[index % len(COLOURS)], joined, MOST_TICKS * widths[index] / widths.sum())
        axes.set_title(name)
        if alpha > 0:
            axes.axhline(math.sqrt(alpha), color="0.35", linestyle="--", linewidth=1)
    if alpha > 0:
        place = all_axes[0].get_yaxis_transform()
        all_axes[0].annotate(
            "ceiling, √α",
            (0, math.sqrt(alpha)),
            (4, 3),
            xycoords=place,
            textcoords="offset points",
            color="0.25",
        )
    all_axes[0].set_ylabel("Pearson's r")
    all_axes[0].set_ymargin(0.1)
    return figure


def _draw_curve(axes: Axes, panel: pd.DataFrame, colour: str, joined: bool, most_ticks: float) -> None:
    x, r, se = np.arange(len(panel)), panel["r"].to_numpy(float), panel["se"].to_numpy(float)
    axes.axhline(0, color="0.8", linewidth=0.8)
    if joined:
        axes.fill_between(x, r - se, r + se, color=colour, alpha=0.2, linewidth=0)
        axes.plot(x, r, color=colour)
    else:
        axes.vlines(x, r - se, r + se, color=colour)
    fill = np.where(panel["p_fwe"] < SIGNIFICANCE, colour, "white")
    axes.scatter(x, r, 26 if len(x) < 30 else 12, facecolors=fill, edgecolors=colour, zorder=3)
    ticks = x[::-1][:: math.ceil(len(x) / most_ticks)]
    axes.set_xticks(ticks, panel["layer"].to_numpy()[ticks], rotation=45, ha="right", rotation_mode="anchor")
    axes.set_xlim(-0.6, len(x) - 0.4)


def similar_first(rdm: RDMs) -> list[str]:
    """Order stimuli by clustering, so that a heat map shows its structure."""
    values = rdm.values[0]
    if len(rdm.stimuli) < 3 or np.isnan(values).all():
        return rdm.stimuli
    tree = linkage(np.nan_to_num(values, nan=float(np.nanmean(values))) - np.nanmin(values), "average")
    return [rdm.stimuli[index] for index in leaves_list(tree)]


def _grid(n_panels: int, most_columns: int, most_inches: float) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(n_panels / most_columns)
    columns = math.ceil(n_panels / rows)
    side = min(most_inches, WIDTH / columns)
    figure = Figure(figsize=(side * columns, side * rows * 0.93), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(n_panels)]


def heat_maps(panels: Mapping[str, RDMs], shared_scale: bool) -> Figure:
    """Draw the first RDM of each panel, in its own order of stimuli."""
    figure, all_axes = _grid(len(panels), 5 if shared_scale else 4, 4.2 if len(panels) == 1 else 2.9)
    colours = colormaps["viridis"].with_extremes(bad="0.9")
    pooled = np.concatenate([rdm.values[0] for rdm in panels.values()])
    for axes, (title, rdm) in zip(all_axes, panels.items(), strict=True):
        square = rdm.square()
        np.fill_diagonal(square, np.nan)
        values = pooled if shared_scale else rdm.values[0]
        low, high = (0, 1) if np.isnan(values).all() else np.nanpercentile(values, [1, 99])
        image = axes.imshow(square, colours, vmin=low, vmax=high, interpolation="none")
        axes.set(title=title, xticks=[], yticks=[], frame_on=False)
        if len(panels) == 1 and len(rdm.stimuli) <= 24:
            axes.set_yticks(range(len(square)), rdm.stimuli)
            axes.set_xticks(range(len(square)), rdm.stimuli, rotation=90)
        if not shared_scale:
            figure.colorbar(image, ax=axes, shrink=0.7)
    if shared_scale:
        figure.colorbar(image, ax=all_axes, shrink=0.7, label="dissimilarity")
    return figure


def mds_plots(panels: Mapping[str, RDMs], thumbnails: Mapping[str, Image.Image]) -> Figure:
    """Draw each panel's stimuli where MDS puts them: as thumbnails if there are any, or else as their ids."""
    figure, all_axes = _grid(len(panels), 3, 4.4)
    for axes, (title, rdm) in zip(all_axes, panels.items(), strict=True):
        points = mds(rdm.square())
        points -= (points.max(0) + points.min(0)) / 2
        points /= abs(points).max() or 1
        if thumbnails:
            axes.imshow(_collage(points, [thumbnails[stimulus] for stimulus in rdm.stimuli]), interpolation="none")
        else:
            axes.scatter(points[:, 0], points[:, 1], s=12, color=COLOURS[0])
            for stimulus, (x, y) in zip(rdm.stimuli, points, strict=True):
                axes.text(x, y + 0.03, stimulus, ha="center", size=8 if len(points) < 30 else 4.5)
            axes.set(xlim=(-1.25, 1.25), ylim=(-1.15, 1.15), aspect="equal")
        axes.set_title(title)
        axes.set_axis_off()
    return figure


def _collage(points: np.ndarray, pictures: list[Image.Image], side: int = 800) -> Image.Image:
    size = round(side * min(0.13, 0.7 / math.sqrt(len(points))))
    canvas = Image.new("RGB", (side, side), "white")
    for (x, y), picture in zip((points * (1, -1) + 1) / 2 * (side - size), pictures, strict=True):
        canvas.paste(picture.resize((size, size)), (round(x), round(y)))
    return canvas
