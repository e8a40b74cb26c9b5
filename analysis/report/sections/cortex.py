"""Draw a brain source's maps on its own surface or volume."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from analysis.brain.spaces.space import over_all_vertices
from analysis.pipeline.details import BrainSummary
from analysis.report.plots.brain_maps import map_figure

MAPS_IN_A_FIGURE = 6


def map_drawing(
    brain: BrainSummary,
    maps: np.ndarray,
    titles: Sequence[str],
    label: str,
    *,
    outlined: np.ndarray | None = None,
    centre: float | None = 0,
) -> Callable[[], Figure]:
    """Return a function that draws some of a source's maps.

    Parameters
    ----------
    brain : BrainSummary
    maps : (n_maps, n_centres) array
    titles, label, outlined, centre
        As for `map_figure`, but over the centres.
    """
    flags = None if outlined is None else over_all_vertices(outlined, brain.mask) == 1
    return partial(map_figure, brain.space, over_all_vertices(maps, brain.mask), titles, label, flags, centre)
