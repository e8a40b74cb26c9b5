"""The report's first screen, its notes, its pictures and its size."""

import base64
import io
import re
import subprocess
import sys
from dataclasses import replace
from urllib.parse import unquote
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import rc_context
from matplotlib.figure import Figure
from PIL import Image

from analysis import analyze
from analysis.report.embedding import figure_url
from analysis.report.plots.figures import STYLE
from analysis.report.sections.contents import all_sections
from analysis.report.sections.summary import summary
from tests.analysis.planted_report import MARKUP, write_study
from tests.helpers import ROOT, edit, run


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return analyze(write_study(tmp_path_factory.mktemp("glance")), report=False)


def test_the_summary_claims_the_planted_model_and_nothing_in_noise(results):
    of_task, of_region, *others = summary(results)
    r = results.rsa.query("target == 'lab' and layer == 'true'")["r"].item()
    assert of_task.startswith(f"In the task Sorting, the one significant match is {MARKUP} (r = {r:.2f}, ceiling ")
    assert of_region == "No model's RDM significantly matches the brain region roi."
    assert len(others) <= 3


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(["significant", "shuffles", "no"]), min_size=2, max_size=2))
def test_the_summary_follows_the_verdicts_and_not_the_size_of_r(results, verdicts):
    rsa = results.rsa.query("target == 'lab'").assign(
        significant=[verdict == "significant" for verdict in verdicts],
        p_family=[0.5 if verdict == "no" else 0.01 for verdict in verdicts],
    )
    sentence = summary(replace(results, tables=results.tables | {"rsa": rsa}))[0]
    assert ("significant match is" in sentence) == ("significant" in verdicts)
    assert (f"match is {MARKUP}" in sentence) == (verdicts[0] == "significant")
    assert ("while the higher fit" in sentence) == (verdicts[0] != "significant" and verdicts[1] == "significant")
    assert ("has not been shown beyond" in sentence) == ("shuffles" in verdicts and "significant" not in verdicts)


def test_the_summary_names_a_rival_that_was_not_beaten(results):
    assert "net/other" not in summary(results)[0]
    tied = results.tables["paired"].assign(significant=False, other_model="second")
    assert "not shown to beat second/other" in summary(replace(results, tables=results.tables | {"paired": tied}))[0]


def test_the_summary_of_one_participant_says_so(tmp_path):
    alone = analyze(write_study(tmp_path, n_people=1), report=False)
    assert summary(alone)[0].endswith("but this says nothing of other people.")


def test_the_terminal_gives_the_summary_and_one_line_on_what_was_not_asked_for(results):
    lines = run("analyze", results.study.path, "--no-report").splitlines()
    assert set(summary(results)) <= set(lines) and not set(results.sentences) & set(lines)
    (line,) = [line for line in lines if "partial correlations" in line]
    assert line.endswith("docs/analysis.md#what-else-can-be-run")
    assert "\n## What else can be run\n" in (ROOT / "docs/analysis.md").read_text(encoding="utf-8")
    assert not any(re.search("partial|variance|consensus|attribute", note) for note in results.notes)


def test_the_summary_needs_no_matplotlib():
    modules = "analysis.report.sections.summary, analysis.report.sections.further"
    subprocess.run([sys.executable, "-c", f"import sys, {modules}; assert 'matplotlib' not in sys.modules"], check=True)


def test_no_figure_reads_a_stimulus_when_pictures_are_off(tmp_path, monkeypatch):
    study = write_study(tmp_path)
    marked = [
        panel.name for part in all_sections(analyze(study, report=False)) for panel in part.panels if panel.pictures
    ]
    assert {"mds.lab", "misfits.lab"} <= set(marked)

    def refuse(*arguments, **options):
        raise AssertionError("a picture was made")

    edit(study, "[report]", "[report]\npictures = false")
    monkeypatch.setattr("analysis.io.media.ImageOps.fit", refuse)
    page = (analyze(study).folder / "report.html").read_text(encoding="utf-8")
    assert "pictures of the stimuli were left out" in page and "holds pictures" not in page
    drawn = {file.stem for file in (study / "results/figures").glob("*.svg")}
    assert "mds.lab" in drawn and "misfits.lab" not in drawn


def embedded(pixels, title=""):
    """Return a figure's SVG, and the same as the page holds it."""
    with rc_context(STYLE):
        axes = Figure().add_subplot(title=title)
        axes.imshow(pixels, interpolation="none")
        axes.set_axis_off()
        svg = io.BytesIO()
        axes.figure.savefig(svg, format="svg")
    url = figure_url(svg.getvalue())
    assert not set(url) & set("\"'<>&#\n")
    return svg.getvalue().decode(), unquote(url.partition(",")[2])


def picture_in(svg):
    encoded = re.search(r'base64,([^"]*)', svg)[1]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"), float)


def test_a_heat_map_keeps_every_cell_and_a_title_every_letter():
    title = 'Ünï #1 <path d="1.23456"> 100%  &'
    file, page = embedded(np.random.default_rng(0).random((40, 40)), title)
    assert np.array_equal(picture_in(file), picture_in(page))
    assert title in [element.text for element in ElementTree.fromstring(page).iter()]


def test_a_photograph_gets_much_smaller_and_looks_the_same():
    coarse = np.random.default_rng(0).integers(0, 255, (6, 6, 3), np.uint8)
    file, page = embedded(np.asarray(Image.fromarray(coarse).resize((400, 400))))
    assert len(page) < len(file) / 4
    assert abs(picture_in(file) - picture_in(page)).mean() < 3
