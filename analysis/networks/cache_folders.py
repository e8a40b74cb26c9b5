"""The cache's folders of crops and of activations, which are large enough to be worth clearing."""

import re
import shutil
from pathlib import Path

from analysis.compute.cache import cache_key

CODE_DIGITS = 8
FOLDER_NAME = re.compile(r"([0-9a-f]{8}-)?[0-9a-f]{32}")  # version 0.1.0 wrote no digits for the code


def folder_name(module: str, *inputs: object) -> str:
    """Return the `cache_key` of a module and its inputs, after a few digits that stand for the code alone."""
    return f"{cache_key(module)[:CODE_DIGITS]}-{cache_key(module, *inputs)}"


def forget_other_code(folder: Path) -> None:
    """Delete the folders beside `folder` that other code made, and that this code can never use.

    Those of the same code stay, since a network or a setting that was put aside may come back.
    """
    code = folder.name[: CODE_DIGITS + 1]
    for other in folder.parent.glob("*"):
        if FOLDER_NAME.fullmatch(other.name) and not other.name.startswith(code):
            shutil.rmtree(other, ignore_errors=True)
