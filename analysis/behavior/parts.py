"""The parts of a table of answers that get RDMs of their own: its sets and its questions."""

import pandas as pd

from analysis.errors import UserError, listing
from analysis.io.rdm_files import ALL
from analysis.io.stimuli import natural_order


def by_set(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return the rows of each set, in the natural order of their names. A table without `set` is one set."""
    if "set" not in table:
        return {ALL: table} if len(table) else {}
    sets = {str(name): rows for name, rows in table.groupby("set")}
    return {name: sets[name] for name in sorted(sets, key=natural_order)}


def require_one(table: pd.DataFrame, column: str) -> None:
    """Raise a `UserError` if the table has this column, and more than one value in it."""
    if column not in table or table[column].nunique() < 2:
        return
    raise UserError(
        f"The table holds more than one {column} ({listing(table[column].dropna().astype(str).unique())}), which "
        f'cannot share an RDM. Give the rows of one, as from `table.groupby("{column}")`.'
    )
