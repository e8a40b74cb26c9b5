"""Progress bars that appear only when the work turns out to be slow."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: Iterable[Item], title: str, total: int | None = None, delay: float = 1) -> Iterable[Item]:
    # A log file gets an occasional line, where a terminal gets a moving bar.
    return tqdm(items, title, total, delay=delay, mininterval=0.1 if sys.stderr.isatty() else 10)
