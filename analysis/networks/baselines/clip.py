"""A stimulus as the baselines see it: small square frames at an even pace."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

SIDE = 96  # pixels
MAX_RATE = 31  # frames a second; a faster clip gives every second or third frame
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@dataclass(frozen=True)
class Clip:
    """A picture has one frame, and a rate of 0."""

    frames: np.ndarray  # n_frames × SIDE × SIDE × 3, from 0 to 255
    rate: float  # frames a second

    def grey(self) -> np.ndarray:
        """Return the brightness from 0 to 1, as n_frames × SIDE × SIDE."""
        return self.frames @ LUMA / 255


def clip_of(timed_frames: Iterable[tuple[Image.Image, float]]) -> Clip:
    """Shrink a stimulus's frames, and repeat those that are shown for longer than the others.

    Parameters
    ----------
    timed_frames : iterable of (Image, float)
        Each RGB picture, with the time in seconds at which it ends.

    Returns
    -------
    Clip
    """
    frames, ends = [], []
    for picture, end in timed_frames:
        frames.append(np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR)))
        ends.append(end)
    if len(frames) == 1:
        return Clip(np.array(frames), 0)
    lengths = np.diff(ends, prepend=0)
    step = float(np.median(lengths[lengths > 0]))
    step *= math.ceil(1 / step / MAX_RATE)
    # A quarter of a step keeps each moment clear of the rounding of the frames' times.
    moments = (np.arange(max(2, round(ends[-1] / step))) + 0.25) * step
    shown = np.searchsorted(ends, moments, side="right").clip(max=len(frames) - 1)
    return Clip(np.array(frames)[shown], 1 / step)


def pooled(maps: np.ndarray, cells: int) -> np.ndarray:
    """Average maps over a grid.

    Parameters
    ----------
    maps : ndarray of shape (..., SIDE, SIDE)
    cells : int
        Across and down. It divides `SIDE`.

    Returns
    -------
    ndarray of shape (..., cells, cells)
    """
    across = SIDE // cells
    return maps.reshape(*maps.shape[:-2], cells, across, cells, across).mean(axis=(-3, -1))
