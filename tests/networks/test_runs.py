"""A study's networks: their RDMs, the cache, tables of features, and bad input."""

import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.distance import pdist

from analysis import UserError, load_study
from analysis.compute.files import sha256_of
from analysis.io.media import frames
from analysis.networks import runs, store
from analysis.networks.frames import Sampling
from analysis.pipeline.networks import check_networks, run_networks
from tests.helpers import ROOT, edit
from tests.networks.helpers import arcface_layers, assert_rdms_equal, plain_means


def sources_of(folder):
    study = load_study(folder)
    hashes = {stimulus: sha256_of(file) for stimulus, file in study.stimulus_set.files.items()}
    return run_networks(study, hashes, folder / "cache", "cpu")[0]


def test_rdms_and_grams_equal_a_frame_by_frame_loop_as_clips_come_and_go(study, arcface, decoded, monkeypatch):
    monkeypatch.setattr(store, "MAX_CHUNK_FEATURES", 5000)
    files = sorted((study / "stimuli").iterdir())
    clips = [[frame.resize((112, 112), Image.Resampling.BILINEAR) for frame, _ in frames(file)][:5] for file in files]
    means = plain_means(arcface, arcface_layers, clips, 0.5, 128 / 255)
    means["input"] = means["input"] * 128 + 127.5

    def check(rows):
        [source] = sources_of(study)
        assert_rdms_equal(source.sets["all"], {layer: values[rows] for layer, values in means.items()})
        for layer, values in means.items():
            gram = values[rows] @ values[rows].T
            np.testing.assert_allclose(source.grams[layer], gram, atol=1e-5 * gram.max(), rtol=0)

    files[1].rename(study / "aside")
    check([0, 2, 3, 4])
    (study / "aside").rename(files[1])
    check([0, 1, 2, 3, 4])
    files[3].unlink()
    shutil.copy(files[0], study / "stimuli" / "twin.mp4")
    check([0, 1, 2, 4, 0])
    assert decoded == {file.stem: 1 for file in files}
    edit(study, "0.25", "0.1")
    sources_of(study)
    assert decoded["secret002"] == 2


def test_networks_share_one_decoding_and_leave_each_other_alone(study, arcface_folder, decoded):
    alone = sources_of(study)[0].sets["all"]
    shutil.rmtree(study / "cache")
    other = f'[networks.other]\nmodel = "{arcface_folder}"\nalign = false\nlayers = ["fc1"]\nkeep_activations = false\n'
    edit(study, "[networks.net]", f"{other}[networks.net]")
    for _ in range(2):
        first, second = (source.sets["all"] for source in sources_of(study))
    assert set(decoded.values()) == {2}
    assert (second.values == alone.values).all()
    assert first.labels == ["fc1"]
    assert (first.values == alone.values[-1]).all()
    assert len(list(study.rglob("*.f32"))) == 5


def test_a_moved_study_repeats_no_forward_pass(study, arcface_folder, decoded):
    shutil.copytree(arcface_folder, study / "weights")
    edit(study, str(arcface_folder), "weights")
    expected = sources_of(study)[0].sets["all"].values
    moved = shutil.copytree(study, study.with_name("moved"), copy_function=shutil.copy)
    shutil.rmtree(study)
    np.testing.assert_array_equal(sources_of(moved)[0].sets["all"].values, expected)
    assert set(decoded.values()) == {1}


def test_changed_code_runs_again_and_clears_only_what_the_old_code_made(study, decoded, monkeypatch):
    sources_of(study)
    [old] = (study / "cache" / "networks").iterdir()
    (old.parent / "notes").mkdir()
    monkeypatch.setattr("analysis.compute.cache.code_digest", lambda _: "other code")
    sources_of(study)
    assert set(decoded.values()) == {2}
    assert not old.exists()
    edit(study, "0.25", "0.1")
    sources_of(study)
    assert len(list(old.parent.iterdir())) == 3


def test_a_second_run_loads_no_torch(study):
    sources_of(study)
    code = (
        "import sys, pathlib; from analysis import load_study; from analysis.compute.files import sha256_of;"
        "from analysis.pipeline.networks import run_networks; s = load_study(sys.argv[1]);"
        "run_networks(s, {k: sha256_of(f) for k, f in s.stimulus_set.files.items()}, s.resolve('cache'), 'auto');"
        "assert not {'torch', 'cv2', 'onnxruntime'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, study], cwd=ROOT).returncode == 0


def test_changed_weights_are_never_mixed_with_the_old(tmp_path):
    kept = store.Store(tmp_path / "net")
    kept.describe({"fc": 2}, {"weights_sha256": "old"})
    kept.save("clip", np.float32([1, 2]))
    assert kept.missing(["clip"]) == []
    kept.describe({"fc": 2}, {"weights_sha256": "new"})
    assert kept.missing(["clip"]) == ["clip"]


@pytest.mark.parametrize("value", [0.1, 1 / 3, -77.7, 0])
def test_a_constant_layer_has_no_direction(tmp_path, value):
    kept = store.Store(tmp_path / "net")
    kept.describe({"fc": 100_003}, {})
    kept.save("clip", np.full(100_003, value, np.float32))
    assert dict(kept.products(["clip"], ""))["fc"].centred == 0


def test_a_truncated_clip_is_named_before_any_is_run(study):
    file = study / "stimuli" / "secret005.mp4"
    file.write_bytes(file.read_bytes()[:1200])
    with pytest.raises(UserError, match=r"secret005\.mp4: the file cannot be decoded"):
        sources_of(study)
    assert not list(study.rglob("*.f32"))


def test_finished_stimuli_outlast_a_broken_one(make_study, arcface_folder, decoded):
    study = make_study(f'[networks.net]\nmodel = "{arcface_folder}"\nalign = false', 5)
    file = study / "stimuli" / "secret004.png"
    whole = file.read_bytes()
    file.write_bytes(whole[:300])
    with pytest.raises(UserError, match=r"secret004\.png"):
        sources_of(study)
    file.write_bytes(whole)
    sources_of(study)
    assert [decoded[f"secret00{number}"] for number in range(1, 6)] == [1, 1, 1, 2, 1]


def test_too_little_disk_and_an_unknown_layer_show_before_the_work(study, decoded, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**5))
    with pytest.raises(UserError, match="Free some disk"):
        sources_of(study)
    edit(study, "align", 'layers = ["fc2"]\nalign')
    with pytest.raises(UserError, match=r"networks\.net: the network has no layer 'fc2'"):
        check_networks(load_study(study))
    assert not decoded


def test_a_long_run_says_what_to_expect(study, monkeypatch, capsys):
    monkeypatch.setattr(runs, "FRAMES_WORTH_TIMING", 10)
    monkeypatch.setattr(runs, "_seconds_per_frame", lambda _: 12)
    sources_of(study)
    assert "Expect about 5 min (net 5 min)" in capsys.readouterr().err  # 5 clips of 5 frames


@pytest.mark.parametrize("sampling", [Sampling(), Sampling(0.25), Sampling(None, 3), Sampling(0.1, 5)])
def test_frames_are_counted_without_decoding(make_stimuli, sampling, decoded):
    file = make_stimuli(5, 0.4) / "secret001.mp4"
    count = sampling.count(file)
    assert not decoded
    assert count == len(list(sampling.frames(file)))


def test_features_come_from_a_table_or_arrays(make_study):
    study = make_study('[networks.table]\nmodel = "f.csv"\n[networks.arrays]\nmodel = "f.npz"', 3)
    ids = ["secret003.png", "secret001", "secret002"] * 2
    wide, narrow = (np.random.default_rng(0).normal(5, 1, (6, width)) for width in (7, 4))
    np.savez(study / "f.npz", stimuli=ids, wide=wide, narrow=narrow.reshape(6, 2, 2))
    parts = [pd.DataFrame(rows).assign(stimulus=ids, layer=name) for name, rows in [("wide", wide), ("narrow", narrow)]]
    pd.concat(parts).to_csv(study / "f.csv", index=False)
    for source in sources_of(study):
        rdms, means = source.sets["all"], (narrow[:3] + narrow[3:]) / 2
        assert (rdms.stimuli, rdms.labels) == (["secret003", "secret001", "secret002"], ["wide", "narrow"])
        assert rdms.values[1] == pytest.approx(pdist(means, "correlation"))
        assert source.grams["narrow"] == pytest.approx(means @ means.T)
    (study / "f.csv").write_text("stimulus,a,b\nsecret001,1,2\nsecret002,1,many\n")
    with pytest.raises(UserError, match="line 3: `b` is 'many'"):
        check_networks(load_study(study))
