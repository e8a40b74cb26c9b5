"""Write frames as a silent H.264 clip that every browser plays."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
from av.video.codeccontext import VideoCodecContext
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

TICKS_PER_SECOND = 90_000
TICK = Fraction(1, TICKS_PER_SECOND)
BT709 = 1  # FFmpeg's number for these primaries, this transfer curve and this matrix
SRGB_TRANSFER = 13


def write_clip(frames: Iterable[tuple[Image.Image, float]], path: Path, longest_side: int) -> float:
    """Encode frames as a clip.

    Parameters
    ----------
    frames : iterable of (Image, float)
        Each picture, with the time in seconds at which it ends.
    path : Path
        The MP4 file to write.
    longest_side : int
        In pixels. Larger pictures are scaled down to it.

    Returns
    -------
    float
        The clip's length in seconds.
    """
    lengths: dict[int | None, int] = {}  # in ticks, by start, of the frames that the encoder still holds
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
            end = round(end_seconds * TICKS_PER_SECOND)
            if end <= start:
                continue
            if start == 0:
                _configure(context, picture, longest_side)
            frame = av.VideoFrame.from_image(picture).reformat(
                context.width,
                context.height,
                "yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation="AREA",
            )
            frame.pts = start
            frame.time_base = TICK
            lengths[start] = end - start
            encode(frame)
            start = end
        encode(None)
    return start / TICKS_PER_SECOND


def _configure(context: VideoCodecContext, first_picture: Image.Image, longest_side: int) -> None:
    scale = min(1, longest_side / max(first_picture.size))
    # This pixel format needs an even width and height.
    context.width, context.height = (max(2, round(side * scale / 2) * 2) for side in first_picture.size)
    context.pix_fmt = "yuv420p"
    context.time_base = TICK
    context.thread_count = 1
    # Browsers guess the colours of an untagged clip, and not all alike.
    context.colorspace = BT709
    context.color_primaries = BT709
    context.color_trc = SRGB_TRANSFER
    context.color_range = ColorRange.MPEG
