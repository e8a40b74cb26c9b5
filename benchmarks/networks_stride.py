"""How far `faces.stride` moves the RDMs, with a network that was really trained on faces."""

from pathlib import Path

import numpy as np

from analysis.io.clips import write_clip
from analysis.io.media import frames
from analysis.networks.api import network_rdms
from benchmarks.networks import DETECTOR, SHARED, london_clips

WINDOW, STEP = 16, 6


def turning_heads(folder: Path) -> Path:
    """Overlapping stretches of two real clips, in which a head turns quickly."""
    folder.mkdir()
    for file in (SHARED / "data" / "face-clips").iterdir():
        pictures = [picture for picture, _ in frames(file)]
        for start in range(0, len(pictures) - WINDOW + 1, STEP):
            timed = [(picture, (index + 1) / 12) for index, picture in enumerate(pictures[start : start + WINDOW])]
            write_clip(timed, folder / f"{file.stem}{start}.mp4", 480)
    return folder


def measure(scratch: Path) -> None:
    if not DETECTOR.exists():
        print(f"{DETECTOR} is missing.")
        return
    model = SHARED / "models" / "mxnet-gender-age"
    for title, clips in {
        "12 London faces, swaying, 60 frames": london_clips(scratch / "london", 12, 60),
        f"turning heads, {WINDOW} frames": turning_heads(scratch / "heads"),
    }.items():
        every = None
        for stride in (1, 2, 4, 8):
            rdms = network_rdms(model, clips, faces={"detector": str(DETECTOR), "stride": stride})
            every = every or rdms
            r = [np.corrcoef(*pair)[0, 1] for pair in zip(rdms.values, every.values, strict=True)]
            if stride > 1:
                layers = ", ".join(f"{layer} {value:.4f}" for layer, value in zip(rdms.labels, r, strict=True))
                print(f"{title}, stride {stride}: r with the RDMs of all frames: {layers}")
