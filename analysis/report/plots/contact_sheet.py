"""A sheet of the aligned faces that the networks saw."""

import math
from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from analysis.report.plots.figures import COLOURS, figure_width
from analysis.report.plots.labels import fitted

MAX_COLUMNS = 15
MIN_FACE_INCHES = 0.5


def contact_sheet(rows: pd.DataFrame, portraits: Mapping[str, np.ndarray]) -> Figure:
    """Draw the face that was found in each of some stimuli.

    Parameters
    ----------
    rows : DataFrame
        Of `faces.csv`.
    portraits : mapping of (height, width, 3) arrays
        Each stimulus's crop.
    """
    columns = min(MAX_COLUMNS, max(8, math.ceil(math.sqrt(2 * len(rows)))))
    side = 112 if columns < MAX_COLUMNS else 64  # a large study's page would otherwise weigh tens of megabytes
    width = figure_width()
    columns = min(columns, int(width / MIN_FACE_INCHES))
    across, down = round(side * 1.06), round(side * 1.32)
    sheet = Image.new("RGB", (across * columns, down * math.ceil(len(rows) / columns)), "white")
    figure = Figure(figsize=(width, width * sheet.height / sheet.width))
    axes = figure.add_axes((0, 0, 1, 1))
    font_size = "x-small" if width / columns < 0.8 else "medium"
    for index, (stimulus, share) in enumerate(zip(rows["stimulus"], rows["share_used"], strict=True)):
        x = index % columns * across
        y = index // columns * down
        sheet.paste(Image.fromarray(portraits[stimulus]).resize((side, side)), (x, y))
        label = fitted(stimulus, 0.93 * width / columns, max_lines=1, size=font_size)
        axes.text(x + side / 2, y + side * 1.04, label, ha="center", va="top", size=font_size)
        if share < 1:
            badge = {"facecolor": "white", "edgecolor": COLOURS[1], "pad": 1.5}
            percent = f"{math.floor(share * 100)}%"
            axes.text(x + side * 0.06, y + side * 0.06, percent, va="top", size=font_size, bbox=badge)
    axes.imshow(sheet, interpolation="none")
    axes.set_axis_off()
    return figure
