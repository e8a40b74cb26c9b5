"""Refuse a set with too many stimuli. Its group RDM, and each model of it, have a value for every pair."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from analysis.errors import UserError
from analysis.rdm import pair_count

MAX_SET_STIMULI = 20_000  # one RDM of so many takes 1.6 GB
MAX_RDM_VALUES = 500_000_000  # 4 GB


def require_room(table: pd.DataFrame, stimulus_columns: Sequence[str], path: Path) -> None:
    """Raise a `UserError` if one set of a table has too many stimuli for an RDM.

    Parameters
    ----------
    table : DataFrame of shape (n_answers, n_columns)
        May have `set` and `question`.
    stimulus_columns : sequence of str
        Its columns that hold stimulus ids.
    path : Path
        Its file, for the message.
    """
    if sum(table[name].nunique() for name in stimulus_columns) <= MAX_SET_STIMULI:
        return
    keys = [name for name in ("set", "question") if name in table]
    parts = [rows for _, rows in table.groupby(keys)[list(stimulus_columns)]] if keys else [table]
    n_stimuli = max(pd.concat([rows[name] for name in stimulus_columns]).nunique() for rows in parts)
    if n_stimuli > MAX_SET_STIMULI:
        raise UserError(
            f"{path}: one set has {n_stimuli:,} stimuli, so its RDM would hold {pair_count(n_stimuli):,} pairs. The "
            f"limit is {MAX_SET_STIMULI:,} stimuli. Divide them into smaller sets with a `set` column."
        )
