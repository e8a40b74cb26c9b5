"""Video networks take a clip in order. All weights here are random, so these tests say nothing of published ones."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision import models
from torchvision.transforms.functional import pil_to_tensor

from analysis import UserError, load_study, network_rdms
from analysis.io.media import frames
from analysis.networks.clip_frames import FramePicker
from analysis.networks.store import Store
from analysis.pipeline.networks import check_networks
from tests.helpers import edit, run
from tests.networks.helpers import load, outputs_of
from tests.networks.test_runs import sources_of
from tests.networks.tiny_models import save_tiny

FRAMES = [Image.fromarray(pixels) for pixels in np.random.default_rng(0).integers(0, 256, (4, 30, 44, 3), np.uint8)]
SMALL_R3D = 'model = "r3d_18"\nuntrained = true\nsize = 16\nframes = 4\n'


def both_ways(network):
    clip = np.stack([network.prepare(frame) for frame in FRAMES])
    return outputs_of(network, [clip, clip[::-1]])


def assert_order_counts(outputs):
    for layer, (forwards, backwards) in outputs.items():
        assert abs(forwards - backwards).max() > 1e-4 * abs(forwards).max(), layer


@torch.no_grad()
@pytest.mark.parametrize("kind", ["videomae", "timesformer", "vivit", "vjepa2", "xclip"])
def test_hugging_faces_video_models_give_their_own_outputs(tmp_path, kind):
    module, processor = save_tiny(kind, tmp_path)
    run = module.get_video_features if kind == "xclip" else module.base_model
    expected = run(**processor([FRAMES], return_tensors="pt"), output_hidden_states=True)
    found = both_ways(load(tmp_path))
    assert list(found) == ["input", "block1", "block2", "embedding"]
    np.testing.assert_allclose(found["block1"][0].ravel(), expected.hidden_states[1].ravel(), atol=1e-4)
    assert_order_counts(found)
    assert_order_counts(both_ways(load(tmp_path, tokens="mean")))


@torch.no_grad()
def test_torchvisions_video_network_gives_its_own_outputs(tmp_path):
    module = models.video.mc3_18(num_classes=3).eval()
    torch.save(module.state_dict(), tmp_path / "mine.pth")
    module.fc = torch.nn.Identity()
    clip = models.video.MC3_18_Weights.DEFAULT.transforms()(torch.stack([pil_to_tensor(frame) for frame in FRAMES]))
    found = both_ways(load("mc3_18", weights=tmp_path / "mine.pth", frames=4))
    assert list(found)[1:4] == ["stem.2", "layer1.0", "layer1.1"]
    np.testing.assert_allclose(found["embedding"][0], module(clip[None])[0], atol=1e-4)
    assert_order_counts(found)


@torch.no_grad()
def test_reversing_the_clips_changes_a_video_network_and_no_frame_network(make_study, tmp_path):
    module, processor = save_tiny("videomae", tmp_path / "video")
    save_tiny("vit", tmp_path / "frame")
    changes = {"": "{}", "_reversed": "{ reverse = true }", "_still": "{ still = true }"}
    sections = [
        f"[networks.{kind}{suffix}]\nmodel = '{tmp_path / kind}'\nchange = {change}"
        for kind in ("video", "frame")
        for suffix, change in changes.items()
    ]
    study = make_study("\n".join(sections), 3, 0.4)
    sources = {source.name: source for source in sources_of(study)}
    features = {name: source.features("block1") for name, source in sources.items()}
    np.testing.assert_allclose(features["frame_reversed"], features["frame"], atol=1e-5)
    assert abs(features["video_reversed"] - features["video"]).max() > 1e-3
    assert [name for name, source in sources.items() if source.details.get("sees_motion")] == [
        "video",
        "video_reversed",
    ]

    pictures = [picture for picture, _ in frames(min((study / "stimuli").iterdir()))]
    for name, clip in {"video": pictures, "video_reversed": pictures[::-1]}.items():
        middles = [clip[int(len(clip) * share)] for share in (1 / 8, 3 / 8, 5 / 8, 7 / 8)]
        expected = module.videomae(**processor(middles, return_tensors="pt"), output_hidden_states=True)
        np.testing.assert_allclose(features[name][0], expected.hidden_states[1].ravel(), atol=1e-4)


@given(st.integers(1, 100), st.integers(2, 20), st.integers(0, 2))
def test_picked_frames_span_the_clip_in_order(n_frames, n_wanted, n_never_decoded):
    picker = FramePicker(np.array, n_frames + n_never_decoded, n_wanted)
    for number in range(n_frames):
        picker.add(number)
    middles = (np.arange(n_wanted) + 0.5) * (n_frames + n_never_decoded) / n_wanted
    assert picker.clip().tolist() == np.minimum(np.floor(middles), n_frames - 1).tolist()


def test_pictures_are_refused_before_any_weights_are_fetched(make_study):
    study = make_study('[networks.net]\nmodel = "r3d_18"', 3)
    message = "r3d_18 is a video network, and these stimuli are pictures: 'secret001"
    with pytest.raises(UserError, match=message):
        check_networks(load_study(study))
    with pytest.raises(UserError, match=message):
        network_rdms("r3d_18", study / "stimuli")


def test_faults_show_before_any_network_runs(make_study, monkeypatch):
    monkeypatch.setattr(Store, "save", None)
    later = '[networks.later]\nmodel = "alexnet"\nchange = { reverse = true }'
    study = make_study(f"duration = 0.01\n[networks.net]\n{SMALL_R3D}{later}", 3, 0.4)
    with pytest.raises(UserError, match=r"alexnet.*could not be downloaded"):
        sources_of(study)
    edit(study, later, "")
    with pytest.raises(UserError, match=r"gets one frame only from 'secret001\.mp4"):
        sources_of(study)


def test_the_report_says_what_each_network_took(make_study, tmp_path):
    save_tiny("videomae", tmp_path / "video")
    model = f"model = '{tmp_path / 'video'}'\n"
    frozen = f"[networks.frozen]\n{model}change = {{ still = true }}\nuntrained = true\nseed = 7"
    study = make_study(f"[networks.video]\n{model}tokens = 'mean'\n{frozen}", 5, 0.4)
    run("analyze", study, "--out", tmp_path / "results")
    report = (tmp_path / "results" / "report.html").read_text()
    assert "video took 4 evenly spaced frames together" in report
    assert "features were the mean of its patches" in report
    assert "The weights of frozen were random (seed 7). From each clip, frozen took one frame, repeated 4" in report


def test_frames_is_refused_for_a_frame_network(arcface_folder):
    with pytest.raises(UserError, match="`frames` is for a video network"):
        load(arcface_folder, frames=4)


def test_aligned_faces_reach_a_video_network_in_order(shared, detector_file, tmp_path):
    faces = sorted((shared / "london-faces" / "neutral_front").iterdir())[:4]
    pictures = [Image.open(face).resize((160, 160)) for face in faces]
    (tmp_path / "stimuli").mkdir()
    for name, order in {"a": [0, 1], "b": [1, 0], "c": [2, 3]}.items():
        first, second = (pictures[index] for index in order)
        first.save(tmp_path / "stimuli" / f"{name}.gif", save_all=True, append_images=[second], duration=100)
    save_tiny("videomae", tmp_path / "video")
    section = "model = 'video'\nalign = true\n"
    (tmp_path / "study.toml").write_text(
        f"[stimuli]\nfolder = 'stimuli'\n[faces]\ndetector = '{detector_file}'\n[networks.net]\n{section}"
        f"[networks.reversed]\n{section}change = {{ reverse = true }}"
    )
    forwards, backwards = (source.features("block2") for source in sources_of(tmp_path))
    assert abs(forwards[0] - forwards[1]).max() > 0.01
    np.testing.assert_allclose(backwards[0], forwards[1], atol=1e-4)
