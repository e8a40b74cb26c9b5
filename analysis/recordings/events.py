"""Read what a run showed and when, and find the volumes of each event."""

import math
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

from analysis.errors import UserError, listing, suggestion
from analysis.io.stimuli import bare_id
from analysis.io.tables import column_key, number_column, read_table
from analysis.recordings.settings import RunsWithEvents

NAME_COLUMNS = ("trial_type", "stim_file", "stimulus", "stim_type", "condition")
NEVER_STIMULI = (
    *("catch", "catch_*", "probe", "probe_*", "fixation", "rest", "baseline", "blank", "instruction", "instructions"),
    *("accuracy_*", "feedback", "button_press*", "response"),
)
JITTER = 0.05  # seconds by which a logged onset may trail the volume that it was meant for


def read_events(path: Path, settings: RunsWithEvents, known: Collection[str]) -> pd.DataFrame:
    """Return `name`, `onset` and `duration` by line, without probes and the like. `known` are the names expected."""
    if not path.is_file():
        key = "events" if settings.runs else "bids"
        raise UserError(f"{path}: this run's events are missing. Add them, or check `{key}` in the study file.")
    table = read_table(path, ["onset"] if settings.duration else ["onset", "duration"])

    def names_in(column: str) -> pd.Series:
        return table[column].map(lambda cell: cell if cell in known else bare_id(re.split(r"[/\\]", cell)[-1]))

    present = [column for column in NAME_COLUMNS if column in table]
    if settings.column and column_key(settings.column) not in table:
        raise UserError(f"{path}: it has no column '{settings.column}'. {suggestion(settings.column, table.columns)}")
    if not (settings.column or present):
        raise UserError(
            f"{path}: it has no `trial_type` or `stim_file`. Set `column` to the one of {listing(table.columns, 12)} "
            "that names the stimuli."
        )
    if settings.column:
        column = column_key(settings.column)
    else:
        column = max(present, key=lambda column: len(set(names_in(column)).intersection(known)))
    names = names_in(column)

    def is_left_out(cell: str) -> bool:
        return _matches(cell, settings.ignore) or (cell not in known and _matches(cell.lower(), NEVER_STIMULI))

    # A probe may show a stimulus again, and be marked only by its type.
    left_out = table[column].str.lower().isin(["", "n/a"]) | names.map(is_left_out)
    for marker in {column, "trial_type", "stim_type"}.intersection(table.columns):
        left_out |= table[marker].map(is_left_out)
    kept = table[~left_out]
    if kept.empty:
        raise UserError(f"{path}: `{column}` names no stimulus. Set `column`, or check `ignore`.")
    onsets, durations = number_column(kept, "onset", path), settings.duration or number_column(kept, "duration", path)
    events = pd.DataFrame({"name": names[~left_out], "onset": onsets, "duration": durations})
    if (negative := events["duration"] < 0).any():
        raise UserError(f"{path}, line {negative.idxmax()}: the duration is negative. Correct it.")
    return events


def _matches(cell: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(cell, pattern) for pattern in patterns)


def window(begin: float, duration: float, tr: float, start: float) -> range:
    """Return the volumes from `begin` up to, but without, its end; or the nearest one if that holds none."""
    first, stop = (math.ceil((time - start - min(JITTER, tr / 4)) / tr) for time in (begin, begin + duration))
    if stop > first:
        return range(first, stop)
    nearest = math.floor((begin + duration / 2 - start) / tr + 0.5)
    return range(nearest, nearest + 1)


def windows(events: pd.DataFrame, delay: float, tr: float, start: float, n_volumes: int, path: Path) -> list[range]:
    found = [
        window(onset + delay, duration, tr, start)
        for onset, duration in zip(events["onset"], events["duration"], strict=True)
    ]
    if outside := [row for row, own in enumerate(found) if own.start < 0 or own.stop > n_volumes]:
        name, onset, duration = events.iloc[outside[0]]
        where = "before the start" if found[outside[0]].start < 0 else "past the end"
        others = f" So do {len(outside) - 1} more." if len(outside) > 1 else ""
        raise UserError(
            f"{path}, line {events.index[outside[0]]}: the window of '{name}', {onset + delay:g} to "
            f"{onset + delay + duration:g} s, lies {where} of the scan ({n_volumes} volumes of {tr:g} s).{others} "
            "Check that the scan is whole and the onsets are in seconds, or lower `delay`."
        )
    return found
