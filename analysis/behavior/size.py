"""Refuse answers whose RDMs would not fit in memory: they have a value for every participant and pair of a set."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from analysis.errors import UserError
from analysis.rdm import pair_count

MAX_RDM_VALUES = 500_000_000  # 4 GB


def require_room(
    table: pd.DataFrame, stimulus_columns: Sequence[str], path: Path, max_values: int = MAX_RDM_VALUES
) -> None:
    """Raise a `UserError` if a table's RDMs would be too large.

    Parameters
    ----------
    table : DataFrame of shape (n_answers, n_columns)
        Has `participant`, and maybe `set` and `question`.
    stimulus_columns : sequence of str
        Its columns that hold stimulus ids.
    path : Path
        Its file, for the message.
    max_values : int
        The limit, over all sets and questions.
    """
    keys = [name for name in ("set", "question") if name in table]
    parts = [rows for _, rows in table.groupby(keys)[["participant", *stimulus_columns]]] if keys else [table]
    n_values = 0
    for rows in parts:
        n_stimuli = pd.concat([rows[name] for name in stimulus_columns]).nunique()
        n_values += rows["participant"].nunique() * pair_count(n_stimuli)
    if n_values > max_values:
        raise UserError(
            f"{path}: its RDMs would hold {n_values:,} values, one for each participant and pair of a set, and the "
            f"limit is {max_values:,}. Divide the stimuli into smaller sets with a `set` column."
        )
