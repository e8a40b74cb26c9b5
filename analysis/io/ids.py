"""Get ids from the names of files, and tell ids that are slips of the hand, or of a spreadsheet, from real ones."""

import re
import unicodedata
from collections.abc import Collection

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
# Rules that messages offer: the last part of a path, and the parts of a name that usually hold the id.
USUAL_ID_PATTERNS = [r"([^/]+)$", r"([^/_]+)_[^/]*$", r"([^/-]+)-[^/]*$", r"([^/_]+)$", r"([^/-]+)$", r"(\d+)\D*$"]
# As spreadsheets label the rows that their sums, subtotals and pivot tables add.
TOTAL = re.compile(r"(.+ )?(sub-?)?totals?|sum|summe|gesamt(ergebnis)?|totaal|totale|total général")
STATISTIC = re.compile(r"(grand |overall )?(mean|average|avg|median|sd|std|stdev|count|mittelwert|moyenne)s?")


def bare_id(name: str) -> str:
    """Drop a media extension, and compose accents, which macOS stores apart from their letters."""
    stem, dot, suffix = name.rpartition(".")
    if stem.strip() and dot + suffix.lower() in MEDIA_SUFFIXES:
        name = stem.strip()
    return unicodedata.normalize("NFC", name)


def id_by_rule(name: str, id_pattern: str | None) -> str:
    """Return the id in a file's name or path.

    Parameters
    ----------
    name : str
        It may have a media extension, and either kind of slash.
    id_pattern : str or None
        A regular expression whose one group is the id. A name that does not match is taken whole.
    """
    name = bare_id(name)
    found = re.search(id_pattern, name.replace("\\", "/")) if id_pattern else None
    return found[1] if found and found[1] else name


def likely_id_pattern(unknown: str, known: Collection[str]) -> str | None:
    """Return a rule that would make the `unknown` name one of the `known` ids, and keep those apart, if any does."""
    for id_pattern in USUAL_ID_PATTERNS:
        ids = {id_by_rule(stimulus, id_pattern) for stimulus in known}
        found = id_by_rule(unknown, id_pattern)
        # With both ends cut down, face_1 would pass for house_1.
        is_part = found == unknown or found in known
        if is_part and found in ids and len(ids) == len(known):
            return id_pattern
    return None


def id_key(name: str) -> str:
    """Return what the spellings of the id `name` share: `P0` and `p0`, or `007`, `7` and `7.0`."""
    key = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    whole_number = re.fullmatch(r"0*(\d+)(\.0+)?", key)
    return whole_number[1] if whole_number else key


def is_total(name: str) -> bool:
    """Say whether `name` is a word for a sum, which hardly anyone would give a stimulus or a person."""
    return bool(TOTAL.fullmatch(id_key(name).rstrip(":")))


def is_statistic(name: str) -> bool:
    """Say whether `name` is a word such as `mean`, which may also name an average face."""
    return bool(STATISTIC.fullmatch(id_key(name).rstrip(":")))
