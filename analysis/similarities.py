"""Tell similarities from dissimilarities. Taken for the other, they reverse the sign of every result."""

import math

import numpy as np

from analysis.errors import UserError

MAX_JUDGED_STIMULI = 200  # more would only cost time
MIN_JUDGED_STIMULI = 4
CLEAR_DIAGONAL = 5  # in standard errors
ROUNDING = 0.03  # how far two decimals move the eigenvalues of a correlation matrix


def require_dissimilarities(squares: np.ndarray) -> None:
    """Refuse matrices that can be told to hold similarities.

    Negative values alone are no sign, since cross-validated and z-scored distances have them too.

    Parameters
    ----------
    squares : array of shape (n_rdms, n_stimuli, n_stimuli)
        Symmetric matrices with the diagonals that they came with: NaN where those were left empty, and zero where
        the matrices were condensed.
    """
    judged = judged_stimuli(squares.shape[1])
    squares = squares[:, judged, judged]
    if squares.size == 0 or squares.shape[1] < 2:
        return
    sign = _sign_on_diagonal(squares) or _sign_in_mean(np.ma.masked_invalid(squares).mean(axis=0))
    if sign:
        raise UserError(
            f"{sign}, so it seems that these are similarities. If they are, set `similarities` to true, which "
            "reverses them. If high values do mean unlike stimuli, set it to false."
        )


def judged_stimuli(n_stimuli: int) -> slice:
    """Return an even sample of `n_stimuli` indices, large enough to judge a matrix by."""
    return slice(None, None, max(1, math.ceil(n_stimuli / MAX_JUDGED_STIMULI)))


def to_dissimilarities(similarities: np.ndarray) -> np.ndarray:
    """Reverse similarities, so that none comes out negative.

    Parameters
    ----------
    similarities : array of shape (n_rdms, n_pairs)
        NaN marks a pair that was not measured.

    Returns
    -------
    array of shape (n_rdms, n_pairs)
        1 minus each value, or the largest value minus each where that is above 1.
    """
    return np.nanmax(similarities, initial=1) - similarities


def _sign_on_diagonal(squares: np.ndarray) -> str | None:
    """Nothing is more like a stimulus than itself. A diagonal of zeros may only be padding."""
    off_diagonal = ~np.eye(squares.shape[1], dtype=bool)
    for number, square in enumerate(squares, 1):
        diagonal = square.diagonal()
        pairs = square[off_diagonal & ~np.isnan(square)]
        diagonal = diagonal[~np.isnan(diagonal)]
        if not diagonal.any() or not len(pairs):
            continue
        is_largest = diagonal.min() >= pairs.max() and diagonal.min() > pairs.min()
        # A covariance or a confusion matrix has some pairs above the diagonal's lowest value.
        stands_out = np.median(diagonal) - pairs.mean() > CLEAR_DIAGONAL * pairs.std() / np.sqrt(len(diagonal))
        if is_largest or stands_out:
            which = f" of matrix {number}" if len(squares) > 1 else ""
            return f"The diagonal{which} holds the largest values"
    return None


def _sign_in_mean(mean: np.ma.MaskedArray) -> str | None:
    """Return what in the mean matrix, stimuli × stimuli, gives similarities away, if anything does."""
    n_stimuli = len(mean)
    pairs = mean[np.triu_indices(n_stimuli, 1)].compressed()
    if n_stimuli < MIN_JUDGED_STIMULI or len(pairs) < n_stimuli or np.ptp(pairs) <= 1e-9 * abs(pairs).max():
        return None
    square = mean.filled(pairs.mean())
    np.fill_diagonal(square, 0)
    # The six pairs of four stimuli are all negative in some noise too.
    if n_stimuli > MIN_JUDGED_STIMULI and pairs.max() <= 0 and _could_be_distances(-square):
        return "The values are distances with a minus sign"

    lead = _lead_of_similarity(square)
    # With ones on its diagonal, a matrix of correlations has no negative eigenvalue.
    eigenvalues = np.linalg.eigvalsh(square + np.eye(n_stimuli))
    could_be_correlations = eigenvalues[0] > -ROUNDING and abs(pairs).max() <= 1
    if lead > _clear_lead(pairs, n_stimuli) and (could_be_correlations or not _could_be_distances(square)):
        return "Stimuli that are alike in their other pairs have high values with each other"

    if not could_be_correlations or pairs.min() >= 0:
        return None
    # Correlations over fewer features than stimuli have eigenvalues of zero, which other values hit only by chance.
    has_low_rank = eigenvalues[1] < ROUNDING and lead > 1.25
    # An empty diagonal and values far below zero leave the user to say, unless the pattern is that of distances.
    has_empty_diagonal = np.ma.getmaskarray(mean).diagonal().all()
    is_in_doubt = pairs.min() < -pairs.max() / 3 and lead > 1 - 2 / n_stimuli
    if has_low_rank or (has_empty_diagonal and is_in_doubt):
        return "With ones on its diagonal, this is a matrix of correlations"
    return None


def _lead_of_similarity(square: np.ndarray) -> float:
    """Return the matrix's largest eigenvalue over its most negative one, once the stimuli's own levels are removed.

    Stimuli vary along a few main dimensions. Those are large positive eigenvalues of similarities and large negative
    ones of dissimilarities, at any scale and offset. The centring is that of Székely and Rizzo's unbiased distance
    covariance, which leaves the diagonal out.
    """
    n_stimuli = len(square)
    levels = square.sum(axis=1) / (n_stimuli - 2)
    centred = square - levels[:, None] - levels + levels.sum() / (n_stimuli - 1)
    np.fill_diagonal(centred, 0)
    eigenvalues = np.linalg.eigvalsh(centred)
    if eigenvalues[0] > -1e-9 * abs(square).max():  # the levels were all there was
        return 1.0
    return float(eigenvalues[-1] / -eigenvalues[0])


def _clear_lead(pairs: np.ndarray, n_stimuli: int) -> float:
    """Return the lead that noise passes about once in a thousand times. Measured RDMs lie well below 1."""
    if pairs.min() < 0:  # cross-validated distances have noise with dimensions of its own, of either sign
        return 2.5
    return max(1.5, 1 + 3.5 / np.sqrt(n_stimuli))


def _could_be_distances(square: np.ndarray) -> bool:
    """Euclidean distances, their squares and 1 - r all have no positive eigenvalue once they are centred."""
    centred = square - square.mean(axis=0) - square.mean(axis=1, keepdims=True) + square.mean()
    eigenvalues = np.linalg.eigvalsh(centred)
    return bool(eigenvalues[-1] < -ROUNDING * eigenvalues[0])
