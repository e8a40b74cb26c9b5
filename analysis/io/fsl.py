"""The names of the contrasts that FSL's FEAT estimates."""

import re
from pathlib import Path

from analysis.io.files import read_text

NUMBERED = re.compile(r"(?:cope|tstat|zstat)(\d+)\.")
CONTRAST_NAME = re.compile(r"^/ContrastName(\d+)[ \t]+(\S.*)$", re.MULTILINE)


def contrast_names(paths: list[Path]) -> dict[Path, str] | None:
    """Return the name of each image's contrast, from the `design.con` of its FEAT folder.

    Parameters
    ----------
    paths : list of Path
        Images of one folder: `stats`, or `reg_standard/stats`.

    Returns
    -------
    dict of str by path, or None
        None unless every image is of a contrast that has a name.
    """
    designs = [folder / "design.con" for folder in paths[0].parents[1:3] if (folder / "design.con").is_file()]
    if not designs:
        return None
    by_number = {number: name.strip().strip('"') for number, name in CONTRAST_NAME.findall(read_text(designs[0]))}
    numbers = {path: NUMBERED.match(path.name) for path in paths}
    names = {path: by_number.get(number[1], "") if number else "" for path, number in numbers.items()}
    return names if all(names.values()) else None
