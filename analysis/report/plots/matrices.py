"""Heat maps of RDMs and of their correlations, and maps of the stimuli."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from analysis.io.stimuli import natural_order
from analysis.rdm import RDMs
from analysis.report.plots.figures import (
    COLOURS,
    WIDTH,
    axes_or_new,
    colour,
    figure_of,
    grid,
    inches_across,
    marker,
    short,
    wrapped,
)
from analysis.stats.mds import mds_positions

MAX_NAMED = 24
MAX_EXACT_CELLS = 200  # a larger heat map is resampled, to keep the page small
MAX_CATEGORIES = 12


def _limits(values: np.ndarray) -> tuple[float, float]:
    return (0, 1) if np.isnan(values).all() else tuple(np.nanpercentile(values, [1, 99]))


def plot_rdm(
    rdms: RDMs,
    ax: Axes | None = None,
    labels: pd.Series | None = None,
    limits: tuple[float, float] | None = None,
    colorbar: bool = True,
) -> Axes:
    """Draw a group RDM as a heat map.

    Parameters
    ----------
    rdms : RDMs
        Their mean is drawn.
    ax : Axes, optional
        Where to draw. By default, a new figure is made.
    labels : Series, optional
        A category for each stimulus id, by which the stimuli are sorted and named.
    limits : (float, float), optional
        Of the colour scale. By default, they are the 1st and the 99th percentile.
    colorbar : bool
        Whether to draw that scale.

    Returns
    -------
    Axes
    """
    axes = axes_or_new(ax, 4.6, 3.8)
    rdm = rdms.mean()
    if labels is not None:
        labels = labels.reindex(rdm.stimuli).fillna("").astype(str)
        rdm = rdm.over(sorted(rdm.stimuli, key=lambda stimulus: natural_order(labels[stimulus])))
    square = rdm.square()
    n = len(rdm.stimuli)
    np.fill_diagonal(square, np.nan)
    low, high = limits or _limits(rdm.values[0])
    colours = colormaps["viridis"].with_extremes(bad="0.9")
    image = axes.imshow(square, colours, vmin=low, vmax=high, interpolation="none" if n <= MAX_EXACT_CELLS else "auto")
    axes.set(xticks=[], yticks=[], frame_on=False)
    if labels is not None:
        blocks = pd.Series(range(n)).groupby(labels[rdm.stimuli].to_numpy()).agg(["mean", "size"])
        blocks = blocks[blocks["size"] >= n / 30]
        axes.set_yticks(blocks["mean"], [short(name or "(no label)", 22) for name in blocks.index], size=7)
    elif n <= MAX_NAMED and (inches_across(axes) > 3 or len(figure_of(axes).axes) == 1):
        axes.set_yticks(range(n), [short(stimulus, 20) for stimulus in rdm.stimuli])
        axes.set_xticks(range(n), [short(stimulus, 20) for stimulus in rdm.stimuli], rotation=90)
    axes.tick_params(length=0)
    if colorbar:
        figure_of(axes).colorbar(image, ax=axes, shrink=0.7, label="dissimilarity" if inches_across(axes) > 2.6 else "")
    return axes


def heat_maps(panels: Mapping[str, RDMs], shared_scale: bool, labels: pd.Series | None = None) -> Figure:
    """Draw each panel's RDM in its own order of stimuli. A single one is labelled with the `labels`."""
    alone = len(panels) == 1
    separate_bars = not shared_scale and len(panels) <= 4
    figure, all_axes = grid(
        len(panels), 4 if separate_bars else 6, 4.6 if alone else 2.6, 0.8 if alone or separate_bars else 1
    )
    limits = _limits(np.concatenate([rdm.values[0] for rdm in panels.values()])) if shared_scale else None
    for axes, (title, rdm) in zip(all_axes, panels.items(), strict=True):
        plot_rdm(rdm, axes, labels if alone else None, limits, colorbar=separate_bars or alone)
        axes.set_title(wrapped(title, 18), size=8)
    if not (separate_bars or alone):
        bar = figure.colorbar(all_axes[0].images[0], ax=all_axes, shrink=0.6, aspect=30, label="dissimilarity")
        if not shared_scale:
            bar.set_ticks(all_axes[0].images[0].get_clim(), labels=["low", "high"])
    return figure


def plot_correlations(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw the correlations between RDMs as a square, with a block for each source.

    Parameters
    ----------
    table : DataFrame
        The result of `second_order_rsa`.
    ax : Axes, optional
        Where to draw. By default, a new figure is made.

    Returns
    -------
    Axes
    """
    rows = table[["source", "layer"]].fillna("").drop_duplicates()
    n = len(rows)
    axes = axes_or_new(ax, 6.4, 5.4)
    square = table["r"].to_numpy(float).reshape(n, n)
    colours = colormaps["RdBu_r"].with_extremes(bad="0.75")
    image = axes.imshow(square, colours, vmin=-1, vmax=1, interpolation="none")
    figure_of(axes).colorbar(image, ax=axes, shrink=0.6, aspect=30, label="correlation between RDMs")
    blocks = pd.Series(range(n)).groupby(rows["source"].to_numpy(), sort=False).agg(["min", "max", "mean"])
    room = 0.125 * n / (0.75 * inches_across(axes))  # the cells that one label takes up
    if len(blocks) == n:
        ticks = dict(enumerate(rows["source"]))
    else:
        step = math.ceil(room)
        indices = [p for _, (low, high, _) in blocks.iterrows() for p in range(int(high), int(low) + step - 2, -step)]
        ticks = {index: rows["layer"].iloc[index] or rows["source"].iloc[index] for index in indices}
        for name, (low, high, middle) in blocks.iterrows():
            letters = int((high - low + 1) / (0.5 * room))
            title, upright = (wrapped(name, letters), 0) if letters >= 7 else (short(name, 18), 90)
            axes.annotate(
                title, (middle, 1), (0, 3), axes.get_xaxis_transform(), "offset points",
                ha="center", va="bottom", rotation=upright, weight="bold",
            )  # fmt: skip
            if low:
                axes.axhline(low - 0.5, color="black", linewidth=0.6)
                axes.axvline(low - 0.5, color="black", linewidth=0.6)
    names = [short(name, 22) for name in ticks.values()]
    axes.set_xticks(list(ticks), names, rotation=90, size=7)
    axes.set_yticks(list(ticks), names, size=7)
    axes.set_frame_on(False)
    for (row, column), r in np.ndenumerate(square) if n <= 10 else ():
        text = "" if np.isnan(r) else f"{r:z.2f}".replace("-", "−")
        axes.text(column, row, text, ha="center", va="center", size=7, color="white" if abs(r) > 0.6 else "black")
    return axes


def plot_mds(
    rdms: RDMs | pd.DataFrame,
    ax: Axes | None = None,
    labels: pd.Series | None = None,
    pictures: Mapping[str, Image.Image] | None = None,
    legend: bool = True,
) -> Axes:
    """Draw the stimuli where multidimensional scaling puts them.

    Parameters
    ----------
    rdms : RDMs or DataFrame
        RDMs, whose mean is scaled, or the result of `mds_positions`.
    ax : Axes, optional
        Where to draw. By default, a new figure is made.
    labels : Series, optional
        A category for each stimulus id, to colour them by.
    pictures : mapping of stimulus id to Image, optional
        Shown in index of points, if there are no labels. With neither, the stimuli are named.
    legend : bool
        Whether to name the categories.

    Returns
    -------
    Axes
    """
    positions = mds_positions(rdms) if isinstance(rdms, RDMs) else rdms
    axes = axes_or_new(ax, 4.6, 4.6)
    ids = positions["stimulus"].tolist()
    points = positions[["x", "y"]].to_numpy()
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="0.85")
    if not ids:
        return axes
    points = points - (points.max(0) + points.min(0)) / 2
    points /= abs(points).max() or 1
    if pictures and labels is None and set(ids) <= set(pictures):
        axes.imshow(_collage(points, [pictures[stimulus] for stimulus in ids]), interpolation="none")
        return axes
    axes.set(xlim=(-1.15, 1.15), ylim=(-1.15, 1.15), aspect="equal")
    size = float(np.clip(inches_across(axes) ** 2 * 450 / len(ids), 4, 24))
    if labels is not None:
        _scatter_categories(axes, points, labels.fillna("").astype(str), ids, size, legend)
        return axes
    axes.scatter(points[:, 0], points[:, 1], size, COLOURS[0], linewidths=0)
    for stimulus, (x, y) in zip(ids, points, strict=True) if len(ids) <= 150 else ():
        axes.text(x, y + 0.035, short(stimulus, 20), ha="center", size=8 if len(ids) < 30 else 4.5)
    return axes


def _scatter_categories(
    axes: Axes, points: np.ndarray, labels: pd.Series, ids: list[str], size: float, legend: bool
) -> None:
    """Colours come from all the labels, so that they agree between panels with different stimuli."""
    categories = sorted(labels[labels != ""].value_counts().index[:MAX_CATEGORIES], key=natural_order)
    cells = labels.reindex(ids).to_numpy()
    looks = [(name, cells == name, colour(index), marker(index)) for index, name in enumerate(categories)]
    others = ~pd.Series(cells).isin(categories).to_numpy()
    if others.any():
        looks.append(("none or other", others, "0.8", "."))
    handles = [
        axes.scatter(points[chosen, 0], points[chosen, 1], s=size, color=tint, marker=shape, linewidths=0, alpha=0.9)
        for _, chosen, tint, shape in looks
    ]
    if legend:
        names = [short(name, 26) for name, *_ in looks]
        columns = max(1, int(inches_across(axes) / (0.25 + 0.055 * max(map(len, names)))))
        axes.legend(
            handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=columns, frameon=False, fontsize=7,
            handletextpad=0, columnspacing=0.4, labelspacing=0.25, markerscale=(24 / size) ** 0.5,
        )  # fmt: skip


def mds_grid(views: Mapping[str, pd.DataFrame], labels: pd.DataFrame) -> Figure:
    """Draw a row for each view's positions, and a column for each attribute."""
    side = min(2.3, (WIDTH - 0.4) / labels.shape[1])
    legend = 0.3 + 0.13 * min(labels.nunique().max(), MAX_CATEGORIES)
    figure = Figure(figsize=(side * labels.shape[1] + 0.4, side * len(views) + legend), layout="constrained")
    all_axes = figure.subplots(len(views), labels.shape[1], squeeze=False)
    for row, (title, positions) in enumerate(views.items()):
        for axes, (attribute, cells) in zip(all_axes[row], labels.items(), strict=True):
            plot_mds(positions, axes, cells, legend=row == len(views) - 1)
            axes.set_title(short(attribute, 22) if row == 0 else "")
        text = "\n".join(short(line, 24) for line in title.split("\n"))
        all_axes[row, 0].annotate(
            text, (-0.02, 0.5), xycoords="axes fraction", rotation=90, ha="right", va="center", ma="center"
        )
    return figure


def mds_panels(
    views: Mapping[str, pd.DataFrame],
    labels: pd.Series | None = None,
    pictures: Mapping[str, Image.Image] | None = None,
) -> Figure:
    """Draw each view's positions in a panel of its own. `labels` and `pictures` are those of `plot_mds`."""
    figure, all_axes = grid(len(views), 3 if labels is None else 6, 4.4, shape=1 if labels is None else 1.15)
    for axes, (title, positions) in zip(all_axes, views.items(), strict=True):
        plot_mds(positions, axes, labels, pictures, legend=axes is all_axes[-1])
        axes.set_title(wrapped(title, 20), size=8)
    return figure


def _collage(points: np.ndarray, pictures: Sequence[Image.Image], side: int = 800) -> Image.Image:
    size = round(side * min(0.13, 0.7 / math.sqrt(len(points))))
    canvas = Image.new("RGB", (side, side), "white")
    for (x, y), picture in zip((points * (1, -1) + 1) / 2 * (side - size), pictures, strict=True):
        canvas.paste(picture.resize((size, size)), (round(x), round(y)))
    return canvas
