"""Cronbach's alpha and the intraclass correlation of a table of ratings, for crowds of any size."""

import math

import numpy as np

RATERS_PER_BATCH = 256


def alpha_of_raters(ratings: np.ndarray) -> float:
    """Return Cronbach's alpha with the raters as items. Each two raters' covariance is over the cases that both have.

    Parameters
    ----------
    ratings : (n_cases, n_raters) array
        NaN for no rating.

    Returns
    -------
    float
        NaN if some two raters share under two cases, and so have no covariance.
    """
    n_raters = ratings.shape[1]
    if (~np.isnan(ratings)).sum(0).min() < 2:
        return math.nan
    total = _summed_covariances(ratings) if np.isnan(ratings).any() else ratings.sum(1).var(ddof=1)
    if not abs(total) > 0:
        return math.nan
    return float(n_raters / (n_raters - 1) * (1 - np.nanvar(ratings, axis=0, ddof=1).sum() / total))


def _summed_covariances(ratings: np.ndarray) -> float:
    filled = np.nan_to_num(ratings)
    present = (~np.isnan(ratings)).astype(float)
    total = 0.0
    for first in range(0, ratings.shape[1], RATERS_PER_BATCH):
        batch = slice(first, first + RATERS_PER_BATCH)
        n_shared = present[:, batch].T @ present  # batch × raters
        if n_shared.min() < 2:
            return math.nan
        products = filled[:, batch].T @ filled
        own_sums = filled[:, batch].T @ present
        other_sums = present[:, batch].T @ filled
        total += ((products - own_sums * other_sums / n_shared) / (n_shared - 1)).sum()
    return total


def icc_of_raters(ratings: np.ndarray) -> float:
    """Return ICC(A,k), the absolute agreement of the raters' mean, from a two-way analysis of variance.

    Parameters
    ----------
    ratings : (n_stimuli, n_raters) array
        With no rating missing.

    Returns
    -------
    float
        NaN with under three stimuli, or if no rating differs.
    """
    n_stimuli, n_raters = ratings.shape
    if n_stimuli < 3 or np.ptp(ratings) == 0:
        return math.nan
    stimulus_means, rater_means = ratings.mean(1), ratings.mean(0)
    residuals = ratings - stimulus_means[:, None] - rater_means + ratings.mean()
    # The mean squares:
    of_stimuli = n_raters * stimulus_means.var(ddof=1)
    of_raters = n_stimuli * rater_means.var(ddof=1)
    of_error = (residuals**2).sum() / ((n_stimuli - 1) * (n_raters - 1))
    return float((of_stimuli - of_error) / (of_stimuli + (of_raters - of_error) / n_stimuli))
