import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

from analysis import read_rdms
from benchmarks.flags import flag_rates
from tests.helpers import Admin, Worker, read_csv, run
from webapp.collection import actions
from webapp.export import rows

TASKS = """
[tasks.arrange]
kind = "arrangement"
sets = 2
attention_checks = 1
[tasks.rate]
kind = "rating"
questions = [
    { name = "mood", prompt = "Mood", options = ["NA", "-a, \\"b\\"", "1"] },
    { name = "code", prompt = "Code", options = ["1", "2", "9"] },
    { name = "warmth", prompt = "Warmth", scale = [-3, 3] },
]
[tasks.pairs]
kind = "pairwise"
sets = 2
catch_pairs = 1
[brain.roi]
rdms = "roi.npz"
[analysis]
permutations = 30
bootstraps = 30
"""


@pytest.fixture
def study(make_study):
    study = make_study(TASKS, count=8, top='pool = "simulated"')
    np.savez(study / "roi.npz", stimuli=[f"secret{n:03}" for n in range(1, 9)], labels=["s"], rdms=np.arange(28.0) % 5)
    for task in ("arrange", "rate", "pairs"):
        run("simulate", study, "--task", task, "--participants", 5)
        run("simulate", study, "--task", task, "--participants", 1, "--dropout", 1)
    return study


def test_the_tables_keep_the_contract_and_the_codebook_explains_every_column(study, tmp_path):
    run("export", study, "--out", tmp_path / "out")
    tables = {file.name: read_csv(file) for file in (tmp_path / "out").glob("*.csv")}
    for name, first in {
        "participants": "participant task status",
        "arrange": "participant set trial stimulus x y",
        "rate": "participant set trial stimulus question answer",
        "pairs": "participant set trial left right rating",
    }.items():
        assert list(tables[f"{name}.csv"])[: len(first.split())] == first.split()
    assert set(tables["pairs.checks.csv"]["role"]) == {"practice", "catch"}
    assert (tables["pairs.csv"]["left"] != tables["pairs.csv"]["right"]).all()
    codebook = tables.pop("codebook.csv")
    assert codebook["meaning"].notna().all()
    assert codebook.groupby("file")["column"].agg(list).to_dict() == {
        name: list(table) for name, table in tables.items()
    }


def test_the_download_and_the_command_give_the_same_export_in_any_chunks(study, start, tmp_path, monkeypatch):
    admin = Admin(start(study))
    admin.log_in()
    (tmp_path / "download.zip").write_bytes(admin.get("/admin/export.zip").content)
    monkeypatch.setattr(rows, "TRIALS_PER_CHUNK", 1)
    run("export", study, "--out", tmp_path / "out")
    with zipfile.ZipFile(tmp_path / "download.zip") as archive:
        assert {"design.json", "codebook.csv", "rdms/arrange/1.npz", "rdms/rate_mood.npz"} <= set(archive.namelist())
        for name in archive.namelist():
            assert archive.read(name) == (tmp_path / "out" / name).read_bytes(), name


def test_an_archive_gives_the_servers_results_elsewhere(study, start, tmp_path):
    run("export", study, "--out", tmp_path / "first")
    excluded = read_csv(tmp_path / "first" / "participants.csv")["participant"][0]
    actions.exclude(start(study).site, excluded, "too quick")
    run("analyze", study)
    run("export", study, "--out", tmp_path / "archive.zip")
    elsewhere = shutil.copytree(study, tmp_path / "elsewhere", ignore=shutil.ignore_patterns("study-data", "results"))
    run("analyze", elsewhere, "--data", tmp_path / "archive.zip")

    assert not (elsewhere / "study-data").exists()
    for name in ("rsa.csv", "ceilings.csv"):
        assert (elsewhere / "results" / name).read_bytes() == (study / "results" / name).read_bytes()
    participants = pd.read_csv(study / "results" / "ceilings.csv").set_index("target")["participants"]
    assert participants[["arrange", "rate_mood", "pairs"]].tolist() == [4, 5, 5]
    left_out = json.loads((elsewhere / "results" / "provenance.json").read_text())["collection"]["tasks"]["arrange"][
        "left_out"
    ]
    assert {"participant": excluded, "reason": "excluded (too quick)"} in left_out

    shutil.unpack_archive(tmp_path / "archive.zip", tmp_path / "unpacked")
    for name in ("rate_mood.npz", "rate_code.npz", "rate_warmth.npz", "pairs/1.npz", "arrange/2.npz"):
        exported, analysed = (
            read_rdms(folder / "rdms" / name) for folder in (tmp_path / "unpacked", study / "results")
        )
        assert exported.labels == analysed.labels
        np.testing.assert_allclose(exported.values, analysed.values)
    assert read_rdms(study / "results" / "rdms" / "rate_code.npz").values.max() == 1  # options are categories
    assert read_rdms(study / "results" / "rdms" / "rate_warmth.npz").values.max() > 1
    assert "no readable archive" in run("analyze", elsewhere, "--data", study / "study.toml", succeeds=False)


def test_a_flag_excludes_nobody(make_study, start):
    study = make_study('[tasks.pairs]\nkind = "pairwise"\npractice = false', count=5)
    worker = Worker(start(study), "pairs", participant="a").join()
    for number in range(1, 21):
        worker.save(number, answer={"rating": 5}, record={"rt_ms": 4100, "locked_ms": 4000})
    run("export", study, "--out", study / "export")
    assert read_csv(study / "export" / "participants.csv").loc[0, ["flags", "included"]].tolist() == [
        "speeder constant automated",
        True,
    ]


@pytest.mark.parametrize(
    ("kind", "own_flags"),
    [("arrangement", {"piled"}), ("rating", {"constant"}), ("pairwise", {"constant", "inconsistent"})],
)
def test_flags_tell_careless_simulated_workers_from_careful_ones(make_study, start, kind, own_flags):
    study = make_study(
        f'[tasks.task]\nkind = "{kind}"\nparticipants_per_set = 40', count=8 if kind == "pairwise" else 20
    )
    rates = flag_rates(start(study).site, "task", 40)
    assert rates.loc["careless", "any"] > 0.9 and rates.loc["careful", "any"] < 0.1
    assert set(rates.columns[rates.loc["careless"] > 0]) == {"any", "speeder", "disagrees", *own_flags}
