"""RDMs as other programs keep them: the MATLAB RSA toolbox, rsatoolbox, Meadows, and labelled square tables."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import UserError, listing, suggestion
from analysis.io.files import read_text
from analysis.io.stimuli import bare_id
from analysis.io.tables import MISSING, read_grid, to_numbers
from analysis.rdm import RDMs, pair_count, stack

MOST_VALUES = 2**30
# The descriptors that rsatoolbox's own loaders and tutorials use, most telling first.
STIMULUS_DESCRIPTORS = ["stimulus", "stimuli", "conds", "condition", "conditions", "stim", "name", "labels"]
LABEL_DESCRIPTORS = ["label", "participant", "subject", "subj", "layer", "name", "model"]


class NoIdsError(UserError):
    """The file does not say which stimulus each row is."""


def _ids(own: Sequence[object] | None, given: Sequence[str] | None, n_pairs: int, remedy: str) -> list[object]:
    if own is not None:
        return list(own)
    if not given:
        raise NoIdsError(
            f"It does not name its stimuli. List them in the file's order in a stimulus table, or {remedy}."
        )
    if pair_count(len(given)) != n_pairs:
        raise UserError(
            f"It does not name its stimuli, and has {round((1 + (1 + 8 * n_pairs) ** 0.5) / 2)} of them where "
            f"{len(given)} are listed. List exactly its stimuli, in its order, or {remedy}."
        )
    return list(given)


def _numbered(labels: Sequence[object]) -> list[str]:
    """Other programs let labels repeat, as for one subject's sessions."""
    texts = pd.Series([label.decode() if isinstance(label, bytes) else str(label) for label in labels])
    count = texts.groupby(texts).cumcount() + 1
    return texts.mask(texts.duplicated(keep=False), texts + " " + count.astype(str)).tolist()


def read_mat(path: Path, stimuli: Sequence[str] | None) -> RDMs:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import matfile_version

    if matfile_version(path)[0] == 2:
        raise UserError("It is in MATLAB's format 7.3. Save it again with save(file, ..., '-v7').")
    if sum(np.prod(shape, dtype=float) for _, shape, _ in whosmat(path)) > MOST_VALUES:
        raise UserError("It unpacks to over 8 GiB. Split it into several sources.")
    variables = {name: value for name, value in loadmat(path, squeeze_me=True).items() if not name.startswith("__")}
    if people := [name for name in variables if name.startswith("rdmutv")]:
        return _meadows_mat(variables, people, path)
    own = _texts(variables.pop("stimuli")) if "stimuli" in variables else None
    arrays = {name: value for name, value in variables.items() if isinstance(value, np.ndarray)}
    structs = {name: value for name, value in arrays.items() if "RDM" in (value.dtype.names or ())}
    found = structs or {name: value for name, value in arrays.items() if value.dtype.kind in "fiu" and value.size > 2}
    if len(found) != 1:
        raise UserError(
            f"It must hold one variable with RDMs, and holds {listing(found) or 'none'}. Save one struct array with "
            "the fields RDM and name, or one n × n × k array."
        )
    ((name, value),) = found.items()
    if structs:
        entries = value.ravel("F")
        matrices = [np.asarray(entry["RDM"], float) for entry in entries]
        labels = [str(entry["name"]) if "name" in value.dtype.names else name for entry in entries]
    else:  # the toolbox stacks RDMs, square or not, along the last axis
        one = value.ndim == 1 or (value.ndim == 2 and value.shape[0] == value.shape[1])
        matrices = [value] if one else list(np.moveaxis(value, -1, 0))
        labels = [name] * len(matrices)
    n_pairs = pair_count(len(matrices[0])) if matrices[0].ndim == 2 else matrices[0].size
    ids = _ids(own, stimuli, n_pairs, "add a cell array of ids called `stimuli`")
    return RDMs(np.array(matrices), ids, _numbered(labels))


def _texts(values: Any) -> list[str]:
    """MATLAB pads the rows of a char array with spaces, and keeps every number as a double."""
    return [f"{v:.15g}" if isinstance(v, float) else str(v).strip() for v in np.ravel(values).tolist()]


def _meadows_mat(variables: dict[str, Any], names: list[str], path: Path) -> RDMs:
    parts = []
    for name in names:
        suffix = name.removeprefix("rdmutv")
        ids = [bare_id(text) for text in _texts(variables[f"stimuli{suffix}"])]
        parts.append(RDMs(variables[name], ids, [suffix[1:].replace("_", "-") or _meadows_participant(path)]))
    return stack(parts)


def _meadows_participant(path: Path) -> str:
    """Meadows names a download Meadows_<experiment>_v_<version>_<participant>[_<task number>]_<structure>."""
    match = re.fullmatch(r"Meadows_.+_v_v\d+_([^_]+)(?:_\d+)?_[^_]+", path.stem)
    return match[1] if match else path.stem


def read_meadows_json(path: Path, stimuli: Sequence[str] | None) -> RDMs:
    tree = json.loads(read_text(path))
    # One task, one participant's list of tasks, or such a list for each participant.
    people = {_meadows_participant(path): tree} if {"rdm", "tasks"} & set(tree) else tree
    found = [
        (person, task)
        for person, own in people.items()
        if isinstance(own, dict)
        for task in own.get("tasks", [own])
        if task.get("rdm")
    ]
    if not found:
        raise UserError("It holds no finished multi-arrangement task. Download that task's results from Meadows.")
    labels = _numbered([person for person, _ in found])
    return stack(
        [
            RDMs(np.array(task["rdm"], float), [bare_id(stimulus["name"]) for stimulus in task["stimuli"]], [label])
            for label, (_, task) in zip(labels, found, strict=True)
        ]
    )


def read_hdf5(path: Path, stimuli: Sequence[str] | None) -> RDMs:
    import h5py

    def descriptors(group: Any) -> dict[str, Any]:
        arrays = {name: item[()] for name, item in group.items() if isinstance(item, h5py.Dataset) and item.shape}
        return arrays | dict(group.attrs)

    with h5py.File(path, "r") as file:
        if "dissimilarities" not in file:
            raise UserError("It has no `dissimilarities`. Save an rsatoolbox RDMs object, with its `save` method.")
        if file["dissimilarities"].size > MOST_VALUES:
            raise UserError("It unpacks to over 8 GiB. Split it into several sources.")
        values = np.atleast_2d(file["dissimilarities"][()])
        return _described(
            values, descriptors(file["pattern_descriptors"]), descriptors(file["rdm_descriptors"]), stimuli
        )


def from_rsatoolbox(rdms: Any, stimuli: str | Sequence[str] | None = None, labels: str | None = None) -> RDMs:
    """Convert an rsatoolbox RDMs object.

    `stimuli` names the pattern descriptor that holds the ids, or lists them. `labels` names an RDM descriptor. Both
    default to the descriptor with a usual name, or to the only one that tells them apart.
    """

    def chosen(descriptors: Mapping[str, Any], name: str | None) -> Mapping[str, Any]:
        if name is not None and name not in descriptors:
            raise UserError(f"The RDMs have no descriptor '{name}'. {suggestion(name, descriptors)}")
        return descriptors if name is None else {"name": descriptors[name]}

    people = chosen(rdms.rdm_descriptors, labels)
    if stimuli is None or isinstance(stimuli, str):
        return _described(rdms.dissimilarities, chosen(rdms.pattern_descriptors, stimuli), people, None)
    return _described(rdms.dissimilarities, {}, people, list(stimuli))


def _described(
    values: np.ndarray, patterns: Mapping[str, Any], people: Mapping[str, Any], stimuli: Sequence[str] | None
) -> RDMs:
    def distinct(descriptors: Mapping[str, Any]) -> dict[str, list[object]]:
        lists = {name: np.ravel(own).tolist() for name, own in descriptors.items() if name != "index"}
        return {name: own for name, own in lists.items() if len(set(own)) == len(own)}

    candidates = {name: own for name, own in distinct(patterns).items() if pair_count(len(own)) == values.shape[1]}
    usual = [name for name in STIMULUS_DESCRIPTORS if name in candidates] or list(candidates)
    if len(usual) > 1 and usual[0] not in STIMULUS_DESCRIPTORS:
        raise UserError(
            f"The pattern descriptors {listing(usual)} could each be the ids. Call the right one `stimulus`."
        )
    ids = _ids(candidates[usual[0]] if usual else None, stimuli, values.shape[1], "add a pattern descriptor `stimulus`")
    named = [name for name in (*LABEL_DESCRIPTORS, *distinct(people)) if np.size(people.get(name, ())) == len(values)]
    return RDMs(values, ids, _numbered(np.ravel(people[named[0]]).tolist()) if named else range(1, len(values) + 1))


def to_rsatoolbox(rdms: RDMs) -> Any:
    """Return an rsatoolbox RDMs object, with the descriptors `stimulus` and `label`.

    rsatoolbox compares by position, so first give everything one order with `RDMs.over`.
    """
    import rsatoolbox

    described = {
        "pattern_descriptors": {"stimulus": list(rdms.stimuli)},
        "rdm_descriptors": {"label": list(rdms.labels)},
    }
    return rsatoolbox.rdm.RDMs(rdms.values.copy(), **described)


def read_square_table(path: Path, stimuli: Sequence[str] | None) -> RDMs:
    """Read one RDM with ids along the top and down the side. One triangle may be left empty."""
    rows = [row for row in read_grid(path) if len(row) > 1]
    top = next((place for place, row in enumerate(rows) if sum(map(bool, row)) > 1), len(rows))
    header, body = (rows[top], rows[top + 1 :]) if top < len(rows) else ([], [])
    side = [bare_id(row[0]) for row in body]
    columns = [bare_id(cell) for cell in header if cell][-len(side) :]
    if len(spelling := {name.casefold(): name for name in side}) == len(side):  # a header may be in capitals
        columns = [spelling.get(name.casefold(), name) for name in columns]
    if len(side) < 2 or sorted(columns) != sorted(side):
        raise UserError(
            f"It is no labelled square: {listing(sorted(set(side) ^ set(columns))) or 'an id'} is not both a row and "
            "a column. Put the same ids in the first row and in the first column."
        )
    n = len(side)
    cells = pd.Series([cell for row in body for cell in (row[1:] + [""] * n)[:n]])
    numbers = to_numbers(cells)
    if (faulty := numbers.isna() & ~cells.str.lower().isin({*MISSING, "-"})).any():
        place = int(faulty.argmax())
        raise UserError(
            f"The cell of '{side[place // n]}' and '{columns[place % n]}' is '{cells[place][:40]}', which is no plain "
            "number. Correct it, or leave it empty."
        )
    square = numbers.to_numpy().reshape(n, n)[:, [columns.index(name) for name in side]]
    others = square[~np.eye(n, dtype=bool) & ~np.isnan(square)]
    if len(others) and (diagonal := square.diagonal()).min() >= others.max() and diagonal.min() > others.min():
        raise UserError(
            "Its diagonal holds the largest values, so these are similarities. Give 1 minus each, or the like."
        )
    return RDMs(np.where(np.isnan(square), square.T, square), side, [path.stem])
