"""Resamples of many stimuli skip the sums that their statistic does not read, and still give it."""

import numpy as np

from analysis.stats.drawn_sums import MIN_STRIP_STIMULI, resampled
from analysis.stats.sums import ScoredLayers, Sums


def test_slopes_and_sds_are_those_of_weighted_pairs():
    rng = np.random.default_rng(0)
    first, second = np.triu_indices(MIN_STRIP_STIMULI, 1)
    x = rng.integers(2, size=len(first)).astype(float)
    layers = ScoredLayers.standardized(x + rng.normal(size=(2, len(x))))
    counts = rng.poisson(1, (3, MIN_STRIP_STIMULI))
    covariances = np.array([np.cov(x, layers.scores, fweights=row[first] * row[second], ddof=0) for row in counts])
    slopes = covariances[:, 0, 1:] / covariances[:, 0, :1]
    sds = np.sqrt(covariances.diagonal(axis1=1, axis2=2)[:, 1:])
    np.testing.assert_allclose(resampled(x, layers, counts, Sums.slope), slopes, rtol=1e-4)
    np.testing.assert_allclose(resampled(x, layers, counts, Sums.layer_sd), sds, rtol=1e-4)
