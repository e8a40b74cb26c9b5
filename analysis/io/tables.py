"""The one reader of users' tables, and the one writer of ours."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from analysis.errors import UserError, listing, suggestion
from analysis.io.column_hints import MissingColumnsError, as_setting, likely_columns
from analysis.io.ids import is_total
from analysis.io.table_files import Sheet, one_table, table_texts
from analysis.io.table_rows import count_notes, count_qualtrics_headers, has_row_of_units, kept_rows

MAX_LINES_ABOVE_HEADER = 50
MAX_COLUMNS = 25_000
MAX_CELLS = 200_000_000
MAX_GRID_CELLS = 26_000_000  # 5,000 stimuli square
MAX_HEADER_CHARACTERS = 2**20
SEPARATORS = ",;\t|"
MISSING = {"", "na", "n/a", "nan", "null", "#n/a"}  # as R, BIDS, pandas, databases and spreadsheets write it
# A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Plain numbers are safe.
FORMULA = re.compile(r"'*(?![+-]\d+(?:\.\d+)?\Z)[=+\-@\t\r]")


def column_key(header: str) -> str:
    """Headers match whatever their letter case and spacing."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", header).strip().casefold())


@dataclass(frozen=True)
class HeadedTable:
    """A table as `read_table` returns it, with what its header rows say of each column, by `column_key`."""

    table: pd.DataFrame
    spellings: dict[str, str]  # of the headers that `columns` did not rename
    wordings: dict[str, str]  # of the questions, which only Qualtrics gives


@dataclass(frozen=True)
class _Header:
    n_lines_above: int
    separator: str
    cells: list[str]

    @property
    def keys(self) -> list[str]:
        return [column_key(cell) for cell in self.cells]


def read_table(
    path: Path,
    required: Sequence[str],
    choose: Callable[[list[str]], Collection[str]] = set,
    *,
    encoding: str | None = None,
    sheet: Sheet = None,
    columns: Mapping[str, str] | None = None,
    keep: Mapping[str, Collection[str]] | None = None,
) -> pd.DataFrame:
    """Read a table with a header, without the titles above it and the notes under it.

    Parameters
    ----------
    path : Path
        The file: text, which may be zipped or gzipped, or a workbook.
    required : sequence of str
        The columns that it must have, as `column_key`s.
    choose : callable
        Picks the columns to keep from the file's headers, which saves time on a wide table.
    encoding : str, optional
        The value of the file's `encoding` key. None stands for UTF-8, in a file that has no such key.
    sheet : str or int, optional
        The sheet of a workbook or the file in a zip. By default, the only one that has the required columns.
    columns : mapping of str to str, optional
        The file's header for each of our names, or "" to pass over a column that has our name. None is for a file
        that has no `columns` key, so that no message advises one.
    keep : mapping of str to collection of str, optional
        The values that a row must have, by the file's header or by our name.

    Returns
    -------
    DataFrame of shape (n_rows, n_columns)
        Every cell is text, the headers are `column_key`s, and the index holds the line numbers.
    """
    wanted = keys_to_keep(keep or {}, columns or {})
    table = read_headed_table(path, required, choose, encoding=encoding, sheet=sheet, columns=columns).table
    require_columns_to_keep(table, wanted, path)
    return kept_rows(table, wanted, path)


def read_headed_table(
    path: Path,
    required: Sequence[str],
    choose: Callable[[list[str]], Collection[str]] = set,
    *,
    encoding: str | None = None,
    sheet: Sheet = None,
    columns: Mapping[str, str] | None = None,
    corner: str | None = None,
) -> HeadedTable:
    """Read a table whose headers are data too, such as the ids along the top of a wide one.

    Parameters
    ----------
    path, required, choose, encoding, sheet, columns
        As for `read_table`.
    corner : str, optional
        Our name for a first column that has no header, as R and pandas write their row names.

    Returns
    -------
    HeadedTable
    """
    theirs = {column_key(name): column_key(header) for name, header in (columns or {}).items()}
    needed = [key for key in dict.fromkeys([*(theirs.get(name, name) for name in required), *theirs.values()]) if key]

    def has_needed(text: str) -> bool:
        return set(needed) <= set(_find_header(text, needed, corner).keys)

    text = one_table(path, table_texts(path, encoding=encoding, sheet=sheet), has_needed)
    header = _find_header(text, needed, corner)
    keys = header.keys
    if len(keys) > MAX_COLUMNS or len(keys) * text.count("\n") > MAX_CELLS:
        raise UserError(
            f"{path}: the table is over the limit of {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. "
            "Remove the columns and rows that are not needed."
        )
    _check_header(path, header, required, columns)
    chosen = {*choose(list(filter(None, keys))), *needed}
    positions = [position for position, key in enumerate(keys) if key in chosen]
    table = _clean_rows(_parsed(path, text, header).iloc[:, positions])
    table.columns = pd.Index([keys[position] for position in positions])
    table.index += header.n_lines_above + 1

    n_headers = count_qualtrics_headers(table)
    wordings = dict(zip(table.columns, table.iloc[0], strict=True)) if n_headers else {}
    table = table.iloc[1:] if has_row_of_units(table) else table.iloc[n_headers:]
    if table.empty:
        raise UserError(f"{path}: the table has a header but no rows. Add them, or remove it from the study.")
    table = table.iloc[: len(table) - count_notes(table)]

    renamed = {name: table[key] for name, key in theirs.items() if key}
    table = table.drop(columns=[*theirs, *theirs.values()], errors="ignore")
    spellings = {key: _clean_cell(cell) for key, cell in zip(keys, header.cells, strict=True) if key in table}
    table = pd.concat([pd.DataFrame(renamed), table], axis=1) if renamed else table
    table.attrs["separator"] = header.separator
    return HeadedTable(table, spellings, wordings)


def keys_to_keep(keep: Mapping[str, Collection[str]], columns: Mapping[str, str]) -> dict[str, Collection[str]]:
    """Return `keep` by the names that its columns have once `columns` has renamed them."""
    ours = {column_key(header): column_key(name) for name, header in columns.items()}
    return {ours.get(column_key(column), column_key(column)): values for column, values in keep.items()}


def require_columns_to_keep(table: pd.DataFrame, keep: Collection[str], path: Path) -> None:
    """Refuse a `table`, which was read from `path`, if it lacks a column of `keep`."""
    for column in keep:
        if column not in table:
            raise UserError(f"{path}: `keep` names no column '{column}'. {suggestion(column, table.columns)}")


def _parsed(path: Path, text: str, header: _Header) -> pd.DataFrame:
    """Return the header and all rows under it, with each cell as it stands."""
    try:
        # The header is read as a row, so that pandas refuses a longer row instead of shifting the columns.
        table = pd.read_csv(
            io.BytesIO(text.split("\n", header.n_lines_above)[-1].encode()),
            sep=header.separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        raise UserError(f"{path}{_parsing_fault(str(error), header.n_lines_above, header.separator)}") from error
    if table.shape[1] != len(header.cells):
        line = header.n_lines_above + 1
        raise UserError(f"{path}, line {line}: the header runs on past its line. Put it on one, with its quotes.")
    return table


def read_grid(path: Path, *, encoding: str | None = None, sheet: Sheet = None) -> list[list[str]]:
    """Read a table with no named columns, such as a labelled matrix.

    Parameters
    ----------
    path : Path
        The file.
    encoding, sheet
        As for `read_table`.

    Returns
    -------
    list of list of str
        The cells of each row that is not empty.
    """
    text = one_table(path, table_texts(path, encoding=encoding, sheet=sheet))
    lines = _first_lines(text)
    counts = {mark: sum(len(_cells(line, mark)[1:]) for line in lines) for mark in SEPARATORS}
    counts[","] //= 3  # between other marks, each cell may have a decimal comma
    separator = max(SEPARATORS, key=lambda mark: counts[mark])
    if text.count(separator) + text.count("\n") > MAX_GRID_CELLS:
        raise UserError(f"{path}: the matrix is over the limit of {MAX_GRID_CELLS:,} cells. Save it as .npz.")
    reader = csv.reader(text.splitlines(keepends=True), delimiter=separator, skipinitialspace=True)
    rows = ([_clean_cell(cell) for cell in cells] for cells in reader)
    try:
        return [row for row in rows if any(row)]
    except csv.Error as error:
        raise UserError(f"{path}, line {reader.line_num}: {error}. Look for a quote that never closes.") from error


def _first_lines(text: str) -> list[str]:
    return text[:MAX_HEADER_CHARACTERS].split("\n")[:MAX_LINES_ABOVE_HEADER]


def _find_header(text: str, needed: Sequence[str], corner: str | None) -> _Header:
    """Return the first of the fullest lines that name the most of the needed columns."""
    candidates = [
        _Header(index, separator, _cells(line, separator))
        for index, line in enumerate(_first_lines(text))
        for separator in SEPARATORS
    ]

    def likeness_to_header(candidate: _Header) -> tuple[bool, int, int, bool]:
        cells = candidate.cells
        # The first cell does not count: a title fills it, and R and pandas leave it empty above their row names.
        n_filled = sum(map(bool, cells[1:]))
        # The headers of a wide table may be numbers, and it has several, unlike a title that repeats one of them.
        is_wide = corner is not None
        n_named = _count_named(cells, needed) if needed or not is_wide else 0
        return is_wide and n_filled > 0, n_named, n_filled, any(cells)

    header = max(candidates, key=likeness_to_header)
    if corner in needed and corner not in header.keys and any(header.cells) and not header.keys[0]:
        return _Header(header.n_lines_above, header.separator, [str(corner), *header.cells[1:]])
    return header


def _check_header(path: Path, header: _Header, required: Sequence[str], columns: Mapping[str, str] | None) -> None:
    keys = header.keys
    line = header.n_lines_above + 1
    if not any(keys):
        raise UserError(f"{path}: its first {MAX_LINES_ABOVE_HEADER} lines hold no header. Add one.")
    cells = [cell.strip() for cell in header.cells if cell.strip()]
    given = {column_key(name): cell for name, cell in (columns or {}).items()}
    for cell in given.values():
        if cell and column_key(cell) not in keys:
            raise UserError(f"{path}, line {line}: `columns` names no column '{cell}'. {suggestion(cell, cells)}")
    taken = set(map(column_key, given.values()))
    missing = [name for name in required if not given.get(name, name in keys and name not in taken)]
    if missing:
        message = (
            f"{path}: no column is called {listing(missing)}. The header needs {', '.join(required)}; "
            f"line {line} has {listing((cell[:40] for cell in cells), 12)}."
        )
        free = [cell for cell in cells if column_key(cell) not in {*taken, *required}]
        likely = likely_columns(missing, free) if columns is not None else {}
        if likely:
            message += f" This would probably work: {as_setting(given | likely)}"
        elif columns is not None:
            message += f" If it has another name, say so beside the path: {as_setting({missing[0]: 'its name'})}"
        raise MissingColumnsError(message, cells, [name for name in missing if name not in likely])
    repeated = [name for name, count in Counter(keys).items() if name and count > 1]
    if repeated:
        raise UserError(f"{path}, line {line}: the column {listing(repeated)} comes twice. Remove one.")


def _cells(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:  # a cell of over 128 KiB, which no header has
        return []


def _count_named(cells: list[str], required: Sequence[str]) -> int:
    """Where no column is required, any word counts, so that numbers cut at their decimal commas make no header."""
    if not required:
        return sum(cell[:1].isalpha() for cell in cells[1:])
    return len(set(required).intersection(map(column_key, set(cells))))


def _parsing_fault(error: str, skipped: int, separator: str) -> str:
    """Put pandas' message in a user's words, with the file's own line numbers."""
    too_long = re.search(r"Expected (?P<expected>\d+) fields in line (?P<line>\d+), saw (?P<found>\d+)", error)
    if too_long:
        return (
            f", line {int(too_long['line']) + skipped}: it has {too_long['found']} cells, and the header "
            f"{too_long['expected']}. Put quotes around cells that contain {separator!r}."
        )
    open_quote = re.search(r"string starting at row (?P<row>\d+)", error)
    if open_quote:
        line = int(open_quote["row"]) + skipped + 1
        return f", line {line}: a quote opens here and never closes. Close or remove it."
    return f": it cannot be read as a table ({error.strip()}). Save it again as CSV."


def _clean_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows below the header, less empty ones and the header's copies in files that were joined."""
    # Each distinct cell is cleaned only once.
    codes, distinct = pd.factorize(table.to_numpy().ravel("F"))
    cleaned = np.array([_clean_cell(cell) for cell in distinct.tolist()], dtype=object)
    codes = codes.reshape(table.shape, order="F")  # (n_rows, n_columns), as indices into `cleaned`
    kept = (cleaned != "")[codes].any(axis=1)
    if table.shape[1] > 1:
        kept &= (codes != codes[0]).any(axis=1)
    else:  # in a table of one column, a copy of the header may as well be an id
        kept &= table.index > 0
    return pd.DataFrame(cleaned[codes[kept]], table.index[kept], dtype=str)


def _clean_cell(cell: str) -> str:
    cell = unicodedata.normalize("NFC", cell.strip())  # macOS stores accents apart from their letters
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def label_key(label: str) -> str:
    """Labels are the same whatever their letter case, their spacing and a full stop at the end."""
    words = " ".join(unicodedata.normalize("NFKC", label).casefold().split())
    return words.removesuffix(".") or words


def to_labels(cells: pd.Series) -> pd.Series:
    """Give labels such as `Female` and `female.` their commonest spelling, so that they make one category."""
    usual: dict[str, str] = {}
    spellings = {cell: usual.setdefault(label_key(cell), cell) for cell in cells.value_counts().index}
    return cells if len(usual) == len(spellings) else cells.map(spellings)


def is_missing(cells: pd.Series, marks: Collection[str] = MISSING) -> pd.Series:
    """Say which of a column's cells hold no value.

    Parameters
    ----------
    cells : Series of str, of shape (n_rows,)
        The column.
    marks : collection of str
        What stands for no value, in lower case. Cells match in any case. An empty cell always does.

    Returns
    -------
    Series of bool, of shape (n_rows,)
    """
    distinct = set(cells.unique())
    missing = {cell for cell in distinct if not cell or cell.lower() in marks}
    if any(re.fullmatch("[A-Z]{2}", cell) for cell in distinct - missing):
        missing.discard("NA")  # among codes such as EU and AS, NA is one too
    return cells.isin(missing)


def require_filled(table: pd.DataFrame, columns: Collection[str], path: Path) -> None:
    """Refuse an empty cell in these `columns` of a table that `read_table` read from `path`."""
    for column in columns:
        empty = table[column] == ""
        if empty.any():
            line = empty.idxmax()
            totals = [cell for cell in table[empty].iloc[0] if isinstance(cell, str) and is_total(cell)]
            if totals:
                raise UserError(f"{path}, line {line}: '{totals[0]}' seems to sum up the others. Remove the row.")
            raise UserError(f"{path}, line {line}: `{column}` is empty. Fill it in or remove the row.")


def to_numbers(cells: pd.Series) -> pd.Series:
    """Read numbers with a decimal point or comma, and maybe grouped thousands. Any other cell becomes NaN."""
    codes, distinct = pd.factorize(cells)
    texts = pd.Series(distinct, dtype=str)
    values = pd.to_numeric(texts, errors="coerce")
    if values.isna().any():
        values = pd.to_numeric(_with_decimal_points(texts, cells.attrs.get("separator")), errors="coerce")
    return pd.Series(np.where(np.isfinite(values), values, np.nan)[codes], cells.index)


def _with_decimal_points(texts: pd.Series, separator: str | None) -> pd.Series:
    """The column's other numbers, or else semicolons between the cells, say whether 1,234 has decimals."""
    texts = texts.str.normalize("NFKC").str.replace("−", "-")
    in_doubt = texts.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
    has_decimal_commas = _shows_decimal_mark(texts[~in_doubt], mark=",", other=".")
    has_decimal_points = _shows_decimal_mark(texts[~in_doubt], mark=".", other=",")
    if has_decimal_commas == has_decimal_points:  # both or neither, so the numbers do not settle it
        has_comma = texts.str.contains(",")
        has_decimal_commas = separator == ";" and not has_decimal_points and bool(has_comma.any())
        if not has_decimal_commas:
            texts = texts.mask(in_doubt & has_comma, "")
    marks = " '." if has_decimal_commas else " ',"  # those that may group thousands
    grouped = texts.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+(?:[.,]\d+)?")
    without_groups = texts.str.replace(rf"[{marks}](?=\d{{3}}(?!\d))", "", regex=True)
    return texts.mask(grouped, without_groups).str.replace(",", ".")


def _shows_decimal_mark(texts: pd.Series, mark: str, other: str) -> bool:
    """Say whether any number has `mark` before its decimals. The `other` mark may group its thousands."""
    return bool(texts.str.fullmatch(rf"[+-]?[\d {other}']*[{mark}]\d+(?:[eE][+-]?\d+)?").any())


def number_column(table: pd.DataFrame, column: str, path: Path) -> pd.Series:
    """Return a `column` of a table that `read_table` read from `path` as numbers, and refuse any other cell."""
    values = to_numbers(table[column])
    faulty = values.isna()
    if faulty.any():
        line = faulty.idxmax()
        cell = str(table.at[line, column])
        fault = (
            "where the comma may mark decimals or thousands. Write it with a decimal point, or with no comma"
            if re.fullmatch(r"[+-]?\d+,\d{3}", cell)
            else "which is no plain number. Correct it or remove the row"
        )
        raise UserError(f"{path}, line {line}: `{column}` is '{cell[:80]}', {fault}.")
    return values


def as_spreadsheet_text(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _looks_like_formula(cell) else cell


def _looks_like_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(FORMULA.match(cell))


def write_table(table: pd.DataFrame, target: Path | IO[str], header: bool = True) -> None:
    """Write UTF-8 CSV in which no cell can run as a spreadsheet formula. `read_table` undoes that."""
    safe = table.copy(deep=False)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        risky = {cell: as_spreadsheet_text(cell) for cell in table[column].unique() if _looks_like_formula(cell)}
        if risky:
            safe[column] = table[column].replace(risky)
    safe.to_csv(target, index=False, header=header, lineterminator="\r\n")
