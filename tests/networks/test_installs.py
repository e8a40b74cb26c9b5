"""On older Macs the requirements lead pip to releases that have wheels there.

The versions below are what PyPI's wheels gave for each platform in January 2027.
"""

import tomllib

import av
import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from analysis.io.media import first_frame
from tests.files.test_media_forms import QUARTERS, quarters
from tests.helpers import ROOT

PRODUCT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
SERVER = (ROOT / "deploy" / "requirements.txt").read_text().splitlines()[1:]
INTEL_MAC = {"sys_platform": "darwin", "platform_machine": "x86_64", "platform_release": "24.6.0"}
MACOS_13 = {"sys_platform": "darwin", "platform_machine": "arm64", "platform_release": "22.6.0"}
OTHERS = [
    {"sys_platform": "darwin", "platform_machine": "arm64", "platform_release": "23.0.0"},
    {"sys_platform": "linux", "platform_machine": "x86_64", "platform_release": "6.1.22.1-generic+"},
    {"sys_platform": "win32", "platform_machine": "AMD64", "platform_release": "2022Server"},
]


def allowed(lines, platform):
    """Return the versions of each package that pip may choose on this platform."""
    versions = {}
    for requirement in map(Requirement, lines):
        if not requirement.marker or requirement.marker.evaluate(platform):
            versions[requirement.name] = versions.get(requirement.name, SpecifierSet()) & requirement.specifier
    return versions


@pytest.mark.parametrize(
    ("lines", "platform", "name", "with_wheel", "without"),
    [
        (SERVER, MACOS_13, "av", "15.1.0", "16.0.1"),
        (SERVER, INTEL_MAC, "cryptography", "48.0.1", "49.0.0"),
        (PRODUCT, MACOS_13, "opencv-python", "5.0.0.93", "5.1.0.95"),
        (PRODUCT, INTEL_MAC, "opencv-python", "4.11.0.86", "5.1.0.95"),
    ],
)
def test_older_macs_get_a_release_with_a_wheel(lines, platform, name, with_wheel, without):
    assert list(allowed(lines, platform)[name].filter([with_wheel, without])) == [with_wheel]


def test_only_intel_macs_go_without_torch():
    assert not {"torch", "torchvision", "timm"} & set(allowed(PRODUCT, INTEL_MAC))
    assert "2.11.0" in allowed(PRODUCT, MACOS_13)["torch"]
    for platform in OTHERS:
        versions = allowed(PRODUCT, platform)
        assert "torch" in versions
        assert "19.2.0" in versions["av"]
        assert not {"cryptography", "opencv-python"} & set(versions)


@pytest.mark.parametrize("matrix", ["ITU601", "ITU709"])
@pytest.mark.parametrize("levels", ["MPEG", "JPEG"])
def test_a_clips_own_colour_tags_are_heeded_by_every_allowed_pyav(tmp_path, matrix, levels):
    matrix, levels = av.video.reformatter.Colorspace[matrix], av.video.reformatter.ColorRange[levels]
    frame = av.VideoFrame.from_ndarray(QUARTERS.repeat(32, 0).repeat(64, 1), "rgb24")
    with av.open(str(tmp_path / "a.webm"), "w") as container:
        stream = container.add_stream("libvpx-vp9", rate=25, width=128, height=64, pix_fmt="yuv420p")
        stream.codec_context.colorspace, stream.codec_context.color_range = matrix, levels
        container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace=matrix, dst_color_range=levels)))
        container.mux(stream.encode())
    np.testing.assert_allclose(quarters(first_frame(tmp_path / "a.webm")), QUARTERS, atol=5)
