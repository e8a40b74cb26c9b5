"""Draw the report's panels, and save each beside its table."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import matplotlib

from analysis.compute.progress import progress
from analysis.io.tables import write_table
from analysis.report.findings import Panel
from analysis.report.look import look_of
from analysis.report.plots.figures import STYLE
from analysis.study.file import Study

DOTS_PER_INCH = 200  # of the pictures inside an SVG


@dataclass
class Drawing:
    """A panel once it is drawn."""

    panel: Panel
    files: list[str]  # relative to the results: one for each format, and then the table
    svg: bytes  # for the page, whatever the formats
    inches: float  # its width


@contextmanager
def style_of(study: Study) -> Iterator[None]:
    """Draw as the `[report]` of this study says, until the block ends."""
    with look_of(study), matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG holds text, which the reader's fonts draw
        yield


def draw_panels(study: Study, panels: Sequence[Panel], folder: Path) -> list[Drawing]:
    """Draw panels, and write their figures and tables.

    Parameters
    ----------
    study : Study
    panels : sequence of Panel
        All of the report's, since they share one folder of names.
    folder : Path
        The results. Files go under `figures/` there.

    Returns
    -------
    list of Drawing
        One for each panel, in their order.
    """
    taken: set[str] = set()
    with style_of(study):
        return [
            _save(panel, folder, _free_name(panel.name, taken))
            for panel in progress(panels, "Drawing figures", delay=2)
        ]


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
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None}, dpi=DOTS_PER_INCH)
    (folder / files[0]).write_bytes(svg.getvalue())
    if panel.table is not None:
        files.append(f"figures/{name}.csv")
        write_table(panel.table, folder / files[1])
    return Drawing(panel, files, svg.getvalue(), figure.get_figwidth())
