"""One RDM as a text table, with ids along the top and down the side."""

from pathlib import Path

import numpy as np
import pandas as pd

from analysis.errors import UserError, listing
from analysis.io.ids import is_total
from analysis.io.reading import Reading
from analysis.io.stimuli import bare_id
from analysis.io.tables import MISSING, read_grid, to_numbers
from analysis.rdm import RDMs


def read_square_table(path: Path, reading: Reading) -> RDMs:
    """Return the RDM in the table at `path`, labelled with the file's name. One triangle may be left empty."""
    header, body = _header_and_body(read_grid(path, encoding=reading.encoding))
    row_ids = [bare_id(row[0]) for row in body]
    column_ids = _column_ids(header, row_ids)
    if len(row_ids) < 2 or sorted(column_ids) != sorted(row_ids):
        unmatched = listing(sorted(set(row_ids) ^ set(column_ids))) or "an id"
        raise UserError(
            f"It is no labelled square: {unmatched} is not both a row and a column. "
            "Put the same ids in the first row and in the first column."
        )
    summaries = [name for name in row_ids if is_total(name)]
    if summaries:
        raise UserError(f"'{summaries[0]}' seems to sum up the others. Remove its row and its column.")
    square = _square(body, row_ids, column_ids)
    return reading.rdms(np.where(np.isnan(square), square.T, square), row_ids, [path.stem])


def _header_and_body(grid: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    """The header is the first row that fills more than one cell. Any above it are titles."""
    rows = [row for row in grid if len(row) > 1]
    for index, row in enumerate(rows):
        if sum(map(bool, row)) > 1:
            return row, rows[index + 1 :]
    return [], []


def _column_ids(header: list[str], row_ids: list[str]) -> list[str]:
    column_ids = [bare_id(cell) for cell in header if cell][-len(row_ids) :]  # the corner may hold a word
    spellings = {name.casefold(): name for name in row_ids}
    if len(spellings) < len(row_ids):  # letter case tells some ids apart
        return column_ids
    return [spellings.get(name.casefold(), name) for name in column_ids]  # a header may be in capitals


def _square(body: list[list[str]], row_ids: list[str], column_ids: list[str]) -> np.ndarray:
    """Return the cells as (n_stimuli, n_stimuli), with the columns in the order of the rows, and NaN where empty."""
    n_stimuli = len(row_ids)
    padding = [""] * n_stimuli
    cells = pd.Series([cell for row in body for cell in (row[1:] + padding)[:n_stimuli]])  # row after row
    numbers = to_numbers(cells)
    column_of_row = [column_ids.index(name) for name in row_ids]
    diagonal = cells[np.arange(n_stimuli) * n_stimuli + column_of_row]
    numbers[diagonal.index[diagonal.str.lower() == "inf"]] = np.inf  # as in Fisher's z of a correlation matrix
    faulty = numbers.isna() & ~cells.str.lower().isin({*MISSING, "-"})
    if faulty.any():
        index = int(faulty.argmax())
        row, column = divmod(index, n_stimuli)
        raise UserError(
            f"The cell of '{row_ids[row]}' and '{column_ids[column]}' is '{cells[index][:40]}', which is no plain "
            "number. Correct it, or leave it empty."
        )
    return numbers.to_numpy().reshape(n_stimuli, n_stimuli)[:, column_of_row]
