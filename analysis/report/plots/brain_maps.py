"""Maps on the inflated cortex, or as slices."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from scipy.ndimage import binary_erosion

from analysis.brain.spaces.space import Space
from analysis.report.plots.brain_views import View, views_of

WIDTH, TALLEST_ROW = 9.0, 1.4  # inches
GAP = 14  # pixels between views
UNMEASURED = "0.72"
NO_LAYER = "0.95"
MAX_LAYER_NAMES = 6  # on the colour scale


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
    maps = np.asarray(maps, float)
    finite = maps[np.isfinite(maps)] if np.isfinite(maps).any() else np.array([centre or 0])
    if centre is None:
        scale = ScalarMappable(Normalize(finite.min(), finite.max()), colormaps["viridis"])
    else:
        reach = abs(finite - centre).max() or 1
        scale = ScalarMappable(Normalize(centre - reach, centre + reach), colormaps["RdBu_r"])
    scale.set_cmap(scale.get_cmap().with_extremes(bad=UNMEASURED))
    return _figure(views_of(space, maps), maps, titles, scale, label, outlined)[0]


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
    colours = colormaps["viridis"].resampled(len(layers)).with_extremes(bad=UNMEASURED, under=NO_LAYER)
    scale = ScalarMappable(Normalize(-0.5, len(layers) - 0.5), colours)
    # A pixel takes its nearest vertex, since the mean of two layers would look like a third.
    views = [_of_nearest_vertex(view) for view in views_of(space, best[None])]
    figure, bar = _figure(views, best[None], [title], scale, "Best layer", None)
    assert bar is not None
    ticks = np.unique(np.linspace(0, len(layers) - 1, MAX_LAYER_NAMES).round().astype(int))
    bar.set_ticks(ticks.tolist(), labels=[layers[tick] for tick in ticks])
    return figure


def _of_nearest_vertex(view: View) -> View:
    nearest = np.broadcast_to(view.weights, view.vertices.shape).argmax(-1, keepdims=True)
    return View(view.title, np.take_along_axis(view.vertices, nearest, -1), np.ones(1), view.light)


def _figure(
    views: list[View],
    maps: np.ndarray,
    titles: Sequence[str],
    scale: ScalarMappable,
    label: str,
    outlined: np.ndarray | None,
) -> tuple[Figure, Colorbar | None]:
    height = max(len(view.light) for view in views)
    widths = np.array([view.light.shape[1] + GAP for view in views])
    row_inches = min(TALLEST_ROW, (WIDTH - 1) * height / widths.sum())
    size = max(4.0, row_inches * widths.sum() / height + 1), max(1.7, (row_inches + 0.3) * len(maps) + 0.3)
    figure = Figure(figsize=size, layout="constrained")
    all_axes = figure.subplots(len(maps), squeeze=False)[:, 0]
    for row, (axes, title) in enumerate(zip(all_axes, titles, strict=True)):
        flags = None if outlined is None else outlined[row]
        axes.imshow(np.hstack([_paint(view, maps[row], flags, scale, height) for view in views]), interpolation="none")
        axes.set_title(title, loc="left")
        axes.set(xticks=[], yticks=[], frame_on=False)
    all_axes[-1].set_xticks(widths.cumsum() - widths / 2, [view.title for view in views], color="0.3")
    all_axes[-1].tick_params(length=0)
    tall = min(1.6, 0.75 * size[1])
    if not label:
        return figure, None
    return figure, figure.colorbar(
        scale, ax=all_axes, label=label, shrink=tall / size[1], aspect=tall / 0.11, pad=0.015
    )


def _paint(view: View, values: np.ndarray, flags: np.ndarray | None, scale: ScalarMappable, height: int) -> np.ndarray:
    colours = scale.to_rgba(np.ma.masked_invalid(view.sample(values)))[..., :3] * view.light[..., None]
    if flags is not None:
        inside = (view.sample(flags) >= 0.5) & ~np.isnan(view.light)
        colours[inside & ~binary_erosion(inside, iterations=2)] = 0
    spare = height - len(colours)
    margins = (spare // 2, spare - spare // 2), (GAP // 2, GAP // 2), (0, 0)
    return np.pad((255 * np.nan_to_num(colours, nan=1)).astype(np.uint8), margins, constant_values=255)
