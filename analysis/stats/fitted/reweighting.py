"""Give each feature a weight, so that a layer's RDM fits a target's (Peterson et al., 2018; Kaniuth & Hebart, 2022).

A pair's dissimilarity is predicted as a + b · plain + Σ w_k (x_ik − x_jk)², with a ridge penalty on w alone. So a
strong penalty leaves the plain RDM. The pairs × features matrix is never formed for a complete RDM: its products follow
from those of the stimuli × features matrix.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.linalg import eigh_tridiagonal
from scipy.sparse.csgraph import connected_components

from analysis.rdm import pair_count
from analysis.stats.correlation import MIN_PAIRS, standardize
from analysis.stats.fitted.pairs import square_of
from analysis.stats.fitted.splits import Split

PENALTIES = np.logspace(3, -3, 13)  # for each training pair; the strongest wins a tie
MAX_STEPS = 64  # of Lanczos's method, which is exact with this many features or fewer
EXHAUSTED = 1e-10
MAX_CHUNK_VALUES = 2**22


@dataclass(frozen=True)
class Reweighting:
    """Held-out predictions of a target's RDM."""

    predicted: np.ndarray  # n_pairs; NaN for a pair whose stimuli are in different folds
    weights: np.ndarray  # n_features: of the `scaled_features`, averaged over the folds


def scaled_features(features: np.ndarray) -> np.ndarray:
    """Centre and scale features, so that the squared differences of each have a mean square of 1.

    Scaling by the SD would let a feature that few stimuli have make very large differences.

    Parameters
    ----------
    features : (n_stimuli, n_features) array

    Returns
    -------
    (n_stimuli, n_features) array
        A constant feature is 0.
    """
    centred = features - features.mean(0)
    squares = centred**2
    size = (2 * (squares**2).mean(0) + 6 * squares.mean(0) ** 2) ** 0.25
    return centred / np.where(size > EXHAUSTED * abs(features).max(0), size, np.inf)


def reweight_features(features: np.ndarray, plain: np.ndarray, target: np.ndarray, split: Split) -> Reweighting:
    """Predict the pairs within each fold from those of the other folds, which also choose the penalty.

    Parameters
    ----------
    features : (n_stimuli, n_features) array
    plain : (n_pairs,) array
        The layer's own RDM.
    target : (n_pairs,) array
        NaN where it was not measured.
    split : Split

    Returns
    -------
    Reweighting
    """
    problem = _Problem(scaled_features(features), square_of(plain, split), square_of(target, split))
    folds = split.members()
    scores = np.zeros((len(folds), len(PENALTIES)))
    for first, second in combinations(range(len(folds)), 2):  # a fit without two folds is an inner fold of both
        weights, slopes = problem.fit(np.flatnonzero((split.fold != first) & (split.fold != second)), PENALTIES)
        scores[first] += problem.score(folds[second], weights, slopes)
        scores[second] += problem.score(folds[first], weights, slopes)

    predicted = np.full(problem.target.shape, np.nan)
    mean_weights = np.zeros(features.shape[1])
    for index, fold in enumerate(folds):
        weights, slopes = problem.fit(np.flatnonzero(split.fold != index), PENALTIES[[scores[index].argmax()]])
        predicted[np.ix_(fold, fold)] = problem.predict(fold, weights, slopes)[0]
        mean_weights += weights[0] / len(folds)
    return Reweighting(predicted[np.triu(np.ones(predicted.shape, bool), 1)], mean_weights)


class _Problem:
    """The features, and the two RDMs as squares with NaN on the diagonal."""

    def __init__(self, features: np.ndarray, plain: np.ndarray, target: np.ndarray) -> None:
        self.features = features
        self.plain = plain
        self.target = target
        self.measured = ~np.isnan(target)
        # No measured pair joins two islands, as with sets of stimuli. Each may be complete by itself.
        is_complete = self.measured.sum() == 2 * pair_count(len(target))
        self.island = np.zeros(len(target), int) if is_complete else connected_components(self.measured)[1]

    def fit(self, stimuli: np.ndarray, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Train on the pairs of some stimuli. Return the weights (penalties × features) and the plain RDM's slopes."""
        x, among = self.features[stimuli], np.ix_(stimuli, stimuli)
        measured = self.measured[among]
        n_pairs = measured.sum() / 2
        if n_pairs < MIN_PAIRS:
            return np.zeros((len(penalties), x.shape[1])), np.ones(len(penalties))
        target, plain = (_centred(square[among], measured) for square in (self.target, self.plain))
        length = np.sqrt(np.vdot(plain, plain) / 2) or np.inf
        plain /= length
        along_plain = np.vdot(plain, target) / 2

        # The intercept and the plain RDM have no penalty, and so are projected out of both sides.
        with_plain = _weighted_sums(x, plain)
        free = np.array([_weighted_sums(x, measured.astype(float)) / np.sqrt(n_pairs), with_plain])
        products = -free.T @ free  # features × features
        for island in np.unique(self.island[stimuli]):
            members = self.island[stimuli] == island
            products += _pair_products(x[members], measured[members][:, members])
        weights = ridge_path(products, _weighted_sums(x, target) - along_plain * with_plain, penalties * n_pairs)
        return weights, (along_plain - weights @ with_plain) / length

    def predict(self, stimuli: np.ndarray, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Return penalties × stimuli × stimuli, without the intercept."""
        x = self.features[stimuli]
        products = (weights[:, None] * x) @ x.T
        lengths = np.einsum("pii->pi", products)
        plain = slopes[:, None, None] * self.plain[np.ix_(stimuli, stimuli)]
        return plain + lengths[:, :, None] + lengths[:, None] - 2 * products

    def score(self, stimuli: np.ndarray, weights: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """Return each penalty's r on the pairs of some stimuli, or 0 where there is none."""
        among = np.ix_(stimuli, stimuli)
        pairs = np.triu(self.measured[among])
        if pairs.sum() < MIN_PAIRS:
            return np.zeros(len(weights))
        predicted = standardize(self.predict(stimuli, weights, slopes)[:, pairs])
        return np.nan_to_num(predicted @ standardize(self.target[among][pairs][None])[0] / pairs.sum())


def _centred(square: np.ndarray, measured: np.ndarray) -> np.ndarray:
    return np.where(measured, square - square.mean(where=measured), 0)


def _weighted_sums(x: np.ndarray, square: np.ndarray) -> np.ndarray:
    """Return, for each feature, the sum over pairs of its squared difference times the pair's value."""
    return square.sum(0) @ x**2 - np.einsum("if,if->f", x, square @ x)


def _pair_products(x: np.ndarray, measured: np.ndarray) -> np.ndarray:
    """Return features × features: the products of their squared differences, summed over the measured pairs."""
    if measured.sum() < pair_count(len(x)):  # under half of them, since the square has each pair twice
        return _listed_products(x, np.argwhere(np.triu(measured)))
    centred = x - x.mean(0)  # which makes the odd powers drop out of the sum over all pairs
    squares = np.vstack([np.sqrt(len(x)) * centred**2, (centred**2).sum(0)])
    products = centred.T @ centred
    products *= 2 * products
    products += squares.T @ squares
    missing = np.argwhere(np.triu(~measured, 1))
    return products - _listed_products(x, missing) if len(missing) else products


def _listed_products(x: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    products = np.zeros((x.shape[1], x.shape[1]))
    step = MAX_CHUNK_VALUES // x.shape[1]
    for start in range(0, len(pairs), step):
        first, second = pairs[start : start + step].T
        differences = (x[first] - x[second]) ** 2
        products += differences.T @ differences
    return products


def ridge_path(products: np.ndarray, with_target: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Solve (products + penalty · I) w = with_target for all penalties at once, by Lanczos's method.

    The directions that repeated products with the matrix reach are the same for every penalty. Among those, the matrix
    is tridiagonal. Stopping after `MAX_STEPS` acts like a slightly stronger penalty, where that is weak.

    Parameters
    ----------
    products : (n_features, n_features) array
        Symmetric, with no negative eigenvalue.
    with_target : (n_features,) array
    penalties : (n_penalties,) array

    Returns
    -------
    (n_penalties, n_features) array
    """
    first_length = np.linalg.norm(with_target)
    if not first_length > 0:
        return np.zeros((len(penalties), len(with_target)))
    directions = np.empty((min(MAX_STEPS, len(with_target)), len(with_target)))
    diagonal, beside = [], []
    floor = EXHAUSTED * abs(np.trace(products))
    following, length = with_target, first_length
    for step in range(len(directions)):
        directions[step] = following / length
        following = products @ directions[step]
        diagonal.append(following @ directions[step])
        for _ in range(2):  # once would leave rounding errors that grow
            following -= (directions[: step + 1] @ following) @ directions[: step + 1]
        length = np.linalg.norm(following)
        beside.append(length)
        if length <= floor:
            break
    strengths, vectors = eigh_tridiagonal(np.array(diagonal), np.array(beside[:-1]))
    shrunk = first_length * vectors[0] / (strengths.clip(0) + penalties[:, None])  # penalties × steps
    return shrunk @ vectors.T @ directions[: len(diagonal)]
