"""Read a `[brain.*]` source that gives finished response patterns."""

from collections.abc import Mapping
from pathlib import Path

from analysis.brain.patterns import Subject, gather_patterns
from analysis.errors import UserError
from analysis.io.brain_files import BrainFile, Files, find_files, open_brain_file
from analysis.io.tables import read_table, require_filled
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.opening import Opened, masked_values, open_space
from analysis.recordings.responses import Loaded, Responses


def open_patterns(inputs: RecordingInputs) -> Responses:
    """Read all patterns now, since that is the only way to find every fault in them before the long work."""
    assert inputs.settings.patterns
    found = find_files(inputs.resolve(inputs.settings.patterns))  # by subject, and then by hemisphere
    _require_same_hemispheres(found)
    first_files = _open(next(iter(found.values())))
    first_file = next(iter(first_files.values()))
    is_stacked = first_file.values.ndim == 3  # one file holds subjects × stimuli × vertices
    if is_stacked and len(found) > 1:
        raise UserError(f"{first_file.path}: it has three axes, but one subject's file must be stimuli × vertices.")
    subjects = _stacked_subjects(first_file) if is_stacked else list(found)
    tables = [_stimulus_table(inputs, subject) for subject in subjects]
    stimuli = _stimuli_of(inputs, first_files, tables[0])
    space, mask = open_space(inputs, first_files)

    def read(index: int) -> Subject:
        files = first_files if is_stacked or index == 0 else _open(found[subjects[index]])
        path = next(iter(files.values())).path
        ids = _stimuli_of(inputs, files, tables[index])
        if is_stacked:
            files = {
                side: BrainFile(file.path, file.values[index], hemisphere=file.hemisphere)
                for side, file in files.items()
            }
        values = masked_values(space, mask, files)
        if values.ndim != 2:
            raise UserError(f"{path}: it has three axes, but one subject's file must be stimuli × vertices.")
        where = f"{path}, subject {subjects[index]}" if is_stacked else str(path)
        return values, ids, where

    patterns = gather_patterns(read, len(subjects), stimuli, int(mask.sum()))
    pattern_paths = [path for files in found.values() for path in files.values()]
    return Responses(
        space=space,
        mask=mask,
        subjects=[subject or "1" for subject in subjects],
        stimuli=patterns.stimuli,
        files=[*pattern_paths, *dict.fromkeys(table for table in tables if table)],
        load=lambda _: Loaded(patterns),
    )


def _stimulus_table(inputs: RecordingInputs, subject: str) -> Path | None:
    pattern = inputs.settings.stimuli
    return inputs.resolve(str(pattern).replace("{subject}", subject)) if pattern else None


def _open(files: Files) -> Opened:
    return {side: open_brain_file(path) for side, path in files.items()}


def _require_same_hemispheres(found: Mapping[str, Files]) -> None:
    sides = {side for files in found.values() for side in files}
    for files in found.values():
        if set(files) != sides:
            raise UserError(f"{next(iter(files.values()))}: its other hemisphere's file is missing. Add it.")


def _stacked_subjects(file: BrainFile) -> list[str]:
    names = file.subjects or [str(number + 1) for number in range(len(file.values))]
    if len(set(names)) != len(names) or len(names) != len(file.values):
        raise UserError(f"{file.path}: `labels` must name each of its {len(file.values)} subjects once.")
    return names


def _stimuli_of(inputs: RecordingInputs, files: Opened, table_file: Path | None) -> list[str]:
    """Return the stimulus of each row. Without a table or names in the file, their order would be a guess."""
    first = next(iter(files.values()))
    if table_file:
        table = read_table(table_file, ["stimulus"], encoding=inputs.settings.encoding)
        require_filled(table, ["stimulus"], table_file)
        names, source = table["stimulus"].tolist(), table_file
    elif first.names:
        names, source = first.names, first.path
    else:
        raise UserError(
            f"{first.path}: it does not say which stimulus each pattern is. "
            "Set `stimuli` to a table whose `stimulus` column lists them in the file's order."
        )
    ids = inputs.stimuli.match(names, str(source))
    for file in files.values():
        _require_rows(file, ids, source)
    return ids


def _require_rows(file: BrainFile, ids: list[str], source: Path) -> None:
    """Refuse a file that does not have one row for each of the `ids`, or that names them in another order."""
    if file.values.shape[-2] != len(ids):
        shape = " × ".join(map(str, file.values.shape))
        is_transposed = file.values.shape[-1] == len(ids)
        remedy = "It looks transposed: put the vertices last." if is_transposed else "Give one pattern for each."
        raise UserError(f"{file.path}: it is {shape}, but {source.name} names {len(ids)} stimuli. {remedy}")
    known = set(ids)
    listed = [name if name in known else name.rpartition(".")[0] for name in file.names or []]  # without extensions
    if listed != ids and sorted(listed) == sorted(ids):
        raise UserError(f"{file.path}: it lists the stimuli in another order than {source.name}. Make them agree.")
