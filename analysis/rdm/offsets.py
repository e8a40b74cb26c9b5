"""Raters' offsets in designs where each rater saw only some of the items.

A generous rater raises every item that they happened to see. So the offsets are estimated together with the items'
means, by least squares, and taken out before averaging. An item is a pair of stimuli, or a stimulus on a scale.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, cg

from analysis.rdm.answer_list import AnswerList

ROUNDING = 1e-9  # keeps the equations solvable where raters share no item, and moves no offset that they settle
MAX_DIRECT_RATERS = 200  # with more, the equations are solved by iteration, which forms no raters × raters matrix
TOLERANCE = 1e-11  # of that iteration


@dataclass(frozen=True)
class Pooled:
    """What raters say together about the items that any of them saw."""

    means: np.ndarray  # items; NaN where nobody answered
    offsets: np.ndarray  # raters
    counts: np.ndarray  # items: how many raters answered
    within_variance: float  # between raters of one item, without their offsets; NaN if too few items were shared


def pool_raters(answers: AnswerList, shown: Sequence[np.ndarray]) -> Pooled:
    """Average each item over its raters, without their offsets.

    Parameters
    ----------
    answers : AnswerList
    shown : one or two (n_answers,) arrays of int
        The stimulus, or the two stimuli, that each answer is about.

    Returns
    -------
    Pooled
        The means keep the level of the answers, since the offsets average to zero.
    """
    n_raters, n_items = answers.shape
    rater, value = answers.rater, answers.value
    all_counts = answers.counts()
    # From here on, only the items that have an answer are numbered.
    measured = np.flatnonzero(all_counts)
    item = np.searchsorted(measured, answers.item)
    counts = all_counts[measured]
    answers_per_rater = np.diff(answers.starts)

    def item_means(offsets: np.ndarray) -> np.ndarray:
        return np.bincount(item, value - offsets[rater]) / counts

    def residuals_with(offsets: np.ndarray) -> np.ndarray:
        return value - offsets[rater] - item_means(offsets)[item]

    saw = sparse.csr_array((1 / np.sqrt(counts[item]), item, answers.starts), (n_raters, len(measured)))

    def drawn_to(guesses: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """Return the offsets of least squares, where each also counts its guess as `trust` more answers."""
        excess = np.bincount(rater, residuals_with(guesses), n_raters)
        return guesses + _solve(answers_per_rater + trust, saw, excess)

    squared_error = (residuals_with(drawn_to(np.zeros(n_raters), np.full(n_raters, ROUNDING))) ** 2).sum()
    dof = len(answers) - len(measured) - (n_raters - _count_groups(rater, item, n_raters))
    within_variance = float(squared_error / dof) if dof > 0 else np.nan

    # Few shared items settle an offset poorly, and none do not settle it. A rater's own level then stands in.
    guesses, n_stimuli_seen = _guessed_offsets(answers, shown)
    noise_share = 1.0 if np.isnan(within_variance) else within_variance / max(value.var(), ROUNDING)
    offsets = drawn_to(guesses, noise_share * np.minimum(answers_per_rater, n_stimuli_seen) / 2 + ROUNDING)
    offsets -= offsets[rater].mean()
    means = np.full(n_items, np.nan)
    means[measured] = item_means(offsets)
    return Pooled(means, offsets, all_counts, within_variance)


def _solve(diagonal: np.ndarray, saw: sparse.csr_array, excess: np.ndarray) -> np.ndarray:
    """Solve `(diag(diagonal) - saw @ saw.T) @ x = excess`: the least squares, with the items' means eliminated."""
    n_raters = len(diagonal)
    if n_raters <= MAX_DIRECT_RATERS:
        return np.linalg.solve(np.diag(diagonal) - (saw @ saw.T).toarray(), excess)
    seen_by = saw.T
    overlap = LinearOperator((n_raters, n_raters), lambda x: diagonal * x - saw @ (seen_by @ x), dtype=float)
    solution, _ = cg(overlap, excess, rtol=TOLERANCE, M=sparse.diags_array(1 / diagonal))
    return solution


def _count_groups(rater: np.ndarray, item: np.ndarray, n_raters: int) -> int:
    """Count the groups of raters that no shared item links, by linking everyone who saw an item to one who did."""
    one_rater = np.empty(item.max() + 1, int)
    one_rater[item] = rater
    links = sparse.csr_array((np.ones(len(rater), bool), (rater, one_rater[item])), (n_raters, n_raters))
    return int(connected_components(links, directed=False)[0])


def _guessed_offsets(answers: AnswerList, shown: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each rater's answers lie above everyone's on the same stimuli, and how many stimuli they saw."""
    n_raters = answers.shape[0]
    n_stimuli = max(side.max() for side in shown) + 1
    totals = np.sum([np.bincount(side, answers.value, n_stimuli) for side in shown], axis=0)
    counts = np.sum([np.bincount(side, minlength=n_stimuli) for side in shown], axis=0)
    stimulus_means = totals / counts.clip(1)
    usual = np.mean([np.bincount(answers.rater, stimulus_means[side], n_raters) for side in shown], axis=0)
    guesses = (np.bincount(answers.rater, answers.value, n_raters) - usual) / np.diff(answers.starts).clip(1)
    flags = np.ones(len(answers), bool)
    seen = [sparse.csr_array((flags, (answers.rater, side)), (n_raters, n_stimuli)) for side in shown]
    return guesses, np.diff(reduce(add, seen).indptr)
