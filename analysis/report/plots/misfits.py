"""Pairs of stimuli side by side, under what people and a model made of them."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from analysis.errors import UserError
from analysis.io.media import first_frame, thumbnail
from analysis.report.plots.figures import COLOURS, WIDTH, short

PIXELS = 128
GAP = 2
COLUMNS = 4


def pair_sheet(rows: pd.DataFrame, files: Mapping[str, Path]) -> Figure:
    """Draw the two stimuli of each pair.

    Parameters
    ----------
    rows : DataFrame
        Of `misfits.csv`.
    files : mapping of str to Path
        Each stimulus's picture or clip.
    """
    n_rows = math.ceil(len(rows) / COLUMNS)
    figure = Figure(figsize=(WIDTH, 1.45 * n_rows), layout=ConstrainedLayoutEngine(wspace=0.12))
    for index, pair in enumerate(rows.to_dict("records")):
        axes = figure.add_subplot(n_rows, COLUMNS, index + 1)
        both = np.full((PIXELS, 2 * PIXELS + GAP, 3), 255, np.uint8)
        for stimulus, left in [(pair["first"], 0), (pair["second"], PIXELS + GAP)]:
            both[:, left : left + PIXELS] = _picture(files.get(stimulus))
            axes.text(left + PIXELS / 2, PIXELS * 1.04, short(stimulus, 16), ha="center", va="top", size=7)
        axes.imshow(both, interpolation="none")
        is_further = pair["gap"] > 0
        title = f"{abs(pair['gap']):.1f} SD more {'different' if is_further else 'alike'}"
        axes.set_title(title, color=COLOURS[1] if is_further else COLOURS[0], size=8)
        axes.set_axis_off()
    return figure


def _picture(file: Path | None) -> np.ndarray:
    """A file that has gone or cannot be read since the analysis leaves a grey square, and costs no report."""
    grey = np.full((PIXELS, PIXELS, 3), 225, np.uint8)
    try:
        return np.asarray(thumbnail(first_frame(file), PIXELS)) if file else grey
    except UserError:
        return grey
