"""The one reader of users' tables, and the one writer of ours."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
from bs4.dammit import UnicodeDammit

from analysis.errors import UserError, listing
from analysis.io.files import read_input

MOST_LINES_ABOVE_HEADER = 50
SEPARATORS = ",;\t|"
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Plain numbers are safe.
FORMULA = re.compile(r"'*(?![+-]\d+(?:\.\d+)?\Z)[=+\-@\t\r]")


def column_key(header: str) -> str:
    """Headers match whatever their letter case and spacing."""
    return re.sub(r"[\s_]+", "_", header.strip().casefold())


def read_table(path: Path, required: Sequence[str]) -> pd.DataFrame:
    """Read a table with every cell as text, its headers as `column_key`s, and line numbers as its index."""
    # Spreadsheets save UTF-16 with a BOM, UTF-8 or Windows-1252.
    text = UnicodeDammit(read_input(path), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise UserError(f"{path}: this is not a text table. Save it as CSV.")
    skipped, separator, headers = _find_header(path, text, required)
    if repeated := {name for name in headers if name and headers.count(name) > 1}:
        raise UserError(f"{path}, line {skipped + 1}: the column {listing(repeated)} comes twice. Remove one.")
    lines = io.StringIO(text, newline=None)
    list(islice(lines, skipped))
    try:
        # The header is read as a row, so that pandas refuses a longer row instead of shifting the columns.
        table = pd.read_csv(
            io.StringIO(lines.read()),
            sep=separator,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        detail = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + skipped), str(error).strip())
        raise UserError(
            f"{path}: {detail.rpartition('error: ')[2]}. Put quotes around cells that contain '{separator}'."
        ) from error
    table.index += skipped + 1
    table = table.set_axis(headers, axis=1).iloc[1:][[name for name in headers if name]].apply(_clean_cells)
    table = table[(table != "").any(axis=1)]
    if table.empty:
        raise UserError(f"{path}: the table has a header but no rows. Add them, or remove it from the study.")
    return table


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[int, str, list[str]]:
    """Return the first line that names all required columns: its index, its separator and its headers."""
    nearest: list[str] = []
    for index, line in enumerate(islice(io.StringIO(text, newline=None), MOST_LINES_ABOVE_HEADER)):
        for separator in SEPARATORS:
            cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
            headers = [column_key(cell) for cell in cells]
            if set(required) <= set(headers):
                return index, separator, headers
            nearest = max(nearest, [name for name in required if name in headers], key=len)
    missing = [name for name in required if name not in nearest]
    raise UserError(f"{path}: no column is called {listing(missing)}. The header needs {', '.join(required)}.")


def _clean_cells(cells: pd.Series) -> pd.Series:
    codes, distinct = pd.factorize(cells.fillna(""))
    stripped = (cell.strip() for cell in distinct.tolist())
    cleaned = [cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell for cell in stripped]
    return pd.Series(np.array(cleaned, dtype=object)[codes], cells.index, dtype=str)


def require_filled(table: pd.DataFrame, columns: Collection[str], path: Path) -> None:
    for column in columns:
        if (empty := table[column] == "").any():
            raise UserError(f"{path}, line {empty.idxmax()}: `{column}` is empty. Fill it in or remove the row.")


def to_numbers(cells: pd.Series) -> pd.Series:
    """Read numbers with a decimal point or comma. Any other cell becomes NaN."""
    codes, distinct = pd.factorize(cells)
    values = pd.to_numeric(pd.Series(distinct).str.replace(",", ".").str.replace("−", "-"), errors="coerce")
    return pd.Series(np.where(np.isfinite(values), values, np.nan)[codes], cells.index)


def number_column(table: pd.DataFrame, column: str, path: Path) -> pd.Series:
    values = to_numbers(table[column])
    if (faulty := values.isna()).any():
        line = faulty.idxmax()
        raise UserError(
            f"{path}, line {line}: `{column}` is '{table.at[line, column]!s}', which is no plain number. "
            "Correct it or remove the row."
        )
    return values


def as_spreadsheet_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and FORMULA.match(cell) else cell


def write_table(table: pd.DataFrame, target: Path | IO[str], header: bool = True) -> None:
    """Write UTF-8 CSV in which no cell can run as a spreadsheet formula. `read_table` undoes that."""
    safe = table.copy(deep=False)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        if risky := {cell: text for cell in table[column].unique() if (text := as_spreadsheet_text(cell)) is not cell}:
            safe[column] = table[column].replace(risky)
    safe.to_csv(target, index=False, header=header, lineterminator="\r\n")
