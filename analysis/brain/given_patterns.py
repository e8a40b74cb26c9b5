"""Patterns from the arrays that a user gives to a function, with their runs and residuals."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from analysis.brain.patterns import Patterns, Rows, gather_patterns
from analysis.errors import UserError


def patterns_of_arrays(
    values: np.ndarray,
    ids: Sequence[str],
    *,
    runs: ArrayLike | None = None,
    distance: str = "correlation",
    noise: str = "none",
    residuals: Sequence[ArrayLike] | np.ndarray | None = None,
) -> Patterns:
    """Check a user's arguments, and gather their patterns.

    Parameters
    ----------
    values : (n_subjects, n_rows, n_vertices) array
        With `runs`, a row of NaN is a stimulus that this subject's run lacks.
    ids : sequence of str
        The stimulus of each row.
    runs : (n_rows,) array, optional
        The run of each row.
    distance, noise : str
        As for `gather_patterns`.
    residuals : sequence of (n_volumes, n_vertices) arrays, optional
        One for each subject.

    Returns
    -------
    Patterns
    """
    n_subjects, n_rows, n_vertices = values.shape
    if runs is not None and np.shape(runs) != (n_rows,):
        raise UserError(f"`runs` has the shape {np.shape(runs)}. Give one run for each of the {n_rows} rows.")
    run_names = None if runs is None else np.asarray(runs).tolist()
    if residuals is not None:
        if noise == "none":
            raise UserError('`residuals` are for noise normalisation. Set noise="diagonal" or "full", or remove them.')
        if len(residuals) != n_subjects or any(np.shape(of_one)[1:] != (n_vertices,) for of_one in residuals):
            raise UserError(f"`residuals` must hold volumes × {n_vertices} vertices for each of {n_subjects} subjects.")

    def read(subject: int) -> Rows:
        of_subject = None if residuals is None else np.asarray(residuals[subject])
        return Rows(values[subject], ids, f"`patterns`, subject {subject}", run_names, of_subject)

    return gather_patterns(read, n_subjects, ids, n_vertices, distance=distance, noise=noise)
