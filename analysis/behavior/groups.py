"""Propose groups of stimuli that share their labels, so that a pairwise task must go by finer differences."""

from itertools import combinations

import pandas as pd

from analysis.errors import UserError

FEWEST_IN_GROUP = 3


def propose_groups(
    labels: pd.DataFrame, count: int = 4, smallest: int = 15, largest: int = 20, clarity: pd.Series | None = None
) -> pd.DataFrame:
    """Propose groups that have no stimulus in common. Each is the largest that shares as many labels as possible.

    Parameters
    ----------
    labels : DataFrame of shape (n_stimuli, n_attributes)
        Indexed by stimulus id, with the most important attribute first.
    count : int
        The most groups.
    smallest, largest : int
        The fewest and the most stimuli in a group.
    clarity : Series, optional
        By stimulus id, such as the raters' agreement. A group that is too large keeps the stimuli with the highest.

    Returns
    -------
    DataFrame with a row for each stimulus in a group
        Has `stimulus, group, shared`, where `shared` lists the group's labels.
    """
    if not FEWEST_IN_GROUP <= smallest <= largest:
        raise UserError(f"A group cannot have {smallest} to {largest} stimuli. Give rising sizes, from 3 up.")
    if clarity is not None and len(clarity) and not clarity.index.isin(labels.index).any():
        raise UserError("`clarity` and `labels` have no stimulus in common. Index both by the same ids, as text.")
    left = labels.mask(labels == "")
    if clarity is not None:
        left = left.loc[clarity.reindex(left.index).sort_values(ascending=False, kind="stable").index]
    rows: list[tuple[str, int, str]] = []
    taken: list[dict[str, str]] = []
    while len(taken) < count and (found := _next_group(left, smallest, taken)):
        shared, members = found
        taken.append(shared)
        description = ", ".join(f"{name}: {label}" for name, label in shared.items())
        rows += [(stimulus, len(taken), description) for stimulus in sorted(members[:largest])]
        left = left.drop(members[:largest])
    return pd.DataFrame(rows, columns=["stimulus", "group", "shared"])


def _next_group(
    labels: pd.DataFrame, smallest: int, taken: list[dict[str, str]]
) -> tuple[dict[str, str], list[str]] | None:
    for size in range(labels.shape[1], 0, -1):
        for attributes in combinations(labels.columns, size):  # those that come last are dropped first
            cells = labels.dropna(subset=list(attributes)).groupby(list(attributes))
            large = [(dict(zip(attributes, map(str, key), strict=True)), rows) for key, rows in cells]
            large = [(shared, rows) for shared, rows in large if len(rows) >= smallest and shared not in taken]
            if large:
                shared, rows = max(large, key=lambda cell: len(cell[1]))
                return shared, rows.index.tolist()
    return None
