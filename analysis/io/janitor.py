"""Finish the work of a scratch folder, and remove it.

This file also runs as a process of its own, which outlives a killed command. It imports only the standard library.
"""

import json
import os
import shutil
import sys
from pathlib import Path

PLAN = "moves.json"

Move = tuple[str, str]  # from and to, both relative to the folder that holds the scratch folder


def write_plan(scratch: Path, moves: list[Move]) -> None:
    """Commit to some moves. From here on they are made, whatever becomes of this process.

    Parameters
    ----------
    scratch : Path
        A folder from `scratch_folder`.
    moves : list of (str, str)
        The files to move, in order.
    """
    draft = scratch / f"{PLAN}.draft"
    draft.write_text(json.dumps(moves))
    draft.replace(scratch / PLAN)


def _move(home: Path, moves: list[Move]) -> None:
    """No move replaces a file, so a plan that was broken off can be run again, or backwards."""
    for names in moves:
        source, target = (home / name for name in names)
        stays_home = all(path.parent.resolve().is_relative_to(home) for path in (source, target))
        if stays_home and os.path.lexists(source) and not os.path.lexists(target):
            os.renames(source, target)


def finish(scratch: Path) -> None:
    """Make all of a scratch folder's planned moves, or else none, and remove the folder.

    Parameters
    ----------
    scratch : Path
        A folder from `scratch_folder`, whose command has ended.
    """
    plan = scratch / PLAN
    home = scratch.parent.resolve()
    moves = json.loads(plan.read_bytes() or b"[]") if plan.exists() else []
    failure = None
    try:
        _move(home, moves)
    except OSError as error:  # such as a table that a spreadsheet holds open on Windows
        failure = error
        _move(home, [(target, source) for source, target in reversed(moves)])
    plan.unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)
    if failure:
        raise failure


if __name__ == "__main__":
    sys.stdin.readline()  # returns when the command says that it is done, or dies
    try:
        finish(Path(sys.argv[1]))
    except OSError as error:
        print(json.dumps([error.errno, error.strerror, error.filename]))
