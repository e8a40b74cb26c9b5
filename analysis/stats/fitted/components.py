"""Principal components of stimuli, from their features or from the inner products of those."""

import numpy as np
from scipy.linalg import eigh

RANK = 1e-10  # a component with this share of the first one's variance is rounding error


def components_of_gram(gram: np.ndarray, *, max_components: int | None = None) -> np.ndarray:
    """Return the stimuli's scores on their principal components.

    Parameters
    ----------
    gram : (n_stimuli, n_stimuli) array
        The inner products of the features, centred or not.
    max_components : int, optional

    Returns
    -------
    (n_stimuli, n_components) array
        The largest first. The columns are orthogonal, and have means of 0.
    """
    centred = gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean()
    if max_components and max_components < len(gram):
        variances, vectors = eigh(centred, subset_by_index=(len(gram) - max_components, len(gram) - 1))
    else:
        variances, vectors = np.linalg.eigh(centred)
    kept = _above_rounding(variances, np.trace(gram))
    return vectors[:, kept] * np.sqrt(variances[kept])


def components_of_features(features: np.ndarray) -> np.ndarray:
    """Return what `components_of_gram` does, for `features` of shape (n_stimuli, n_features), by the cheaper way."""
    centred = features - features.mean(0)
    if centred.shape[1] >= len(centred):
        return components_of_gram(centred @ centred.T)
    variances, directions = np.linalg.eigh(centred.T @ centred)
    return centred @ directions[:, _above_rounding(variances, np.vdot(features, features))]


def _above_rounding(variances: np.ndarray, total_squares: float) -> np.ndarray:
    """Return the indices of the rising `variances` that are real, the largest first."""
    floor = max(RANK * variances[-1], 100 * np.finfo(float).eps * abs(total_squares))
    return np.flatnonzero(variances > floor)[::-1]
