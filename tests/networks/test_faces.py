"""Real detection on real faces."""

import json
import shutil

import av
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from insightface.utils.face_align import estimate_norm
from PIL import Image
from scipy.spatial.distance import pdist

from analysis import UserError, read_rdms
from analysis.io.clips import write_clip
from analysis.io.media import first_frame
from analysis.networks.faces.alignment import TEMPLATE, similarity_to_template
from analysis.networks.faces.detector import Detector
from analysis.networks.faces.finding import find_face
from analysis.networks.frames import Sampling
from analysis.networks.settings import Faces
from tests.helpers import run
from tests.networks.helpers import arcface_layers, assert_rdms_equal, load, outputs_of, plain_means

LONDON_POINTS = [0, 1, 179, 87, 93]  # of the 189: the pupils, the tip of the nose, the corners of the mouth


def found_in(detector, *pictures):
    return find_face(lambda: enumerate(pictures), detector)


def likeness(first, second):
    return np.corrcoef(first.ravel(), second.ravel())[0, 1]


@pytest.fixture(scope="module")
def london(shared, detector):
    files = sorted((shared / "london-faces" / "neutral_front").iterdir())
    return {file.name[:3]: found_in(detector, first_frame(file)) for file in files}


@pytest.fixture(scope="module")
def people(shared):
    return [first_frame(shared / "london-faces" / "neutral_front" / f"{name}_03.jpg") for name in ("001", "004", "005")]


def scene(*placed, size=(640, 360)):
    picture = Image.new("RGB", size, "grey")
    for person, side, x, y in placed:
        picture.paste(person.crop((150, 90, 525, 560)).resize((side, side * 5 // 4)), (x, y))
    return picture


@pytest.mark.filterwarnings("ignore::FutureWarning")
@given(st.floats(-3, 3), st.floats(0.2, 9), st.integers(0, 99))
def test_the_alignment_is_insightfaces(angle, scale, seed):
    points = (TEMPLATE + np.random.default_rng(seed).normal(0, 3, (5, 2)) @ [1, 1j]) * scale * np.exp(1j * angle) + 300
    landmarks = np.column_stack([points.real, points.imag])
    np.testing.assert_allclose(similarity_to_template(landmarks), estimate_norm(landmarks), atol=2e-3)


def test_landmarks_agree_with_the_london_sets_own(shared, london):
    errors = []
    for name, found in london.items():
        file = next((shared / "london-faces" / "templates_1350px").glob(f"{name}*"))
        marked = np.loadtxt(file, skiprows=1, max_rows=189)[LONDON_POINTS] / 2
        errors.append(np.linalg.norm(found["landmarks"][0] - marked, axis=1) / np.linalg.norm(marked[0] - marked[1]))
    print(f"landmarks: mean {np.mean(errors):.3f} of the eyes' distance, worst face {np.mean(errors, 1).max():.3f}")
    assert np.mean(errors) < 0.05
    assert np.mean(errors, 1).max() < 0.1


def test_a_real_mxnet_checkpoint_tells_gender(shared, london):
    scores = outputs_of(load(shared.parent / "models" / "mxnet-gender-age"), [f["portrait"] for f in london.values()])
    told = pd.read_csv(shared / "london-faces" / "london_info.csv", dtype=str).set_index("face_id").loc[list(london)]
    right = np.sum((scores["fc1"][:, 1] > scores["fc1"][:, 0]) == (told["face_gender"] == "male"))
    print(f"gender: {right} of {len(told)}")
    assert right >= 85


def test_each_photo_and_clip_has_a_face(shared, detector):
    files = [*(shared / "face-photos").iterdir(), *(shared / "face-clips").iterdir()]
    assert len(files) == 8
    for file in files:
        n_frames, n_used, *_ = find_face(lambda file=file: Sampling(stride=4).frames(file), detector)["summary"]
        assert n_used == n_frames, file


def test_close_small_and_turned_faces_give_the_same_crop(detector, people, london, tmp_path):
    person, usual = people[0], london["001"]["portrait"]
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("libx264", width=320, height=320)
        stream.set_display_rotation(-90)
        container.mux(stream.encode(av.VideoFrame.from_image(person.resize((320, 320)).rotate(90))) + stream.encode())
    phone = first_frame(tmp_path / "phone.mp4")
    assert likeness(np.asarray(phone), np.asarray(person.resize((320, 320)))) > 0.98
    close, tiny = person.crop((220, 210, 455, 510)), scene((person, 26, 1900, 300), size=(2560, 1440))
    for picture in (phone, close, tiny, person.rotate(90), person.rotate(180)):
        crop = found_in(detector, picture)["portrait"]
        assert likeness(crop[30:100, 25:87], usual[30:100, 25:87]) > 0.75


def test_one_person_is_followed_past_others(detector, people, london):
    """The main person crosses another and is hidden twice. A third, who is larger, shows only at the end."""
    main, other, late = people
    pictures = []
    for frame in range(14):
        placed = [(other, 80, 520 - 36 * frame, 10)] + [(main, 120, 30 + 30 * frame, 130)] * (frame not in {3, 4})
        pictures.append(scene(*placed, *[(late, 170, 130, 130)] * (frame > 11)))
    found = found_in(detector, *pictures)
    assert found["used"].tolist() == [0, 1, 2, *range(5, 14)]
    for crop in found["crops"]:
        assert max(["001", "004", "005"], key=lambda name: likeness(crop, london[name]["portrait"])) == "001"


def test_a_cut_keeps_the_same_person_and_drops_another(detector, people):
    shots = [(people[0], 120, 50, 100)] * 2 + [(people[1], 120, 260, 100)] + [(people[0], 170, 440, 60)] * 2
    assert found_in(detector, *map(scene, shots))["used"].tolist() == [0, 1, 3, 4]


def test_the_gpus_batches_find_what_insightface_does(detector_file, detector, people):
    pictures = [
        scene((people[0], 150, 30, 40), (people[1], 60, 400, 200)),
        scene(),
        people[2].crop((220, 210, 455, 510)),
    ]
    frames = [np.asarray(picture) for picture in pictures]
    expected = detector.detect(frames)
    assert [len(faces) for faces in expected] == [2, 0, 1]
    for found, faces in zip(Detector(detector_file, Faces(), "cpu:0").detect(frames), expected, strict=True):
        np.testing.assert_allclose(found, faces, atol=1e-2)
    by_insightface = detector.model.detect(frames[0][..., ::-1])[1]
    np.testing.assert_allclose(expected[0][:, 4:14], by_insightface.reshape(2, 10), atol=1e-3)


def test_a_detector_of_free_size_is_given_no_more_pixels_than_it_needs(detector_file, people, london, tmp_path):
    import onnx

    model = onnx.load(detector_file)
    del model.graph.value_info[:]
    for value, axes in [(model.graph.input[0], [2, 3]), *((output, [1]) for output in model.graph.output)]:
        for axis in axes:
            value.type.tensor_type.shape.dim[axis].dim_param = f"{value.name}{axis}"
    onnx.save(model, tmp_path / "free.onnx")
    free = Detector(tmp_path / "free.onnx", Faces(size=320))
    assert free._canvas(np.asarray(scene())).pixels.shape == (192, 320, 3)
    for picture in (scene((people[0], 200, 200, 50)), people[0].crop((220, 210, 455, 510))):
        crop = found_in(free, picture)["portrait"]
        assert likeness(crop[30:100, 25:87], london["001"]["portrait"][30:100, 25:87]) > 0.75


def test_what_is_no_detector_is_refused(shared, tmp_path):
    (tmp_path / "cut.onnx").write_bytes((shared.parent / "models" / "scrfd_500m_kps.onnx").read_bytes()[:9000])
    for file in (tmp_path / "cut.onnx", shared.parent / "models" / "yunet_s_640_640.onnx"):
        with pytest.raises(UserError, match="Give an SCRFD or RetinaFace detector"):
            Detector(file, Faces())


def test_analyze_names_faceless_clips_then_reports_the_frames_used(
    tmp_path, detector_file, arcface, arcface_folder, people
):
    (tmp_path / "stimuli").mkdir()
    for number, person in enumerate(people):
        pictures = [scene((person, 150, 200 + 5 * frame, 50)) if frame >= number else scene() for frame in range(4)]
        write_clip(zip(pictures, [0.1, 0.2, 0.3, 0.4], strict=True), tmp_path / "stimuli" / f"{number}.mp4", 640)
    scene(size=(64, 64)).save(tmp_path / "stimuli" / "wall.png")
    shutil.copy(tmp_path / "stimuli" / "wall.png", tmp_path / "stimuli" / "copy.png")
    toml = f'[stimuli]\nfolder = "stimuli"\n[faces]\ndetector = "{detector_file}"\n'
    (tmp_path / "study.toml").write_text(f'{toml}[networks.net]\nmodel = "{arcface_folder}"')
    assert "no face was found in 'copy.png', 'wall.png'" in run("analyze", tmp_path, succeeds=False)
    assert not list(tmp_path.rglob("*.f32"))

    results = tmp_path / "results"
    crops = {file: file.stat().st_mtime_ns for file in results.glob(".cache/faces/*/*.npz")}
    for file in (tmp_path / "stimuli").glob("*.png"):
        file.unlink()
    run("analyze", tmp_path)
    assert all(file.stat().st_mtime_ns == written for file, written in crops.items())
    assert pd.read_csv(results / "faces.csv")["share_used"].tolist() == [1, 0.75, 0.5]
    assert "9 of 12 frames" in (results / "report.html").read_text()
    provenance = json.loads((results / "provenance.json").read_text())
    assert len(provenance["faces"]["detector_sha256"]) == len(provenance["networks"]["net"]["weights_sha256"]) == 64
    clips = sorted((np.load(file)["crops"] for file in crops), key=len, reverse=True)[:3]
    found = read_rdms(results / "rdms" / "net.npz")
    assert_rdms_equal(found, plain_means(arcface, arcface_layers, clips, 0.5, 128 / 255))
    assert found.values[0] == pytest.approx(pdist([clip.mean(0).ravel() for clip in clips], "correlation"), abs=1e-5)
