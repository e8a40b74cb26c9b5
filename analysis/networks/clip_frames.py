"""The frames that a video network takes from a clip: evenly spaced from its start to its end, and in order."""

from collections.abc import Callable

import numpy as np
from PIL import Image


def evenly_spaced(n_frames: int, n_wanted: int) -> list[int]:
    """Return the middle frame of each of `n_wanted` equal parts of a clip of `n_frames`. A short clip repeats some."""
    return [(2 * part + 1) * n_frames // (2 * n_wanted) for part in range(n_wanted)]


class FramePicker:
    """Takes a clip's frames as they are decoded, and prepares and keeps only those that are wanted.

    Parameters
    ----------
    prepare : callable
        Turns a picture into an array of height × width × 3.
    n_frames : int
        How many frames the clip is expected to have.
    n_wanted : int
        How many the network takes.
    """

    def __init__(self, prepare: Callable[[Image.Image], np.ndarray], n_frames: int, n_wanted: int) -> None:
        self.prepare = prepare
        self.wanted = evenly_spaced(n_frames, n_wanted)
        self.picked: list[np.ndarray] = []
        self.n_seen = 0

    def add(self, picture: Image.Image) -> None:
        """Take the clip's next `picture`."""
        n_times = self.wanted.count(self.n_seen)
        if n_times:
            self.picked += [self.prepare(picture)] * n_times
        self.last = picture
        self.n_seen += 1

    def clip(self) -> np.ndarray:
        """Return n_wanted × height × width × 3. If the clip had fewer frames than its file promised, its last stays."""
        n_lacking = len(self.wanted) - len(self.picked)
        return np.stack(self.picked + [self.prepare(self.last) for _ in range(n_lacking)])
