"""Turn a figure into SVG, PDF and PNG, in the style that a study asks for and the same every time."""

import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from analysis.io.tables import write_table
from analysis.report.findings import Panel
from analysis.report.look import column_inches, look_of, report_settings
from analysis.report.plots.figures import STYLE
from analysis.report.style_checks import style_settings
from analysis.study.file import Study

FORMATS = ["svg", "pdf", "png"]
DOTS_PER_INCH = 200  # of the pictures inside an SVG
FALLBACK_FONT = "DejaVu Sans"  # which comes with Matplotlib
# No style may change these.
FIXED_STYLE = {
    "text.parse_math": False,  # users' names stay text
    "text.usetex": False,
    "axes.formatter.use_mathtext": False,
    "svg.fonttype": "none",  # text stays editable
    "pdf.fonttype": 42,
    "svg.image_inline": True,
    "svg.hashsalt": "facespace",  # the same figure gives the same file
    "savefig.bbox": "standard",  # the width stays as it was asked for
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
}
NO_DATE: dict[str, dict[str, Any]] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass
class PanelFiles:
    """What a panel's files will hold."""

    contents: dict[str, bytes]  # by extension
    inches: float  # the figure's width


@contextmanager
def style_of(study: Study) -> Iterator[None]:
    """Draw as the `[report]` of this study says, whatever this machine's own settings, until the block ends."""
    with look_of(study), matplotlib.style.context(["default", STYLE, style_settings(study), FIXED_STYLE]):
        if study.report.style:  # its font may lack a sign that the figures use
            matplotlib.rcParams["font.family"] = [*matplotlib.rcParams["font.family"], FALLBACK_FONT]
        yield


def by_file_name(panels: Iterable[Panel]) -> dict[str, Panel]:
    """Give each panel a name of its own. Names hold users' words, and some file systems ignore letter case."""
    named = {}
    taken = set()
    for panel in panels:
        name = stem = re.sub(r"[^\w.-]+", "_", panel.name).encode()[:180].decode(errors="ignore")
        copies = 1
        while name.lower() in taken:
            copies += 1
            name = f"{stem}.{copies}"
        taken.add(name.lower())
        named[name] = panel
    return named


def panel_files(panel: Panel) -> PanelFiles:
    """Draw a panel in the study's formats and write out its table, inside `style_of`."""
    figure, contents = rendered(panel.draw, report_settings().formats)
    if panel.table is not None:
        text = io.StringIO(newline="")
        write_table(panel.table, text)
        contents["csv"] = text.getvalue().encode()
    return PanelFiles(contents, figure.get_figwidth())


def rendered(draw: Callable[[], Figure], formats: Iterable[str]) -> tuple[Figure, dict[str, bytes]]:
    """Draw a figure, inside `style_of`.

    Parameters
    ----------
    draw : callable
        Makes the figure.
    formats : iterable of str
        Any of "svg", "pdf" and "png".

    Returns
    -------
    Figure
    dict of bytes
        Its file in each of the formats, and always in SVG, which the page shows.
    """
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the SVG holds text, which the reader's fonts draw
        figure = draw()
        figure.set_figwidth(column_inches() or figure.get_figwidth())
        _fix_layout(figure)
        files = {"svg": _saved(figure, "svg", DOTS_PER_INCH)}
    files |= {name: _saved(figure, name, report_settings().dpi) for name in formats if name != "svg"}
    return figure, files


def _fix_layout(figure: Figure) -> None:
    """Lay a figure out once. Otherwise `savefig` draws it twice, and each format gets a slightly different layout."""
    engine = figure.get_layout_engine()
    if engine is not None:
        dpi = figure.dpi
        FigureCanvasSVG(figure)  # so that text is measured as the SVG will set it
        engine.execute(figure)
        figure.set_layout_engine(None)
        figure.set_dpi(dpi)


def _saved(figure: Figure, file_format: str, dpi: int) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=file_format, metadata=NO_DATE[file_format], dpi=dpi)
    return file.getvalue()
