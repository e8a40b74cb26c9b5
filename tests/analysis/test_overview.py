"""The overview figure shows the numbers of the tables, each beside the ceiling that bounds it."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from analysis import RDMs, analyze, write_rdms
from analysis.report.sections.context import Context
from analysis.report.sections.overview import overview_panel


@pytest.mark.parametrize(("metric", "lower"), [("pearson", "lower"), ("spearman", "rank_lower")])
def test_the_overview_has_the_best_layer_its_participants_and_the_ceilings_of_the_metric(tmp_path, metric, lower):
    rng = np.random.default_rng(0)
    space = rng.normal(size=(12, 3))
    ids = [f"s{index}" for index in range(12)]
    people = [pdist(space + rng.normal(scale=0.5, size=space.shape)) for _ in range(5)]
    write_rdms(RDMs(people, ids, list("abcde")), tmp_path / "people.npz")
    write_rdms(RDMs([pdist(space)], ids, ["true"]), tmp_path / "net.npz")
    write_rdms(RDMs([people[0]], ids, ["alone"]), tmp_path / "one.npz")
    (tmp_path / "study.toml").write_text(
        '[behavior.people]\nrdms = "people.npz"\n[behavior.one]\nrdms = "one.npz"\n[networks.net]\nrdms = "net.npz"\n'
        f'[analysis]\nmetric = "{metric}"\npermutations = 99\nbootstraps = 0\n'
    )
    results = analyze(tmp_path, report=False)
    panel = overview_panel(Context(results))
    group, each = panel.draw().axes

    ceiling = results.ceilings.set_index("target").loc["people"]
    row = panel.table.query("target == 'people' and model == 'net'").iloc[0]
    assert row["lower"] == ceiling[lower]
    assert row["r_ceiling"] == pytest.approx(ceiling["alpha"] ** 0.5 if metric == "pearson" else np.nan, nan_ok=True)
    assert ("grey band starts" in panel.caption) == (metric == "pearson")
    points = next(found for found in group.collections if found.get_zorder() == 3).get_offsets()
    assert sorted(points[:, 1]) == sorted(results.rsa["r"])
    dots = np.concatenate([line.get_ydata() for line in each.lines if line.get_marker() == "o"])
    assert sorted(dots) == sorted(results.tables["individual"].query("target == 'people'")["r"])
