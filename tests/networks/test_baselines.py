"""The baselines, against independent oracles and planted truths."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter, shift
from scipy.signal import fftconvolve
from scipy.spatial import procrustes
from scipy.spatial.distance import pdist

from analysis import read_rdms
from analysis.io.clips import write_clip
from analysis.networks.baselines import appearance, landmarks, movement, runs
from analysis.networks.baselines.catalog import BASELINES
from analysis.networks.baselines.clip import SIDE, Clip, clip_of, pooled
from analysis.networks.baselines.gabor import BANDWIDTH
from analysis.networks.baselines.landmarks import Track
from tests.helpers import ROOT, edit, run

DOWN, ACROSS = np.mgrid[:SIDE, :SIDE] / SIDE
TEXTURE = 0.5 + 3 * gaussian_filter(np.random.default_rng(0).random((SIDE, SIDE)) - 0.5, 2, mode="wrap")
FACE = np.array([-1 - 1j, 1 - 1j, 0, -0.7 + 1j, 0.7 + 1j, 1.3j])
OF_FRAMES = [name for name, baseline in BASELINES.items() if baseline.of_clip]


def grey_clip(frames, rate=20):
    return Clip(np.repeat(np.round(255 * np.array(frames)).astype(np.uint8)[..., None], 3, -1), rate)


def drifting(angle, hertz, rate=20):
    along = ACROSS * np.cos(angle) + DOWN * np.sin(angle)
    times = np.arange(2 * rate) / rate
    return grey_clip([0.5 + 0.3 * np.sin(2 * np.pi * (8 * along - hertz * time)) for time in times], rate)


def track_of(points):
    return Track(np.stack([points.real, points.imag], -1), np.arange(len(points)))


def sections(*names, keys=""):
    return "".join(f'[networks.{name.replace("-", "_")}]\nmodel = "{name}"\n{keys}\n' for name in names)


def rdms_of(study, name):
    return read_rdms(study / "results" / "rdms" / f"{name}.npz")


def test_gabor_energy_is_that_of_a_convolution_with_gabor_wavelets():
    picture = grey_clip([np.random.default_rng(0).random((SIDE, SIDE))])
    found = appearance.gabor_energy(picture)["medium"]
    sd = SIDE / (2 * np.pi * BANDWIDTH * 12)  # in pixels
    down, across = np.mgrid[-16:17, -16:17]
    envelope = np.exp(-(across**2 + down**2) / (2 * sd**2))
    for index, angle in enumerate(np.radians(range(0, 180, 30))):
        wave = np.exp(2j * np.pi * 12 / SIDE * (across * np.cos(angle) + down * np.sin(angle)))
        padded = np.pad(picture.grey()[0] - 0.5, 16, "symmetric")
        response = fftconvolve(padded, 2 * envelope * wave / envelope.sum(), "valid")
        np.testing.assert_allclose(found[index], pooled(abs(response), 8), rtol=0.01)


def test_colours_have_their_published_cielab_values():
    frames = np.zeros((1, SIDE, SIDE, 3), np.uint8)
    frames[:, :, : SIDE // 2, 0] = 255
    frames[:, :, SIDE // 2 :, 2] = 255
    red, blue = np.array([53.24, 80.09, 67.20]), np.array([32.30, 79.19, -107.86])
    found = appearance.colour(Clip(frames, 0))
    np.testing.assert_allclose(found["mean"], (red + blue) / 2, atol=0.1)
    np.testing.assert_allclose(found["layout"][:, 3, [0, -1]].T, [red[1:], blue[1:]], atol=0.1)
    assert (found["histogram"][found["histogram"] > 0] ** 2).tolist() == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(("direction", "hertz"), [(0, 1), (2, 4), (5, 1), (7, 4)])
def test_motion_energy_finds_a_gratings_direction_pace_and_contrast(direction, hertz):
    found = movement.motion_energy(drifting(direction * np.pi / 4, hertz))
    preferred, other = (found["slow"], found["fast"]) if hertz == 1 else (found["fast"], found["slow"])
    by_direction = preferred[0, :, 1, 1]
    assert by_direction.argmax() == direction and by_direction.max() == pytest.approx(0.3, rel=0.1)
    assert by_direction[(direction + 4) % 8] < 0.03 and other.max() < 0.1


def test_motion_energy_does_not_depend_on_the_frame_rate():
    slow, fast = (movement.motion_energy(drifting(0, 2, rate))["slow"][0, 0] for rate in (15, 30))
    np.testing.assert_allclose(slow, fast, rtol=0.03)


def test_optical_flow_recovers_a_planted_velocity_and_its_turn():
    steps = [0, 1, 2, 3, 4, 3, 2, 1, 0]  # 1 px right and 0.5 px up in each frame, and then back
    found = movement.optical_flow(grey_clip([shift(TEXTURE, (-step / 2, step), mode="grid-wrap") for step in steps]))
    velocity = np.array([1, -0.5]) * 20 / SIDE
    np.testing.assert_allclose(found["course"][:, :, 1, 2], [velocity] * 4 + [-velocity] * 4, rtol=0.1)
    np.testing.assert_allclose(found["speed"][1:3, 1:3], np.hypot(*velocity), rtol=0.1)
    np.testing.assert_allclose(found["directions"][:, 1, 2], np.tile(abs(velocity), 2) / 2, rtol=0.1)


@pytest.mark.parametrize("name", OF_FRAMES)
def test_only_the_baselines_of_motion_tell_a_clip_from_its_reverse(name):
    baseline, clip = BASELINES[name], grey_clip([np.roll(TEXTURE, step, 1) for step in range(7)])
    forwards, backwards = baseline.of_clip(clip), baseline.of_clip(Clip(clip.frames[::-1], 20))
    assert tuple(forwards) == baseline.layers
    assert any(not np.allclose(forwards[key], backwards[key], atol=1e-4) for key in forwards) == baseline.sees_motion
    if baseline.sees_motion:
        assert not any(values.any() for values in baseline.of_clip(Clip(clip.frames[[0] * 5], 20)).values())


def test_a_frame_that_is_shown_longer_is_repeated_and_a_fast_clip_is_thinned():
    pictures = [Image.new("RGB", (9, 5), (level,) * 3) for level in range(60)]
    uneven = clip_of(zip(pictures, [0.1, 0.2, 0.5, 0.6], strict=False))
    assert uneven.frames[:, 0, 0, 0].tolist() == [0, 1, 2, 2, 2, 3] and uneven.rate == pytest.approx(10)
    fast = clip_of(zip(pictures, np.arange(1, 61) / 60, strict=True))
    assert fast.frames[:, 0, 0, 0].tolist() == list(range(0, 60, 2)) and fast.rate == pytest.approx(30)


@given(st.floats(0.1, 500), st.floats(-1000, 1000), st.integers(0, 99))
def test_the_movement_of_a_head_is_kept_apart_from_that_of_the_face(size, place, seed):
    rng = np.random.default_rng(seed)
    turns, shifts = np.exp(1j * rng.normal(0, 0.3, (16, 1))), rng.normal(size=(16, 1))
    rigid = FACE * turns + shifts
    found = landmarks.movement(track_of(size * rigid + place))
    radius = np.sqrt(np.var(FACE))
    np.testing.assert_allclose(found["head"] @ [1, 1j], (rigid - rigid.mean(0)) / radius, atol=1e-7)
    np.testing.assert_allclose(found["amount"][:, 0], rigid.real.std(0) / radius, atol=1e-7)
    assert abs(found["face"]).max() < 1e-7
    assert procrustes(landmarks.shape(track_of(rigid))["shape"], track_of(FACE).points)[2] < 1e-12

    talking = (FACE + np.outer(np.linspace(0, 0.3, 16), np.arange(6) == 5) * 1j) * turns + shifts
    assert np.linalg.norm(landmarks.movement(track_of(talking))["face"], axis=(0, 2)).argmax() == 5


def test_pictures_give_plain_distances_take_a_change_are_cached_and_need_no_torch(make_study, monkeypatch):
    study = make_study(sections("pixels", "gabor", "colour") + '[networks.grey]\nmodel = "colour"\nchange.grey = true')
    script = f"import sys, analysis; analysis.analyze({str(study)!r}, device='cpu', report=False)"
    subprocess.run([sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules"], check=True, cwd=ROOT)
    pictures = [
        Image.open(file).resize((96, 96), Image.Resampling.BILINEAR) for file in sorted(study.glob("stimuli/*"))
    ]
    expected = pdist([np.ravel(picture) / 255 for picture in pictures])
    np.testing.assert_allclose(rdms_of(study, "pixels").values[0], expected, rtol=1e-5)
    layouts = [np.nan_to_num(rdms_of(study, name).pick("layout").values) for name in ("grey", "colour")]
    assert layouts[0].max() < 0.1 * layouts[1].min()

    monkeypatch.setattr(runs, "changed_frames", lambda *_: pytest.fail("a cached stimulus was decoded"))
    edit(study, 'model = "pixels"', 'model = "pixels"\ndistance = "correlation"')
    run("analyze", study, "--no-report")
    expected = pdist([np.ravel(picture) / 255 for picture in pictures], "correlation")
    np.testing.assert_allclose(rdms_of(study, "pixels").values[0], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("section", "seconds", "message"),
    [
        (sections("gabor", "optical-flow"), 0, '"optical-flow" measures motion and needs clips'),
        (sections("landmark-motion"), 0, "single frame: 'secret001'"),
        (sections("motion-energy", keys="change.still = true"), 0.4, "a still has none"),
        (sections("pixels", keys="change.reverse = true"), 0, "`reverse` needs clips"),
        (sections("gabor", keys='layers = ["fin"]'), 0, "'fine'"),
        (sections("gabor", keys="size = 64"), 0, "`size` does not apply"),
        (sections("gabor", keys='distance = "procrustes"'), 0, 'is for "shape"'),
        (sections("shape", keys='landmarks = "stimuli"'), 0, "no folder of landmark files"),
    ],
)
def test_what_cannot_run_is_refused_before_any_work(make_study, section, seconds, message):
    study = make_study(section, 5, seconds)
    assert message in run("analyze", study, succeeds=False)
    assert not list(study.glob("results/.cache/baselines"))


def test_openface_files_give_shape_and_movement_with_lost_frames_bridged(make_study):
    study = make_study(sections("shape", "landmark-motion", keys='landmarks = "points"'), 4)
    (study / "points").mkdir()
    rng = np.random.default_rng(0)
    shapes, speeds = FACE + rng.normal(0, 0.1, (4, 6)), np.array([0, 1, 2, 4])
    shapes /= np.sqrt(np.var(shapes, axis=1, keepdims=True))
    for number, (shape, speed) in enumerate(zip(shapes, speeds, strict=True), 1):
        points = 50 * (shape + speed * np.linspace(0, 1, 16)[:, None]) + 200
        table = pd.DataFrame(
            np.hstack([points.real, points.imag]), columns=[f"{a}_{n}" for a in "xy" for n in range(6)]
        )
        table["success"] = 1
        table.iloc[2 : 2 * number] = 0
        table.to_csv(study / "points" / f"secret{number:03}.csv", index=False)
    run("analyze", study, "--no-report")
    disparities = pdist(
        np.arange(4)[:, None], lambda *pair: procrustes(*(track_of(shapes[int(n[0])]).points for n in pair))[2]
    )
    np.testing.assert_allclose(rdms_of(study, "shape").values[0] ** 2, disparities, rtol=1e-5)
    expected = pdist(speeds[:, None]) * np.sqrt(6 * 16) * np.linspace(0, 1, 16).std()
    np.testing.assert_allclose(rdms_of(study, "landmark_motion").pick("head").values[0], expected, rtol=1e-5)


def test_the_detectors_points_follow_a_real_face_that_aligned_crops_hold_still(tmp_path, shared, detector_file):
    photo = Image.open(min((shared / "london-faces" / "neutral_front").iterdir())).convert("RGB").resize((200, 200))
    (tmp_path / "stimuli").mkdir()
    for step in (0, 2, 8):
        moved = [photo.rotate(0, translate=(step * frame, 0), fillcolor="white") for frame in range(3)]
        write_clip(zip(moved, [0.1, 0.2, 0.3], strict=True), tmp_path / "stimuli" / f"step{step}.mp4", 200)
    (tmp_path / "study.toml").write_text(
        f'[stimuli]\nfolder = "stimuli"\n[faces]\ndetector = "{detector_file}"\n'
        + sections("landmark-motion", "shape", "optical-flow")
        + '[networks.aligned]\nmodel = "optical-flow"\nalign = true'
    )
    run("analyze", tmp_path, "--no-report")
    head = rdms_of(tmp_path, "landmark_motion").pick("head").values[0]
    np.testing.assert_allclose(head / head[1], [2 / 8, 1, 6 / 8], atol=0.1)
    assert rdms_of(tmp_path, "shape").values.max() < 0.05
    aligned, whole = (rdms_of(tmp_path, name).pick("speed").values[0, 1] for name in ("aligned", "optical_flow"))
    assert aligned < whole / 3
