"""Baselines that see each frame by itself. Like a network's activations, their features are averaged over a clip."""

import numpy as np

from analysis.networks.baselines.clip import SIDE, Clip, pooled
from analysis.networks.baselines.gabor import gabor_responses

GABOR_CYCLES = {"coarse": 6, "medium": 12, "fine": 24}  # across the picture
N_ORIENTATIONS = 6
CELLS = 8
COLOUR_BINS = (5, 12, 12)
COLOUR_RANGES = [(-1, 101), (-110, 106), (-110, 106)]  # of L*, a* and b*; greys lie inside a bin, not on an edge


def pixels(clip: Clip) -> dict[str, np.ndarray]:
    """Return the mean frame of a `clip`, as SIDE × SIDE × 3 values from 0 to 1."""
    return {"pixels": clip.frames.mean(axis=0) / 255}


def gabor_energy(clip: Clip) -> dict[str, np.ndarray]:
    """Return, for each scale, a `clip`'s mean local amplitude as N_ORIENTATIONS × CELLS × CELLS."""
    grey = clip.grey()
    layers = {}
    for name, cycles in GABOR_CYCLES.items():
        amplitudes = [abs(response).mean(axis=0) for response in gabor_responses(grey, cycles, N_ORIENTATIONS)]
        layers[name] = pooled(np.array(amplitudes), CELLS)
    return layers


def colour(clip: Clip) -> dict[str, np.ndarray]:
    """Describe a clip's colours in CIELAB, where equal distances look about equally different.

    Parameters
    ----------
    clip : Clip

    Returns
    -------
    dict of str to ndarray
        The `mean` colour (3,), the square roots of the shares in a `histogram` of colours, between which the
        Euclidean distance is Hellinger's, and the `layout` of a* and b* (2, CELLS, CELLS).
    """
    import cv2

    one_below_another = clip.frames.reshape(-1, SIDE, 3).astype(np.float32) / 255
    lab = cv2.cvtColor(one_below_another, cv2.COLOR_RGB2Lab).reshape(clip.frames.shape)
    counts, _ = np.histogramdd(lab.reshape(-1, 3), COLOUR_BINS, COLOUR_RANGES)
    mean_frame = lab.mean(axis=0, dtype=float).transpose(2, 0, 1)  # 3 × SIDE × SIDE
    return {
        "mean": mean_frame.mean(axis=(1, 2)),
        "histogram": np.sqrt(counts / counts.sum()),
        "layout": pooled(mean_frame[1:], CELLS),
    }
