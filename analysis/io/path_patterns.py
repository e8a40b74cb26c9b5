"""Paths in which `{subject}`, `{session}`, `{run}` and `{hemi}` stand for parts, and `*` for anything."""

import glob
import re
from pathlib import Path

from analysis.io.stimuli import natural_order

HEMISPHERES = {"l": "L", "lh": "L", "left": "L", "r": "R", "rh": "R", "right": "R"}
PARTS = {"subject": "[^/]+?", "session": "[^/]+?", "run": "[^/]+?", "hemi": f"(?i:{'|'.join(HEMISPHERES)})"}


def matching_files(pattern: Path) -> dict[Path, dict[str, str]]:
    """Return each file that matches, in natural order, with its parts."""
    pieces = re.split(rf"(\{{(?:{'|'.join(PARTS)})\}}|\*)", pattern.as_posix())
    expression = ""
    for index, piece in enumerate(pieces):
        name = piece[1:-1]
        if index % 2 == 0:
            expression += re.escape(piece)
        elif piece == "*":
            expression += "[^/]*"
        else:
            expression += f"(?P={name})" if piece in pieces[:index] else f"(?P<{name}>{PARTS[name]})"
    wild = "".join("*" if index % 2 else glob.escape(piece) for index, piece in enumerate(pieces))
    paths = sorted(map(Path, glob.glob(wild)), key=lambda path: natural_order(str(path)))  # noqa: PTH207
    return {path: match.groupdict() for path in paths if (match := re.fullmatch(expression, path.as_posix()))}


def side_of(parts: dict[str, str]) -> str:
    """Return "L" or "R", or "" where the path does not say."""
    return HEMISPHERES.get(parts.get("hemi", "").lower(), "")


def filled_in(pattern: Path, parts: dict[str, str]) -> Path:
    return Path(re.sub(r"\{(\w+)\}", lambda match: parts.get(match[1], match[0]), pattern.as_posix()))
