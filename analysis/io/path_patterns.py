"""Paths in which `{subject}`, `{session}`, `{run}` and `{hemi}` stand for parts, and `*` for anything."""

import glob
import re
from pathlib import Path

from analysis.io.stimuli import natural_order

HEMISPHERES = {"l": "L", "lh": "L", "left": "L", "r": "R", "rh": "R", "right": "R"}
PARTS = {"subject": "[^/]+?", "session": "[^/]+?", "run": "[^/]+?", "hemi": f"(?i:{'|'.join(HEMISPHERES)})"}
WILDCARD = re.compile(rf"(\{{(?:{'|'.join(PARTS)})\}}|\*)")


def matching_files(pattern: Path) -> dict[Path, dict[str, str]]:
    """Return each file that matches, in natural order, with its parts."""
    pieces = WILDCARD.split(pattern.as_posix())  # plain text and wildcards take turns
    expression = _expression(pieces)
    globbed = "".join("*" if index % 2 else glob.escape(piece) for index, piece in enumerate(pieces))
    paths = sorted(map(Path, glob.glob(globbed)), key=lambda path: natural_order(str(path)))  # noqa: PTH207
    matches = {path: re.fullmatch(expression, path.as_posix()) for path in paths}
    return {path: match.groupdict() for path, match in matches.items() if match}


def _expression(pieces: list[str]) -> str:
    """Return a regular expression with a named group for each part."""
    expression = ""
    for index, piece in enumerate(pieces):
        name = piece.strip("{}")
        if index % 2 == 0:
            expression += re.escape(piece)
        elif piece == "*":
            expression += "[^/]*"
        elif piece in pieces[:index]:  # a part that comes twice has the same value both times
            expression += f"(?P={name})"
        else:
            expression += f"(?P<{name}>{PARTS[name]})"
    return expression


def side_of(parts: dict[str, str]) -> str:
    """Return "L" or "R", or "" where the path does not say."""
    return HEMISPHERES.get(parts.get("hemi", "").lower(), "")


def filled_in(pattern: Path, parts: dict[str, str]) -> Path:
    """Put these parts into a pattern. Those that are not given stay as they are."""
    return Path(re.sub(r"\{(\w+)\}", lambda match: parts.get(match[1], match[0]), pattern.as_posix()))
