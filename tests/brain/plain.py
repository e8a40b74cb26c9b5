"""Slow, plain versions in float64, and small inputs for them."""

import numpy as np
from scipy.spatial.distance import pdist

from analysis import RDMs


def small_study(seed, subjects=4, stimuli=14, vertices=40, layers=3, width=8):
    """Patterns that share a signal, along a line of vertices."""
    rng = np.random.default_rng(seed)
    ids = [f"{number:03}" for number in range(stimuli)]
    code = rng.normal(size=(stimuli, 3))
    patterns = 0.5 * code @ rng.normal(size=(3, vertices)) + rng.normal(size=(subjects, stimuli, vertices))
    neighborhoods = [np.arange(max(0, v - width // 2), min(vertices, v + width // 2 + 1)) for v in range(vertices)]
    models = RDMs([pdist(code + k * rng.normal(size=code.shape)) for k in range(layers)], ids, range(layers))
    return patterns, ids, neighborhoods, models


def subject_rdms(patterns, vertices):
    rdms = []
    for own in patterns[:, :, vertices].astype(float):
        own = own[:, np.isfinite(own).all(0) & (own != own[0]).any(0)]
        if own.shape[1] >= 3:
            rdms.append(pdist(own, "correlation"))
    return np.array(rdms)


def pearson(first, second):
    both = ~np.isnan(first + second)
    return np.corrcoef(first[both], second[both])[0, 1]


def plain_maps(patterns, neighborhoods, models):
    r, alpha = np.full((len(models), len(neighborhoods)), np.nan), np.full(len(neighborhoods), np.nan)
    for centre, vertices in enumerate(neighborhoods):
        rdms = subject_rdms(patterns, vertices)
        if k := len(rdms):
            r[:, centre] = [pearson(rdms.mean(0), model) for model in models]
        if k > 1:
            alpha[centre] = k / (k - 1) * (1 - rdms.var(1).sum() / rdms.sum(0).var())
    return r, alpha
