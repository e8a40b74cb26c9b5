import shutil

import av
import numpy as np
import pytest
from PIL import Image

from tests.helpers import run
from webapp.study.file import load_server_study
from webapp.study.media import prepare_media

TASK = '[tasks.rate]\nkind = "rating"'


def prepared(study, stimulus):
    medium = prepare_media(load_server_study(study))[stimulus]
    return medium, study / "study-data" / "media" / medium["file"]


def write_phone_video(path):
    """Two seconds, of odd size, with sound and a title. It is stored with red on the left, to be turned upright."""
    pixels = np.zeros((61, 101, 3), np.uint8)
    pixels[:, :50], pixels[:, 50:] = (200, 40, 40), (40, 40, 200)
    with av.open(str(path), "w") as container:
        container.metadata["title"] = "Alice Example"
        video = container.add_stream("png", rate=10, width=101, height=61, pix_fmt="rgb24")
        sound = container.add_stream("aac", rate=8000)
        video.set_display_rotation(90)  # counter-clockwise, which puts the left side at the bottom
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 16000), np.float32), "fltp", "stereo")
        silence.sample_rate = 8000
        for _ in range(20):
            container.mux(video.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        for packets in (video.encode(), sound.encode(silence), sound.encode()):
            container.mux(packets)


def test_a_phone_video_becomes_short_silent_upright_h264_once(make_study):
    study = make_study(f"duration = 0.5\n{TASK}", count=1)
    write_phone_video(study / "stimuli" / "alice.MOV")
    medium, file = prepared(study, "alice")
    with av.open(str(file)) as container:
        (stream,) = container.streams
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(stream)]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt, stream.profile) == ("h264", "yuv420p", "Main")
        assert container.duration / 1e6 == medium["seconds"] == 0.5
    assert (len(frames), frames[0].shape) == (5, (100, 60, 3))
    assert frames[0][-10, 30].tolist() == pytest.approx([200, 40, 40], abs=5)
    assert frames[0][10, 30].tolist() == pytest.approx([40, 40, 200], abs=5)
    content = file.read_bytes()
    assert b"Alice" not in content and content.index(b"moov") < content.index(b"mdat")
    written = file.stat().st_mtime_ns
    assert prepared(study, "alice")[1].stat().st_mtime_ns == written


def test_pictures_of_every_kind_keep_their_look_and_lose_their_metadata(make_study):
    study = make_study(TASK, count=1)
    turned = Image.Exif()
    turned[274], turned[270] = 6, "Alice Example"
    Image.new("RGB", (40, 20), (90, 90, 90)).save(study / "stimuli" / "turned.jpg", exif=turned, comment="Alice")
    Image.new("I;16", (20, 40), 90 * 257).save(study / "stimuli" / "deep.png")
    Image.new("CMYK", (20, 40), (165, 165, 165, 0)).save(study / "stimuli" / "print.tif")
    Image.new("RGBA", (20, 40), (255, 0, 0, 0)).save(study / "stimuli" / "clear.png")
    Image.new("L", (20, 40), 90).save(study / "stimuli" / "still.gif")
    for stimulus, grey in {"turned": 90, "deep": 90, "print": 90, "clear": 128, "still": 90}.items():
        _, file = prepared(study, stimulus)
        with Image.open(file) as picture:
            assert (picture.size, picture.getpixel((5, 5))) == ((20, 40), pytest.approx((grey,) * 3, abs=2))
        assert b"Alice" not in file.read_bytes()


@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_broken_clip_is_named_before_any_worker_meets_it(make_study, kept):
    study = make_study(TASK, count=2, seconds=2)
    file = study / "stimuli" / "secret002.mp4"
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * kept)])
    (message,) = [line for line in run("check", study, succeeds=False).splitlines() if "Error" in line]
    assert "secret002.mp4: the file cannot be decoded" in message and message.endswith("Replace or remove it.")


def test_two_files_with_one_id(make_study):
    study = make_study(TASK, count=2)
    shutil.copy(study / "stimuli" / "secret001.png", study / "stimuli" / "secret001.jpg")
    assert "secret001.jpg and secret001.png both have the id 'secret001'" in run("check", study, succeeds=False)


def test_only_prepared_media_are_served(make_study, start):
    study = make_study(TASK, count=2, seconds=0.4)
    client = start(study)
    medium, file = prepared(study, "secret001")
    assert client.get(f"/media/{medium['file']}", headers={"Range": "bytes=0-9"}).content == file.read_bytes()[:10]
    for name in [file.with_suffix(".json").name, "secret001.mp4", "..%2Fsecret-key", "..%2Ffacespace.db"]:
        assert client.get(f"/media/{name}").status_code == 404
