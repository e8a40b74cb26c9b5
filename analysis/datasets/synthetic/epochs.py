"""Epochs in which some features of the stimuli show at a known time."""

import numpy as np
from scipy.signal import lfilter

NOISE_MEMORY = 0.7  # the correlation between one sample's noise and the next one's


def bump(times: np.ndarray, peak: float, onset: float) -> np.ndarray:
    """Return a Gaussian's height at the (n_times,) `times`. Its square is 1 at the `peak` and half at the `onset`."""
    return 0.5 ** (((times - peak) / (peak - onset)) ** 2 / 2)


def simulated_trials(
    rng: np.random.Generator,
    features: np.ndarray,
    shown: np.ndarray,
    height: np.ndarray,
    *,
    n_channels: int = 12,
    carry_over: float = 0,
) -> np.ndarray:
    """Simulate one subject, whose channels mix the features in their own way.

    Parameters
    ----------
    rng : Generator
    features : (n_stimuli, n_features) array
    shown : (n_trials,) array of int
        The stimulus of each trial.
    height : (n_times,) array
        Of the response, where the noise has an SD of 1.
    n_channels : int
    carry_over : float
        The correlation between one trial's noise and the next one's.

    Returns
    -------
    (n_trials, n_channels, n_times) array
    """
    noise = rng.normal(size=(len(shown), n_channels, len(height)))
    for axis, memory in [(0, carry_over), (2, NOISE_MEMORY)]:
        if memory:
            start = memory * rng.normal(size=noise.take([0], axis).shape)
            noise, _ = lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis, zi=start)
    patterns = features @ rng.normal(size=(features.shape[1], n_channels)) / np.sqrt(features.shape[1])
    return noise + patterns[shown, :, None] * height
