"""Refuse answers whose RDMs would not fit in memory: they have a value for every participant and pair of a set."""

from pathlib import Path

import pandas as pd

from analysis.errors import UserError
from analysis.rdm import pair_count

MOST_RDM_VALUES = 500_000_000  # 4 GB


def require_room(table: pd.DataFrame, stimulus_columns: list[str], path: Path, most: int = MOST_RDM_VALUES) -> None:
    keys = [name for name in ("set", "question") if name in table]
    parts = [rows for _, rows in table.groupby(keys)[["participant", *stimulus_columns]]] if keys else [table]
    values = sum(
        rows["participant"].nunique() * pair_count(pd.concat([rows[name] for name in stimulus_columns]).nunique())
        for rows in parts
    )
    if values > most:
        raise UserError(
            f"{path}: its RDMs would hold {values:,} values, one for each participant and pair of a set, and the "
            f"limit is {most:,}. Divide the stimuli into smaller sets with a `set` column."
        )
