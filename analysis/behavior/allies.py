"""Tell a minority's strategy from carelessness: those who share one agree with each other, and the careless do not."""

import math

import numpy as np
from scipy import sparse

from analysis.compute.seeds import generator
from analysis.rdm import AnswerList, RDMs, pair_index, stimuli_of_pairs
from analysis.stats.correlation import FLAT, correlate_rows, standardize

CHANCE = 0.02  # the share of random answerers who are let off by a match
N_SHUFFLES = 500
MIN_SHUFFLES = 50
MAX_SHUFFLED_VALUES = 2**26  # a set with many pairs gets fewer shuffles
MAX_SEARCHED_VALUES = 2**22  # with more, allies are looked for on a sample of the stimuli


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

    searched = _affordable(rdms.pick(*(rdms.labels[row] for row in candidates)))
    outliers = np.flatnonzero(is_outlier)
    search = _Search(_z_scores(searched.measured_pairs()), outliers, len(searched.stimuli))
    orders = _orders(len(outliers), len(searched.stimuli), len(search.scores))
    found = [search.closest(row, orders[:, index]) for index, row in enumerate(outliers.tolist())]
    evidence = np.array([of_outlier for of_outlier, _ in found])  # outliers × (1 + shuffles)
    is_real = evidence[:, 0] > np.quantile(evidence[:, 1:], 1 - CHANCE)
    with_ally = np.full(len(agreement), np.nan)
    with_ally[candidates[outliers]] = np.where(is_real, [r for _, r in found], np.nan)
    return np.fmax(agreement, with_ally)


def _affordable(rdms: RDMs) -> RDMs:
    """Someone who rated a thousand stimuli has half a million pairs, and a part of those shows their allies too."""
    n_values = sum(np.count_nonzero(~np.isnan(block.values)) for block in rdms.blocks())
    if n_values <= MAX_SEARCHED_VALUES:
        return rdms
    n_kept = math.ceil(len(rdms.stimuli) * math.sqrt(MAX_SEARCHED_VALUES / n_values))
    return rdms.over(sorted(generator("allies' stimuli").choice(rdms.stimuli, n_kept, replace=False).tolist()))


def _z_scores(answers: AnswerList) -> AnswerList:
    """Z-score each participant's values. Someone whose values are constant is left with none."""
    rater = answers.rater
    count = np.bincount(rater)[rater]
    mean = np.bincount(rater, answers.value)[rater] / count
    centred = answers.value - mean
    variance = np.bincount(rater, centred**2)[rater] / count
    varies = variance > FLAT**2 * (variance + mean**2)
    return AnswerList(rater[varies], answers.item[varies], centred[varies] / np.sqrt(variance[varies]), answers.shape)


def _orders(n_outliers: int, n_stimuli: int, n_values: int) -> np.ndarray:
    """Return shuffles × outliers × stimuli."""
    n_shuffles = max(MIN_SHUFFLES, min(N_SHUFFLES, MAX_SHUFFLED_VALUES // max(n_values, 1) * n_outliers))
    rng = generator("allies", n_stimuli)
    orders = [rng.permutation(n_stimuli) for _ in range(math.ceil(n_shuffles / n_outliers) * n_outliers)]
    return np.reshape(orders, (-1, n_outliers, n_stimuli))


class _Search:
    """The candidates' z-scored RDMs, among which each outlier may have an ally."""

    def __init__(self, scores: AnswerList, outliers: np.ndarray, n_stimuli: int) -> None:
        self.scores = scores
        self.n_stimuli = n_stimuli
        # Only the pairs that a candidate has are numbered. All others share one more number, which nobody has.
        pairs, column = np.unique(scores.item, return_inverse=True)
        self.column_of = np.full(scores.shape[1], len(pairs))
        self.column_of[pairs] = np.arange(len(pairs))
        self.n_columns = len(pairs) + 1
        cells, shape = (column, scores.rater), (self.n_columns, scores.shape[0])
        self.filled = sparse.csr_array((scores.value, cells), shape)  # columns × candidates
        self.present = sparse.csr_array((np.ones(len(scores)), cells), shape)
        of_outlier = np.isin(scores.rater, outliers)
        self.outliers_total = np.bincount(column[of_outlier], scores.value[of_outlier], self.n_columns)
        self.outliers_count = np.bincount(column[of_outlier], minlength=self.n_columns)

    def closest(self, row: int, orders: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the evidence for an outlier's closest ally, as observed and in each order, and their correlation.

        The evidence is about r times the root of the number of shared pairs, so that few pairs prove little.
        """
        pairs, values = self.scores.of_rater(row)
        first, second = stimuli_of_pairs(pairs, self.n_stimuli)
        moved_to = np.vstack([np.arange(self.n_stimuli), np.argsort(orders)])  # draws × stimuli
        columns = self.column_of[pair_index(moved_to[:, first], moved_to[:, second], self.n_stimuli)]  # draws × pairs

        products = self._summed(values, columns, self.filled)  # draws × candidates
        n_shared = self._summed(np.ones(len(values)), columns, self.present)
        single = products / np.sqrt(n_shared.clip(1))
        single[:, row] = -np.inf  # nobody is their own ally
        others = self._other_outliers(columns[0], values)[columns]  # draws × pairs
        joint = np.nansum(values * others, axis=1) / np.sqrt((~np.isnan(others)).sum(1).clip(1))

        ally = others[0] if joint[0] > single[0].max() else self._scores_of(int(single[0].argmax()))[columns[0]]
        return np.maximum(joint, single.max(1)), float(correlate_rows(values, ally))

    def _summed(self, values: np.ndarray, columns: np.ndarray, matrix: sparse.csr_array) -> np.ndarray:
        """Put the `values` in each draw's `columns`, and multiply them with a matrix of columns × candidates."""
        n_draws, n_pairs = columns.shape
        starts = np.arange(n_draws + 1) * n_pairs
        draws = sparse.csr_array((np.tile(values, n_draws), columns.ravel(), starts), (n_draws, self.n_columns))
        return (draws @ matrix).toarray()

    def _other_outliers(self, columns: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Return the z-scored mean of the outliers in each column, without the one who has these `values`."""
        total, count = self.outliers_total.astype(float), self.outliers_count.copy()
        total[columns] -= values
        count[columns] -= 1
        return standardize(total / np.where(count, count, np.nan))

    def _scores_of(self, row: int) -> np.ndarray:
        pairs, values = self.scores.of_rater(row)
        scores = np.full(self.n_columns, np.nan)
        scores[self.column_of[pairs]] = values
        return scores
