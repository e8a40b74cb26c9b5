"""Maps on the inflated cortex, or as slices."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator
from scipy.ndimage import binary_erosion

from analysis.brain.spaces.space import Space
from analysis.report.look import display_name
from analysis.report.plots.brain_views import View, views_of
from analysis.report.plots.figures import figure_width, short

DIVERGING, RISING = "RdBu_r", "viridis"
N_COLOURS = 41  # odd, so that the centre has its own; a picture with few colours compresses far better
MIN_WIDTH, MAX_WIDTH, MAX_ROW_HEIGHT = 3.3, 7.2, 1.3  # inches
MARGIN, BAR_HEIGHT, MAX_BAR_WIDTH = 0.05, 0.09, 2.2  # inches
GAP = 10  # pixels between views
UNMEASURED = "0.72"
NO_LAYER = "0.95"
MAX_LAYER_NAMES = 6  # on the colour scale
MAX_LAYER_LETTERS = 20


def map_figure(
    space: Space,
    maps: np.ndarray,
    titles: Sequence[str],
    label: str,
    outlined: np.ndarray | None = None,
    centre: float | None = 0,
) -> Figure:
    """Draw one map to a row, all on one colour scale.

    Parameters
    ----------
    space : Space
    maps : (n_maps, n_vertices) array
        NaN is grey.
    titles : sequence of str
        Of each map.
    label : str
        Of the colour scale. With an empty one, no scale is drawn.
    outlined : (n_maps, n_vertices) array of bool, or None
        These vertices get a black line around them.
    centre : float or None
        The scale diverges from it. With None, it rises from the lowest value.
    """
    maps = np.asarray(maps, np.float32)
    finite = maps[np.isfinite(maps)] if np.isfinite(maps).any() else np.array([centre or 0])
    if centre is None:
        scale = ScalarMappable(Normalize(finite.min(), finite.max()), colormaps[RISING])
    else:
        reach = abs(finite - centre).max() or 1
        scale = ScalarMappable(Normalize(centre - reach, centre + reach), colormaps[DIVERGING])
    scale.set_cmap(scale.get_cmap().resampled(N_COLOURS).with_extremes(bad=UNMEASURED))
    figure = _figure(views_of(space, maps), maps, titles, scale, outlined, has_scale=bool(label))
    if label:
        _colour_bar(figure, scale, label, min(MAX_BAR_WIDTH, 0.6 * figure.get_figwidth())).locator = MaxNLocator(4)
    return figure


def layer_figure(space: Space, best: np.ndarray, title: str, layers: Sequence[str]) -> Figure:
    """Draw which of some layers fits best at each vertex.

    Parameters
    ----------
    space : Space
    best : (n_vertices,) array
        Indices into `layers`. -1 is pale, and NaN is grey.
    title : str
    layers : sequence of str

    Returns
    -------
    Figure
    """
    colours = colormaps[RISING].resampled(len(layers)).with_extremes(bad=UNMEASURED, under=NO_LAYER)
    scale = ScalarMappable(Normalize(-0.5, len(layers) - 0.5), colours)
    # A pixel takes its nearest vertex, since the mean of two layers would look like a third.
    views = [_of_nearest_vertex(view) for view in views_of(space, best[None])]
    figure = _figure(views, best[None], [title], scale, None, has_scale=True)
    names = [short(_shown_layer(title, layer), MAX_LAYER_LETTERS) for layer in layers]
    room = max(map(_inches, names)) + 2 * MARGIN
    width = max(figure.get_figwidth() - room, 1)  # half of the first and of the last name may jut out
    stride = max(int(np.ceil(room * len(layers) / width)), int(np.ceil(len(layers) / MAX_LAYER_NAMES)))
    ticks = list(range(len(layers) - 1, -1, -stride))[::-1]
    _colour_bar(figure, scale, "Best layer", width).set_ticks(ticks, labels=[names[tick] for tick in ticks])
    return figure


def _shown_layer(model: str, layer: str) -> str:
    """A layer's display name may be given for it alone or for "model/layer"."""
    return display_name(f"{model}/{layer}").removeprefix(f"{display_name(model)}/")


def _of_nearest_vertex(view: View) -> View:
    nearest = np.broadcast_to(view.weights, view.vertices.shape).argmax(-1, keepdims=True)
    return View(view.title, np.take_along_axis(view.vertices, nearest, -1), np.ones(1), view.light)


def _figure(
    views: list[View],
    maps: np.ndarray,
    titles: Sequence[str],
    scale: ScalarMappable,
    outlined: np.ndarray | None,
    *,
    has_scale: bool,
) -> Figure:
    """The rows are placed by hand, in inches. A layout engine would draw every picture twice."""
    pixels_down = max(len(view.light) for view in views)
    pixels_across = np.array([view.light.shape[1] + GAP for view in views])
    aspect = pixels_across.sum() / pixels_down
    width = figure_width(float(np.clip(MAX_ROW_HEIGHT * aspect, MIN_WIDTH, MAX_WIDTH)))
    row_width = min(width - 2 * MARGIN, MAX_ROW_HEIGHT * aspect)
    row_height = row_width / aspect
    view_widths = row_width * pixels_across / pixels_across.sum()
    view_titles, view_size = _view_titles(views, view_widths)

    title_height = 1.6 * _line_height(rcParams["axes.titlesize"])
    footer = (view_titles[0].count("\n") + 1.5) * _line_height(view_size) + MARGIN
    if has_scale:
        footer += _bar_bottom() + BAR_HEIGHT
    height = len(maps) * (title_height + row_height) + footer
    figure = Figure(figsize=(width, height), layout="none")
    left = (width - row_width) / 2
    for row, title in enumerate(titles):
        bottom = height - (row + 1) * (title_height + row_height)
        axes = _axes_at(figure, left, bottom, row_width, row_height)
        flags = None if outlined is None else outlined[row]
        picture = np.hstack([_paint(view, maps[row], flags, scale, pixels_down) for view in views])
        axes.imshow(picture, interpolation="none")
        axes.set_axis_off()
        axes.set_title(_fitted(display_name(title), width - left - MARGIN), loc="left", pad=3, y=1)
    centres = left + view_widths.cumsum() - view_widths / 2
    for centre, title in zip(centres, view_titles, strict=True):
        position = centre / width, (footer - MARGIN) / height
        figure.text(*position, title, ha="center", va="top", color="0.3", size=view_size)
    return figure


def _view_titles(views: list[View], widths: np.ndarray) -> tuple[list[str], float]:
    """Return titles that fit under views of these widths, and their size in points."""
    titles = [view.title for view in views]
    size = rcParams["font.size"]
    if any(_inches(title) > 0.9 * width for title, width in zip(titles, widths, strict=True)):
        titles = [title.replace("= ", "=\n") if "=" in title else "\n".join(title.rsplit(" ", 1)) for title in titles]
        needed = np.array([max(map(_inches, title.splitlines())) for title in titles])
        size *= min(1, (0.9 * widths / needed).min())
    return titles, size


def _colour_bar(figure: Figure, scale: ScalarMappable, label: str, width: float) -> Colorbar:
    axes = _axes_at(figure, (figure.get_figwidth() - width) / 2, _bar_bottom(), width, BAR_HEIGHT)
    bar = figure.colorbar(scale, cax=axes, orientation="horizontal", label=label)
    bar.outline.set_linewidth(0.5)
    return bar


def _bar_bottom() -> float:
    """Return the inches that a colour bar needs under it, for its ticks, their labels and its own."""
    pads = rcParams["xtick.major.size"] + rcParams["xtick.major.pad"] + rcParams["axes.labelpad"]
    return float(
        MARGIN + pads / 72 + _line_height(rcParams["xtick.labelsize"]) + _line_height(rcParams["axes.labelsize"])
    )


def _axes_at(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, down = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / down, width / across, height / down))


def _line_height(size: float | str) -> float:
    return 1.2 * FontProperties(size=size).get_size_in_points() / 72


def _inches(text: str, size: float | str = "medium") -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), ismath=False)[0] / 72


def _fitted(title: str, inches: float) -> str:
    """Cut the middle out of a title until it is no wider than that."""
    text, letters = title, len(title)
    while letters > 4 and _inches(text, rcParams["axes.titlesize"]) > 0.97 * inches:
        letters = int(0.95 * letters)
        text = short(title, letters)
    return text


def _paint(view: View, values: np.ndarray, flags: np.ndarray | None, scale: ScalarMappable, height: int) -> np.ndarray:
    is_brain = ~np.isnan(view.light)
    colours = np.full((*is_brain.shape, 3), 255, np.uint8)
    unlit = scale.to_rgba(np.ma.masked_invalid(view.sample(values)[is_brain]), bytes=True)[:, :3]  # pixels × 3
    colours[is_brain] = unlit * view.light[is_brain, None]
    if flags is not None and flags.any():
        inside = (view.sample(flags) >= 0.5) & is_brain
        colours[inside & ~binary_erosion(inside, iterations=2)] = 0
    spare = height - len(colours)
    margins = (spare // 2, spare - spare // 2), (GAP // 2, GAP // 2), (0, 0)
    return np.pad(colours, margins, constant_values=255)
