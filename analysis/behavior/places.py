"""Where each answer stood, once several files or the columns of a wide table have become one long table."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.errors import UserError


@dataclass(frozen=True)
class Block:
    """The answers of one file, numbered from `first` on, line by line and then column by column.

    Attributes
    ----------
    file : Path
    first : int
    lines : ndarray of shape (n_rows,)
        The file's line of each row.
    headers : sequence of str
        Those of the columns that hold answers, in a wide table.
    """

    file: Path
    first: int
    lines: np.ndarray
    headers: Sequence[str] = ()

    @property
    def end(self) -> int:
        """The number after that of its last answer."""
        return self.first + len(self.lines) * max(1, len(self.headers))

    def place(self, number: int) -> str:
        """Return the file, line and column of the answer with this `number`."""
        row, column = divmod(number - self.first, max(1, len(self.headers)))
        place = f"{self.file}, line {self.lines[row]}"
        return f"{place}, column '{self.headers[column]}'" if self.headers else place


@dataclass(frozen=True)
class Places:
    """Turns the index of a table of answers into places. With no `blocks`, the index holds the lines of `path`."""

    path: Path
    blocks: Sequence[Block] = ()

    def of(self, number: int) -> str:
        """Return the place of the row that has this `number` in the index."""
        for block in self.blocks:
            if block.first <= number < block.end:
                return block.place(number)
        return f"{self.path}, line {number}"

    @contextmanager
    def in_messages(self) -> Iterator[None]:
        """Correct the errors of checks that take the index for lines, so that no check needs to know the layout."""
        try:
            yield
        except UserError as error:
            if not self.blocks:
                raise
            as_line = rf"(?:{re.escape(str(self.path))}, |(?<= of ))line (\d+)\b(?!, column ')"
            raise UserError(re.sub(as_line, lambda match: self.of(int(match[1])), str(error))) from error
