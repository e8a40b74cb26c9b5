"""Put the findings of an analysis on one self-contained page."""

import base64
import re
import warnings
from dataclasses import dataclass, field
from pathlib import Path

import jinja2
import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from analysis.compute.progress import progress
from analysis.io.tables import write_table
from analysis.report.findings import Findings, Panel
from analysis.report.plots.figures import STYLE
from analysis.study.file import Study

DOTS_PER_INCH = 200  # of the pictures inside a figure
P_COLUMN = re.compile(r"(^|[ _])p($|_)")


@dataclass
class Drawing:
    """A panel once it is drawn."""

    panel: Panel
    files: list[str]
    source: str  # the SVG as a data URL
    inches: float


@dataclass
class PageSection:
    """All findings with one title."""

    sentences: list[str] = field(default_factory=list)
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)
    drawings: list[Drawing] = field(default_factory=list)


def write_report(study: Study, findings: list[Findings], provenance: dict[str, object], folder: Path) -> None:
    """Draw the panels of all `findings` under `figures/` in the `folder`, and write `report.html` there.

    Parameters
    ----------
    study : Study
    findings : list of Findings
        One for each section, in the page's order.
    provenance : dict
        What `provenance.json` holds.
    folder : Path
    """
    sections: dict[str, PageSection] = {}
    for part in findings:
        section = sections.setdefault(part.title, PageSection())
        section.sentences += part.sentences
        section.shown |= part.shown
    taken: set[str] = set()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG holds text, which the reader's fonts draw
        panels = [(part.title, panel) for part in findings for panel in part.panels]
        for title, panel in progress(panels, "Drawing figures", delay=2):
            sections[title].drawings.append(_save(panel, folder, _free_name(panel.name, taken)))
    templates = jinja2.Environment(loader=jinja2.PackageLoader("analysis.report", "."), autoescape=True)
    templates.filters.update(columns=_columns, prose=_prose)
    page = templates.get_template("report.html").render(
        study=study,
        provenance=provenance,
        sections=sections,
        notes=list(dict.fromkeys(note for part in findings for note in part.notes)),
        methods=list(dict.fromkeys(sentence for part in findings for sentence in part.methods)),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _free_name(wanted: str, taken: set[str]) -> str:
    """Names hold users' words, and some file systems ignore letter case."""
    name = stem = re.sub(r"[^\w.-]+", "_", wanted).encode()[:180].decode(errors="ignore")
    copies = 1
    while name.lower() in taken:
        copies += 1
        name = f"{stem}.{copies}"
    taken.add(name.lower())
    return name


def _save(panel: Panel, folder: Path, name: str) -> Drawing:
    files = [f"figures/{name}.svg"]
    (folder / "figures").mkdir(exist_ok=True)
    figure = panel.draw()
    figure.savefig(folder / files[0], metadata={"Date": None}, dpi=DOTS_PER_INCH)
    if panel.table is not None:
        files.append(f"figures/{name}.csv")
        write_table(panel.table, folder / files[1])
    encoded = base64.b64encode((folder / files[0]).read_bytes()).decode()
    return Drawing(panel, files, f"data:image/svg+xml;base64,{encoded}", figure.get_figwidth())


def _prose(text: str) -> Markup:
    """Escape a sentence, and set what it has in backticks as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


@dataclass
class _Column:
    title: str
    cells: list[str]
    numeric: bool


def _columns(table: pd.DataFrame) -> list[_Column]:
    """Return each column's title, its cells as text, and whether they are numbers."""
    columns = []
    for title, cells in table.items():
        numeric = pd.api.types.is_numeric_dtype(cells) and not pd.api.types.is_bool_dtype(cells)
        layout = "{}"
        if numeric and P_COLUMN.search(str(title)):
            layout = "{:.4f}" if cells.min() < 0.00095 else "{:.3f}"
        elif numeric:
            whole = pd.api.types.is_integer_dtype(cells) or ((cells.dropna() % 1 == 0).all() and cells.max() > 1)
            with_decimals = "{:z.3f}" if np.abs(cells).max() < 10 else "{:,.1f}"
            layout = "{:,.0f}" if whole else with_decimals
        texts = ["–" if pd.isna(cell) else layout.format(cell) for cell in cells]
        if numeric:
            texts = ["< 0.0001" if text == "0.0000" else text.replace("-", "−") for text in texts]
        if any(texts):
            columns.append(_Column(str(title), texts, numeric))
    return columns
