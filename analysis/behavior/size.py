"""Refuse a set with too many stimuli. Its group RDM, and each model of it, have a value for every pair."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from analysis.errors import UserError
from analysis.rdm import pair_count

MAX_SET_STIMULI = 20_000  # one RDM of so many takes 1.6 GB
BYTES_PER_PAIR = 24  # the least that an analysis needs at its peak: three RDMs


def require_room(table: pd.DataFrame, stimulus_columns: Sequence[str], path: Path) -> None:
    """Raise a `UserError` if one set of a table has too many stimuli for an RDM, or for this machine's memory.

    Parameters
    ----------
    table : DataFrame of shape (n_answers, n_columns)
        May have `set` and `question`.
    stimulus_columns : sequence of str
        Its columns that hold stimulus ids.
    path : Path
        Its file, for the message.
    """
    memory = machine_memory()
    at_most = sum(table[name].nunique() for name in stimulus_columns)
    if at_most <= MAX_SET_STIMULI and BYTES_PER_PAIR * pair_count(at_most) <= memory:
        return
    keys = [name for name in ("set", "question") if name in table]
    parts = [rows for _, rows in table.groupby(keys)[list(stimulus_columns)]] if keys else [table]
    n_stimuli = max(pd.concat([rows[name] for name in stimulus_columns]).nunique() for rows in parts)
    if n_stimuli > MAX_SET_STIMULI:
        raise UserError(
            f"{path}: one set has {n_stimuli:,} stimuli, so its RDM would hold {pair_count(n_stimuli):,} pairs. The "
            f"limit is {MAX_SET_STIMULI:,} stimuli. Divide them into smaller sets with a `set` column."
        )
    needed = BYTES_PER_PAIR * pair_count(n_stimuli)
    if needed > memory:
        raise UserError(
            f"{path}: one set has {n_stimuli:,} stimuli, whose RDM takes at least {needed / 1e9:.1f} GB to analyse, "
            f"and this machine has {memory / 1e9:.1f} GB of memory. Divide them into smaller sets with a `set` "
            "column, or use a larger machine."
        )


def machine_memory() -> float:
    """Return the bytes of physical memory. Windows does not say here, but it raises a `MemoryError` in good time."""
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
