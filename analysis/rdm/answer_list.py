"""A raters × items table that holds only the cells that were answered."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class AnswerList:
    """Who gave which value to which item, sorted by rater and then by item.

    An item is a pair of stimuli, or one stimulus. Unlike in a sparse matrix, a value of 0 is an answer too.

    Attributes
    ----------
    rater, item : (n_answers,) arrays of int
    value : (n_answers,) array
    shape : (int, int)
        The numbers of raters and of items, also of those without an answer.
    """

    rater: np.ndarray
    item: np.ndarray
    value: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def in_order(cls, rater: np.ndarray, item: np.ndarray, value: np.ndarray, shape: tuple[int, int]) -> "AnswerList":
        """List answers that come in any order. The arguments are the attributes."""
        order = np.argsort(rater.astype(np.int64) * shape[1] + item, kind="stable")
        return cls(rater[order], item[order], value[order], shape)

    @classmethod
    def averaged(cls, rater: np.ndarray, item: np.ndarray, value: np.ndarray, shape: tuple[int, int]) -> "AnswerList":
        """List answers as `in_order` does, with the mean of a rater's answers to the same item and without NaN."""
        given = ~np.isnan(value)
        cells, cell = np.unique((rater.astype(np.int64) * shape[1] + item)[given], return_inverse=True)
        means = np.bincount(cell, value[given]) / np.bincount(cell)
        rater_of_cell, item_of_cell = np.divmod(cells, shape[1])
        return cls(rater_of_cell, item_of_cell, means, shape)

    @classmethod
    def of_array(cls, values: np.ndarray) -> "AnswerList":
        """List the cells of a raters × items array that are not NaN."""
        rater, item = np.nonzero(~np.isnan(values))
        n_raters, n_items = values.shape
        return cls(rater, item, values[rater, item], (n_raters, n_items))

    @classmethod
    def joined(cls, parts: Sequence["AnswerList"]) -> "AnswerList":
        """Put the raters of several lists, which have the same items, one after the other."""
        first_raters = np.cumsum([0, *(part.shape[0] for part in parts)])
        return cls(
            rater=np.concatenate([part.rater + first for part, first in zip(parts, first_raters[:-1], strict=True)]),
            item=np.concatenate([part.item for part in parts]),
            value=np.concatenate([part.value for part in parts]),
            shape=(int(first_raters[-1]), parts[0].shape[1]),
        )

    def __len__(self) -> int:
        return len(self.value)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each rater's answers begin, and then where the last one's end."""
        return np.searchsorted(self.rater, np.arange(self.shape[0] + 1))

    def of_rater(self, row: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the items and the values of one rater."""
        span = slice(self.starts[row], self.starts[row + 1])
        return self.item[span], self.value[span]

    def of_raters(self, rows: Sequence[int] | np.ndarray | slice) -> "AnswerList":
        """Keep some raters, and number them in the order of `rows`."""
        if isinstance(rows, slice) and rows == slice(None):
            return self
        chosen = np.arange(self.shape[0])[rows if isinstance(rows, slice) else np.asarray(rows, np.intp)]
        lengths = np.diff(self.starts)[chosen]
        rater = np.arange(len(chosen)).repeat(lengths)
        moved_by = self.starts[chosen] - (lengths.cumsum() - lengths)  # for each of the chosen
        kept = np.arange(len(rater)) + moved_by[rater]
        return AnswerList(rater, self.item[kept], self.value[kept], (len(chosen), self.shape[1]))

    def with_items(self, item: np.ndarray, n_items: int) -> "AnswerList":
        """Give each answer another `item`, out of `n_items`. An answer whose item is negative is dropped."""
        kept = item >= 0
        return AnswerList.in_order(self.rater[kept], item[kept], self.value[kept], (self.shape[0], n_items))

    def counts(self) -> np.ndarray:
        """Return how many answers each item has."""
        return np.bincount(self.item, minlength=self.shape[1])

    def means(self) -> np.ndarray:
        """Return each item's mean value, or NaN where it has no answer."""
        counts = self.counts()
        return np.bincount(self.item, self.value, self.shape[1]) / np.where(counts, counts, np.nan)

    @property
    def n_answering(self) -> int:
        """The number of raters who have any answer."""
        return int(np.count_nonzero(np.diff(self.starts)))

    @property
    def is_uneven(self) -> bool:
        """Whether the raters who answered at all saw different items."""
        return bool(self.n_answering * np.count_nonzero(self.counts()) > len(self))

    def to_array(self) -> np.ndarray:
        """Return raters × items, with NaN for no answer."""
        values = np.full(self.shape, np.nan)
        values[self.rater, self.item] = self.value
        return values
