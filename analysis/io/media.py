"""Decode videos and images the right way up. Workers and networks both see what this module gives."""

import io
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from analysis.errors import UserError
from analysis.io.stimuli import is_video

BACKGROUND = (128, 128, 128)  # the tasks' grey, which shows through transparent pictures
MOST_SECONDS = 600
DEFAULT_FRAME_SECONDS = 1 / 30


def frames(path: Path, duration: float | None = None) -> Iterator[tuple[Image.Image, float]]:
    """Yield each RGB frame of the first `duration` seconds with the time it ends. An image is one frame."""
    try:
        if is_video(path):
            yield from _video_frames(path, duration)
        else:
            yield _picture(path), 0.0
    except (av.FFmpegError, OSError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition(" '")[0]
        raise UserError(f"{path}: the file cannot be decoded ({reason}). Replace or remove it.") from error


def _picture(path: Path) -> Image.Image:
    with Image.open(path) as opened:
        picture = ImageOps.exif_transpose(opened)
    if picture.mode.startswith("I"):  # Pillow would clip 16-bit grey instead of scaling it
        picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
    canvas = Image.new("RGBA", picture.size, BACKGROUND)
    return Image.alpha_composite(canvas, picture.convert("RGBA")).convert("RGB")


def _video_frames(path: Path, duration: float | None) -> Iterator[tuple[Image.Image, float]]:
    with av.open(str(path)) as container:
        if not container.streams.video:
            raise EOFError("it has no video track")
        stream = container.streams.video[0]
        usual_step = 1 / float(stream.guessed_rate) if stream.guessed_rate else DEFAULT_FRAME_SECONDS
        origin, end = None, 0.0
        for frame in container.decode(stream):
            origin = (frame.time or 0.0) if origin is None else origin
            start = end if frame.time is None else frame.time - origin
            if duration and start > duration - 1e-3:
                return
            if start > MOST_SECONDS:
                raise UserError(f"{path}: the clip is over {MOST_SECONDS} s long. Set `stimuli.duration`.")
            end = start + (
                float(frame.duration * frame.time_base) if frame.duration and frame.time_base else usual_step
            )
            yield _upright(frame, float(stream.sample_aspect_ratio or 1)), min(end, duration or end)
        # A file that was cut short decodes without complaint, but ends long before its header says.
        promised = float(stream.duration * stream.time_base) if stream.duration and stream.time_base else 0
        if end == 0 or end < min(promised, duration or promised) * 0.9 - 0.1:
            raise EOFError(f"it stops after {end:.1f} of {promised:.1f} s")


def _upright(frame: av.VideoFrame, pixel_aspect: float) -> Image.Image:
    picture = Image.fromarray(frame.to_ndarray(format="rgb24", width=round(frame.width * pixel_aspect)))
    return picture.rotate(frame.rotation, expand=True) if frame.rotation else picture


def first_frame(path: Path) -> Image.Image:
    return next(frames(path))[0]


def thumbnail(picture: Image.Image, size: int) -> Image.Image:
    """Return the largest central square, at this size."""
    return ImageOps.fit(picture, (size, size), Image.Resampling.LANCZOS)


def jpeg_bytes(picture: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    Image.frombytes("RGB", picture.size, picture.tobytes()).save(buffer, "JPEG", quality=quality)  # no metadata
    return buffer.getvalue()
