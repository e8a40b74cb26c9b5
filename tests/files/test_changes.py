"""Each change of a stimulus, against NumPy and SciPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

from analysis import UserError
from analysis.io.changes import Change, changed_frames, in_appearance, in_space
from analysis.io.clips import write_clip
from analysis.io.media import BACKGROUND, frames

PIXELS = np.random.default_rng(0).integers(256, size=(60, 100, 3), dtype=np.uint8)
PICTURE = Image.fromarray(PIXELS)
ENDS = [0.1, 0.15, 0.4, 0.5]  # frames of unequal length


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    file = tmp_path_factory.mktemp("changes") / "steps.mp4"
    write_clip([(Image.new("RGB", (32, 32), (60 * n,) * 3), end) for n, end in enumerate(ENDS)], file, 32)
    return file


@given(st.integers(-4, 4), st.booleans())
def test_a_picture_is_mirrored_and_then_turned_clockwise(quarters, mirror):
    expected = np.rot90(PIXELS[:, ::-1] if mirror else PIXELS, -quarters)
    np.testing.assert_array_equal(in_space(PICTURE, Change(rotate=90 * quarters, mirror=mirror)), expected)


def test_a_tilted_picture_keeps_its_corners_on_the_tasks_grey():
    tilted = in_space(Image.new("RGB", (100, 100), "white"), Change(rotate=45))
    assert tilted.getpixel((0, 0)) == BACKGROUND
    assert (np.asarray(tilted) == 255).all(axis=2).sum() == pytest.approx(100 * 100, rel=0.01)


def test_grey_is_the_luma_and_blur_a_gaussian_in_percent_of_the_longer_side():
    luma = np.repeat((PIXELS @ [0.299, 0.587, 0.114])[..., None], 3, axis=2)
    np.testing.assert_allclose(in_appearance(PICTURE, Change(grey=True)), luma, atol=0.51)
    edge = np.zeros((60, 100, 3), np.uint8)
    edge[:, 50:] = 255
    blurred = in_appearance(Image.fromarray(edge), Change(blur=4))
    np.testing.assert_allclose(blurred, gaussian_filter(edge.astype(float), (4, 4, 0)), atol=4)


def test_a_reversed_clip_keeps_each_frames_length_and_is_cut_first(clip):
    forward = [picture for picture, _ in frames(clip)]
    backward = list(changed_frames(clip, None, Change(reverse=True)))
    assert [picture for picture, _ in backward] == forward[::-1]
    assert [end for _, end in backward] == pytest.approx([0.1, 0.35, 0.4, 0.5])
    assert [picture for picture, _ in changed_frames(clip, 0.15, Change(reverse=True))] == forward[1::-1]


@pytest.mark.parametrize(("still_at", "index"), [(None, 2), (0, 0), (0.12, 1), (0.49, 3)])
def test_a_still_is_the_frame_that_shows_at_its_moment(clip, still_at, index):
    expected = list(frames(clip))[index][0]
    assert list(changed_frames(clip, None, Change(still=True, still_at=still_at))) == [(expected, 0)]


def test_what_a_stimulus_cannot_have_is_refused(clip, tmp_path):
    PICTURE.save(tmp_path / "a.png")
    with pytest.raises(UserError, match=r"a\.png: `reverse` needs a clip"):
        list(changed_frames(tmp_path / "a.png", None, Change(reverse=True)))
    with pytest.raises(UserError, match=r"ends at 0\.5 s.*Lower `still_at`"):
        list(changed_frames(clip, None, Change(still=True, still_at=2)))
