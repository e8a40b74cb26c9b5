"""The demo from nothing to its report, and the start of the command line."""

import sys
from pathlib import Path

from benchmarks.common import MANAGE, run_command


def measure(scratch: Path) -> None:
    print("demo: {:.0f} s, {:.0f} MB".format(*run_command(*MANAGE, "demo", scratch / "demo")))
    ours, floor = (
        min(run_command(*command)[0] for _ in range(5))
        for command in ([*MANAGE, "--help"], [sys.executable, "-c", "import flask, sqlalchemy"])
    )
    print(f"--help: {ours:.2f} s, {ours / floor:.2f} times importing Flask and SQLAlchemy")
