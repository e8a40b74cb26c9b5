"""Propose groups of stimuli that share their labels, so that a pairwise task must go by finer differences."""

from itertools import combinations

import pandas as pd

from analysis.errors import UserError

MIN_GROUP_SIZE = 3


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
    if not MIN_GROUP_SIZE <= smallest <= largest:
        raise UserError(f"A group cannot have {smallest} to {largest} stimuli. Give rising sizes, from 3 up.")
    if clarity is not None and len(clarity) and not clarity.index.isin(labels.index).any():
        raise UserError("`clarity` and `labels` have no stimulus in common. Index both by the same ids, as text.")
    unused = labels.mask(labels == "")
    if clarity is not None:
        unused = unused.loc[clarity.reindex(unused.index).sort_values(ascending=False, kind="stable").index]
    rows: list[tuple[str, int, str]] = []
    taken: list[dict[str, str]] = []
    while len(taken) < count:
        found = _next_group(unused, smallest, taken)
        if not found:
            break
        shared, members = found
        taken.append(shared)
        description = ", ".join(f"{name}: {label}" for name, label in shared.items())
        rows += [(stimulus, len(taken), description) for stimulus in sorted(members[:largest])]
        unused = unused.drop(members[:largest])
    return pd.DataFrame(rows, columns=["stimulus", "group", "shared"])


def _next_group(
    labels: pd.DataFrame, smallest: int, taken: list[dict[str, str]]
) -> tuple[dict[str, str], list[str]] | None:
    """Return the shared labels and the members of the best group whose labels are not `taken`, if there is one."""
    for n_shared in range(labels.shape[1], 0, -1):
        for attributes in combinations(labels.columns, n_shared):  # those that come last are dropped first
            candidates = []
            for values, rows in labels.dropna(subset=list(attributes)).groupby(list(attributes)):
                shared = dict(zip(attributes, map(str, values), strict=True))
                if len(rows) >= smallest and shared not in taken:
                    candidates.append((shared, rows.index.tolist()))
            if candidates:
                return max(candidates, key=lambda candidate: len(candidate[1]))
    return None
