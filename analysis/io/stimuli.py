"""A study's stimuli: their ids, their files and their table."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import pandas as pd

from analysis.errors import UserError, listing, suggestion
from analysis.io.ids import id_key, is_statistic, is_total
from analysis.io.tables import column_key, is_missing, read_table, require_filled, to_labels, to_numbers

IMAGE_SUFFIXES = {".avif", ".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {
    ".3gp",
    ".avi",
    ".gif",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".mts",
    ".ogv",
    ".webm",
    ".wmv",
}
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
# Pictures that cannot be decoded here. Passing over them would leave stimuli out without a word.
UNREADABLE_SUFFIXES = {".arw", ".cr2", ".cr3", ".dng", ".heic", ".heif", ".jp2", ".jxl", ".nef"}
MAX_STIMULI = 20_000
SUMMARY = "seems to sum up the others. Remove it. If it is a stimulus, list the study's stimuli in [stimuli]."


def is_video(path: Path) -> bool:
    """Say whether a stimulus file is a video, by its extension."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def natural_order(text: str) -> tuple[list[object], str]:
    """A sort key that puts 2 before 10."""
    parts = re.split(r"([0-9]{1,99})", text)  # text and numbers take turns
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], text


def bare_id(name: str) -> str:
    """Drop a media extension, and compose accents, which macOS stores apart from their letters."""
    stem, dot, suffix = name.rpartition(".")
    if stem.strip() and dot + suffix.lower() in MEDIA_SUFFIXES:
        name = stem.strip()
    return unicodedata.normalize("NFC", name)


@dataclass
class Stimuli:
    """A study's stimuli. A study that lists none accepts whatever ids its data use.

    Attributes
    ----------
    table : DataFrame of shape (n_stimuli, n_columns)
        The stimulus table as text, indexed by id.
    files : dict of str to Path
        Each one's video or image, if the study has a folder of them.
    """

    table: pd.DataFrame
    files: dict[str, Path]
    # Where no stimuli are listed: how and where each id was first spelt, by its `id_key`.
    _first_met: dict[str, tuple[str, str]] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def ids(self) -> list[str]:
        """The ids, in natural order."""
        return self.table.index.tolist()

    @cached_property
    def _known(self) -> set[str]:
        return set(self.ids)

    def accept_earlier(self, ids: Iterable[str]) -> None:
        """Let `match` take these `ids` too, which an earlier wave showed and which have since left the study."""
        if self._known:  # a study that lists no stimuli takes any ids, and must go on doing so
            self._known.update(ids)

    def match(self, names: Iterable[str], where: str) -> list[str]:
        """Return the study's id for each name.

        Parameters
        ----------
        names : iterable of str
            Ids, which may carry a media extension.
        where : str
            Where they stand, for messages.
        """
        known = self._known
        ids = [name if name in known else bare_id(name) for name in names]
        if not known:
            for stimulus in dict.fromkeys(ids):
                self._admit(stimulus, where)
            return ids
        unknown = [stimulus for stimulus in ids if stimulus not in known]
        if unknown:
            raise UserError(f"{where}: the study has no stimulus {listing(unknown)}. {_remedy(unknown[0], known)}")
        return ids

    def _admit(self, stimulus: str, where: str) -> None:
        """With no list to check an id against, a slip would become a stimulus of its own."""
        if is_total(stimulus):
            raise UserError(f"{where}: '{stimulus}' {SUMMARY}")
        spelling, first_where = self._first_met.setdefault(id_key(stimulus), (stimulus, where))
        if spelling != stimulus:
            raise UserError(
                f"{where}: '{stimulus}' may be the stimulus '{spelling}' of {first_where}. Spell it one way. If they "
                "are two, list the study's stimuli in [stimuli]."
            )

    def refuse_statistics(self, names: pd.Series, path: Path) -> None:
        """Refuse a row such as `Mean` among the `names`, by line, of the table at `path`, if no stimuli are listed."""
        if self._known:
            return
        for line, name in names.drop_duplicates().items():
            if is_statistic(name):
                raise UserError(f"{path}, line {line}: '{name}' {SUMMARY}")

    def column(self, name: str, where: str) -> pd.Series:
        """Return a column's labels by id, with "" for none. `where` is the key that names it, for messages."""
        if column_key(name) not in self.table:
            raise UserError(
                f"{where}: the stimulus table has no column '{name}'. {suggestion(name, self.table.columns)}"
            )
        cells = self.table[column_key(name)]
        return to_labels(cells.mask(is_missing(cells), ""))

    def groups(self, name: str, where: str) -> dict[str, list[str]]:
        """Return the ids that share each value of a column. Stimuli with an empty cell are left out."""
        cells = self.column(name, where)
        values = sorted(set(cells) - {""}, key=natural_order)
        if not values:
            raise UserError(f"{where}: the column '{name}' of the stimulus table is empty. Fill it in.")
        members = cells.groupby(cells).groups
        return {value: members[value].tolist() for value in values}


def _remedy(unknown: str, known: Iterable[str]) -> str:
    ids = sorted(known)
    if is_total(unknown) or is_statistic(unknown):
        return "If it sums up the others, remove it."
    for stimulus in ids:
        if stimulus.lstrip("0") == unknown.lstrip("0"):
            return f"It has '{stimulus}': a spreadsheet may have dropped leading zeros. Format the ids as text."
    numbers = to_numbers(pd.Series([unknown, *ids], [unknown, *ids]))
    same_number = numbers.index[1:][numbers.iloc[1:] == numbers.iloc[0]]
    if len(same_number):
        return f"It has '{same_number[0]}': a spreadsheet may have taken the id for a number. Format the ids as text."
    return f"{suggestion(unknown, ids)} Correct the id, or add the stimulus to the study."


def find_media(folder: Path) -> dict[str, Path]:
    """Return the videos and images that lie directly in a folder, by id."""
    if not folder.is_dir():
        raise UserError(f"{folder}: there is no such folder. Point `stimuli.folder` at your videos or images.")
    visible = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    files: dict[str, Path] = {}
    for path in visible:
        if path.suffix.lower() not in MEDIA_SUFFIXES or path.is_dir():
            continue
        if re.search("[\udc80-\udcff]", path.name):  # bytes in an old code page, as some zip files leave
            raise UserError(f"{folder}: the name {path.name!a} is not valid Unicode. Rename the file.")
        stimulus = bare_id(path.name)
        if stimulus in files:
            raise UserError(
                f"{folder}: {files[stimulus].name} and {path.name} both have the id '{stimulus}'. Rename or remove one."
            )
        files[stimulus] = path
    converted = {path.stem for path in files.values()}
    unread = [
        path.name for path in visible if path.suffix.lower() in UNREADABLE_SUFFIXES and path.stem not in converted
    ]
    if unread:
        raise UserError(
            f"{folder}: the format of {listing(unread)} cannot be read. Save each as JPEG, or move it away."
        )
    if not files:
        raise UserError(
            f"{folder}: it holds no videos or images, and its subfolders are not searched. "
            "Add files such as .mp4, .mov, .jpg or .png."
        )
    _require_few(len(files), folder)
    return files


def _require_few(count: int, where: Path) -> None:
    if count > MAX_STIMULI:
        raise UserError(f"{where}: {count:,} stimuli are over the limit of {MAX_STIMULI:,}. Split the study.")


def _refuse_summaries(table: pd.DataFrame, path: Path) -> None:
    """A face may well be called `average`, but it then fills the columns that all other stimuli fill."""
    ids = table["stimulus"]
    is_empty = table == ""
    statistics = ids.map(is_statistic)
    always_filled = ~is_empty[~statistics].any()
    summaries = ids.map(is_total) | (statistics & is_empty.loc[:, always_filled].any(axis=1))
    if summaries.any():
        line = summaries.idxmax()
        raise UserError(
            f"{path}, line {line}: '{table.at[line, 'stimulus']!s}' seems to sum up the others. Remove the row. "
            "If it is a stimulus, rename it, or set `stimuli.folder`."
        )


def load_stimuli(folder: Path | None, table_file: Path | None, *, encoding: str | None = None) -> Stimuli:
    """Find a study's stimuli: the folder's files where there is a folder, and otherwise the table's rows.

    Parameters
    ----------
    folder : Path or None
        Holds the videos or images.
    table_file : Path or None
        A table with a `stimulus` column.
    encoding : str, optional
        The table's, as for `read_table`.

    Returns
    -------
    Stimuli
        In the natural order of their ids.
    """
    files = find_media(folder) if folder else {}
    ids = list(files)
    table = pd.DataFrame()
    if table_file:
        table = read_table(table_file, ["stimulus"], encoding=encoding)
        require_filled(table, ["stimulus"], table_file)
        _require_few(len(table), table_file)
        if files:
            in_folder = Stimuli(pd.DataFrame(index=ids), files)
            table["stimulus"] = in_folder.match(table["stimulus"], f"{table_file}, column `stimulus`")
        else:
            _refuse_summaries(table, table_file)
            table["stimulus"] = table["stimulus"].map(bare_id)
        repeated = table["stimulus"].duplicated()
        if repeated.any():
            line = repeated.idxmax()
            raise UserError(f"{table_file}, line {line}: '{table.at[line, 'stimulus']!s}' comes twice. Keep one row.")
        table = table.set_index("stimulus")
        ids = ids or table.index.tolist()
    return Stimuli(table.reindex(sorted(ids, key=natural_order), fill_value=""), files)
