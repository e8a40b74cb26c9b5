"""A study's stimuli: their ids, their files and their table."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from analysis.errors import UserError, listing, suggestion
from analysis.io.tables import column_key, read_table, require_filled

IMAGE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp", ".avif", ".pgm", ".ppm"}
VIDEO_SUFFIXES = {".avi", ".gif", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ogv", ".webm", ".wmv"}
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
MOST_STIMULI = 20_000


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def natural_order(text: str) -> tuple[list[object], str]:
    """A sort key that puts 2 before 10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", text))], text


def bare_id(name: str) -> str:
    """Drop a media extension, and compose accents, which macOS stores apart from their letters."""
    stem, dot, suffix = name.rpartition(".")
    return unicodedata.normalize("NFC", stem if stem and dot + suffix.lower() in MEDIA_SUFFIXES else name)


@dataclass
class Stimuli:
    """`table` is indexed by id. A study that lists no stimuli accepts whatever ids its data use."""

    table: pd.DataFrame
    files: dict[str, Path]

    @cached_property
    def ids(self) -> list[str]:
        return self.table.index.tolist()

    def match(self, names: Iterable[str], place: str) -> list[str]:
        """Return the study's id for each name, which may carry a media extension."""
        known = set(self.ids)
        ids = [name if name in known else bare_id(name) for name in names]
        if known and (unknown := [stimulus for stimulus in ids if stimulus not in known]):
            raise UserError(f"{place}: the study has no stimulus {listing(unknown)}. {_remedy(unknown[0], known)}")
        return ids

    def column(self, name: str, place: str) -> pd.Series:
        if column_key(name) not in self.table:
            raise UserError(
                f"{place}: the stimulus table has no column '{name}'. {suggestion(name, self.table.columns)}"
            )
        return self.table[column_key(name)]

    def groups(self, name: str, place: str) -> dict[str, list[str]]:
        """Return the ids that share each value of a column. Stimuli with an empty cell are left out."""
        cells = self.column(name, place)
        values = sorted(set(cells) - {""}, key=natural_order)
        if not values:
            raise UserError(f"{place}: the column '{name}' of the stimulus table is empty. Fill it in.")
        return {value: cells.index[cells == value].tolist() for value in values}


def _remedy(unknown: str, known: Iterable[str]) -> str:
    for stimulus in sorted(known):
        if stimulus.lstrip("0") == unknown.lstrip("0"):
            return f"It has '{stimulus}': a spreadsheet may have dropped leading zeros. Format the ids as text."
    return f"{suggestion(unknown, sorted(known))} Correct the id, or add the stimulus to the study."


def find_media(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise UserError(f"{folder}: there is no such folder. Point `stimuli.folder` at your videos or images.")
    files: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.suffix.lower() not in MEDIA_SUFFIXES:
            continue
        if (twin := files.setdefault(bare_id(path.name), path)) != path:
            raise UserError(
                f"{folder}: {twin.name} and {path.name} both have the id '{bare_id(path.name)}'. Rename or remove one."
            )
    if not files:
        raise UserError(f"{folder}: it holds no videos or images. Add files such as .mp4, .mov, .jpg or .png.")
    return files


def load_stimuli(folder: Path | None, table_file: Path | None) -> Stimuli:
    """The stimuli are the folder's files where there is a folder, and otherwise the table's rows."""
    files = find_media(folder) if folder else {}
    ids = list(files)
    table = pd.DataFrame()
    if table_file:
        table = read_table(table_file, ["stimulus"])
        require_filled(table, ["stimulus"], table_file)
        in_folder = Stimuli(pd.DataFrame(index=ids), files)
        table["stimulus"] = in_folder.match(table["stimulus"], f"{table_file}, column `stimulus`")
        if (repeated := table["stimulus"].duplicated()).any():
            line = repeated.idxmax()
            raise UserError(f"{table_file}, line {line}: '{table.at[line, 'stimulus']!s}' comes twice. Keep one row.")
        table = table.set_index("stimulus")
        ids = ids or table.index.tolist()
    if len(ids) > MOST_STIMULI:
        raise UserError(f"{folder or table_file}: {len(ids):,} stimuli are over the limit of {MOST_STIMULI:,}.")
    return Stimuli(table.reindex(sorted(ids, key=natural_order), fill_value=""), files)
