"""Progress bars that appear only when the work turns out to be slow."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from threading import Lock
from typing import Any, TypeVar

Item = TypeVar("Item")
Tick = Callable[[float], None]  # reports an amount of work as done


def _bar(items: Iterable[Any] | None, title: str, total: float | None, **options: Any) -> Any:
    from tqdm import tqdm

    # A log file gets an occasional line, where a terminal gets a moving bar.
    return tqdm(items, title, total, mininterval=0.1 if sys.stderr.isatty() else 10, **options)


def progress(items: Iterable[Item], title: str, total: int | None = None, delay: float = 1) -> Iterable[Item]:
    """Yield the items, with a bar after `delay` seconds. `total` is their number, where they have no length."""
    bar: Iterable[Item] = _bar(items, title, total, delay=delay)
    return bar


@contextmanager
def shared_progress(title: str, total: float, done: float) -> Iterator[Tick]:
    """Yield a function by which any thread reports work. A bare compute node has no tqdm, and shows nothing."""
    if not find_spec("tqdm"):
        yield lambda _: None
        return
    lock = Lock()
    layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
    with _bar(None, title, total, initial=done, delay=1, smoothing=0, bar_format=layout) as bar:

        def advance(amount: float) -> None:
            with lock:
                bar.update(min(amount, total - bar.n))

        yield advance
