"""Noise normalisation for crossnobis where there are no residuals, so that the runs' own patterns must give the noise.

A covariance that has seen two runs makes their noise agree, and pure noise then matches any model that follows the
order of trials. So each run is left out in turn: the other runs give the noise, and the patterns that it is compared
with (Walther et al., 2016).
"""

import numpy as np

from analysis.brain.repeats import Repeats, deviations_dof
from analysis.brain.whitening import shrunk_correlations, triangular_whitener
from analysis.compute.devices import Array, NumpyArrays

NO_NOISE = 1e-5  # in SDs of the noise of all runs; less is float32's rounding error


def weighted_others(arrays: NumpyArrays, repeats: Repeats, index: np.ndarray, noise: str) -> Array:
    """For each run, sum the patterns of the other runs, and multiply them by the inverse covariance of those runs.

    Parameters
    ----------
    arrays : NumpyArrays
        The device.
    repeats : Repeats
        One subject's.
    index : (n_centres, width) array of int
        The vertices of each searchlight.
    noise : {"diagonal", "full"}

    Returns
    -------
    (n_centres, width, n_runs, n_stimuli) array
    """
    assert repeats.noise_from
    needed, local = np.unique(index, return_inverse=True)
    local = local.reshape(index.shape)
    of_noise = repeats.noise_from.of_vertices(needed)
    weighted = arrays.empty(*index.shape, *repeats.shown.shape)
    for run in range(len(repeats.shown)):
        shown, others = np.delete(of_noise.shown, run, axis=0), np.delete(of_noise.values, run, axis=1)
        means = others.sum(1) / shown.sum(0).clip(1).astype(np.float32)  # needed × all stimuli
        samples = (others - means[:, None])[:, shown]  # needed × samples
        total = repeats.totals[needed] - repeats.values[needed, run]  # needed × stimuli
        length = np.linalg.norm(samples, axis=1, keepdims=True)
        length[length < NO_NOISE] = np.inf  # such a vertex counts for nothing
        sd = length / deviations_dof(shown) ** 0.5
        in_sds = arrays.put((total / sd)[local])  # centres × width × stimuli
        if noise == "full":
            whitener = triangular_whitener(arrays, shrunk_correlations(arrays, samples / length, local))
            in_sds = whitener.mT @ (whitener @ in_sds)
        weighted[:, :, run] = in_sds / arrays.put(sd[local])
    return weighted
