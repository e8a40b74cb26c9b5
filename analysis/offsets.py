"""Raters' offsets in designs where each rater saw only some of the items.

A generous rater raises every item that they happened to see. So the offsets are estimated together with the items'
means, by least squares, and taken out before averaging. An item is a pair of stimuli, or a stimulus on a scale.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

ROUNDING = 1e-9  # keeps the equations solvable where raters share no item, and moves no offset that they settle


@dataclass(frozen=True)
class Pooled:
    """What raters say together about the items that any of them saw."""

    means: np.ndarray  # items; NaN where nobody answered
    offsets: np.ndarray  # raters
    counts: np.ndarray  # items: how many raters answered
    within_variance: float  # between raters of one item, without their offsets; NaN if too few items were shared


def is_uneven(values: np.ndarray) -> bool:
    """Say whether the raters who answered at all saw different items.

    Parameters
    ----------
    values : (n_raters, n_items) array
        NaN where there is no answer.
    """
    present = ~np.isnan(values)
    counts = present.sum(0)
    return bool(((counts > 0) & (counts < present.any(1).sum())).any())


def pool_raters(values: np.ndarray, stimuli_of_item: np.ndarray) -> Pooled:
    """Average each item over its raters, without their offsets.

    Parameters
    ----------
    values : (n_raters, n_items) array
        The answers, with NaN where a rater did not see an item.
    stimuli_of_item : (n_items, 1 or 2) array of int
        The stimuli that each item shows.

    Returns
    -------
    Pooled
        The means keep the level of the answers, since the offsets average to zero.
    """
    n_raters, n_items = values.shape
    rater, item = np.nonzero(~np.isnan(values))
    answers = values[rater, item]
    counts = np.bincount(item, minlength=n_items)
    answers_per_rater = np.bincount(rater, minlength=n_raters)

    def item_means(offsets: np.ndarray) -> np.ndarray:
        return np.bincount(item, answers - offsets[rater], n_items) / np.where(counts, counts, np.nan)

    # With the items' means eliminated, the offsets solve `overlap @ offsets = excess`.
    saw = sparse.csr_array((1 / np.sqrt(counts[item]), (rater, item)), values.shape)
    overlap = np.diag(answers_per_rater) - (saw @ saw.T).toarray()  # raters × raters
    excess = np.bincount(rater, answers - item_means(np.zeros(n_raters))[item], n_raters)
    offsets = np.linalg.solve(overlap + ROUNDING * np.eye(n_raters), excess)

    residuals = answers - offsets[rater] - item_means(offsets)[item]
    n_groups = connected_components(overlap < -ROUNDING, directed=False)[0]
    dof = len(answers) - np.count_nonzero(counts) - (n_raters - n_groups)
    within_variance = float(residuals @ residuals / dof) if dof > 0 else np.nan

    # Few shared items settle an offset poorly, and none do not settle it. A rater's own level then stands in.
    guesses, n_stimuli_seen = _guessed_offsets(answers, rater, stimuli_of_item[item], n_raters)
    noise_share = 1.0 if np.isnan(within_variance) else within_variance / max(answers.var(), ROUNDING)
    trust = noise_share * np.minimum(answers_per_rater, n_stimuli_seen) / 2 + ROUNDING
    offsets = np.linalg.solve(overlap + np.diag(trust), excess + trust * guesses)
    offsets -= offsets[rater].mean()
    return Pooled(item_means(offsets), offsets, counts, within_variance)


def _guessed_offsets(
    answers: np.ndarray, rater: np.ndarray, stimuli: np.ndarray, n_raters: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each rater's answers lie above everyone's on the same stimuli, and how many stimuli they saw."""
    per_answer = stimuli.shape[1]
    shown = stimuli.ravel()
    stimulus_means = np.bincount(shown, answers.repeat(per_answer)) / np.bincount(shown).clip(1)
    above = answers - stimulus_means[stimuli].mean(1)
    guesses = np.bincount(rater, above, n_raters) / np.bincount(rater, minlength=n_raters).clip(1)
    seen = sparse.csr_array((np.ones(len(shown)), (rater.repeat(per_answer), shown)), (n_raters, shown.max() + 1))
    return guesses, np.diff(seen.indptr)
