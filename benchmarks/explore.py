"""The report's RDM, map and scatter at the paper's size and at ten times its pairs: their weight, and their start."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, sync_playwright
from scipy.spatial.distance import pdist

from analysis import RDMs, analyze
from analysis.io.rdm_files import write_sets
from analysis.pipeline.details import Sources, SourceSummary
from analysis.pipeline.results import Results
from analysis.pipeline.sources import Source
from analysis.report.explore.views import explore_fragments
from benchmarks.common import make_study

N_SETS = 12
CASES = {"the paper's size": (707, 116), "ten times its pairs, with 12 layers": (2236, 12)}
STUDY = """
[behavior.people]
rdms = "people"
[networks.net]
rdms = "net.npz"
[analysis]
permutations = 0
bootstraps = 0
"""


def _results(folder: Path, n_stimuli: int, n_layers: int) -> Results:
    """Analyse people and one layer, and then put all layers in its place, since fitting them is not what is timed."""
    make_study(folder, STUDY, n_stimuli, pixels=128)
    random = np.random.default_rng(0)
    ids = [str(number) for number in range(n_stimuli)]
    features = random.normal(size=(n_stimuli, 8))
    values = [pdist(features + random.normal(size=features.shape)) for _ in range(n_layers)]
    layers = RDMs(values, ids, [f"layer{number}" for number in range(n_layers)])
    people = RDMs(values[:3], ids, "abc")
    write_sets({str(number): people.over(ids[number::N_SETS]) for number in range(N_SETS)}, folder, "people")
    write_sets({"all": layers.pick("layer0").over(ids[::N_SETS])}, folder, "net")
    results = analyze(folder, report=False)
    network = Source("net", "network", {"all": layers})
    write_sets(network.sets, results.folder / "rdms", network.name)
    sources = Sources(results.details.sources.by_name | {"net": SourceSummary.of(network)})
    return replace(results, details=replace(results.details, sources=sources))


def _time_views(browser: Browser, file: Path) -> None:
    page = browser.new_page()
    began = time.perf_counter()
    page.goto(file.as_uri())
    page.wait_for_selector("#explore-rdm[aria-busy=false]")
    print(f"  opened, with the first view drawn: {time.perf_counter() - began:.2f} s (target 2 s)")
    for name in ("rdm", "map", "scatter"):
        view = page.locator(f"#explore-{name}")
        view.scroll_into_view_if_needed()
        page.wait_for_selector(f"#explore-{name}[aria-busy=false]")
        began = time.perf_counter()
        view.get_by_role("combobox").first.select_option("net")
        page.wait_for_selector(f"#explore-{name}[aria-busy=false]")
        print(f"  the {name} of a whole layer: {time.perf_counter() - began:.2f} s")


def measure(scratch: Path) -> None:
    for title, (n_stimuli, n_layers) in CASES.items():
        results = _results(scratch / str(n_stimuli), n_stimuli, n_layers)
        began = time.perf_counter()
        html = "".join(str(fragment.html) for fragment in explore_fragments(results))
        print(f"Explore, {title}: {len(html) / 1e6:.1f} MB, packed in {time.perf_counter() - began:.1f} s")
        file = scratch / f"{n_stimuli}.html"
        file.write_text(f'<!doctype html><meta charset="utf-8"><body style="max-width: 52rem">{html}', encoding="utf-8")
        with sync_playwright() as playwright:
            _time_views(playwright.chromium.launch(executable_path=shutil.which("chromium")), file)
