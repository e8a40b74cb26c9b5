"""Choose the stimuli on which an experiment tells two models apart soonest.

Suppose that people follow one model, with noise. Within a group of stimuli, the lead of its r over the other's grows,
against its error, with the root of variance × (1 − r), where the variance is that of the true model's dissimilarities
and r is that between the two models. So the workers needed fall with this product. Either model may be the true one,
and the smaller variance counts.
"""

import numpy as np
import pandas as pd

from analysis.compute.seeds import generator
from analysis.errors import UserError
from analysis.rdm import RDMs, pair_count, to_square
from analysis.stats.correlation import correlate_rows, standardize

MIN_SIZE = 4
N_STARTS = 8
MIN_GAIN = 1e-9


def check_sizes(smallest: int, largest: int) -> None:
    """Refuse the `smallest` and `largest` size of a group, if no group can have them."""
    if not MIN_SIZE <= smallest <= largest:
        raise UserError(f"A group cannot have {smallest} to {largest} stimuli. Give rising sizes, from {MIN_SIZE} up.")


def disagreeing_groups(
    first: RDMs, second: RDMs, *, count: int = 1, smallest: int = 15, largest: int = 20, seed: int = 0
) -> pd.DataFrame:
    """Propose groups of stimuli, with none in common, within which two models' RDMs differ most.

    Parameters
    ----------
    first, second : RDMs of shape (1, n_pairs)
        The two models, whose stimuli are matched by id. Stimuli that lack a dissimilarity are passed over.
    count : int
        The most groups. The first is the best, and each later one is the best of the stimuli that are left.
    smallest, largest : int
        A group has `largest` stimuli while there are enough, and at least `smallest`.
    seed : int
        Fixes the groups that the search starts from.

    Returns
    -------
    DataFrame with a row for each stimulus in a group
        Has `stimulus`, `group`, and the correlation between the two models within the group (`r`) and over all
        stimuli (`r_all`). `gain` is how many times fewer workers the group should need than a typical one of its size.
    """
    check_sizes(smallest, largest)
    stimuli, squares = _complete(first, second)
    if len(stimuli) < smallest:
        raise UserError(f"The two models share {len(stimuli)} stimuli, and a group needs {smallest}. Lower its size.")
    r_all = _correlation(squares)
    if not r_all < 1 - 1e-6:
        raise UserError("The two models have the same RDM, or one is constant, so no stimuli can tell them apart.")
    rng = generator(seed, "disagreement")
    free = np.arange(len(stimuli))
    rows = []
    for group in range(1, count + 1):
        size = min(largest, len(free))
        if size < smallest:
            break
        found = [_improved(squares, free, rng.choice(free, size, replace=False)) for _ in range(N_STARTS)]
        members = np.sort(max(found, key=lambda members: _score_of(squares, members)))
        typical = np.median([_score_of(squares, rng.choice(len(stimuli), size, replace=False)) for _ in range(99)])
        gain = _score_of(squares, members) / max(typical, MIN_GAIN)
        r = _correlation(squares[:, members[:, None], members])
        rows += [(stimuli[member], group, r, r_all, gain) for member in members]
        free = np.setdiff1d(free, members)
    return pd.DataFrame(rows, columns=["stimulus", "group", "r", "r_all", "gain"])


def _complete(first: RDMs, second: RDMs) -> tuple[list[str], np.ndarray]:
    """Return stimuli whose pairs both models have, and the standardised RDMs as 2 × stimuli × stimuli."""
    stimuli = sorted(set(first.stimuli) & set(second.stimuli))
    values = np.vstack([first.over(stimuli).values, second.over(stimuli).values])
    lacking = np.nan_to_num(to_square(np.isnan(values).any(axis=0).astype(float), len(stimuli))) > 0
    kept = np.ones(len(stimuli), bool)
    n_lacking = lacking.sum(axis=1)
    while n_lacking[kept].any():
        worst = np.argmax(n_lacking * kept)
        kept[worst] = False
        n_lacking -= lacking[worst]
    squares = np.array([to_square(rdm, len(stimuli)) for rdm in standardize(values)])
    return np.array(stimuli)[kept].tolist(), squares[:, kept][:, :, kept]


def _correlation(squares: np.ndarray) -> float:
    upper = np.triu_indices(squares.shape[1], 1)
    return float(correlate_rows(squares[0][upper], squares[1][upper]))


def _moments(values: np.ndarray) -> np.ndarray:
    """Turn the two models' values, 2 × …, into the five terms whose sums give variances and covariance."""
    one, other = values
    return np.array([one, other, one**2, other**2, one * other])


def _score(sums: np.ndarray, size: int) -> np.ndarray:
    """Return variance × (1 − r) from 5 × … sums of `_moments` over the pairs of a group of this size."""
    one, other, one_squared, other_squared, product = sums / pair_count(size)
    variances = np.array([one_squared - one**2, other_squared - other**2]).clip(MIN_GAIN**2)
    r = (product - one * other) / np.sqrt(variances.prod(axis=0))
    return variances.min(axis=0) * (1 - r.clip(-1, 1))


def _score_of(squares: np.ndarray, members: np.ndarray) -> float:
    within = _moments(squares[:, members[:, None], members])  # 5 × members × members
    return float(_score(within.sum(axis=(1, 2)) / 2, len(members)))


def _improved(squares: np.ndarray, free: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Make the best swap of a member for another of the `free` stimuli, until none raises the score."""
    members = members.copy()
    while len(members) < len(free):
        outsiders = np.setdiff1d(free, members)
        of_member = _moments(squares[:, members[:, None], members]).sum(axis=2)  # 5 × members
        across = _moments(squares[:, members[:, None], outsiders])  # 5 × members × outsiders
        now = of_member.sum(axis=1) / 2
        lost = of_member[:, :, None]
        won = across.sum(axis=1, keepdims=True) - across
        scores = _score(now[:, None, None] - lost + won, len(members))  # members × outsiders
        leaving, joining = np.unravel_index(scores.argmax(), scores.shape)
        if scores[leaving, joining] <= _score(now, len(members)) + MIN_GAIN:
            break
        members[leaving] = outsiders[joining]
    return members
