"""Means over what was measured."""

from collections.abc import Sequence

import numpy as np


def mean_of_present(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Average what is not NaN. Where nothing is, give NaN and no warning.

    Parameters
    ----------
    values : array
    axis : int

    Returns
    -------
    array
        Without that axis.
    """
    with np.errstate(invalid="ignore"):
        total = values.sum(axis)
        if not np.isnan(total).any():  # most RDMs are complete, and then one pass is enough
            return total / values.shape[axis]
        return np.nansum(values, axis) / (~np.isnan(values)).sum(axis)


class RunningMean:
    """The mean of the arrays that are added, cell by cell, of what is not NaN."""

    def __init__(self, *shape: int) -> None:
        self.total = np.zeros(shape)
        self.count = np.zeros(shape)

    def add(self, values: np.ndarray, rows: Sequence[int] | slice = slice(None)) -> None:
        """Add an array, which covers all of the mean's `rows` or only some."""
        present = ~np.isnan(values)
        self.total[rows] += np.where(present, values, 0)
        self.count[rows] += present

    def value(self) -> np.ndarray:
        """Return the mean so far, with NaN in a cell that has had no value."""
        return self.total / np.where(self.count, self.count, np.nan)
