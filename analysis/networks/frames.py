"""Which frames of a clip the networks see."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
from PIL import Image

from analysis.io.media import MOST_SECONDS, frames
from analysis.io.stimuli import is_video


@dataclass(frozen=True)
class Sampling:
    duration: float | None = None
    stride: int = 1

    def frames(self, path: Path) -> Iterator[tuple[int, Image.Image]]:
        """Yield the chosen frames, each with its number in the clip."""
        return islice(enumerate(picture for picture, _ in frames(path, self.duration)), 0, None, self.stride)

    def count(self, path: Path) -> int:
        """Count the chosen frames from a clip's packets. If it looks damaged, decoding says what is wrong."""
        if not is_video(path):
            return 1
        with suppress(av.FFmpegError, OSError, IndexError, ValueError), av.open(str(path)) as container:
            stream = container.streams.video[0]
            tick = float(stream.time_base or 0)
            packets = [(packet.pts, packet.is_corrupt) for packet in container.demux(stream) if packet.pts is not None]
            origin, length = min(packets)[0], (max(packets)[0] - min(packets)[0]) * tick
            promised = (stream.duration or 0) * tick or (container.duration or 0) / av.time_base
            is_whole = length >= 0.95 * promised - 0.1 and not any(corrupt for _, corrupt in packets)
            if is_whole and min(length, self.duration or length) <= MOST_SECONDS:
                shown = sum(not self.duration or (pts - origin) * tick < self.duration - 1e-3 for pts, _ in packets)
                return -(-shown // self.stride)
        return sum(1 for _ in self.frames(path))
