"""Show what the face networks saw: a contact sheet of the crops, and the share of frames used."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from PIL import Image

from analysis.errors import listing
from analysis.networks.faces.crops import Crops
from analysis.networks.weights import INSIGHTFACE_TERMS
from analysis.report.findings import Findings, Panel

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS, ON_A_SHEET, MOST_SHEETS = 15, 150, 5
LOW_SHARE, MOST_LISTED, LABEL_LETTERS = 0.5, 10, 12


def face_findings(crops: Crops, keys: Mapping[str, str]) -> Findings:
    table = crops.summary(keys)
    used, total = table["frames_used"].sum(), table["frames"].sum()
    worst_first = table.sort_values("share_used", kind="stable")
    n_sheets = min(MOST_SHEETS, math.ceil(len(table) / ON_A_SHEET))
    findings = Findings("Faces", tables={"faces.csv": table}, provenance={"faces": crops.details()})
    for sheet in range(n_sheets):
        rows = worst_first.iloc[sheet * ON_A_SHEET : (sheet + 1) * ON_A_SHEET]
        caption = (
            f"One aligned crop from the middle of each stimulus. The face was found in {used:,} of {total:,} frames "
            f"({used / total:.1%}). Stimuli with frames left out come first, with the share that was used."
        )
        of = f", {sheet + 1} of {n_sheets}" if n_sheets > 1 else ""
        draw = partial(contact_sheet, rows, crops, keys)
        findings.panels.append(Panel(f"faces_{sheet + 1}", f"What the networks saw{of}", caption, draw, rows))
    if len(partly := worst_first[worst_first["share_used"] < 1]):
        findings.shown["The stimuli with the most frames left out (all are in faces.csv)"] = partly.iloc[
            :MOST_LISTED, :5
        ]
    findings.methods.append(
        f"Faces and five landmarks were detected with insightface ({Path(crops.settings.detector).name}), "
        "followed through each clip, and aligned to ArcFace's 112 px template. "
        f"Frames without the face were left out ({total - used:,} of {total:,}). {INSIGHTFACE_TERMS}"
    )
    for rows, what in [
        (table[table["share_used"] < LOW_SHARE], "The face was found in under half the frames of"),
        (
            table[table["most_faces"] > 1],
            "Of several faces, the one seen longest, largest and most central was used in",
        ),
        (table[table["turned_degrees"] > 0], "The face was found only after turning"),
    ]:
        if len(rows):
            findings.notes.append(f"{what} {listing(rows['stimulus'])}. Check the contact sheet.")
    return findings


def contact_sheet(rows: pd.DataFrame, crops: Crops, keys: Mapping[str, str]) -> Figure:
    from matplotlib.figure import Figure

    from analysis.report.plots.figures import COLOURS, WIDTH

    columns = min(COLUMNS, max(8, math.ceil(math.sqrt(2 * len(rows)))))
    side = 112 if columns < COLUMNS else 64  # a large study's page would otherwise weigh tens of megabytes
    across, down = round(side * 1.06), round(side * 1.32)
    sheet = Image.new("RGB", (across * columns, down * math.ceil(len(rows) / columns)), "white")
    figure = Figure(figsize=(WIDTH, WIDTH * sheet.height / sheet.width))
    axes = figure.add_axes((0, 0, 1, 1))
    for index, (stimulus, share) in enumerate(zip(rows["stimulus"], rows["share_used"], strict=True)):
        x, y = index % columns * across, index // columns * down
        sheet.paste(Image.fromarray(crops.read(keys[stimulus], "portrait")).resize((side, side)), (x, y))
        label = stimulus if len(stimulus) <= LABEL_LETTERS else f"{stimulus[:4]}…{stimulus[5 - LABEL_LETTERS :]}"
        size = 6 if columns > 11 else 8
        axes.text(x + side / 2, y + side * 1.04, label, ha="center", va="top", size=size)
        if share < 1:
            badge = {"facecolor": "white", "edgecolor": COLOURS[1], "pad": 1.5}
            axes.text(x + side * 0.06, y + side * 0.06, f"{math.floor(share * 100)}%", va="top", size=size, bbox=badge)
    axes.imshow(sheet, interpolation="none")
    axes.set_axis_off()
    return figure
