"""What some layers explain beyond every mix of some others.

Holding only the best of the others fixed would not do: a candidate that merely blends two of them would seem to add
something. So the control is the blend that fits the target best. What that leaves of the target has no positive
correlation with any of the others, nor with any blend of them.
"""

import numpy as np

from analysis.rdm import RDMs, Sets, mean_of_present
from analysis.stats.cells import overlaps
from analysis.stats.correlation import MIN_PAIRS, correlate_rows, standardize
from analysis.stats.fit import DrawSettings, Fit
from analysis.stats.partial import fit_partially

RIDGE = 1e-8  # lets layers be copies of each other
# No mix of RDMs holds quite all that its layers' features do. The trace that is left grows with the mix's fit, and
# many stimuli would make it significant. So a candidate is tested against this share of the mix's r, and not against 0.
MARGIN = 0.05


def fit_beyond_mix(target: Sets, candidates: RDMs, others: RDMs, settings: DrawSettings) -> tuple[Fit, float]:
    """Fit each candidate to a target, beyond the mixes of the other layers that fit the target best.

    The mixes are fitted to the very pairs that are tested, which can only take from the candidates.

    Parameters
    ----------
    target : RDMs, or a list with one for each set of stimuli
        The participants.
    candidates : RDMs of shape (n_candidates, n_pairs)
    others : RDMs of shape (n_others, n_pairs)
        A pair that one of them lacks is left out.
    settings : DrawSettings

    Returns
    -------
    fit : Fit
        The candidates' partial correlations. Its shuffles test whether they exceed `MARGIN` times `r_mix`.
    r_mix : float
        Pearson's r between the target and the better mix.
    """
    # Correlation distances add up as they are, and Euclidean ones once they are squared.
    mixes = RDMs([_best_mix(target, others, power) for power in (1, 2)], others.stimuli, ["plain", "squared"])
    fit, _ = fit_partially(target, candidates, [mixes], settings)
    by_set = [
        correlate_rows(people.mean().values, people.correct_models(of_set)[0].values)
        for people, of_set in overlaps(target, mixes)
    ]
    r_mix = float(np.fmax.reduce(mean_of_present(np.reshape(by_set, (-1, len(mixes))))))
    fit.shuffles[0] -= MARGIN * np.fmax(r_mix, 0)
    return fit, r_mix


def _raised(values: np.ndarray, power: int) -> np.ndarray:
    """Raise RDMs × pairs to a power. An RDM that has negative values is first lifted to 0."""
    return (values - np.fmin.reduce(values, axis=1, initial=0, keepdims=True)) ** power


def _best_mix(target: Sets, layers: RDMs, power: int) -> np.ndarray:
    """Return the RDM whose power is the sum of the layers' powers, with the non-negative weights that fit best."""
    from scipy.optimize import nnls  # slow to import, and many studies never need it

    raised = _raised(layers.values, power)  # layers × pairs
    raised /= np.fmax.reduce(raised, axis=1, initial=1e-300, keepdims=True)
    products = np.zeros((1 + len(layers), 1 + len(layers)))  # the target comes first
    for people, of_set in overlaps(target, RDMs(raised, layers.stimuli, layers.labels)):
        rows = np.vstack([_raised(people.mean().values, power), people.correct_models(of_set)[0].values])
        rows = rows[:, ~np.isnan(rows).any(axis=0)]
        if rows.shape[1] >= MIN_PAIRS:
            rows[0] = np.nan_to_num(standardize(rows[0]))
            rows -= rows.mean(axis=1, keepdims=True)
            products += rows @ rows.T / rows.shape[1]
    # Least squares needs only these products: their Cholesky factor stands in for the pairs.
    factor = np.linalg.cholesky(products[1:, 1:] + RIDGE * np.eye(len(layers)))
    weights, _ = nnls(factor.T, np.linalg.solve(factor, products[1:, 0]), maxiter=100 * len(layers))
    return (weights @ raised) ** (1 / power)
