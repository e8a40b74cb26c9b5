"""Hold matrix arithmetic to one thread, where the work is shared out otherwise or comes in small steps."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any


@cache
def _blas() -> Any:
    """Finding the loaded libraries takes longer than a small job, so it is done once."""
    import scipy.linalg  # noqa: F401  # SciPy brings a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[int]:
    """Give each matrix product one thread. Yield how many threads of its own the caller may use in their place."""
    if not find_spec("threadpoolctl"):  # a bare compute node leaves the threads to its BLAS
        yield 1
        return
    allowed = [pool["num_threads"] for pool in _blas().info()]
    with _blas().limit(limits=1):
        yield min(allowed, default=os.cpu_count() or 1)
