import numpy as np
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from scipy.stats import pearsonr

from analysis import RDMs

seeds = st.integers(0, 2**32 - 1)


def random_rdms(rng, k, n, missing=0.0, first=0):
    values = np.array([pdist(rng.normal(size=(n, 3))) for _ in range(k)])
    values[rng.random(values.shape) < missing] = np.nan
    return RDMs(values, [f"s{first + i}" for i in range(n)], [f"l{i}" for i in range(k)])


def scipy_r(first, second):
    both = ~np.isnan(first + second)
    return pearsonr(first[both], second[both]).statistic
