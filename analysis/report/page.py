"""Put the findings of an analysis on one self-contained page."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup, escape

from analysis.pipeline.results import Results
from analysis.report.drawing import Drawing, draw_panels
from analysis.report.embedding import figure_url, file_url
from analysis.report.explore.brains import brain_fragment
from analysis.report.explore.times import time_fragment
from analysis.report.explore.views import explore_fragments
from analysis.report.findings import GLANCE, Findings, Fragment
from analysis.report.look import display_name
from analysis.report.sections.context import Context
from analysis.report.sections.further import further_analyses, further_line
from analysis.report.sections.summary import summary
from analysis.report.sections.words import count

P_COLUMN = re.compile(r"(^|[ _])p($|_)")
NAME_COLUMNS = {"target", "source", "task", "model", "layer", "best layer", "region", "attribute", "category"}
FOR_A_PAPER = {
    "tables/main_results.html": "Tables for Word",
    "tables/main_results.tex": "Tables for LaTeX",
    "references.bib": "References for BibTeX",
}


@dataclass
class PageSection:
    """All findings with one title."""

    lead: str = ""
    sentences: list[str] = field(default_factory=list)  # without the lead
    shown: dict[str, pd.DataFrame] = field(default_factory=dict)
    drawings: list[Drawing] = field(default_factory=list)


def write_report(results: Results, findings: list[Findings], folder: Path) -> None:
    """Draw the panels of all `findings` under `figures/` in the `folder`, and write `report.html` there.

    Parameters
    ----------
    results : Results
    findings : list of Findings
        One for each section, in the page's order.
    folder : Path
        Where the results are being written.
    """
    panels = [panel for part in findings for panel in part.panels]
    drawings = draw_panels(results.study, panels, folder)
    sections = _joined(findings, drawings)
    overview = sections.pop(GLANCE, PageSection())
    of_stimuli = explore_fragments(replace(results, folder=folder))  # they read the RDMs that are being written
    views = _under_headings([*of_stimuli, brain_fragment(results), time_fragment(results)])
    views_hold_pictures = bool(of_stimuli) and Context(results).shows_stimuli
    further = further_analyses(results)

    templates = jinja2.Environment(loader=jinja2.PackageLoader("analysis.report", "."), autoescape=True)
    templates.filters.update(columns=_columns, prose=_prose, count=count, figure_url=figure_url)
    page = templates.get_template("report.html").render(
        study=results.study,
        provenance=results.provenance,
        summary=summary(results),
        overview=overview.drawings,
        sections=sections,
        views=views,
        holds_pictures=views_hold_pictures or any(panel.pictures for panel in panels),
        notes=list(dict.fromkeys(note for part in findings for note in part.notes)),
        further=further,
        further_line=further_line(further),
        methods=_paragraphs(findings),
        downloads=_downloads(folder),
    )
    (folder / "report.html").write_text(page, encoding="utf-8")


def _joined(findings: list[Findings], drawings: list[Drawing]) -> dict[str, PageSection]:
    """Join the findings that share a title, and keep the sections that have something to show."""
    sections: dict[str, PageSection] = {}
    remaining = iter(drawings)
    for part in findings:
        if not (part.lead or part.sentences or part.panels or part.shown):
            continue
        section = sections.setdefault(part.title, PageSection())
        section.lead = section.lead or part.lead
        section.sentences += part.sentences
        section.shown |= part.shown
        section.drawings += [next(remaining) for _ in part.panels]
    for section in sections.values():
        # An entry is never cut short, since its last sentence may limit its first.
        section.lead = section.lead or next(iter(section.sentences), "")
        section.sentences = [sentence for sentence in section.sentences if sentence != section.lead]
    return sections


def _paragraphs(findings: list[Findings]) -> list[str]:
    """Return the methods, with a paragraph for each section and no sentence twice."""
    said: set[str] = set()
    paragraphs = []
    for part in findings:
        sentences = [sentence for sentence in dict.fromkeys(part.methods) if sentence not in said]
        said.update(sentences)
        if sentences:
            paragraphs.append(" ".join(sentences))
    return paragraphs


def _under_headings(views: list[Fragment | None]) -> list[Markup]:
    return [Markup("<h3>{}</h3>{}").format(view.title, Markup(view.html)) for view in views if view]


def _downloads(folder: Path) -> list[tuple[str, str, str]]:
    """Return the label, name and URL of each file for a paper. The page holds them, since it is sent on alone."""
    return [
        (label, name, file_url((folder / name).read_bytes()))
        for name, label in FOR_A_PAPER.items()
        if (folder / name).exists()
    ]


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
        if str(title).lower() in NAME_COLUMNS:
            texts = [display_name(text) for text in texts]
        elif numeric:
            texts = ["< 0.0001" if text == "0.0000" else text.replace("-", "−") for text in texts]
        if any(texts):
            columns.append(_Column(str(title), texts, numeric))
    return columns
