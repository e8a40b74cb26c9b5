"""Guess which of a lab's columns stand for ours. A guess goes into an error message, and is never acted on."""

import json
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher

from analysis.errors import UserError

MIN_LIKENESS = 0.8  # of a misspelt name
# The words that labs and their programs use, likeliest first.
ANSWERS = "answer response rating resp score value mean judgment judgement choice keys"
OTHER_NAMES = {
    "participant": "participant subject subj sub rater worker workerid pid responseid observer judge user ppt run id",
    "stimulus": "stimulus stim face image img picture photo filename file item video clip target name id",
    "question": "question attribute trait dimension scale measure variable",
    "answer": ANSWERS,
    "rating": f"similarity sim {ANSWERS}",
    "left": "left stim1 stimulus1 face1 image1 img1 item1 first 1 a",
    "right": "right stim2 stimulus2 face2 image2 img2 item2 second 2 b",
    "first": "first center centre anchor head reference target stim1 stimulus1 face1 image1 1 a left",
    "second": "second stim2 stimulus2 face2 image2 2 b middle left",
    "third": "third stim3 stimulus3 face3 image3 3 c right",
    "choice": "choice chosen answer response winner selected odd",
    "x": "x posx xpos",
    "y": "y posy ypos",
}
TIMES = {"rt", "time", "started", "stopped", "date"}  # `slider.rt` is no answer, though `slider.response` is


class MissingColumnsError(UserError):
    """A table lacks columns. `unexplained` are those for which no header seems to stand."""

    def __init__(self, message: str, headers: Sequence[str] = (), unexplained: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.headers = headers
        self.unexplained = unexplained


def likely_columns(missing: Sequence[str], headers: Sequence[str]) -> dict[str, str]:
    """Return the likeliest of the `headers` for each of our `missing` names that has one. None serves twice."""
    ranked = sorted(
        (rank, len(_words(header)), position, name)
        for name in missing
        for position, header in enumerate(headers)
        if (rank := _rank(name, header)) is not None
    )
    found: dict[str, str] = {}
    for _, _, position, name in ranked:
        if name not in found and headers[position] not in found.values():
            found[name] = headers[position]
    return {name: found[name] for name in missing if name in found}


def as_setting(columns: Mapping[str, str]) -> str:
    """Return the line of the study file that gives these `columns`."""
    pairs = ", ".join(f"{ours} = {json.dumps(theirs, ensure_ascii=False)}" for ours, theirs in columns.items())
    return f"columns = {{ {pairs} }}"


def _rank(name: str, header: str) -> int | None:
    """Return how far down the list of the name's other names a header is, or None if it is not like the name."""
    words = _words(header)
    if TIMES.intersection(words):
        return None
    whole = "".join(words)
    other_names = OTHER_NAMES.get(name, name).split()
    for rank, other in enumerate(other_names):
        if other == whole or other in words:
            return rank
    return len(other_names) if SequenceMatcher(None, name, whole).ratio() >= MIN_LIKENESS else None


def _words(header: str) -> list[str]:
    """Split `workerId`, `face_1` and `slider.response` into their words. A header of digits alone has none."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", header[:80])
    return [] if header.isdigit() else [word.lower() for word in words]
