"""Show every pair of a set that is too large for one screen, in few rounds."""

from collections.abc import Iterator, Sequence

import numpy as np

STIMULI_PER_ANCHOR = 10
MIN_ANCHORS = 2


def covering_rounds(earlier: Sequence[Sequence[int]], n_stimuli: int, max_stimuli: int) -> Iterator[list[int]]:
    """Yield rounds until every pair has been on the screen together.

    The choice is greedy and has no element of chance, so the rounds can be counted before a study starts.

    Parameters
    ----------
    earlier : sequence of sequences of int
        The stimuli of each round so far, as indices into the set.
    n_stimuli : int
        The size of the set.
    max_stimuli : int
        The size of the largest round, at least 3.

    Yields
    ------
    list of int
        The stimuli of the next round. It has at least one pair that no round before it had.
    """
    unmeasured = ~np.eye(n_stimuli, dtype=bool)  # (n_stimuli, n_stimuli)
    for shown in earlier:
        unmeasured[np.ix_(shown, shown)] = False
    missing = unmeasured.sum(axis=1)  # how many of each stimulus's pairs are unmeasured
    while missing.any():
        anchors = _anchors(unmeasured, missing, max(MIN_ANCHORS, max_stimuli // STIMULI_PER_ANCHOR))
        chosen = _fill_round(anchors, unmeasured, missing, max_stimuli)
        yield sorted(chosen)
        unmeasured[np.ix_(chosen, chosen)] = False
        missing[chosen] = unmeasured[chosen].sum(axis=1)


def _anchors(unmeasured: np.ndarray, missing: np.ndarray, count: int) -> list[int]:
    """Return stimuli whose distances to each other are known. They put a new round on the scale of the others."""
    eligible = missing < len(missing) - 1  # those that have been shown
    anchors: list[int] = []
    while len(anchors) < count and eligible.any():
        anchor = int(np.where(eligible, missing, -1).argmax())
        anchors.append(anchor)
        eligible &= ~unmeasured[anchor]
        eligible[anchor] = False
    return anchors


def _fill_round(anchors: list[int], unmeasured: np.ndarray, missing: np.ndarray, max_stimuli: int) -> list[int]:
    """Keep adding the stimulus that brings the most new pairs, and among equals the one that lacks the most."""
    chosen = list(anchors)
    new_pairs = unmeasured[chosen].sum(axis=0)  # (n_stimuli,)
    wanted = missing > 0
    wanted[chosen] = False
    while len(chosen) < max_stimuli and wanted.any():
        merit = new_pairs * len(missing) + missing
        best = int(np.where(wanted, merit, -1).argmax())
        chosen.append(best)
        new_pairs += unmeasured[best]
        wanted[best] = False
    return chosen
