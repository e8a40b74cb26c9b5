"""The design that GLMsingle saves beside its single-trial betas."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from analysis.errors import UserError
from analysis.io.array_files import read_dictionary
from analysis.io.brain_files import UNREADABLE


@dataclass
class TrialDesign:
    """Every trial, in the order of time, which is that of the betas."""

    path: Path
    conditions: np.ndarray  # trials: the column of the design matrix, from 0
    runs: np.ndarray  # trials: from 1
    onsets: np.ndarray  # trials: in volumes
    n_conditions: int


def design_beside(betas: Path) -> TrialDesign | None:
    """Read `DESIGNINFO.npy` or `DESIGNINFO.mat` in the folder of the `betas`. Early releases saved none."""
    paths = [path for path in map(betas.with_name, ["DESIGNINFO.npy", "DESIGNINFO.mat"]) if path.is_file()]
    if not paths:
        return None
    try:
        design = _variables(paths[0])["design"]
        by_run = [sparse.csr_array(matrix) for matrix in (design if isinstance(design, list) else [design])]
        # Each is volumes × conditions, with a 1 where a trial begins.
        onsets, conditions = zip(*(matrix.nonzero() for matrix in by_run), strict=True)
    except (*UNREADABLE, TypeError) as error:
        raise UserError(
            f"{paths[0]}: this is no readable design of GLMsingle's ({error}). "
            "Move it away, and list each trial's `stimulus` and `run` in `stimuli`."
        ) from error
    runs = np.repeat(np.arange(len(by_run)) + 1, [len(of_run) for of_run in onsets])
    return TrialDesign(paths[0], np.concatenate(conditions), runs, np.concatenate(onsets), by_run[0].shape[1])


def _variables(path: Path) -> dict[str, Any]:
    if path.suffix == ".npy":
        return read_dictionary(path) or {}
    import pymatreader

    with warnings.catch_warnings(action="ignore"):
        return dict(pymatreader.read_mat(path, variable_names=["design"]))
