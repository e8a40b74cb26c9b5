"""Read a `[brain.*]` source that gives finished response patterns."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from analysis.brain.distances import pattern_distance
from analysis.brain.patterns import Rows, gather_patterns
from analysis.brain.spaces.space import OwnSpace
from analysis.brain.spaces.surface import Surface
from analysis.brain.spaces.volume import Volume
from analysis.errors import UserError, listing
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.opening import Opened, masked_values, open_own_space, open_space, subject_path
from analysis.recordings.pattern_files import Piece, PieceOpener, chosen_subjects, find_pieces, unstacked
from analysis.recordings.pattern_order import BY_TIME, RowOrder, row_order, showings_of
from analysis.recordings.pattern_rows import SubjectRows, read_subject
from analysis.recordings.responses import Loaded, Responses
from analysis.recordings.trial_order import read_showings, with_noise_correlation
from analysis.stats.order import TrialOrder


@dataclass
class FoundPatterns:
    """A source's files, and the spaces that they lie on. Regions can be checked before the rest is read."""

    opener: PieceOpener
    pieces: dict[str, list[Piece]]  # by subject
    spaces: list[OwnSpace]  # of each subject; the same one for all, unless `why_own_spaces` says why not
    why_own_spaces: str

    @property
    def subjects(self) -> list[str]:
        """Their names in the results."""
        return [subject or "1" for subject in self.pieces]


def find_patterns(inputs: RecordingInputs, *, may_differ: bool) -> FoundPatterns:
    """Find the files and their space.

    Parameters
    ----------
    inputs : RecordingInputs
    may_differ : bool
        Whether anything could be analysed without a common space. If not, the first subject's is that of all.

    Returns
    -------
    FoundPatterns
    """
    assert inputs.settings.patterns
    opener = PieceOpener(inputs)
    pieces = find_pieces(inputs.resolve(inputs.settings.patterns))
    first_pieces = next(iter(pieces.values()))
    if len(pieces) == 1 and first_pieces[0].path.suffix.lower() in {".npy", ".npz", ".mat"}:
        file = opener.open_file(first_pieces[0].path)
        if file.values.ndim == 3:
            pieces = unstacked(file, first_pieces)
    pieces = chosen_subjects(inputs, pieces)

    if may_differ:
        spaces = [open_own_space(inputs, opener.sample(own), subject) for subject, own in pieces.items()]
        why = _why_own_spaces(inputs, spaces, list(pieces))
        if why:
            return FoundPatterns(opener, pieces, spaces, why)
    common = OwnSpace(*open_space(inputs, opener.sample(next(iter(pieces.values()))), list(pieces)))
    return FoundPatterns(opener, pieces, [common] * len(pieces), "")


def _why_own_spaces(inputs: RecordingInputs, spaces: list[OwnSpace], subjects: list[str]) -> str:
    first = spaces[0].space
    for subject, own in zip(subjects, spaces, strict=True):
        if isinstance(first, Volume) and not first.has_grid_of(own.space):
            return f"subjects {subjects[0]} and {subject} lie on different grids of voxels"
        if first.size != own.space.size:
            return f"subjects {subjects[0]} and {subject} have different numbers of vertices"
    if isinstance(first, Surface) and first.is_bare:
        return "the patterns do not lie on fsaverage5, and there is no `mesh`"
    if not inputs.settings.searchlights and "{subject}" in str(inputs.settings.mask):
        return "each subject has a `mask` of their own"
    return ""


def read_patterns(found: FoundPatterns, needed: list[np.ndarray] | None = None) -> Responses:
    """Read all patterns now, since that is the only way to find every fault in them before the long work.

    Parameters
    ----------
    found : FoundPatterns
    needed : list of (n_vertices,) arrays of bool, optional
        The vertices of each subject's space to keep, which must be the same in a common space. By default, all.

    Returns
    -------
    Responses
    """
    inputs = found.opener.inputs
    settings = inputs.settings
    subjects = list(found.pieces)
    kept = [own.mask if needed is None else own.mask & needed[index] for index, own in enumerate(found.spaces)]
    files = [path for pieces in found.pieces.values() for piece in pieces for path in piece.files.values()]
    orders: dict[int, RowOrder] = {}
    tables: dict[int, list[Path]] = {}
    strangers: set[str] = set()

    def rows_of(index: int) -> SubjectRows:
        columns_of = partial(_kept_columns, found.spaces[index], kept[index])
        return read_subject(found.opener, subjects[index], found.pieces[subjects[index]], columns_of)

    read_ahead = {0: rows_of(0)}
    stimuli = read_ahead[0].stimuli

    def read(index: int) -> Rows:
        rows = read_ahead.pop(index, None) or rows_of(index)
        orders[index] = row_order(rows)
        strangers.update(rows.strangers)
        residuals, residual_files = _residuals(found, index, kept[index])
        tables[index] = rows.tables + residual_files
        return Rows(rows.values, rows.stimuli, rows.where, rows.runs, residuals)

    n_vertices = max(int(flags.sum()) for flags in kept)
    patterns = gather_patterns(
        read, len(subjects), stimuli, n_vertices, distance=settings.distance, noise=settings.noise
    )
    loaded = Loaded(patterns)
    if strangers:
        loaded.notes.append(f"{listing(sorted(strangers))} is no stimulus of the study, and was left out.")
    files += [path for index in sorted(tables) for path in tables[index]]
    files += _add_order(found, loaded, {subject: orders[index] for index, subject in enumerate(found.subjects)})
    spaces = [OwnSpace(own.space, flags) for own, flags in zip(found.spaces, kept, strict=True)]
    return Responses(
        space=spaces[0].space,
        mask=spaces[0].mask,
        subjects=found.subjects,
        stimuli=patterns.stimuli,
        files=list(dict.fromkeys(files)),
        load=lambda _: loaded,
        own_spaces=spaces if found.why_own_spaces else [],
        why_own_spaces=found.why_own_spaces,
    )


def _kept_columns(own: OwnSpace, kept: np.ndarray, files: Opened) -> np.ndarray:
    """An array may hold just the masked vertices, so it is laid out over the whole mask first."""
    values = masked_values(own.space, own.mask, files)
    columns = kept[own.mask]
    return values if columns.all() else values[:, columns]


def _residuals(found: FoundPatterns, index: int, kept: np.ndarray) -> tuple[np.ndarray | None, list[Path]]:
    """Return a subject's volumes × kept vertices, from one file or from many, and those files."""
    inputs = found.opener.inputs
    if not inputs.settings.residuals:
        return None, []
    subject = list(found.pieces)[index]
    if len(found.pieces) > 1 and "{subject}" not in str(inputs.settings.residuals):
        raise UserError(f"{inputs.where}.residuals: each subject has their own noise. Put {{subject}} in the path.")
    by_name = find_pieces(subject_path(inputs, inputs.settings.residuals, subject))
    pieces = [piece for of_name in by_name.values() for piece in of_name]
    parts = [_residual_columns(found.spaces[index], kept, found.opener.open(piece)) for piece in pieces]
    return np.concatenate(parts), [path for piece in pieces for path in piece.files.values()]


def _residual_columns(own: OwnSpace, kept: np.ndarray, files: Opened) -> np.ndarray:
    """Our own residuals are an array of the masked voxels. Anyone else's could list those in another order."""
    file = next(iter(files.values()))
    order_beside = file.path.with_name(file.path.name.replace("_residuals.npy", "_order.npz"))
    is_ours = order_beside != file.path and order_beside.is_file()
    if is_ours and file.values.shape[-1] == own.mask.sum():
        return file.values[:, kept[own.mask]]
    return _kept_columns(own, kept, files)


def _add_order(found: FoundPatterns, loaded: Loaded, orders: dict[str, RowOrder]) -> list[Path]:
    """Have the order of trials removed, where it could pass for an effect. Return the files that this reads."""
    inputs = found.opener.inputs
    settings = inputs.settings
    if not settings.order_correction or pattern_distance(settings.distance).between_runs:
        return []
    files = [subject_path(inputs, settings.order, subject) for subject in found.pieces] if settings.order else []
    showings, why = showings_of(orders)
    if files:
        showings, why = dict(zip(found.subjects, map(read_showings, files), strict=True)), BY_TIME
    if showings:
        patterns = loaded.patterns
        loaded.order = with_noise_correlation(TrialOrder(showings, patterns.stimuli), patterns)
        loaded.patterns = replace(patterns, order=loaded.order)
        loaded.notes.append(why)
    return files
