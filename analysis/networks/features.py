"""Features that were computed elsewhere: a table, or an `.npz` with an array for each layer."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.errors import UserError, suggestion
from analysis.io.rdm_files import MOST_UNPACKED_BYTES
from analysis.io.stimuli import MOST_STIMULI, Stimuli
from analysis.io.tables import number_column, read_table, require_filled, to_numbers
from analysis.networks.store import Products

LABEL_COLUMNS = ["stimulus", "layer", "frame"]
Layers = dict[str, tuple[list[str], np.ndarray]]  # each row's stimulus, and rows × features


def read_features(path: Path, stimuli: Stimuli, wanted: Sequence[str] = ()) -> tuple[list[str], Products]:
    """Several rows of one stimulus are its frames, and are averaged."""
    layers = _from_arrays(path) if path.suffix.lower() == ".npz" else _from_table(path)
    if unknown := [layer for layer in wanted if layer not in layers]:
        raise UserError(f"{path}: there is no layer '{unknown[0]}'. {suggestion(unknown[0], layers)}")
    ids: list[str] = []
    widths, centred, means = {}, [], []
    for layer, (names, rows) in layers.items():
        if wanted and layer not in wanted:
            continue
        if rows.shape[1] < 2 or not np.isfinite(rows).all():
            raise UserError(f"{path}, layer '{layer}': a correlation needs two or more features, all finite numbers.")
        clips = pd.DataFrame(rows).groupby(np.array(stimuli.match(names, str(path))), sort=False).mean()
        ids = ids or clips.index.tolist()
        if set(clips.index) != set(ids) or len(ids) > MOST_STIMULI:
            raise UserError(f"{path}, layer '{layer}': give every layer the same stimuli, up to {MOST_STIMULI:,}.")
        values = clips.loc[ids].to_numpy()
        means.append(values.mean(1))
        values = np.where(np.ptp(values, axis=1, keepdims=True) > 0, values - means[-1][:, None], 0)
        centred.append(values @ values.T)
        widths[layer] = values.shape[1]
    return ids, Products(widths, np.array(centred), np.array(means))


def _from_table(path: Path) -> Layers:
    table = read_table(path, ["stimulus"])
    table = table if "layer" in table else table.assign(layer="features")
    require_filled(table, ["stimulus", "layer"], path)
    layers = {}
    for layer, rows in table.groupby("layer", sort=False):
        cells = rows.drop(columns=LABEL_COLUMNS, errors="ignore")
        cells = cells.loc[:, (cells != "").any()]  # a narrower layer leaves its last columns empty
        values = to_numbers(pd.Series(cells.to_numpy().ravel(), dtype=str)).to_numpy().reshape(cells.shape)
        for column in cells.columns[np.flatnonzero(np.isnan(values).any(0))]:
            number_column(cells, column, path)  # names the cell
        layers[str(layer)] = rows["stimulus"].tolist(), values
    return layers


def _from_arrays(path: Path) -> Layers:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                raise ValueError("it unpacks to over 8 GiB")
        with np.load(path, allow_pickle=False) as arrays:
            if "rdms" in arrays:
                raise ValueError("it holds finished RDMs, which belong in `rdms`")
            names = arrays["stimuli"].astype(str).ravel().tolist()
            layers = {layer: arrays[layer] for layer in arrays if layer != "stimuli"}
        if not names or not layers or any(rows.shape[:1] != (len(names),) for rows in layers.values()):
            raise ValueError(f"its layers do not each have {len(names)} rows")
        return {layer: (names, rows.reshape(len(names), -1).astype(float)) for layer, rows in layers.items()}
    except (ValueError, KeyError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"{path}: this is no file of features ({error}). Save `stimuli` and, for each layer, "
            "an array with a row for each of them, with numpy.savez."
        ) from error
