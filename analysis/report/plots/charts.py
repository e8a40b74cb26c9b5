"""Bar and dot charts. Each draws a results table on Matplotlib axes, new ones unless it is given some."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analysis.report.plots.curves import as_layers, draw_curves, size_for
from analysis.report.plots.figures import COLOURS, axes_or_new, blank, colour, figure_of, grid, legend_above, short
from analysis.stats.variance import TOTAL

CONTRAST_LABEL = "between − within (SD)"
MAX_COMPONENTS = 15
MAX_LABELS = 12


def bars_width(table: pd.DataFrame) -> float:
    """Return the width, in inches, that a bar for each row needs."""
    return max(4.2, 1.6 + 0.22 * len(table))


def draw_bars(
    axes: Axes,
    table: pd.DataFrame,
    along: str,
    series: str,
    value: str,
    marks: Mapping[str, float] | None = None,
) -> None:
    """Draw a group of bars for each value of `along`, hollow unless significant, and a dashed mark over each.

    Parameters
    ----------
    axes : Axes
    table : DataFrame
        A row for each bar.
    along, series, value : str
        The columns that give a bar its group, its colour and its height.
    marks : mapping of float, or None
        The height of each group's mark, such as its noise ceiling.
    """
    groups = table[along].unique().tolist()
    lines = table[series].unique().tolist()
    width = 0.8 / len(lines)
    for index, line in enumerate(lines):
        rows = table[table[series] == line]
        x = rows[along].map(groups.index).to_numpy(float) + (index - (len(lines) - 1) / 2) * width
        y, low, high = (rows[column].to_numpy(float) for column in (value, "ci_low", "ci_high"))
        fill = np.where(rows["significant"], colour(index), "white")
        axes.bar(x, y, width * 0.88, color=fill, edgecolor=colour(index), linewidth=0.8)
        axes.vlines(x, low, high, color="0.15", linewidth=0.8)
    if marks:
        x = np.arange(len(groups))
        axes.hlines([marks.get(group, np.nan) for group in groups], x - 0.42, x + 0.42, "0.3", "--", linewidth=0.9)
    axes.axhline(0, color="0.3", linewidth=0.8)
    if len(groups) == 1:  # the bars can be named directly
        axes.set_title(short(groups[0]))
        positions = (np.arange(len(lines)) - (len(lines) - 1) / 2) * width
        axes.set_xticks(positions, [short(line) for line in lines], rotation=30, ha="right", rotation_mode="anchor")
        return
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(groups) > 3 else {}
    axes.set_xticks(range(len(groups)), [short(group) for group in groups], **slanted)  # type: ignore[arg-type]
    axes.set_xlim(-0.6, len(groups) - 0.4)
    legend_above(axes, [Patch(color=colour(index)) for index in range(len(lines))], [short(line) for line in lines])


def plot_contrasts(table: pd.DataFrame, ax: Axes | None = None, unordered: Collection[str] = ()) -> Axes:
    """Draw attribute contrasts: a curve for each attribute over layers, and bars for other sources.

    Both have 95% intervals, and filled is significant.

    Parameters
    ----------
    table : DataFrame
        The result of `attribute_contrasts`, or rows of `attributes.csv` in one scope.
    ax : Axes, optional
        Where to draw. By default, a new figure is made.
    unordered : collection of str
        The models whose layers are not joined by a line.

    Returns
    -------
    Axes
    """
    layers = as_layers(table, "source")
    if layers["layer"].nunique() > 1 and (table["layer"].fillna("") != "").any():
        axes = axes_or_new(ax, *size_for(layers))
        draw_curves(axes, layers, "contrast", "attribute", unordered, [""] * table["attribute"].nunique())
    else:
        axes = axes_or_new(ax, bars_width(table), 3)
        draw_bars(axes, layers, "layer", "attribute", "contrast")
    axes.set_ylabel(CONTRAST_LABEL)
    return axes


def variance_height(table: pd.DataFrame) -> float:
    """Return the height, in inches, that one partition's bars need."""
    return 0.9 + 0.24 * (min(len(table), MAX_COMPONENTS) + (~table["component"].str.contains("&")).sum())


def plot_variance(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw one partition: the total, each predictor by itself, and the unique and shared parts with their shares.

    Parameters
    ----------
    table : DataFrame
        The result of `partition_variance`, or one partition's rows of `variance.csv`.
    ax : Axes, optional
        Where to draw. By default, a new figure is made.

    Returns
    -------
    Axes
    """
    axes = axes_or_new(ax, 6, variance_height(table))
    total, parts = table[table["component"] == TOTAL], table[table["component"] != TOTAL]
    single = parts[~parts["component"].str.contains("&")]
    shared = parts.drop(single.index)
    shared = shared[shared["adjusted_r2"].abs().rank(ascending=False) <= MAX_COMPONENTS - len(single)]
    blocks = [
        (["all together"], total["adjusted_r2"], "0.25"),
        ([f"{name} by itself" for name in single["component"]], single["together"], "0.7"),
        ([f"unique to {name}" for name in single["component"]], single["adjusted_r2"], COLOURS[0]),
        ([f"shared by {name.replace('&', ', ')}" for name in shared["component"]], shared["adjusted_r2"], COLOURS[4]),
    ]
    whole = total["adjusted_r2"].iloc[0]
    start = 0.0
    ticks: dict[float, str] = {}
    for names, values, tint in blocks:
        y = start + np.arange(len(names))
        bars = axes.barh(y, values, 0.75, color=tint)
        texts = [f"{value:z.3f}" + (f" ({value / whole:z.0%})" if whole > 0 else "") for value in values]
        for bar, text in zip(bars, texts, strict=True):
            at = max(bar.get_width(), 0), bar.get_y() + bar.get_height() / 2
            axes.annotate(text.replace("-", "−"), at, (3, 0), textcoords="offset points", va="center", size=7)
        ticks |= dict(zip(y, names, strict=True))
        start += len(names) + 0.5
    axes.set_yticks(list(ticks), [short(name, 48) for name in ticks.values()])
    axes.axvline(0, color="0.3", linewidth=0.8)
    axes.set(xlabel="adjusted R² (share of the total)", xmargin=0.22)
    axes.yaxis.set_inverted(True)
    return axes


def plot_ceilings(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw each target's reliability in each scope.

    Parameters
    ----------
    table : DataFrame
        Rows of `ceilings.csv`.
    ax : Axes, optional
        Where to draw. By default, a new figure is made.

    Returns
    -------
    Axes
    """
    axes = axes_or_new(ax, bars_width(table), 2.8)
    scopes = table["scope"].map(lambda scope: "all stimuli" if scope == "all" else f"within each {scope}")
    plain_bars = table.assign(scope=scopes, ci_low=np.nan, ci_high=np.nan, significant=True)
    draw_bars(axes, plain_bars, "target", "scope", "alpha")
    axes.set_ylabel("reliability, α")
    axes.set_ylim(top=1)
    return axes


def draw_differences(axes: Axes, table: pd.DataFrame, names: list[str]) -> None:
    """Draw rows of `paired.csv` with their intervals, each under its name."""
    y = np.arange(len(table))
    axes.axvline(0, color="0.5", linewidth=0.8)
    axes.hlines(y, table["ci_low"], table["ci_high"], COLOURS[0])
    fill = np.where(table["significant"], COLOURS[0], "white")
    axes.scatter(table["difference"], y, 24, facecolors=fill, edgecolors=COLOURS[0], zorder=3)
    axes.set_yticks(y, names, size=7)
    axes.set(ylim=(len(y) - 0.4, -0.6), xlabel="difference in fit, with its 95% interval")


def spread_of_means(table: pd.DataFrame) -> Figure:
    """Draw `question, min, q1, median, q3, max` of the stimuli's mean ratings, with a line for each question."""
    axes = blank(4.6, 0.9 + 0.2 * len(table))
    rows = np.arange(len(table))
    axes.hlines(rows, table["min"], table["max"], color=COLOURS[0], linewidth=1)
    axes.hlines(rows, table["q1"], table["q3"], color=COLOURS[0], linewidth=6)
    axes.plot(table["median"], rows, "o", color="white", markeredgecolor=COLOURS[0], markersize=4)
    axes.set_yticks(rows, [short(question) for question in table["question"]])
    axes.set(xlabel="mean rating", ylim=(len(table) - 0.4, -0.6))
    return figure_of(axes)


def label_counts(table: pd.DataFrame) -> Figure:
    """Draw `question, label, stimuli`, in which an empty label is a tie."""
    questions = dict(list(table.groupby("question", sort=False)))
    figure, all_axes = grid(len(questions), 3, 3.0, shape=0.7)
    for axes, (question, rows) in zip(all_axes, questions.items(), strict=True):
        rows = rows[rows["stimuli"].rank(method="first", ascending=False) <= MAX_LABELS]
        tints = np.where(rows["label"] == "", "0.7", COLOURS[0])
        axes.bar_label(axes.barh(range(len(rows)), rows["stimuli"], 0.7, color=tints), padding=2, size=7)
        axes.set_yticks(range(len(rows)), [short(label or "(tie)", 20) for label in rows["label"]])
        axes.locator_params("x", integer=True)
        axes.set(title=short(question), xlabel="stimuli", xmargin=0.15, ylim=(max(len(rows), 4) - 0.4, -0.6))
    return figure
