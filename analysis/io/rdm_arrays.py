"""Find the RDMs, their ids and their labels among a file's named arrays. NumPy's and MATLAB's files both come here."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

import numpy as np

from analysis.errors import UserError, listing, suggestion
from analysis.io.ids import bare_id
from analysis.io.reading import Reading, numbered, stimulus_count
from analysis.rdm import RDMs, pair_count

Arrays = Mapping[str, np.ndarray]
# Text can hold ids under any name. Numbers need a name like these, or they might as well be a condensed RDM.
NAME_OF_NUMERIC_IDS = re.compile(r"(stim(ul(i|us))?|cond(ition)?|item|image|face|name|label|id)s?(_?(id|num|name)s?)?")
NAMES_OF_RDMS = ("participant", "sub", "layer", "model", "roi", "region")
UNNAMED = re.compile(r"arr_\d+")  # what numpy.savez calls an array that was given no name


def rdms_among(arrays: Arrays, reading: Reading, *, file_name: str, how_to_add_ids: str) -> RDMs:
    """Return the RDMs that a file's arrays hold.

    Parameters
    ----------
    arrays : mapping of str to array
        All that the file holds, by name.
    reading : Reading
        Its `variable` says which arrays are RDMs, where several could be.
    file_name : str
        Labels the RDMs of an array that has no name.
    how_to_add_ids : str
        How this format could name its stimuli, for messages.
    """
    names = names_of_rdms(arrays, reading.variable)
    beside = {name: array for name, array in arrays.items() if name not in names}
    stacks, orders, labels = [], [], []
    for name in names:
        matrices, ids = stack_with_ids(arrays[name], beside, reading, how_to_add_ids)
        stacks.append(matrices)
        orders.append(ids)
        labels += [file_name if UNNAMED.fullmatch(name) else name] * len(matrices)
    if len({matrices.shape[1:] for matrices in stacks}) > 1:
        raise UserError(f"{listing(names)} differ in shape. Narrow `variable` to RDMs of the same stimuli.")
    matrices = stacks[0] if len(stacks) == 1 else np.concatenate(stacks)
    given_labels = _named_labels(beside, len(matrices), orders[0]) if len(names) == 1 else None
    return reading.rdms(matrices, orders[0], numbered(given_labels or labels))


def names_of_rdms(arrays: Arrays, variable: str | None) -> list[str]:
    """Return the names that `variable` matches, or without it that of the only array which could hold RDMs."""
    numbers = [name for name, array in arrays.items() if array.dtype.kind in "fiub" and array.size > 2]
    if variable is not None:
        chosen = [name for name in numbers if name == variable or fnmatchcase(name, variable)]
        if not chosen:
            raise UserError(f"It has no array of numbers called '{variable}'. {suggestion(variable, numbers)}")
        return chosen
    if "rdms" in numbers:
        return ["rdms"]
    found = [name for name in numbers if not _could_be_names(name, arrays[name]) and _layouts(arrays[name])]
    if len(found) > 1:
        raise UserError(f'{listing(found)} could each hold the RDMs. Pick one, as in variable = "{found[0]}".')
    if not found:
        shapes = [f"{name} is {' × '.join(map(str, arrays[name].shape))}" for name in numbers[:5]]
        raise UserError(
            f"It holds no array with the shape of RDMs ({', '.join(shapes) or 'it has no numbers'}). "
            "Save one n × n matrix or n(n-1)/2 pairs, or a stack of either."
        )
    return found


def stack_with_ids(
    array: np.ndarray, beside: Arrays, reading: Reading, how_to_add_ids: str
) -> tuple[np.ndarray, list[str]]:
    """Work out along which axis an array stacks its RDMs, and which stimuli they are of.

    Parameters
    ----------
    array : array
        One RDM, square or condensed, or a stack of them along the first or the last axis.
    beside : mapping of str to array
        The file's other arrays, which may hold the ids.
    reading : Reading
        Has the ids for a file that names none.
    how_to_add_ids : str
        For messages.

    Returns
    -------
    matrices : array of shape (n_rdms, n_stimuli, n_stimuli) or (n_rdms, n_pairs)
    ids : list of str
    """
    layouts = _layouts(array)
    if not layouts:
        raise UserError(
            f"Its array is {' × '.join(map(str, array.shape))}, which is not the shape of RDMs. "
            "Save one n × n matrix or n(n-1)/2 pairs, or a stack of either."
        )
    # 10 × 45 could be 10 RDMs of 10 stimuli, or 45 RDMs of 5. The number of ids settles that.
    named = [(matrices, named_ids(beside, matrices[0], len(matrices))) for matrices in layouts]
    fitting = [(matrices, ids) for matrices, ids in named if ids and pair_count(len(ids)) == pairs_in(matrices[0])]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        raise UserError("Its RDMs could lie along either axis. Call the array of their stimuli's ids `stimuli`.")
    for matrices, ids in named:
        if ids:
            return matrices, ids  # they are too few or too many, as `RDMs` goes on to say
    n_listed_pairs = pair_count(len(reading.stimuli or ()))
    matrices = next((matrices for matrices in layouts if pairs_in(matrices[0]) == n_listed_pairs), layouts[0])
    return matrices, reading.listed_ids(pairs_in(matrices[0]), how_to_add_ids)


def _layouts(array: np.ndarray) -> list[np.ndarray]:
    """Return each way to see an array as (n_rdms, n, n) or (n_rdms, n_pairs)."""
    if array.ndim > 3 or array.shape[-1:] == (1,):
        array = array.squeeze()
    if array.ndim == 1:
        return [array[None]] if _is_pair_count(len(array)) else []
    if array.ndim == 2 and array.shape[0] == array.shape[1]:
        return [array[None]]
    if array.ndim == 2:
        return [stack for stack in (array, array.T) if _is_pair_count(stack.shape[1])]
    if array.ndim != 3:
        return []
    stacks = [stack for stack in (array, np.moveaxis(array, -1, 0)) if stack.shape[1] == stack.shape[2]]
    if len(stacks) < 2:
        return stacks
    # With as many RDMs as stimuli, only their symmetry shows the axis.
    return [min(stacks, key=_asymmetry)]


def _asymmetry(squares: np.ndarray) -> float:
    """Return the share of pairs whose two cells are both filled in, and differ."""
    mirrored = squares.transpose(0, 2, 1)
    both_filled = (np.nan_to_num(squares) != 0) & (np.nan_to_num(mirrored) != 0)
    return float((both_filled & ~np.isclose(squares, mirrored, rtol=1e-4)).mean())


def _is_pair_count(count: int) -> bool:
    return count > 1 and pair_count(stimulus_count(count)) == count


def pairs_in(matrix: np.ndarray) -> int:
    """Return how many pairs one RDM has, whether it is square or condensed."""
    return pair_count(len(matrix)) if matrix.ndim == 2 else matrix.size


def named_ids(arrays: Arrays, matrix: np.ndarray, n_rdms: int) -> list[str] | None:
    """Return the array called `stimuli`, or else the only one with a different name for each row of the `matrix`."""
    if "stimuli" in arrays:
        return texts_of(arrays["stimuli"])
    n_stimuli = stimulus_count(pairs_in(matrix))
    candidates = {}
    for name, array in arrays.items():
        short_name = _short_name(name)
        names_the_rdms = n_rdms == n_stimuli and short_name.startswith(NAMES_OF_RDMS)
        if array.squeeze().shape != (n_stimuli,) or names_the_rdms:
            continue
        are_ids = _is_text(array) or _are_numeric_ids(short_name, array)
        if are_ids and len(set(texts_of(array))) == n_stimuli:
            candidates[name] = texts_of(array)
    if len({tuple(map(bare_id, ids)) for ids in candidates.values()}) > 1:
        raise UserError(f"{listing(candidates)} could each be the ids. Call the right one `stimuli`.")
    return next(iter(candidates.values()), None)


def _named_labels(arrays: Arrays, n_rdms: int, ids: list[str]) -> list[str] | None:
    """Return the array called `labels`, or one with a name such as `subjects`, if it has an entry for each RDM."""
    for name, array in arrays.items():
        is_named_so = _short_name(name).startswith(("label", *NAMES_OF_RDMS))
        if is_named_so and array.size == n_rdms and (_is_text(array) or _are_whole(array)) and texts_of(array) != ids:
            return texts_of(array)
    return None


def _short_name(name: str) -> str:
    return name.rpartition(".")[2].lower()  # a struct's field is called struct.field


def _could_be_names(name: str, array: np.ndarray) -> bool:
    numbers_the_rdms = _short_name(name).startswith(NAMES_OF_RDMS) and _are_whole(array)
    return numbers_the_rdms or _are_numeric_ids(_short_name(name), array)


def _are_numeric_ids(name: str, array: np.ndarray) -> bool:
    return name == "stimuli" or (bool(NAME_OF_NUMERIC_IDS.fullmatch(name)) and _are_whole(array))


def _are_whole(array: np.ndarray) -> bool:
    """Say whether an array is a list of whole numbers."""
    if array.squeeze().ndim > 1:
        return False
    return all(isinstance(cell, int | float) and cell % 1 == 0 for cell in array.ravel().tolist())


def _is_text(array: np.ndarray) -> bool:
    return all(isinstance(cell, str | bytes) for cell in array.ravel().tolist())


def texts_of(array: np.ndarray) -> list[str]:
    """Return an array's cells as text. MATLAB pads a char array's rows with spaces, and keeps numbers as doubles."""
    texts = []
    for cell in array.ravel().tolist():
        if isinstance(cell, float):
            texts.append(f"{cell:.15g}")
        else:
            texts.append(cell.decode().strip() if isinstance(cell, bytes) else str(cell).strip())
    return texts
