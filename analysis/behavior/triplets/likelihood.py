"""How well some coordinates explain triplet choices, and the coordinates that explain them best.

Of the pairs that a trial offers, each is kept with the probability softmax(-d), where d is the Euclidean distance.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import eigh

from analysis.behavior.triplets.choices import Choices
from analysis.compute.threads import one_blas_thread

MAX_ITERATIONS = 500
MIN_SQUARED_DISTANCE = 1e-8  # a distance has no gradient at 0
TINY = 1e-250  # keeps a logarithm finite where a trial step goes much too far
STARTING_SPREAD = 2.5  # the root mean square distance from the centre, about that of people's choices


class Likelihood:
    """The negative log likelihood of some choices. A repeated triplet counts once, with a weight.

    Parameters
    ----------
    choices : Choices
    trials : (n_trials,) array of bool, optional
        Those that count. By default, all do.
    """

    def __init__(self, choices: Choices, trials: np.ndarray | None = None) -> None:
        layout = choices.layout
        counted = slice(None) if trials is None else trials
        n_triplets, n_offered = layout.offered.shape
        n_pairs = len(layout.pairs)
        self.n_stimuli = len(choices.stimuli)
        self.first, self.second = np.ascontiguousarray(layout.pairs.T)  # each (n_pairs,)
        self.cells = self.first * self.n_stimuli + self.second  # of each pair, in a flattened square

        triplet_of_trial = layout.triplet_of_trial[counted]
        self.kept_pair = layout.offered[triplet_of_trial, choices.kept[counted]]  # (n_trials,)
        self.times_kept = np.bincount(self.kept_pair, minlength=n_pairs).astype(float)
        times_shown = np.bincount(triplet_of_trial, minlength=n_triplets)
        is_shown = times_shown > 0
        self.times_shown = times_shown[is_shown].astype(float)
        self.row_of_trial = (np.cumsum(is_shown) - 1)[triplet_of_trial]  # in `offers`

        offered = layout.offered[is_shown].ravel().astype(np.int32)
        row_starts = np.arange(0, len(offered) + 1, n_offered, dtype=np.int32)
        shape = (len(self.times_shown), n_pairs)
        self.offers = sparse.csr_array((np.ones(len(offered)), offered, row_starts), shape)  # triplets × pairs
        self.offered_in = self.offers.T  # pairs × triplets
        self.n_offered = n_offered

    def distances(self, coordinates: np.ndarray) -> np.ndarray:
        """Return (n_pairs,): the distance of each offered pair, from `coordinates` of stimuli × dimensions."""
        products = coordinates @ coordinates.T
        lengths = products.diagonal().copy()
        squares = lengths[self.first] + lengths[self.second] - 2 * products.take(self.cells)
        return np.sqrt(np.maximum(squares, MIN_SQUARED_DISTANCE))

    def trial_losses(self, coordinates: np.ndarray) -> np.ndarray:
        """Return (n_trials,): minus the log probability of each choice, given stimuli × dimensions."""
        distances = self.distances(coordinates)
        totals = self.offers @ np.exp(-distances) + TINY
        return distances[self.kept_pair] + np.log(totals)[self.row_of_trial]

    def loss_and_gradient(self, coordinates: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the sum of `trial_losses`, and its gradient in the shape of `coordinates`."""
        distances = self.distances(coordinates)
        closeness = np.exp(-distances)  # (n_pairs,)
        totals = self.offers @ closeness + TINY  # (n_triplets,)
        loss = self.times_kept @ distances + self.times_shown @ np.log(totals)
        times_expected = closeness * (self.offered_in @ (self.times_shown / totals))
        # A pair that was kept more often than expected pulls its two stimuli together.
        pulls = self._upper_triangle((self.times_kept - times_expected) / distances)
        total_pulls = pulls.sum(0) + pulls.sum(1)
        return float(loss), total_pulls[:, None] * coordinates - pulls @ coordinates - pulls.T @ coordinates

    def first_guess(self, n_dimensions: int) -> np.ndarray:
        """Return stimuli × dimensions: classical scaling of how much more often than chance each pair was kept."""
        upper = self._upper_triangle(self.times_kept - self.offered_in @ self.times_shown / self.n_offered)
        alike = upper + upper.T
        alike -= alike.mean(0)
        alike -= alike.mean(1, keepdims=True)
        values, vectors = eigh(alike, subset_by_index=(self.n_stimuli - n_dimensions, self.n_stimuli - 1))
        guess = (vectors * np.sqrt(values.clip(1e-6)))[:, ::-1]
        return guess * STARTING_SPREAD / np.sqrt((guess**2).sum(1).mean())

    def _upper_triangle(self, values: np.ndarray) -> np.ndarray:
        square = np.zeros(self.n_stimuli**2)
        square[self.cells] = values
        return square.reshape(self.n_stimuli, self.n_stimuli)


def best_coordinates(likelihood: Likelihood, start: np.ndarray, penalty: float, tolerance: float) -> np.ndarray:
    """Minimise the loss plus `penalty` times the sum of the squared coordinates.

    Parameters
    ----------
    likelihood : Likelihood
    start : (n_stimuli, n_dimensions) array
    penalty : float
    tolerance : float
        The search ends at a step that lowers the sum by less than this share.

    Returns
    -------
    (n_stimuli, n_dimensions) array
    """
    from scipy.optimize import minimize  # slow to import, and many studies never need it

    # The search's first step has length 1. In these units, that is about the uncertainty of a coordinate.
    unit = 1 / np.sqrt(2 * penalty + likelihood.times_shown.sum() / start.size)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        coordinates = flat.reshape(start.shape) * unit
        loss, gradient = likelihood.loss_and_gradient(coordinates)
        return loss + penalty * (coordinates**2).sum(), (gradient + 2 * penalty * coordinates).ravel() * unit

    # NumPy's and SciPy's threads would take turns at every step, and each set keeps the cores busy while it waits.
    with one_blas_thread():
        found = minimize(
            objective,
            start.ravel() / unit,
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": MAX_ITERATIONS, "ftol": tolerance, "maxcor": 5},
        )
    return found.x.reshape(start.shape) * unit
