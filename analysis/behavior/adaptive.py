"""Choose the next arrangement by "lift the weakest" (Kriegeskorte & Mur 2012)."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from analysis.behavior.arrangement import Distances, combine_trials, trial_distances
from analysis.rdm import pair_count, to_square

ENOUGH_EVIDENCE = 0.5
UTILITY_RATE = 10
COST_EXPONENT = 1.5
MIN_STIMULI = 3
# In arena diameters:
UNMOVED_DISTANCE = 0.1  # a pair that stays this close has gained nothing
CRAMPED_WIDTH = 0.5  # a round this narrow was not spread out


class Round(NamedTuple):
    """One arrangement of some of a set's stimuli."""

    shown: list[int]  # indices into the set
    positions: np.ndarray  # (n_shown, 2), in the unit circle


def refining_round(rounds: Sequence[Round], n_stimuli: int, max_stimuli: int) -> list[int] | None:
    """Lift the weakest pair, without asking again for what a worker has declined to give.

    The method expects a worker to spread each round over the whole arena. Someone who keeps the same distances would
    get the same few stimuli for ever. So no subset comes twice, a pair that stayed together when it was the weakest is
    left alone, and a round that was not spread out is followed by rounds of twice its size. When even the
    largest rounds end in a heap, twice running, the set is over.

    Parameters
    ----------
    rounds : sequence of Round
        The worker's rounds of this set so far.
    n_stimuli : int
        The size of the set.
    max_stimuli : int
        The size of the largest round.

    Returns
    -------
    list of int or None
        The stimuli to show next, or None if no round would add anything.
    """
    trials = _distances(rounds, n_stimuli)
    settled, largest_cramped = _review(rounds, trials, n_stimuli)
    largest = min(max_stimuli, n_stimuli - 1)  # the whole set has been shown, if it fits
    in_heaps = all(distances.max() < UNMOVED_DISTANCE for _, distances in trials[-2:])
    were_largest = all(len(shown) >= largest for shown, _ in rounds[-2:])
    if largest_cramped >= largest and were_largest and in_heaps:
        return None
    return lift_the_weakest(
        trials,
        n_stimuli,
        max_stimuli,
        min_stimuli=max(MIN_STIMULI, min(2 * largest_cramped, largest)),
        settled=settled,
        barred=[frozenset(shown) for shown, _ in rounds],
    )


def _review(rounds: Sequence[Round], trials: Sequence[Distances], n_stimuli: int) -> tuple[np.ndarray, int]:
    """Return which pairs stayed together as the weakest of a round, and the largest round that was not spread out."""
    evidence = np.zeros(pair_count(n_stimuli))
    measured = np.zeros(pair_count(n_stimuli), bool)
    settled = np.zeros(pair_count(n_stimuli), bool)
    largest_cramped = 0
    for (shown, _), (pairs, distances) in zip(rounds, trials, strict=True):
        if measured[pairs].all():  # otherwise the round's purpose was its new pairs
            weakest = np.where(settled[pairs], np.inf, evidence[pairs]).argmin()
            if distances[weakest] < UNMOVED_DISTANCE:
                settled[pairs[weakest]] = True
            if distances.max() < CRAMPED_WIDTH:
                largest_cramped = max(largest_cramped, len(shown))
        evidence[pairs] += distances**2
        measured[pairs] = True
    return settled, largest_cramped


def finished_share(rounds: Sequence[Round], n_stimuli: int) -> float:
    """Return the share of a set's pairs that have enough evidence.

    Parameters
    ----------
    rounds : sequence of Round
        The worker's rounds of this set so far.
    n_stimuli : int
        The size of the set.

    Returns
    -------
    float
        From 0 to 1.
    """
    return float(np.mean(_evidence(_distances(rounds, n_stimuli), n_stimuli) >= ENOUGH_EVIDENCE))


def _distances(rounds: Sequence[Round], n_stimuli: int) -> list[Distances]:
    return [trial_distances(np.array(shown), positions, n_stimuli) for shown, positions in rounds]


def _evidence(trials: Sequence[Distances], n_stimuli: int) -> np.ndarray:
    """Return (n_pairs,): the sum of each pair's squared distances on the screen."""
    pairs, distances = (np.concatenate(part) for part in zip(*trials, strict=True))
    return np.bincount(pairs, distances**2, pair_count(n_stimuli))


def lift_the_weakest(
    trials: Sequence[Distances],
    n_stimuli: int,
    max_stimuli: int,
    *,
    min_stimuli: int = MIN_STIMULI,
    settled: np.ndarray | None = None,
    barred: Collection[frozenset[int]] = (),
) -> list[int] | None:
    """Start from the pair with least evidence, and add stimuli while the gain for the time that they take rises.

    Parameters
    ----------
    trials : sequence of Distances
        The pairs and distances of each arrangement so far.
    n_stimuli : int
        The size of the set.
    max_stimuli, min_stimuli : int
        The limits on the size of the result.
    settled : ndarray of bool, shape (n_pairs,), optional
        Pairs that need no more evidence, whatever they have.
    barred : collection of frozenset of int
        Subsets that must not be chosen.

    Returns
    -------
    list of int or None
        The stimuli to show next. None once every pair has enough evidence, or if only barred subsets are left.
    """
    evidence = _evidence(trials, n_stimuli)
    if settled is not None:
        evidence[settled] = np.inf
    if evidence.min() >= ENOUGH_EVIDENCE:
        return None
    estimate = combine_trials(trials, n_stimuli)
    squared = to_square(np.nan_to_num(estimate, nan=float(np.nanmedian(estimate))), n_stimuli) ** 2
    # Like `squared`, this is (n_stimuli, n_stimuli).
    headroom = to_square(np.exp(-UTILITY_RATE * evidence), n_stimuli)  # utility that a pair can still gain

    # The two stimuli of the weakest pair.
    chosen = [int(side[evidence.argmin()]) for side in np.triu_indices(n_stimuli, 1)]
    best = 0.0
    while len(chosen) < max_stimuli:
        candidates = _candidates(chosen, n_stimuli, barred)
        if not len(candidates):
            break
        efficiency = _predicted_gains(squared, headroom, chosen, candidates) / (len(chosen) + 1) ** COST_EXPONENT
        if len(chosen) >= min_stimuli and efficiency.max() <= best:
            break
        best = efficiency.max()
        chosen.append(int(candidates[efficiency.argmax()]))
    return chosen if len(chosen) >= min_stimuli else None


def _candidates(chosen: list[int], n_stimuli: int, barred: Collection[frozenset[int]]) -> np.ndarray:
    """Return the stimuli that may join `chosen`: all others, but for those that would complete a barred subset."""
    allowed = np.ones(n_stimuli, bool)
    allowed[chosen] = False
    for subset in barred:
        if len(subset) == len(chosen) + 1 and subset.issuperset(chosen):
            allowed[list(subset)] = False
    return np.flatnonzero(allowed)


def _predicted_gains(
    squared: np.ndarray, headroom: np.ndarray, chosen: list[int], candidates: np.ndarray
) -> np.ndarray:
    """Return the utility gained by showing `chosen` with each candidate, spread to fill the arena."""
    inner = tuple(np.array(chosen)[side] for side in np.triu_indices(len(chosen), 1))  # selects (n_chosen_pairs,)
    added = np.ix_(candidates, np.array(chosen))  # selects (n_candidates, n_chosen)
    widest = np.maximum(squared[added].max(axis=1), max(squared[inner].max(), 1e-12))  # (n_candidates,)
    # Most candidates leave the widest distance as it is, and so share the gain of the chosen pairs.
    widths, width_of = np.unique(widest, return_inverse=True)
    inner_gain = -np.expm1(-UTILITY_RATE * squared[inner] / widths[:, None]) @ headroom[inner]  # (n_widths,)
    added_gain = -np.expm1(-UTILITY_RATE * squared[added] / widest[:, None]) * headroom[added]
    return inner_gain[width_of] + added_gain.sum(axis=1)
