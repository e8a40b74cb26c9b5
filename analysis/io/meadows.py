"""The multi-arrangement results that Meadows exports."""

import json
import re
from pathlib import Path

import numpy as np

from analysis.errors import UserError
from analysis.io.files import read_text
from analysis.io.ids import bare_id
from analysis.io.reading import Reading, numbered
from analysis.rdm import RDMs, stack


def participant_of(path: Path) -> str:
    """Meadows names a download Meadows_<experiment>_v_<version>_<participant>[_<task number>]_<structure>."""
    match = re.fullmatch(r"Meadows_.+_v_v\d+_([^_]+)(?:_\d+)?_[^_]+", path.stem)
    return match[1] if match else path.stem


def read_meadows_json(path: Path, reading: Reading) -> RDMs:
    """Return an RDM for each finished task in the JSON file at `path`."""
    tree = json.loads(read_text(path))
    # One task, one participant's list of tasks, or such a list for each participant.
    people = {participant_of(path): tree} if {"rdm", "tasks"} & set(tree) else tree
    found = [
        (person, task)
        for person, results in people.items()
        if isinstance(results, dict)
        for task in results.get("tasks", [results])
        if task.get("rdm")
    ]
    if not found:
        raise UserError("It holds no finished multi-arrangement task. Download that task's results from Meadows.")
    labels = numbered([person for person, _ in found])
    parts = []
    for label, (_, task) in zip(labels, found, strict=True):
        ids = [bare_id(stimulus["name"]) for stimulus in task["stimuli"]]
        parts.append(reading.rdms(np.array(task["rdm"], float), ids, [label]))
    return stack(parts)
