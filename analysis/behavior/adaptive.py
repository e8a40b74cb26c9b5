"""Choose the next arrangement by "lift the weakest" (Kriegeskorte & Mur 2012)."""

from collections.abc import Sequence

import numpy as np

from analysis.behavior.arrangement import Distances, combine_trials
from analysis.rdm import pair_count, to_square

ENOUGH_EVIDENCE = 0.5
UTILITY_RATE = 10
COST_EXPONENT = 1.5
FEWEST_STIMULI = 3


def lift_the_weakest(trials: Sequence[Distances], n_stimuli: int, most_stimuli: int) -> list[int] | None:
    """Return the stimuli to show next, or None once every pair has enough evidence."""
    pairs, distances = (np.concatenate(part) for part in zip(*trials, strict=True))
    evidence = np.bincount(pairs, distances**2, pair_count(n_stimuli))
    if evidence.min() >= ENOUGH_EVIDENCE:
        return None
    estimate = combine_trials(trials, n_stimuli)
    squared = to_square(np.nan_to_num(estimate, nan=float(np.nanmedian(estimate))), n_stimuli) ** 2
    headroom = to_square(np.exp(-UTILITY_RATE * evidence), n_stimuli)  # utility that a pair can still gain

    chosen = [int(side[evidence.argmin()]) for side in np.triu_indices(n_stimuli, 1)]
    best = 0.0
    while len(chosen) < min(n_stimuli, most_stimuli):
        candidates = np.setdiff1d(np.arange(n_stimuli), chosen)
        efficiency = _predicted_gains(squared, headroom, chosen, candidates) / (len(chosen) + 1) ** COST_EXPONENT
        if len(chosen) >= FEWEST_STIMULI and efficiency.max() <= best:
            break
        best = efficiency.max()
        chosen.append(int(candidates[efficiency.argmax()]))
    return chosen


def _predicted_gains(
    squared: np.ndarray, headroom: np.ndarray, chosen: list[int], candidates: np.ndarray
) -> np.ndarray:
    """Return the utility gained by showing `chosen` with each candidate, spread to fill the arena."""
    inner = tuple(np.array(chosen)[side] for side in np.triu_indices(len(chosen), 1))
    added = np.ix_(candidates, np.array(chosen))
    widest = np.maximum(squared[added].max(axis=1), max(squared[inner].max(), 1e-12))
    # Most candidates leave the widest distance as it is, and so share the gain of the chosen pairs.
    widths, width_of = np.unique(widest, return_inverse=True)
    inner_gain = -np.expm1(-UTILITY_RATE * squared[inner] / widths[:, None]) @ headroom[inner]
    added_gain = -np.expm1(-UTILITY_RATE * squared[added] / widest[:, None]) * headroom[added]
    return inner_gain[width_of] + added_gain.sum(axis=1)
