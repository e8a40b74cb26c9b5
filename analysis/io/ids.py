"""Tell ids that are slips of the hand, or of a spreadsheet, from real ones."""

import re
import unicodedata

# As spreadsheets label the rows that their sums, subtotals and pivot tables add.
TOTAL = re.compile(r"(.+ )?(sub-?)?totals?|sum|summe|gesamt(ergebnis)?|totaal|totale|total général")
STATISTIC = re.compile(r"(grand |overall )?(mean|average|avg|median|sd|std|stdev|count|mittelwert|moyenne)s?")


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
