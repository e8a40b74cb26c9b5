"""Ridge regression from features to ratings, in nested folds, without fitting any fold by itself.

Let R be the matrix that turns ratings y into the residuals of a fit to all stimuli. A fit without the stimuli f misses
them by e = (R_ff)⁻¹ (R y)_f, and has the residuals R (y − e) on the others. With principal components, R follows for
any penalty by scaling. So one eigendecomposition serves every trait, penalty and fold.
"""

from itertools import combinations

import numpy as np

from analysis.stats.fitted.splits import Split

PENALTIES = np.logspace(3, -4, 15)  # times the stimuli's mean squared distance from their centre


def held_out_ratings(components: np.ndarray, ratings: np.ndarray, split: Split) -> np.ndarray:
    """Predict each fold's ratings from the other folds, with a penalty that those alone choose for each trait.

    Where each stimulus stands alone, generalised cross-validation chooses. That would let a person's other picture
    vouch for a penalty, so with groups each training fold is held out in turn.

    Parameters
    ----------
    components : (n_stimuli, n_components) array
        All the principal components of the features.
    ratings : (n_stimuli, n_traits) array
    split : Split

    Returns
    -------
    (n_stimuli, n_traits) array
    """
    n_stimuli = len(ratings)
    centred = ratings - ratings.mean(0)
    variances = (components**2).sum(0)
    # The first column is the intercept, which no penalty shrinks.
    basis = np.column_stack([np.full(n_stimuli, n_stimuli**-0.5), components / np.sqrt(variances)])
    coordinates = basis.T @ centred  # basis × traits
    folds = split.members()
    by_fold = [basis[fold] for fold in folds]

    lowest = np.full((len(folds), ratings.shape[1]), np.inf)
    errors = np.zeros(ratings.shape)
    for penalty in PENALTIES * variances.sum() / n_stimuli:
        kept = np.append(1, variances / (variances + penalty))  # of each coordinate, by the fit
        if split.n_units == n_stimuli:
            missed, losses = _by_generalised_validation(by_fold, kept, coordinates, centred, folds)
        else:
            missed, losses = _by_inner_folds(basis, kept, coordinates, centred, folds)
        errors = np.where((losses < lowest)[split.fold], missed, errors)
        lowest = np.minimum(lowest, losses)
    return ratings - errors


def _remainder(rows: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return the block of R for some `rows` of the basis."""
    scaled = rows * np.sqrt(kept)
    return np.eye(len(rows)) - scaled @ scaled.T


def _by_generalised_validation(
    by_fold: list[np.ndarray], kept: np.ndarray, coordinates: np.ndarray, ratings: np.ndarray, folds: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return one penalty's held-out errors (stimuli × traits), and the training stimuli's loss (folds × traits)."""
    kept_twice = kept * (2 - kept)  # stands to R² as `kept` does to R
    fitted, fitted_twice = kept[:, None] * coordinates, kept_twice[:, None] * coordinates
    all_squares = (ratings**2).sum(0) - (coordinates * fitted_twice).sum(0)  # of R y
    missed = np.empty(ratings.shape)
    losses = []
    for fold, rows in zip(folds, by_fold, strict=True):
        inverse = np.linalg.inv(_remainder(rows, kept))
        squared = _remainder(rows, kept_twice)
        errors = inverse @ (ratings[fold] - rows @ fitted)
        squares = all_squares + (errors * (squared @ errors - 2 * (ratings[fold] - rows @ fitted_twice))).sum(0)
        dof = len(ratings) - kept.sum() - np.vdot(inverse, squared)  # that the training fit leaves
        missed[fold] = errors
        losses.append(squares / dof**2)
    return missed, np.array(losses)


def _by_inner_folds(
    basis: np.ndarray, kept: np.ndarray, coordinates: np.ndarray, ratings: np.ndarray, folds: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the same as `_by_generalised_validation`. A fit without two folds is an inner fold of both."""
    remainder = _remainder(basis, kept)
    residuals = ratings - basis @ (kept[:, None] * coordinates)

    def errors_without(stimuli: np.ndarray) -> np.ndarray:
        return np.linalg.solve(remainder[np.ix_(stimuli, stimuli)], residuals[stimuli])

    missed = np.empty(ratings.shape)
    for fold in folds:
        missed[fold] = errors_without(fold)
    losses = np.zeros((len(folds), ratings.shape[1]))
    for first, second in combinations(range(len(folds)), 2):
        squares = errors_without(np.concatenate([folds[first], folds[second]])) ** 2
        losses[second] += squares[: len(folds[first])].sum(0)
        losses[first] += squares[len(folds[first]) :].sum(0)
    return missed, losses
