"""Tell a table's rows of data from the others: further headers, notes, and the rows that `keep` leaves out."""

import re
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.errors import UserError, listing, suggestion
from analysis.io.ids import id_key

MAX_NOTE_ROWS = 50
MIN_NOTE_WORDS = 3  # where no empty row sets the note apart
NOTE_START = re.compile(r"(notes?|sources?|legend|key)[:.](\s|$)|notes$|```$|[*#†] ?\w+ ", re.IGNORECASE)
UNIT = re.compile(r"|[-\N{EN DASH}]|\(.+\)|\[[^,]*[^\W\d][^,]*\]")  # a list such as [1, 2] is none
# What Qualtrics writes about each response, beside the answers.
QUALTRICS_COLUMNS = {
    *("startdate", "enddate", "status", "ipaddress", "progress", "duration_(in_seconds)", "finished", "recordeddate"),
    *("responseid", "recipientlastname", "recipientfirstname", "recipientemail", "externalreference"),
    *("locationlatitude", "locationlongitude", "distributionchannel", "userlanguage"),
}


def count_qualtrics_headers(table: pd.DataFrame) -> int:
    """Count the header rows among a `table`'s first rows: the questions' wording, and then their `ImportId`s."""
    if len(table) > 1 and table.iloc[1].str.startswith('{"ImportId"').any():
        return 2
    if "responseid" in table and len(table) and table["responseid"].iloc[0] == "Response ID":  # in a workbook
        return 1
    return 0


def has_row_of_units(table: pd.DataFrame) -> bool:
    """Say whether the first row of a `table` only has units such as `(ms)`, `[years]` or `-`, and lacks an id."""
    if len(table) < 2:
        return False
    cells = table.iloc[0].tolist()
    return "" in cells and all(UNIT.fullmatch(cell) for cell in cells)


def count_notes(table: pd.DataFrame) -> int:
    """Count the last rows of a `table` of text, indexed by line, that are notes under it.

    A note has more words than any cell above it, so that a stimulus whose other cells are empty stays a row.
    """
    tail = table.tail(MAX_NOTE_ROWS + 1)
    cells = tail.to_numpy()
    filled = cells != ""  # (n_rows, n_columns)
    is_alone = filled.sum(axis=1) == 1
    follows_gap = np.diff(tail.index, prepend=tail.index[:1]) > 1
    for start in range(1, len(tail)):
        column = int(filled[start].argmax())
        text = cells[start, column]
        is_below_gap = follows_gap[start] and not filled[start:].all(axis=1).any()  # a typed comma splits a note
        is_sentence = len(text.split()) >= MIN_NOTE_WORDS
        if is_alone[start:].all():
            could_be_note = follows_gap[start] or (is_sentence and table.shape[1] > 1) or NOTE_START.match(text)
        else:
            could_be_note = is_below_gap and is_sentence
        n_notes = len(tail) - start
        if could_be_note and _is_prose(text, table.iloc[:-n_notes, column]):
            return n_notes
    return 0


def _is_prose(text: str, above: pd.Series) -> bool:
    return bool(NOTE_START.match(text)) or len(text.split()) > max(1, *(len(cell.split()) for cell in above.unique()))


def kept_rows(table: pd.DataFrame, keep: Mapping[str, Collection[str]], path: Path) -> pd.DataFrame:
    """Return the rows that have one of the listed values in each of the columns of `keep`.

    Parameters
    ----------
    table : DataFrame of shape (n_rows, n_columns)
        As text. It has every column of `keep`.
    keep : mapping of str to collection of str
        Values match whatever their letter case and a final full stop, and whole numbers however they are written.
    path : Path
        The table's file, for messages.

    Returns
    -------
    DataFrame of shape (n_kept, n_columns)
    """
    if not keep:
        return table
    kept = np.ones(len(table), dtype=bool)
    for column, values in keep.items():
        keys = {cell: _value_key(cell) for cell in table[column].unique()}
        wanted = set(map(_value_key, values))
        others = [cell for cell, key in keys.items() if key not in wanted]
        for value in values:
            # A value may be absent, but one that is nearly another is a slip, which would lose rows without a word.
            is_slip = _value_key(value) not in keys.values() and get_close_matches(value, others, cutoff=0.8)
            if is_slip or len(others) == len(keys):
                raise UserError(
                    f"{path}: `keep` finds no row whose `{column}` is '{value}'. {suggestion(value, others)}"
                )
        kept &= ~table[column].isin(others).to_numpy()
    if not kept.any():
        raise UserError(f"{path}: no row has what `keep` asks of {listing(keep)} all at once. Ask for less.")
    return table if kept.all() else table[kept]


def _value_key(cell: str) -> str:
    return id_key(cell.removesuffix("."))
