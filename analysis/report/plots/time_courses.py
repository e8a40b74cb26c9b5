"""Fits over time, and their latencies."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.report.look import chosen_colour, display_name, in_order
from analysis.report.plots.figures import COLOURS, blank, colour, figure_of, figure_width
from analysis.report.plots.labels import SMALL, figure_legend, row_chart, row_names, spaced

GREY = "#999999"
TIME_LABEL = "Time from the stimulus (ms)"
WIDTH = 6.5  # inches
MAX_LAYERS_HEIGHT = 7.0  # inches
BAR_SPACING = 0.035  # of the curves' range


def plot_time_courses(courses: dict[str, pd.DataFrame], ceilings: pd.DataFrame | None, label: str) -> Figure:
    """Draw the subjects' mean fits, with a bar under the times that are in significant clusters.

    Parameters
    ----------
    courses : dict of DataFrame
        Each curve's rows of `timecourse.csv`, by its name.
    ceilings : DataFrame or None
        With `time`, `lower` and `upper`.
    label : str
        Of the metric.
    """
    courses = {name: courses[name] for name in in_order(courses)}
    colours = _colours(list(courses))
    axes = blank(WIDTH, 2.9)
    handles: list[object] = []
    for index, rows in enumerate(courses.values()):
        time, r, se = 1000 * rows["time"], rows["r_individual"], rows["se_individual"]
        axes.fill_between(time, r - se, r + se, color=colours[index], alpha=0.2, linewidth=0)
        handles += axes.plot(time, r, color=colours[index], linewidth=1.2, marker="o" if len(rows) == 1 else "")
    names = [display_name(name) for name in courses]
    if ceilings is not None:
        band = 1000 * ceilings["time"], ceilings["lower"], ceilings["upper"]
        handles.append(axes.fill_between(*band, color="#e2e2e2", linewidth=0, zorder=0))
        names.append("noise ceiling")
    bottom, top = axes.get_ylim()
    for index, rows in enumerate(courses.values()):
        edges = _edges(rows["time"].to_numpy())
        changes = np.flatnonzero(np.diff(rows["significant"].to_numpy(int), prepend=0, append=0))
        heights = np.full(len(changes) // 2, bottom - index * BAR_SPACING * (top - bottom))
        axes.hlines(
            heights, edges[changes[::2]], edges[changes[1::2]], color=colours[index], linewidth=3, capstyle="butt"
        )
    axes.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.margins(x=0)
    axes.set_yticks([tick for tick in axes.get_yticks() if bottom <= tick <= top])
    _time_axis(axes)
    axes.set_ylabel(f"{label}, mean of subjects")
    figure_legend(figure_of(axes), handles, names)
    return figure_of(axes)


def plot_layers_over_time(courses: dict[str, pd.DataFrame], label: str) -> Figure:
    """Draw one row for each layer, with the times outside significant clusters paler.

    Parameters
    ----------
    courses : dict of DataFrame
        Each layer's rows of `timecourse.csv`, by its name.
    label : str
        Of the metric.
    """
    courses = {name: courses[name] for name in in_order(courses)}
    names, name_inches = row_names(map(display_name, courses), figure_width(WIDTH))
    row_inches = min(name_inches, MAX_LAYERS_HEIGHT / len(courses))
    axes = blank(WIDTH, 1.4 + row_inches * len(courses))
    r = np.array([rows["r_individual"] for rows in courses.values()])
    significant = np.array([rows["significant"] for rows in courses.values()])
    x, y = _edges(next(iter(courses.values()))["time"].to_numpy()), np.arange(len(courses) + 1) - 0.5
    limit = np.abs(np.nan_to_num(r)).max() or 1
    mesh = axes.pcolormesh(x, y, r, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True)
    veil = np.ones((*r.shape, 4))  # white, and clear over the significant times
    veil[..., 3] = np.where(significant, 0, 0.6)
    axes.pcolormesh(x, y, veil, rasterized=True)
    ticks = spaced([row * row_inches for row in range(len(courses))], name_inches)
    axes.set_yticks(ticks, [names[tick] for tick in ticks], size=SMALL)
    axes.invert_yaxis()
    _time_axis(axes)
    figure_of(axes).colorbar(
        mesh, ax=axes, label=label, location="top", shrink=0.6, aspect=25, pad=0.1 / figure_of(axes).get_figheight()
    )
    return figure_of(axes)


def plot_latencies(rows: pd.DataFrame, names: list[str]) -> Figure:
    """Draw each onset and peak with its interval.

    Parameters
    ----------
    rows : DataFrame
        Of `latencies.csv`.
    names : list of str
        Of each row.
    """
    axes = row_chart(map(display_name, names), WIDTH, TIME_LABEL, min_row_inches=0.26)
    handles = []
    for index, (kind, shape) in enumerate({"onset": ">", "peak": "o"}.items()):
        heights = np.arange(len(rows)) + 0.3 * index - 0.15
        axes.hlines(heights, 1000 * rows[f"{kind}_low"], 1000 * rows[f"{kind}_high"], color=colour(index))
        handles.append(axes.scatter(1000 * rows[kind], heights, s=20, color=colour(index), marker=shape, zorder=3))
    _time_axis(axes)
    figure_legend(figure_of(axes), handles, ["onset (half of the peak)", "peak"])
    return figure_of(axes)


def _colours(names: list[str]) -> list[str]:
    """A layer takes the colour that `[report]` gives it or its model, unless an earlier curve has that one."""
    wanted = [chosen_colour(name) or chosen_colour(name.partition("/")[0]) for name in names]
    defaults = [colour(index) for index in range(len(COLOURS))]
    spare = cycle([default for default in defaults if default.lower() not in wanted] or defaults)
    colours: list[str] = []
    for chosen in wanted:
        colours.append(chosen if chosen and chosen not in colours else next(spare))
    return colours


def _edges(times: np.ndarray) -> np.ndarray:
    """Return the borders between times in seconds, and the two outer ones, in milliseconds."""
    step = np.median(np.diff(times)) if len(times) > 1 else 0.002
    return 1000 * np.concatenate([[times[0] - step / 2], (times[1:] + times[:-1]) / 2, [times[-1] + step / 2]])


def _time_axis(axes: Axes) -> None:
    first, last = axes.get_xlim()
    if first < 0 < last:
        axes.axvline(0, color=GREY, linewidth=0.8, zorder=1)
    axes.set_xlabel(TIME_LABEL)
