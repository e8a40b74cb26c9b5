"""Put the figures and tables of an analysis on one self-contained page."""

import base64
import math
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure
from PIL import Image

from analysis.io.media import first_frame, thumbnail
from analysis.io.stimuli import natural_order
from analysis.io.tables import column_key, write_table
from analysis.progress import progress
from analysis.rdm import RDMs
from analysis.report import figures
from analysis.results import Results
from analysis.sources import Source

MOST_HEAT_MAPS = 15
MOST_MDS_PLOTS = 3
MOST_UNORDERED = 12  # a short file of finished RDMs is more likely a list of models than a network's layers
THUMBNAIL_PIXELS = 104


@dataclass
class Drawing:
    file: str
    source: str  # the SVG as a data URL
    inches: float


class Illustrator:
    """Draws the figures of one analysis into a folder."""

    def __init__(self, results: Results, folder: Path) -> None:
        self.results, self.folder = results, folder
        self.stimuli = results.study.stimulus_set
        self.attributes = results.study.stimuli.attributes
        self.thumbnail = cache(self._thumbnail)

    def _thumbnail(self, stimulus: str) -> Image.Image:
        return thumbnail(first_frame(self.stimuli.files[stimulus]), THUMBNAIL_PIXELS)

    def save(self, figure: Figure, name: str) -> Drawing:
        path = self.folder / "figures" / f"{name}.svg"
        path.parent.mkdir(exist_ok=True)
        figure.savefig(path, metadata={"Date": None})
        encoded = base64.b64encode(path.read_bytes()).decode()
        return Drawing(f"figures/{path.name}", f"data:image/svg+xml;base64,{encoded}", figure.get_figwidth())

    def in_order(self, rdm: RDMs) -> RDMs:
        if not self.attributes:
            return rdm.over(figures.similar_first(rdm))
        labels = self.stimuli.table[[column_key(name) for name in self.attributes]].T.to_dict("list")
        return rdm.over(sorted(rdm.stimuli, key=lambda stimulus: [natural_order(cell) for cell in labels[stimulus]]))

    def target(self, source: Source) -> dict[str, Any]:
        rsa, ceilings = (table[table["target"] == source.name] for table in (self.results.rsa, self.results.ceilings))
        alphas = dict(zip(ceilings["scope"], ceilings["alpha"], strict=True))
        networks = [other for other in self.results.sources if other.kind == "network" and not other.details]
        unordered = {net.name for net in networks if len(next(iter(net.sets.values()))) <= MOST_UNORDERED}
        curves = {}
        for index, (scope, rows) in enumerate(rsa.groupby("scope", sort=False)):
            figure = figures.layer_curves(rows, alphas.get(scope, math.nan), unordered)
            curves[scope] = self.save(figure, f"layers.{source.name}" + (f".{index + 1}" if index else ""))

        several = len(source.sets) > 1
        shown = [(name, rdms) for name, rdms in source.sets.items() if len(rdms.stimuli) > 1][:MOST_HEAT_MAPS]
        groups = {f"{source.grouping} {name}" if several else "": rdms.mean() for name, rdms in shown}
        section = {
            "source": source,
            "curves": curves,
            "ceilings": ceilings.to_dict("records"),
            "n_shown": len(groups),
        }
        if groups:
            ordered = {title: self.in_order(rdm) for title, rdm in groups.items()}
            section["heat_maps"] = self.save(figures.heat_maps(ordered, shared_scale=True), f"rdm.{source.name}")
        # One question's answers have a single dimension or a few spots, which MDS only piles up.
        if groups and source.task != "rating":
            maps = dict(list(groups.items())[:MOST_MDS_PLOTS])
            pictures = {s: self.thumbnail(s) for rdm in maps.values() for s in rdm.stimuli if s in self.stimuli.files}
            section["mds"] = self.save(figures.mds_plots(maps, pictures), f"mds.{source.name}")
        return section

    def network(self, source: Source) -> dict[str, Any]:
        """Draw the first and last layers, and those that fit a target best."""
        rdms, rsa = next(iter(source.sets.values())), self.results.rsa
        best = rsa.loc[(rsa["model"] == source.name) & rsa["best"].astype(bool), "layer"].tolist()
        wanted = list(dict.fromkeys([rdms.labels[-1], rdms.labels[0], *best]))[:4]
        layers = {
            label: RDMs(values, rdms.stimuli, [label])
            for label, values in zip(rdms.labels, rdms.values, strict=True)
            if label in wanted
        }
        order = self.in_order(layers[wanted[0]]).stimuli
        figure = figures.heat_maps({label: rdm.over(order) for label, rdm in layers.items()}, shared_scale=False)
        return {"source": source, "layers": rdms.labels, "heat_maps": self.save(figure, f"rdm.{source.name}")}


def _number(value: float, digits: int = 2) -> str:
    return "–" if math.isnan(value) else f"{value:.{digits}f}".replace("-", "−")


def _p_value(value: float) -> str:
    return "–" if math.isnan(value) else f"{value:.2g}"


def write_report(results: Results, folder: Path) -> None:
    illustrator = Illustrator(results, folder)
    targets, networks = [], []
    with matplotlib.rc_context(figures.STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG holds text, which the reader's fonts draw
        for source in progress(results.sources, "Drawing figures", delay=2):
            if source.kind == "network":
                networks.append(illustrator.network(source))
            else:
                targets.append(illustrator.target(source))
        drawings = {}
        for panel in (panel for section in results.findings for panel in section.panels):
            drawings[panel.name] = illustrator.save(panel.draw(), panel.name)
            if panel.table is not None:
                write_table(panel.table, folder / "figures" / f"{panel.name}.csv")
    templates = jinja2.Environment(loader=jinja2.PackageLoader("analysis.report", "."), autoescape=True)
    templates.filters.update(number=_number, p_value=_p_value)
    page = templates.get_template("report.html").render(
        study=results.study,
        provenance=results.provenance,
        notes=results.notes,
        best=results.rsa[results.rsa["best"].astype(bool)].to_dict("records"),
        findings=results.findings,
        drawings=drawings,
        targets=targets,
        networks=networks,
    )
    (folder / "report.html").write_text(page, encoding="utf-8")
