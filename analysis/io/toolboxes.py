"""RDMs as rsatoolbox keeps them, and as labelled square tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import UserError, listing, suggestion
from analysis.io.ids import is_total
from analysis.io.reading import MOST_VALUES, Reading, numbered
from analysis.io.stimuli import bare_id
from analysis.io.tables import MISSING, read_grid, to_numbers
from analysis.rdm import RDMs, pair_count

# The descriptors that rsatoolbox's own loaders and tutorials use, most telling first.
STIMULUS_DESCRIPTORS = ["stimulus", "stimuli", "conds", "condition", "conditions", "stim", "name", "labels"]
LABEL_DESCRIPTORS = ["label", "participant", "subject", "subj", "layer", "name", "model"]


def read_hdf5(path: Path, reading: Reading) -> RDMs:
    """Return the RDMs that rsatoolbox saved at `path`."""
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
            values, descriptors(file["pattern_descriptors"]), descriptors(file["rdm_descriptors"]), reading
        )


def from_rsatoolbox(
    rdms: Any,
    stimuli: str | Sequence[str] | None = None,
    labels: str | None = None,
    *,
    similarities: bool | None = None,
) -> RDMs:
    """Convert an rsatoolbox RDMs object.

    Parameters
    ----------
    rdms : rsatoolbox.rdm.RDMs
        n_rdms RDMs of n_stimuli patterns.
    stimuli : str or sequence of str, optional
        The pattern descriptor that holds the ids, or the n_stimuli ids themselves.
    labels : str, optional
        The RDM descriptor that holds the labels. Both default to the descriptor with a usual name, or to the only
        one that tells them apart.
    similarities : bool, optional
        As for `read_rdms`.

    Returns
    -------
    RDMs
        With values of shape (n_rdms, n_pairs).
    """

    def chosen(descriptors: Mapping[str, Any], name: str | None) -> Mapping[str, Any]:
        if name is not None and name not in descriptors:
            raise UserError(f"The RDMs have no descriptor '{name}'. {suggestion(name, descriptors)}")
        return descriptors if name is None else {"name": descriptors[name]}

    people = chosen(rdms.rdm_descriptors, labels)
    if stimuli is None or isinstance(stimuli, str):
        patterns, reading = chosen(rdms.pattern_descriptors, stimuli), Reading(None, similarities)
    else:
        patterns, reading = {}, Reading(list(stimuli), similarities)
    return reading.as_dissimilarities(_described(rdms.dissimilarities, patterns, people, reading))


def _described(values: np.ndarray, patterns: Mapping[str, Any], people: Mapping[str, Any], reading: Reading) -> RDMs:
    def distinct(descriptors: Mapping[str, Any]) -> dict[str, list[object]]:
        lists = {name: np.ravel(cells).tolist() for name, cells in descriptors.items() if name != "index"}
        return {name: cells for name, cells in lists.items() if len(set(cells)) == len(cells)}

    n_rdms, n_pairs = values.shape
    candidates = {name: cells for name, cells in distinct(patterns).items() if pair_count(len(cells)) == n_pairs}
    usual = [name for name in STIMULUS_DESCRIPTORS if name in candidates] or list(candidates)
    if len(usual) > 1 and usual[0] not in STIMULUS_DESCRIPTORS:
        raise UserError(
            f"The pattern descriptors {listing(usual)} could each be the ids. Call the right one `stimulus`."
        )
    ids = candidates[usual[0]] if usual else reading.listed_ids(n_pairs, "add a pattern descriptor `stimulus`")
    named = [name for name in (*LABEL_DESCRIPTORS, *distinct(people)) if np.size(people.get(name, ())) == n_rdms]
    return reading.rdms(values, ids, numbered(np.ravel(people[named[0]]).tolist()) if named else range(1, n_rdms + 1))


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


def read_square_table(path: Path, reading: Reading) -> RDMs:
    """Read one RDM with ids along the top and down the side. One triangle may be left empty."""
    rows = [row for row in read_grid(path, encoding=reading.encoding) if len(row) > 1]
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
    if summaries := [name for name in side if is_total(name)]:
        raise UserError(f"'{summaries[0]}' seems to sum up the others. Remove its row and its column.")
    n = len(side)
    cells = pd.Series([cell for row in body for cell in (row[1:] + [""] * n)[:n]])
    numbers = to_numbers(cells)
    column_of_row = [columns.index(name) for name in side]
    diagonal = cells[np.arange(n) * n + column_of_row]
    numbers[diagonal.index[diagonal.str.lower() == "inf"]] = np.inf  # as in Fisher's z of a correlation matrix
    faulty = numbers.isna() & ~cells.str.lower().isin({*MISSING, "-"})
    if faulty.any():
        place = int(faulty.argmax())
        raise UserError(
            f"The cell of '{side[place // n]}' and '{columns[place % n]}' is '{cells[place][:40]}', which is no plain "
            "number. Correct it, or leave it empty."
        )
    square = numbers.to_numpy().reshape(n, n)[:, column_of_row]
    return reading.rdms(np.where(np.isnan(square), square.T, square), side, [path.stem])
