"""Refuse a whole export where a function takes one of its sets or questions."""

import pandas as pd

from analysis.errors import UserError, listing


def require_one(table: pd.DataFrame, column: str) -> None:
    """Raise a `UserError` if the table has this column, and more than one value in it."""
    if column not in table or table[column].nunique() < 2:
        return
    raise UserError(
        f"The table holds more than one {column} ({listing(table[column].dropna().astype(str).unique())}), which "
        f'cannot share an RDM. Give the rows of one, as from `table.groupby("{column}")`.'
    )
