"""Baselines that see how the picture changes. Their features are 0 for a clip in which nothing does."""

from itertools import pairwise

import numpy as np

from analysis.networks.baselines.clip import SIDE, Clip, pooled
from analysis.networks.baselines.gabor import gabor_responses

HERTZ = {"slow": 1, "fast": 4}  # the temporal frequency that each layer prefers
OCTAVES = 1  # the SD of that preference
CYCLES = (8, 16)  # across the picture
N_ORIENTATIONS = 4
CELLS = 4
N_SPANS = 8
FARNEBACK = {"pyr_scale": 0.5, "levels": 3, "winsize": 11, "iterations": 3, "poly_n": 5, "poly_sigma": 1.1, "flags": 0}


def motion_energy(clip: Clip) -> dict[str, np.ndarray]:
    """Filter a clip with quadrature pairs that are tilted in space and time (Adelson & Bergen, 1985).

    Parameters
    ----------
    clip : Clip
        Of two or more frames.

    Returns
    -------
    dict of str to ndarray of shape (n_scales, 2 * N_ORIENTATIONS, CELLS, CELLS)
        The root of the mean energy, for each of `HERTZ`. The directions go clockwise from rightward.
    """
    from scipy import fft

    grey = clip.grey()
    changes = grey - grey.mean(axis=0, dtype=float).astype(np.float32)
    n_frames = len(changes)
    # The zeros after the clip keep its end from running into its start.
    hertz = fft.fftfreq(2 * n_frames, 1 / clip.rate)
    energies = np.zeros((len(HERTZ), len(CYCLES), 2, N_ORIENTATIONS, CELLS, CELLS))
    for scale, cycles in enumerate(CYCLES):
        for orientation, response in enumerate(gabor_responses(changes, cycles, N_ORIENTATIONS)):
            # By Parseval's theorem, a filter's energy over time is a weighted sum of this.
            power = pooled(abs(fft.fft(response, len(hertz), axis=0)) ** 2, CELLS) / (len(hertz) * n_frames)
            for layer, preferred in enumerate(HERTZ.values()):
                # The phase of a wave that moves forwards falls, so its frequencies are the negative ones.
                gains = np.array([_tuning(-hertz, preferred), _tuning(hertz, preferred)])  # 2 × n_frequencies
                energies[layer, scale, :, orientation] = np.tensordot(gains**2, power, 1)
    amplitudes = np.sqrt(energies).reshape(len(HERTZ), len(CYCLES), 2 * N_ORIENTATIONS, CELLS, CELLS)
    return dict(zip(HERTZ, amplitudes, strict=True))


def _tuning(hertz: np.ndarray, preferred: float) -> np.ndarray:
    """Return a Gaussian over the octaves of the positive frequencies, and 0 for the others."""
    octaves = np.log2(np.where(hertz > 0, hertz, np.inf) / preferred)
    return np.exp(-(octaves**2) / (2 * OCTAVES**2))


def optical_flow(clip: Clip) -> dict[str, np.ndarray]:
    """Follow each pixel from frame to frame, by OpenCV's implementation of Farnebäck (2003).

    Parameters
    ----------
    clip : Clip
        Of two or more frames.

    Returns
    -------
    dict of str to ndarray
        In sides of the picture a second: the mean `speed` (CELLS, CELLS), its parts in the `directions` right, down,
        left and up (4, CELLS, CELLS), and the `course` of the mean velocity over the clip (N_SPANS, 2, CELLS, CELLS).
    """
    import cv2

    velocities, speeds, directions = [], [], []
    for earlier, later in pairwise(clip.grey() * 255):
        flow = np.zeros((SIDE, SIDE, 2), np.float32)
        if not np.array_equal(earlier, later):  # the method finds a little movement even in a frame that repeats
            flow = cv2.calcOpticalFlowFarneback(earlier, later, flow, **FARNEBACK)  # type: ignore[call-overload]
        velocity = flow.transpose(2, 0, 1) * clip.rate / SIDE  # 2 × SIDE × SIDE
        velocities.append(pooled(velocity, CELLS))
        speeds.append(pooled(np.hypot(*velocity), CELLS))
        directions.append(pooled(np.concatenate([velocity, -velocity]).clip(0), CELLS))
    # Repeating each step N_SPANS times lets any number of steps fall into equal spans.
    by_span = np.repeat(velocities, N_SPANS, axis=0).reshape(N_SPANS, len(velocities), 2, CELLS, CELLS)
    return {"speed": np.mean(speeds, axis=0), "directions": np.mean(directions, axis=0), "course": by_span.mean(axis=1)}
