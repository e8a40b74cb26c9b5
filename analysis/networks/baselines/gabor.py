"""Filter frames with complex Gabor wavelets."""

from collections.abc import Iterator

import numpy as np

from analysis.networks.baselines.clip import SIDE

MARGIN = 16  # mirrored pixels round a frame, so that one edge does not wrap round to the other
BANDWIDTH = 0.3  # a filter's SD over its frequency, which makes it about an octave wide


def gabor_responses(grey: np.ndarray, cycles: float, n_orientations: int) -> Iterator[np.ndarray]:
    """Yield the response to each orientation at one scale.

    Parameters
    ----------
    grey : ndarray of shape (n_frames, SIDE, SIDE)
    cycles : float
        Of the wave, across a frame.
    n_orientations : int
        The first wave runs to the right, and the others turn clockwise from it through half a circle.

    Yields
    ------
    complex ndarray of shape (n_frames, SIDE, SIDE)
        Its absolute value is the local amplitude of that wave, whatever its phase.
    """
    from scipy import fft  # reading a study file should not wait for SciPy

    spectra = fft.fft2(np.pad(grey, [(0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN)], "symmetric"))
    frequencies = fft.fftfreq(SIDE + 2 * MARGIN) * SIDE  # in cycles across a frame
    for angle in np.arange(n_orientations) * np.pi / n_orientations:
        across = frequencies[None, :] - cycles * np.cos(angle)
        down = frequencies[:, None] - cycles * np.sin(angle)
        gain = 2 * np.exp(-(across**2 + down**2) / (2 * (BANDWIDTH * cycles) ** 2))
        gain[0, 0] = 0  # a plain surface has no contrast
        yield fft.ifft2(spectra * gain.astype(np.float32))[:, MARGIN:-MARGIN, MARGIN:-MARGIN]
