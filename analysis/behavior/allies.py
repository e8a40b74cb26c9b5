"""Tell a minority's strategy from carelessness: those who share one agree with each other, and the careless do not."""

import math

import numpy as np

from analysis.compute.seeds import generator
from analysis.rdm import RDMs, mean_of_present, pair_index
from analysis.stats.correlation import correlate_rows, standardize

CHANCE = 0.02  # the share of random answerers who are let off by a match
N_SHUFFLES = 500
MIN_SHUFFLES = 50
MAX_SHUFFLED_VALUES = 2**26  # a set with many pairs gets fewer shuffles


def agreement_with_allies(rdms: RDMs, agreement: np.ndarray) -> np.ndarray:
    """Return each participant's agreement with the group or, for a member of a minority, with their closest ally.

    An outlier's possible allies are each participant who agrees less than the median one does, and the mean of the
    other outliers. The closest counts only if it matches better than the closest does after the outliers' stimuli
    are shuffled, which allows for the number of people and of pairs that were searched.

    Parameters
    ----------
    rdms : RDMs
        One for each participant of a set. Pairs that a participant did not see are NaN.
    agreement : ndarray, shape (n_participants,)
        Each one's correlation with the mean of all others.

    Returns
    -------
    ndarray, shape (n_participants,)
        Never less than `agreement`.
    """
    if np.isnan(agreement).all():
        return agreement
    usual = np.nanmedian(agreement)
    candidates = np.flatnonzero(agreement < usual)
    # The mirror image of the group's answers is no strategy, but a scale that was read backwards.
    is_outlier = abs(agreement[candidates]) < usual / 2
    if not is_outlier.any() or len(candidates) < 2:
        return agreement

    search = _Search(standardize(rdms.values[candidates]), np.flatnonzero(is_outlier))
    evidence, allies = search.closest(search.outliers)
    is_real = evidence > _chance_evidence(search, len(rdms.stimuli))
    with_ally = np.full(len(agreement), np.nan)
    with_ally[candidates[is_outlier]] = np.where(is_real, correlate_rows(search.outliers, allies), np.nan)
    return np.fmax(agreement, with_ally)


class _Search:
    """The z-scored RDMs among which each outlier may have an ally."""

    def __init__(self, scores: np.ndarray, outlier_rows: np.ndarray) -> None:
        self.scores = scores  # candidates × pairs
        self.outlier_rows = outlier_rows
        self.outliers = scores[outlier_rows]  # outliers × pairs
        self.filled, self.present = _filled_and_present(scores)
        filled, present = _filled_and_present(self.outliers)
        n_others = present.sum(0) - present
        self.other_outliers = standardize((filled.sum(0) - filled) / np.where(n_others, n_others, np.nan))

    def closest(self, outliers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the evidence for each outlier's closest ally, and that ally's RDM. The outliers may be shuffled.

        The evidence is about r times the root of the number of shared pairs, so that few pairs prove little.
        """
        filled, present = _filled_and_present(outliers)
        rows = np.arange(len(outliers))
        single = filled @ self.filled.T / np.sqrt(np.maximum(present @ self.present.T, 1))  # outliers × candidates
        single[rows, self.outlier_rows] = -np.inf  # nobody is their own ally
        best = single.argmax(1)
        products = outliers * self.other_outliers
        joint = np.nan_to_num(mean_of_present(products, 1)) * np.sqrt((~np.isnan(products)).sum(1))
        is_joint = joint > single[rows, best]
        allies = np.where(is_joint[:, None], self.other_outliers, self.scores[best])
        return np.maximum(joint, single[rows, best]), allies


def _filled_and_present(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.nan_to_num(values), (~np.isnan(values)).astype(float)


def _chance_evidence(search: _Search, n_stimuli: int) -> float:
    """Return the evidence that only the share `CHANCE` of shuffled outliers exceed."""
    n_outliers, n_pairs = search.outliers.shape
    n_shuffles = max(MIN_SHUFFLES, min(N_SHUFFLES, MAX_SHUFFLED_VALUES // search.scores.size * n_outliers))
    rng = generator("allies", n_stimuli)
    first, second = np.triu_indices(n_stimuli, 1)
    shuffled = np.empty((n_outliers, n_pairs))
    null = []
    for _ in range(math.ceil(n_shuffles / n_outliers)):
        for row, values in enumerate(search.outliers):
            order = rng.permutation(n_stimuli)
            shuffled[row] = values[pair_index(order[first], order[second], n_stimuli)]
        null.append(search.closest(shuffled)[0])
    return float(np.quantile(np.concatenate(null), 1 - CHANCE))
