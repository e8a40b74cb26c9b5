"""Read one subject's finished patterns, and say which stimulus, run and moment each one is of."""

from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from analysis.errors import UserError, listing
from analysis.io.fsl import contrast_names
from analysis.io.glmsingle import design_beside
from analysis.io.spm import spm_betas
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.opening import Opened
from analysis.recordings.pattern_files import Piece, PieceOpener
from analysis.recordings.row_tables import RUN_COLUMNS, bare, read_rows, rows_of_run, rows_of_trials, table_path

# What may name the patterns, from their own folder.
DESIGN_FILES = ("SPM.mat", "DESIGNINFO.npy", "DESIGNINFO.mat", "../design.con", "../../design.con")

NamedBy = Literal["path", "model", "maps", "nothing"]  # a model is SPM's or FSL's


@dataclass
class SubjectRows:
    """One subject's patterns, with what is known of each."""

    values: np.ndarray  # rows × vertices
    stimuli: list[str]  # of each row
    runs: list[str] | None  # of each row
    times: np.ndarray | None  # of each row within its run, in any unit, if they are known to be single trials
    is_listed: bool  # whether the user put the rows in their order, which may then be that of time
    where: str  # for messages
    tables: list[Path]  # and whatever else was read to name the rows
    strangers: list[str]  # conditions that were left out, since they are no stimuli


@dataclass
class _Block:
    """The patterns whose paths have the same session and run."""

    pieces: list[Piece]
    values: np.ndarray  # rows × vertices
    own: pd.DataFrame  # what the files say of each row: any of `stimulus`, `run` and `time`
    named_by: NamedBy
    shape: tuple[int, ...]  # of its last file
    is_single_trial: bool

    @property
    def path(self) -> Path:
        return self.pieces[0].path

    @property
    def run_parts(self) -> dict[str, str]:
        return self.pieces[0].run_parts


def read_subject(
    opener: PieceOpener, subject: str, pieces: list[Piece], columns_of: Callable[[Opened], np.ndarray]
) -> SubjectRows:
    """Read a subject's files.

    Parameters
    ----------
    opener : PieceOpener
    subject : str
    pieces : list of Piece
        The subject's own.
    columns_of : callable
        From opened files to maps × the vertices that are analysed.

    Returns
    -------
    SubjectRows
        Without the rows that are ignored.
    """
    inputs = opener.inputs
    by_run: dict[tuple[str, ...], list[Piece]] = {}
    for piece in pieces:
        by_run.setdefault(tuple(piece.run_parts.values()), []).append(piece)
    blocks = [_read_block(opener, of_run, columns_of) for of_run in by_run.values()]
    tables = [table_path(inputs, subject, block.run_parts) for block in blocks]
    labels = _labels(inputs, subject, blocks, tables)

    named_by = blocks[0].named_by
    is_named_by_files = named_by == "path" or (named_by == "model" and not tables[0])
    source = str(blocks[0].path if is_named_by_files else tables[0] or blocks[0].path)
    names = labels["stimulus"]
    kept = np.array([not any(fnmatchcase(name, unwanted) for unwanted in inputs.settings.ignore) for name in names])
    strangers = _strangers(inputs, names[kept], source) if is_named_by_files else []
    kept &= ~names.isin(strangers).to_numpy()
    labels = labels[kept]

    values = _joined(blocks)
    has_times = "time" in labels and labels["time"].notna().all()
    has_runs = has_times or (labels["run"] != "").any()
    beside = [folder / name for folder in {piece.path.parent for piece in pieces} for name in DESIGN_FILES]
    return SubjectRows(
        values=values if kept.all() else values[kept],
        stimuli=inputs.stimuli.match(labels["stimulus"], source),
        runs=labels["run"].tolist() if has_runs else None,
        times=labels["time"].to_numpy(float) if has_times else None,
        is_listed=named_by in {"maps", "nothing"},
        where=_where(subject, pieces),
        tables=[*filter(None, tables), *sorted(path.resolve() for path in beside if path.is_file())],
        strangers=strangers,
    )


def _where(subject: str, pieces: list[Piece]) -> str:
    if pieces[0].index is not None:
        return f"{pieces[0].path}, subject {subject}"
    return str(pieces[0].path) if len(pieces) == 1 else f"{pieces[0].path} and the subject's other files"


def _read_block(opener: PieceOpener, pieces: list[Piece], columns_of: Callable[[Opened], np.ndarray]) -> _Block:
    """A run is one file with all its maps, or a file for each map."""
    pieces, own, named_by = _named_by_file(pieces)
    parts, map_names = [], []
    for piece in pieces:
        files = opener.open(piece)
        file, *other_hemispheres = files.values()
        if len(file.values) > 1 and (len(pieces) > 1 or named_by != "nothing"):
            raise UserError(
                f"{file.path}: it holds {len(file.values)} maps, where each file of this `patterns` should hold one. "
                "Narrow it to one file for each subject, or put {run} where the files differ."
            )
        for other in other_hemispheres:
            _require_same_order(other.path, other.names or [], file.names or [], file.path)
        parts.append(_columns(opener.inputs, files, columns_of))
        map_names += file.names or []
    values = parts[0] if len(parts) == 1 else np.concatenate(parts)
    if named_by == "nothing" and len(map_names) == len(values):
        own, named_by = pd.DataFrame({"stimulus": map_names}), "maps"
    return _Block(pieces, values, own, named_by, file.values.shape, file.is_single_trial)


def _columns(inputs: RecordingInputs, files: Opened, columns_of: Callable[[Opened], np.ndarray]) -> np.ndarray:
    try:
        return columns_of(files)
    except UserError as error:
        if "{subject}" not in str(inputs.settings.patterns) or "transposed" in str(error):
            raise
        raise UserError(
            f"{error} If each subject has a space of their own, give regions whose `mask` holds {{subject}}, or set "
            "searchlights = false."
        ) from error


def _named_by_file(pieces: list[Piece]) -> tuple[list[Piece], pd.DataFrame, NamedBy]:
    """Name single maps by their paths, or as SPM or FSL did. SPM's betas of no condition are dropped."""
    if "stimulus" in pieces[0].parts:
        return pieces, pd.DataFrame({"stimulus": [piece.parts["stimulus"] for piece in pieces]}), "path"
    paths = [piece.path for piece in pieces]
    if len(paths) == 1 or len({path.parent for path in paths}) > 1:
        return pieces, pd.DataFrame(), "nothing"
    betas = spm_betas(paths)
    if betas is not None:
        if not betas:
            raise UserError(f"{paths[0]}: none of these betas is of a condition. Let `patterns` match every beta_*.")
        own = [(beta.condition, beta.run, beta.onset) for beta in betas.values()]
        of_conditions = [piece for piece in pieces if piece.path in betas]
        return of_conditions, pd.DataFrame(own, columns=["stimulus", "run", "time"]), "model"
    contrasts = contrast_names(paths)
    if contrasts:
        return pieces, pd.DataFrame({"stimulus": list(contrasts.values())}), "model"
    return pieces, pd.DataFrame(), "nothing"


def _joined(blocks: list[_Block]) -> np.ndarray:
    """FSL writes zeros outside each run's own mask. They are no measurement, and so the vertex is missing."""
    if len(blocks) == 1:
        return blocks[0].values
    values = np.concatenate([block.values for block in blocks])
    values = values.astype(np.result_type(values, np.float32), copy=False)
    for block in blocks:
        if len(block.values) > 1 and block.values.any():
            values[:, ~block.values.any(axis=0)] = np.nan
    return values


def _labels(inputs: RecordingInputs, subject: str, blocks: list[_Block], tables: list[Path | None]) -> pd.DataFrame:
    """Return each row's `stimulus` and `run`, which is "" if nothing tells it, and its `time` if that is known."""
    parts: dict[int, pd.DataFrame] = {}
    for table in dict.fromkeys(tables):
        numbers = [number for number, other in enumerate(tables) if other == table]
        sharing = [blocks[number] for number in numbers]
        if table:
            listed = _split(read_rows(inputs, table, subject), sharing, table)
            found = [_with_table(block, rows, table) for block, rows in zip(sharing, listed, strict=True)]
        else:
            found = list(map(_without_table, sharing))
        parts |= dict(zip(numbers, found, strict=True))
    for number, block in enumerate(blocks):
        of_path = [bare(label, part) for part, label in block.run_parts.items()]
        of_rows = parts[number].filter(RUN_COLUMNS).to_numpy().tolist()
        parts[number] = parts[number].assign(run=["/".join([*of_path, *labels]) for labels in of_rows])
    return pd.concat([parts[number] for number in sorted(parts)], ignore_index=True)


def _split(rows: pd.DataFrame, blocks: list[_Block], table: Path) -> list[pd.DataFrame]:
    """A table that does not tell the files' runs apart lists them one after the other, or the rows of any one."""
    sizes = [len(block.values) for block in blocks]
    tells_runs = bool(set(blocks[0].run_parts) & set(rows))
    if not tells_runs and len(rows) == sum(sizes):
        return [rows.iloc[end - size : end] for size, end in zip(sizes, np.cumsum(sizes), strict=True)]
    return [rows_of_run(rows, block.run_parts, table) for block in blocks]


def _without_table(block: _Block) -> pd.DataFrame:
    if block.named_by == "nothing":
        raise UserError(
            f"{block.path}: it does not say which stimulus each pattern is. "
            "Set `stimuli` to a table whose `stimulus` column lists them in the file's order."
        )
    return block.own


def _with_table(block: _Block, rows: pd.DataFrame, table: Path) -> pd.DataFrame:
    rows = rows.reset_index(drop=True)
    if block.named_by == "path":  # the table can only add runs and times
        told = rows[~rows["stimulus"].duplicated(keep=False)]
        labels = block.own.merge(told, on="stimulus", how="left")
        return labels if labels.notna().all(axis=None) else block.own
    if block.is_single_trial:
        rows = _single_trials(block, rows, table)
    if len(rows) != len(block.values):
        size = " × ".join(map(str, block.shape))
        holds = f"it is {size}" if len(block.pieces) == 1 else f"it is one of {len(block.pieces)} patterns"
        is_transposed = block.shape[-1] == len(rows)
        remedy = "It looks transposed: put the vertices last." if is_transposed else "Give one pattern for each."
        raise UserError(f"{block.path}: {holds}, but {table.name} names {len(rows)} stimuli. {remedy}")
    if "stimulus" in block.own:
        _require_same_order(block.path, block.own["stimulus"].tolist(), rows["stimulus"].tolist(), table)
    return rows.assign(**{column: block.own[column] for column in block.own.columns if column not in rows})


def _single_trials(block: _Block, rows: pd.DataFrame, table: Path) -> pd.DataFrame:
    """GLMsingle's betas are in the order of time."""
    design = design_beside(block.path)
    if design and len(design.conditions) != len(block.values):
        raise UserError(
            f"{block.path}: it has {len(block.values)} betas, and {design.path.name} has {len(design.conditions)} "
            "trials. Give the single-trial betas of that fit: type B, C or D."
        )
    if design:
        return rows_of_trials(rows, design, table)
    if "run" not in rows:
        raise UserError(
            f"{table}: the single trials of a run share noise, so their runs must be known. "
            f"Add a column `run`, or put GLMsingle's DESIGNINFO file beside {block.path.name}."
        )
    return rows if "time" in rows else rows.assign(time=np.arange(len(rows), dtype=float))


def _require_same_order(path: Path, names: list[str], ids: list[str], source: Path) -> None:
    """Refuse a file that names the same stimuli as the `source`, but in another order."""
    known = set(ids)
    listed = [name if name in known else name.rpartition(".")[0] for name in names]  # without extensions
    if listed != ids and sorted(listed) == sorted(ids):
        raise UserError(f"{path}: it lists the stimuli in another order than {source.name}. Make them agree.")


def _strangers(inputs: RecordingInputs, names: pd.Series, source: str) -> list[str]:
    """A model also has conditions such as button presses. Beside a stimulus with no pattern, one may be a slip."""
    stimuli = inputs.stimuli
    strangers = [name for name in names.unique() if not stimuli.knows(name)]
    lacking = sorted(set(stimuli.ids) - set(map(stimuli.id_of, names)))
    if strangers and lacking:
        raise UserError(
            f"{source}: the study has no stimulus {listing(strangers)}, and there is no pattern of {listing(lacking)}. "
            "Spell them alike, name the patterns in a `stimuli` table, or list the others under `ignore`."
        )
    return strangers
