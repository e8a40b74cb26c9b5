"""Write frames as a silent H.264 clip that every browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

TICKS_PER_SECOND = 90_000
BT709 = 1  # FFmpeg's number for these primaries, this transfer curve and this matrix
SRGB_TRANSFER = 13


def write_clip(frames: Iterable[tuple[Image.Image, float]], path: Path, longest_side: int) -> float:
    """Encode frames, each given with the time it ends, and return the clip's length in seconds."""
    tick = Fraction(1, TICKS_PER_SECOND)
    lengths: dict[int | None, int] = {}
    start = 0
    with av.open(str(path.absolute()), "w", format="mp4", options={"movflags": "+faststart"}) as container:
        # Main profile without B-frames: the first frame shows at time zero in every player.
        stream = container.add_stream(
            "libx264", rate=30, options={"crf": "20", "preset": "veryfast", "profile": "main", "bf": "0"}
        )

        context = stream.codec_context

        def encode(frame: av.VideoFrame | None) -> None:
            for packet in stream.encode(frame):
                packet.duration = lengths.pop(packet.pts)
                container.mux(packet)

        for picture, end_seconds in frames:
            if (end := round(end_seconds * TICKS_PER_SECOND)) <= start:
                continue
            if start == 0:
                scale = min(1, longest_side / max(picture.size))
                context.width, context.height = (max(2, round(side * scale / 2) * 2) for side in picture.size)
                context.pix_fmt, context.time_base, context.thread_count = "yuv420p", tick, 1
                # Browsers guess the colours of an untagged clip, and not all alike.
                context.colorspace = context.color_primaries = BT709
                context.color_trc, context.color_range = SRGB_TRANSFER, ColorRange.MPEG
            frame = av.VideoFrame.from_image(picture).reformat(
                context.width,
                context.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation="AREA",
            )
            frame.pts, frame.time_base = start, tick
            lengths[start], start = end - start, end
            encode(frame)
        encode(None)
    return start / TICKS_PER_SECOND
