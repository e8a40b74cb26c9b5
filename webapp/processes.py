"""Child processes that never outlive the server."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from threading import Thread
from typing import Any, TypeVar

Result = TypeVar("Result")


def end_with_parent() -> None:
    """Make this process exit when its parent does. A killed server must leave nothing that holds its port."""
    if parent := multiprocessing.parent_process():

        def wait() -> None:
            parent.join()
            os._exit(1)

        Thread(target=wait, daemon=True).start()


def _step_back() -> None:
    end_with_parent()
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "TQDM_DISABLE": "1"}
    if hasattr(os, "nice"):
        os.nice(19)


def run_aside(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run heavy work in a process of the lowest priority, so that it never slows a worker's save."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _step_back) as pool:
        return pool.submit(function, *arguments).result()
