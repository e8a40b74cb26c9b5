"""RDMs in MATLAB's files: the RSA toolbox's struct arrays, plain arrays, and Meadows' export."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from analysis.errors import UserError, listing
from analysis.io.meadows import participant_of
from analysis.io.reading import MAX_VALUES, Reading, numbered, stimulus_count
from analysis.io.stimuli import bare_id
from analysis.rdm import RDMs, pair_count, stack

Variables = Mapping[str, np.ndarray]
# Text can hold ids under any name. Numbers need a name like these, or they might as well be a condensed RDM.
NAME_OF_NUMERIC_IDS = re.compile(r"(stim(ul(i|us))?|cond(ition)?|item|image|face|name|label|id)s?(_?(id|num|name)s?)?")
NAMES_OF_RDMS = ("participant", "sub", "layer", "model", "roi", "region")


def read_mat(path: Path, reading: Reading) -> RDMs:
    """Return the RDMs in the `.mat` file at `path`, with the ids that any of its variables or fields holds."""
    variables = _load(path)
    if any(name.startswith("rdmutv") for name in variables):
        return _meadows_rdms(variables, path, reading)
    name = _name_of_rdms(variables)
    array = variables.pop(name)
    beside = _with_fields(variables)  # all that might hold the ids
    if array.dtype.names:
        return _struct_rdms(name, array, beside, reading)

    # The toolbox stacks RDMs, square or not, along the last axis.
    is_one = array.ndim == 1 or (array.ndim == 2 and array.shape[0] == array.shape[1])
    matrices = array[None] if is_one else np.moveaxis(array, -1, 0)  # (n_rdms, n, n) or (n_rdms, n_pairs)
    ids = _named_ids(beside, matrices[0], len(matrices)) or _listed_ids(matrices[0], reading)
    return reading.rdms(matrices, ids, numbered([name] * len(matrices)))


def _load(path: Path) -> dict[str, np.ndarray]:
    from scipy.io import loadmat, whosmat
    from scipy.io.matlab import matfile_version

    major_version, _ = matfile_version(path)
    if major_version == 2:
        raise UserError("It is in MATLAB's format 7.3. Save it again with save(file, ..., '-v7').")
    if sum(np.prod(shape, dtype=float) for _, shape, _ in whosmat(path)) > MAX_VALUES:
        raise UserError("It unpacks to over 8 GiB. Split it into several sources.")
    variables = loadmat(path, squeeze_me=True)
    return {name: np.asarray(value) for name, value in variables.items() if not name.startswith("__")}


def _name_of_rdms(variables: Variables) -> str:
    structs = [name for name, value in variables.items() if "RDM" in (value.dtype.names or ())]
    numbers = [name for name, value in variables.items() if value.dtype.kind in "fiu" and value.size > 2]
    found = structs or [name for name in numbers if not _are_numeric_ids(name, variables[name])]
    if len(found) != 1:
        raise UserError(
            f"It must hold one variable with RDMs, and holds {listing(found) or 'none'}. Save one struct array with "
            "the fields RDM and name, or one n × n × k array."
        )
    return found[0]


def _with_fields(variables: Variables) -> Variables:
    """Add the fields of single structs, such as the toolbox's `userOptions.conditionLabels`."""
    found = dict(variables)
    for name, value in variables.items():
        if value.dtype.names and value.size == 1:
            found |= {f"{name}.{field}": content for field, content in _fields(value.ravel()[0]).items()}
    return found


def _fields(entry: np.void) -> dict[str, np.ndarray]:
    return {field: np.asarray(entry[field]) for field in entry.dtype.names or ()}


def _struct_rdms(name: str, struct: np.ndarray, beside: Variables, reading: Reading) -> RDMs:
    """Read a struct array with the fields `RDM` and `name`. Each entry may have its own order of stimuli."""
    entries = [_fields(entry) for entry in struct.ravel("F")]
    matrices = [entry.pop("RDM").astype(float) for entry in entries]
    labels = numbered([entry["name"] if "name" in entry and entry["name"].size <= 1 else name for entry in entries])
    orders = [
        _named_ids(entry, matrix, 1) or _named_ids(beside, matrix, len(entries)) or _listed_ids(matrix, reading)
        for entry, matrix in zip(entries, matrices, strict=True)
    ]
    if all(ids == orders[0] for ids in orders):
        return reading.rdms(np.array(matrices), orders[0], labels)
    parts = zip(matrices, orders, labels, strict=True)
    return stack([reading.rdms(matrix, ids, [label]) for matrix, ids, label in parts])


def _pairs_in(matrix: np.ndarray) -> int:
    return pair_count(len(matrix)) if matrix.ndim == 2 else matrix.size


def _listed_ids(matrix: np.ndarray, reading: Reading) -> list[str]:
    return reading.listed_ids(_pairs_in(matrix), "add a cell array of ids called `stimuli`")


def _named_ids(variables: Variables, matrix: np.ndarray, n_rdms: int) -> list[str] | None:
    """Return the variable called `stimuli`, or else the only one with a different name for each row of the matrix."""
    if "stimuli" in variables:
        return _texts(variables["stimuli"])
    n_stimuli = stimulus_count(_pairs_in(matrix))
    candidates = {}
    for name, value in variables.items():
        short_name = name.rpartition(".")[2].lower()
        names_the_rdms = n_rdms == n_stimuli and short_name.startswith(NAMES_OF_RDMS)
        if value.shape != (n_stimuli,) or names_the_rdms:
            continue
        is_text = all(isinstance(cell, str) for cell in value.tolist())
        if (is_text or _are_numeric_ids(short_name, value)) and len(set(_texts(value))) == n_stimuli:
            candidates[name] = _texts(value)
    if len({tuple(map(bare_id, ids)) for ids in candidates.values()}) > 1:
        raise UserError(f"{listing(candidates)} could each be the ids. Call the right one `stimuli`.")
    return next(iter(candidates.values()), None)


def _are_numeric_ids(name: str, value: np.ndarray) -> bool:
    if value.ndim != 1 or not NAME_OF_NUMERIC_IDS.fullmatch(name.lower()):
        return False
    return name == "stimuli" or all(isinstance(cell, int | float) and cell % 1 == 0 for cell in value.tolist())


def _texts(values: np.ndarray) -> list[str]:
    """MATLAB pads the rows of a char array with spaces, and keeps every number as a double."""
    return [f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip() for cell in values.ravel().tolist()]


def _meadows_rdms(variables: Variables, path: Path, reading: Reading) -> RDMs:
    """Meadows has `rdmutv` and `stimuli` for one participant, and adds each one's name to both for several."""
    parts = []
    for name, values in variables.items():
        if name.startswith("rdmutv"):
            suffix = name.removeprefix("rdmutv")
            ids = [bare_id(text) for text in _texts(variables[f"stimuli{suffix}"])]
            participant = suffix[1:].replace("_", "-") or participant_of(path)
            parts.append(reading.rdms(values, ids, [participant]))
    return stack(parts)
