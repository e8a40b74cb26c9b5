"""The import of the paper's release, on a replica with its real file names, clip ids and shapes."""

import sys

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

from analysis.brain.paper_regions import PAPER_REGIONS
from analysis.datasets import release
from analysis.errors import UserError
from analysis.io.rdm_files import read_rdms
from tests.fmri.conftest import loaded
from tests.helpers import run

SUBJECT = "sid000005"
BLOCKS_BY_RUN = [4, 2, 0, 3, 5, 1, 9, 6, 11, 7, 10, 8]
WORKERS = [10, 11, 10, 10, 11, 10, 10, 12, 12, 10, 12, 10]


@pytest.fixture(scope="module")
def original(shared, tmp_path_factory):
    """One subject's scans are there. Vertex 0 of each hemisphere follows the clips' places in the study."""
    root, rng = tmp_path_factory.mktemp("ds007329"), np.random.default_rng(0)
    clips = pd.read_csv(shared / "hyperface/stimuli.csv", dtype={"stimulus": str})
    levels = rng.integers(3, size=(len(clips), len(release.ATTRIBUTES)))
    clips["response"] = rng.normal(size=len(clips))
    differences = pdist(levels, "hamming").astype(np.float16)
    names = [
        name for name in (shared / "hyperface/files.txt").read_text().split() if "sub-" not in name or SUBJECT in name
    ]
    paths = [root / name for name in names if "embeddings/" not in name and "fmriprep" not in name]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        if "arrangement" in path.parent.name:
            block = int(path.stem)
            own = pdist(levels[clips["block"] == block], "hamming")
            np.save(path, own + rng.random((WORKERS[block], len(own))))
        elif "dnn" in path.parts and path.suffix == ".npy":
            np.save(path, differences)
        elif "dnn" in path.parts:
            count = (10 if "alexnet" in path.name else 20) + ("torch" in path.name)
            np.savez(path, **{f"layer{number}": differences for number in range(count)})
    ratings = pd.DataFrame(levels, clips["stimulus"] + ".mp4", release.ATTRIBUTES).map("level {}".format)
    ratings.sort_index().rename_axis("video").to_csv(root / release.RATINGS, sep="\t")

    lefts = [path for path in paths if path.name.endswith("_lh.npy")]
    events = [path for path in paths if "visualmemory" in path.name]
    for left, table, block in zip(lefts, events, BLOCKS_BY_RUN, strict=True):
        own = clips[clips["block"] == block]
        shown = ["fixation", *own["stimulus"] + ".mp4", "fixation", "instruction"]
        shown += [*("catch_" + clips["stimulus"][:4] + ".mp4"), "button_press_1", "accuracy_75"]
        onsets = 6.004 + 4 * np.arange(len(shown))
        pd.DataFrame({"onset": onsets, "duration": 4, "trial_type": shown}).to_csv(table, sep="\t", index=False)
        for path, size in ((left, 9372), (left.with_name(left.name.replace("_lh", "_rh")), 9370)):
            series = np.lib.format.open_memmap(path, "w+", np.float32, (288, size), fortran_order=True)
            series[15 : 15 + 4 * len(own), 0] = np.repeat(own["response"], 4)
    return root, clips, levels


@pytest.fixture
def replica(original, tmp_path):
    """Links to the replica's files, as DataLad leaves them, so that a test can swap some."""
    for path in filter(lambda path: path.is_file(), original[0].rglob("*")):
        link = tmp_path / "release" / path.relative_to(original[0])
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path)
    return tmp_path / "release"


def swap(path, values):
    path.unlink()
    path.write_text(values) if isinstance(values, str) else np.save(path, values)


def test_the_release_becomes_a_study(original, replica, tmp_path, shared):
    _, clips, levels = original
    study = tmp_path / "study"
    assert "128 arrangements" in run("hyperface", replica, study)
    table = pd.read_csv(study / "stimuli.csv", dtype={"stimulus": str})
    pd.testing.assert_frame_equal(table[["stimulus", "block"]], clips[["stimulus", "block"]])
    assert table["gender"].tolist() == [f"level {level}" for level in levels[:, 0]]
    networks = {path.stem: read_rdms(path) for path in study.glob("*.npz")}
    assert sum(map(len, networks.values())) == 116
    assert networks["arcface"].labels[::17] == ["input", "_plus16", "_plus33", "fc1"]
    assert networks["arcface"].stimuli == clips["stimulus"].tolist()
    assert read_rdms(study / "arrangement/11.npz").stimuli == clips["stimulus"].tolist()[-58:]

    responses, _, patterns = loaded(study)
    masks = [np.load(shared / f"hyperface/cortex_mask_{side}h.npy") for side in "lr"]
    np.testing.assert_array_equal(responses.mask, np.concatenate(masks))
    assert len(responses.runs) == 12
    planted = clips.set_index("stimulus").loc[responses.stimuli, "response"]
    assert min(np.corrcoef(patterns[0, :, vertex], planted)[0, 1] for vertex in (0, 9372)) > 0.95
    assert "exists already" in run("hyperface", replica, study, succeeds=False)


def test_scans_and_events_that_differ_are_refused(replica, tmp_path):
    stem = f"sub-{SUBJECT}_ses-1_run-0"
    scans = (replica / release.RUNS).parent
    swap(scans / f"{stem}2_lh.npy", np.zeros((9372, 288), np.float16))
    (scans / f"{stem}3_rh.npy").unlink()
    (scans / f"{stem}3_rh.npy").symlink_to("absent")
    events = next(replica.rglob("*ses-2*visualmemory_run-04_events.tsv"))
    swap(events, events.read_text().replace("catch_", ""))
    message = run("hyperface", replica, tmp_path / "study", succeeds=False)
    assert f"{stem}2_lh.npy: it holds 9372 × 288 of float16, where 288 × 9372" in message
    assert f"{stem}3_rh.npy: this file of the release is missing. Fetch it" in message
    assert "run-04_events.tsv: it shows 62 clips, not 58" in message


def test_rdms_of_another_shape_or_order_are_refused(original, replica, tmp_path, monkeypatch):
    _, clips, levels = original
    monkeypatch.setattr(release, "ARCFACE_LAYERS", {"fc1": "fc1"})
    alphabetical = pdist(levels[np.argsort(clips["stimulus"].to_numpy(str))], "hamming")
    swap(replica / release.NETWORKS / release.ARCFACE.format("fc1"), alphabetical)
    swap(replica / release.NETWORKS / release.OBJECT_INPUT, squareform(alphabetical))
    swap(replica / release.ARRANGEMENTS / "11.npy", np.ones((10, 1711)))
    message = run("hyperface", replica, tmp_path / "study", succeeds=False)
    assert "insightface: its clips do not seem to be in the order shown" in message
    assert "torch_input_v3.npy: it holds 707 × 707" in message
    assert "11.npy: it holds 10 × 1711 of float64, where any × 1653" in message
    assert [path.name for path in tmp_path.iterdir()] == ["release"]


def test_the_papers_regions_are_the_authors_vertices():
    masks = release.cortex_masks()
    within_mask = {name: int(masks[side][:vertex].sum()) for name, (side, vertex) in PAPER_REGIONS.items()}
    assert list(within_mask.values()) == [
        *(3026, 9254, 9243, 1267, 2900, 3007, 3660, 7945, 4585),
        *(7832, 142, 2519, 9123, 8793, 9336, 1467, 1478, 7001),
    ]
    assert all(masks[side][vertex] for side, vertex in PAPER_REGIONS.values())


def test_without_the_authors_package_the_message_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "searchlights", None)
    with pytest.raises(UserError, match=r"pip install searchlights==0\.1\.0"):
        release.cortex_masks()
