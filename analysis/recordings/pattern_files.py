"""Read a `[brain.*]` source that gives finished response patterns."""

from collections.abc import Mapping
from pathlib import Path

from analysis.brain.patterns import Subject, gather_patterns
from analysis.errors import UserError
from analysis.io.brain_files import BrainFile, Files, find_files, open_brain_file
from analysis.io.tables import read_table, require_filled
from analysis.recordings.opening import Opened, masked_values, open_space
from analysis.recordings.responses import Loaded, Responses
from analysis.study.brain import Brain
from analysis.study.file import Study


def open_patterns(study: Study, brain: Brain) -> Responses:
    """Read all patterns now, since that is the only way to find every fault in them before the long work."""
    assert brain.patterns
    found = find_files(study.resolve(brain.patterns))
    _require_same_hemispheres(found)
    first = _open(next(iter(found.values())))
    lead = next(iter(first.values()))
    stacked = lead.values.ndim == 3
    if stacked and len(found) > 1:
        raise UserError(f"{lead.path}: it has three axes, but one subject's file must be stimuli × vertices.")
    names = _stacked_names(lead) if stacked else list(found)
    tables = [study.resolve(str(brain.stimuli).replace("{subject}", name)) if brain.stimuli else None for name in names]
    stimuli = _ids(study, first, tables[0], brain.encoding)
    space, mask = open_space(study, brain, first)

    def read(subject: int) -> Subject:
        files = first if stacked or subject == 0 else _open(found[names[subject]])
        path = next(iter(files.values())).path
        ids = _ids(study, files, tables[subject], brain.encoding)
        if stacked:
            files = {
                side: BrainFile(file.path, file.values[subject], hemisphere=file.hemisphere)
                for side, file in files.items()
            }
        values = masked_values(space, mask, files)
        if values.ndim != 2:
            raise UserError(f"{path}: it has three axes, but one subject's file must be stimuli × vertices.")
        return values, ids, f"{path}, subject {names[subject]}" if stacked else str(path)

    patterns = gather_patterns(read, len(names), stimuli, int(mask.sum()))
    files = [*(path for own in found.values() for path in own.values()), *dict.fromkeys(filter(None, tables))]
    return Responses(space, mask, [name or "1" for name in names], patterns.stimuli, files, lambda _: Loaded(patterns))


def _open(files: Files) -> Opened:
    return {side: open_brain_file(path) for side, path in files.items()}


def _require_same_hemispheres(found: Mapping[str, Files]) -> None:
    sides = {side for files in found.values() for side in files}
    for files in found.values():
        if set(files) != sides:
            raise UserError(f"{next(iter(files.values()))}: its other hemisphere's file is missing. Add it.")


def _stacked_names(file: BrainFile) -> list[str]:
    names = file.subjects or [str(number + 1) for number in range(len(file.values))]
    if len(set(names)) != len(names) or len(names) != len(file.values):
        raise UserError(f"{file.path}: `labels` must name each of its {len(file.values)} subjects once.")
    return names


def _ids(study: Study, files: Opened, table_file: Path | None, encoding: str) -> list[str]:
    """Return the stimulus of each row. Without a table or names in the file, their order would be a guess."""
    lead = next(iter(files.values()))
    if table_file:
        table = read_table(table_file, ["stimulus"], encoding=encoding)
        require_filled(table, ["stimulus"], table_file)
        names, source = table["stimulus"].tolist(), table_file
    elif lead.names:
        names, source = lead.names, lead.path
    else:
        raise UserError(
            f"{lead.path}: it does not say which stimulus each pattern is. "
            "Set `stimuli` to a table whose `stimulus` column lists them in the file's order."
        )
    ids = study.stimulus_set.match(names, str(source))
    for file in files.values():
        if file.values.shape[-2] != len(ids):
            transposed = file.values.shape[-1] == len(ids)
            raise UserError(
                f"{file.path}: it is {' × '.join(map(str, file.values.shape))}, but {source.name} names {len(ids)} "
                "stimuli. "
                + ("It looks transposed: put the vertices last." if transposed else "Give one pattern for each.")
            )
        own = [name if name in set(ids) else name.rpartition(".")[0] for name in file.names or []]
        if own != ids and sorted(own) == sorted(ids):
            raise UserError(f"{file.path}: it lists the stimuli in another order than {source.name}. Make them agree.")
    return ids
