"""Spend less time looking for garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

OBJECTS_BETWEEN_COLLECTIONS = 20_000


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collect garbage less often until the block ends.

    Imports and figures make objects by the million, and nearly all stay alive. By default, Python searches them for
    unused cycles again and again.
    """
    before = gc.get_threshold()
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
