"""Remember what the checks found in each run, so that only a run whose files changed is read again."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.compute.digests import digest_of, settled_signature
from analysis.compute.files import JsonObject, read_json_object, replacing
from analysis.recordings.headers import Header
from analysis.recordings.plan import Scan
from analysis.recordings.runs import Run

PLAIN_FIELDS = ("displacement", "n_unsteady", "tr", "start", "strangers", "too_early", "too_late")


class CheckedRuns:
    """The sound runs of the last analysis, each with the notes that it gave.

    Parameters
    ----------
    file : Path or None
        Where they are kept. With None, nothing is remembered.
    context : str
        A digest of all else that the checks depend on: their code, the settings and the stimuli.
    """

    def __init__(self, file: Path | None, context: str) -> None:
        self.file = file
        self.context = context
        self.remembered = read_json_object(file) if file else {}
        self.current: JsonObject = {}

    def key(self, task: str, run: Run) -> str | None:
        """Name a `run` of a `task` by the state of its files. One that was only just written has no name yet."""
        paths = [*run.scans.values(), *run.sidecars, *_tables(run)]
        signatures = [settled_signature(path) for path in paths]
        if not self.file or None in signatures:
            return None
        return digest_of(self.context, task, run.space, list(run.scans), signatures)

    def recall(self, key: str | None, run: Run) -> tuple[Scan, set[str]] | None:
        """Return the checked `run` with this `key` and its notes, or None if it is new."""
        if key is None or key not in self.remembered:
            return None
        record = self.current[key] = self.remembered[key]
        return _scan_from(record, run), set(record["notes"])

    def add(self, key: str | None, scan: Scan, notes: Iterable[str]) -> None:
        """Note under `key` a `scan` that was checked anew, with its `notes`."""
        if key:
            self.current[key] = _record_of(scan) | {"notes": sorted(notes)}

    def save(self) -> None:
        """Keep the runs of this analysis, and no others. Call it only if none of them has a fault."""
        if self.file and self.current.keys() != self.remembered.keys():
            with replacing(self.file) as draft:
                draft.write_text(json.dumps(self.current))


def _tables(run: Run) -> list[Path]:
    confounds = [run.confounds, run.confounds.with_suffix(".json")] if run.confounds else []
    return [run.events, *confounds] if run.events else confounds


def _record_of(scan: Scan) -> JsonObject:
    return {
        **{name: getattr(scan, name) for name in PLAIN_FIELDS},
        "headers": {side: vars(header) | {"affine": header.affine.tolist()} for side, header in scan.headers.items()},
        "confound_names": scan.confounds.columns.tolist(),
        "confounds": b64encode(scan.confounds.to_numpy("<f8").tobytes()).decode(),  # far quicker to read than digits
        "events": _table_record(scan.events),
        "other_events": _table_record(scan.other_events),
        "windows": [(window.start, window.stop) for window in scan.windows],
    }


def _table_record(table: pd.DataFrame) -> JsonObject:
    return {"data": table.to_dict("list"), "index": table.index.tolist()}


def _scan_from(record: JsonObject, run: Run) -> Scan:
    headers = {side: Header(**of | {"affine": np.array(of["affine"])}) for side, of in record["headers"].items()}
    names = record["confound_names"]
    n_volumes = next(iter(headers.values())).n_volumes
    confounds = np.frombuffer(b64decode(record["confounds"]), "<f8").reshape(n_volumes, len(names))
    return Scan(
        run,
        headers=headers,
        confounds=pd.DataFrame(confounds, columns=names),
        events=pd.DataFrame(**record["events"]),
        other_events=pd.DataFrame(**record["other_events"]),
        windows=[range(*window) for window in record["windows"]],
        **{name: record[name] for name in PLAIN_FIELDS},
    )
