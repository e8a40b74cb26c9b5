"""Run a job over blocks of searchlights: on the cores, a GPU or a Dask cluster, resuming from a cache."""

import math
import os
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from analysis.brain.patterns import Patterns, digest_of
from analysis.brain.searchlight.kernel import Tick
from analysis.compute.devices import NumpyArrays, arrays_on, check_device
from analysis.compute.progress import shared_progress
from analysis.errors import UserError
from analysis.io.files import replacing

RECIPE = 2  # raise this when a change to the code changes a block's result
BYTES_PER_CORE = 2e9
SMALLEST_SHARE = 2.5e8  # fewer cores are used before each gets less memory than this
SMALLEST_BLOCK = 32

Result = dict[str, np.ndarray]
Neighborhoods = Sequence[np.ndarray]
Done = TypeVar("Done")


class Data(Protocol):
    """What a job reads, such as patterns or time series."""

    @property
    def digest(self) -> str: ...

    def of_vertices(self, vertices: np.ndarray) -> Self: ...


class Work(Protocol):
    @property
    def digest(self) -> str:
        """Everything but the data and the neighbourhoods that the result depends on."""

    def __call__(self, arrays: NumpyArrays, sets: Any, neighborhoods: Neighborhoods, tick: Tick) -> Result: ...


class BlockJob(Work, Protocol):
    def block_size(self, memory: float) -> int:
        """How many centres a block should have, given its bytes."""


Block = tuple[Work, Neighborhoods]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _default_memory(workers: int) -> float:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") if hasattr(os, "sysconf") else 8e9
    return min(BYTES_PER_CORE * workers, physical / 3)


def nearby_first(neighborhoods: Neighborhoods, n_vertices: int) -> np.ndarray:
    """Order centres so that a block of them needs few vertices, which is all that a cluster's worker is sent."""
    ends = np.cumsum([0, *map(len, neighborhoods)])
    members = sparse.csr_array(
        (np.ones(ends[-1], bool), np.concatenate(neighborhoods), ends), (len(ends) - 1, n_vertices)
    )
    order = reverse_cuthill_mckee(sparse.block_array([[None, members], [members.T, None]], format="csr"), True)
    return order[order < len(neighborhoods)]


@dataclass
class Runner:
    """`memory_gb` is for the blocks in progress, beside the patterns. On a cluster it is for each block."""

    device: str = "auto"
    scheduler: str | None = None
    memory_gb: float | None = None
    workers: int | None = None
    cache: Path | None = None
    used: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        if not self.scheduler:  # with one, the device is the workers'
            check_device(self.device)

    def check_workers(self) -> None:
        """Refuse a scheduler that does not answer, or a named device that one of its workers cannot use."""
        if self.scheduler:
            with _connected(self.scheduler) as client:
                client.run(check_device, self.device)

    def run(
        self, job: BlockJob, sets: Sequence[Patterns], neighborhoods: Neighborhoods, title: str
    ) -> Iterator[tuple[np.ndarray, Result]]:
        """Yield each block's centres and result, in an order that does not depend on timing."""
        workers, memory = self.share_out()
        n_blocks = math.ceil(len(neighborhoods) / max(1, job.block_size(memory)))
        # Equal blocks, and a multiple of the workers, so that none stands idle at the end.
        n_blocks = max(n_blocks, min(workers * math.ceil(n_blocks / workers), len(neighborhoods) // SMALLEST_BLOCK))
        sizes = np.array([len(vertices) for vertices in neighborhoods])
        parts = np.array_split(nearby_first(neighborhoods, sets[0].n_vertices), n_blocks)
        blocks = [centres[np.argsort(sizes[centres], kind="stable")] for centres in parts]
        members = [(job, [neighborhoods[centre] for centre in centres]) for centres in blocks]
        with closing(self.run_blocks(members, sets, title)) as results:
            yield from zip(blocks, results, strict=True)

    def run_blocks(self, blocks: Sequence[Block], sets: Sequence[Data], title: str) -> Generator[Result]:
        """Yield the result of each block, for a caller that forms its own."""
        files = [self._file(job, sets, block) for job, block in blocks]
        finished = [file is not None and file.exists() for file in files]
        todo = [block for block, is_finished in zip(blocks, finished, strict=True) if not is_finished]
        total, left = (sum(len(block) for _, block in some) for some in (blocks, todo))
        with shared_progress(title, total, total - left) as tick:
            if self.scheduler:
                computed = self._on_cluster(sets, todo, tick)
            else:
                tasks = [partial(_compute, job, self.device, sets, block) for job, block in todo]
                computed = _on_threads(self.share_out()[0], tasks, tick)
            with closing(computed):
                for file, is_finished in zip(files, finished, strict=True):
                    yield load_result(file) if file and is_finished else save_result(next(computed), file)

    def run_here(
        self, tasks: Sequence[Callable[[Tick], Done]], title: str, total: float, bytes_each: float
    ) -> list[Done]:
        """Run tasks that read this machine's files on its cores, as many at once as the memory allows."""
        memory = self.memory_gb * 1e9 if self.memory_gb else _default_memory(_cores())
        workers = max(1, min(self.workers or _cores(), _cores(), int(memory / bytes_each)))
        with shared_progress(title, total, 0) as tick:
            return list(_on_threads(workers, tasks, tick))

    def share_out(self) -> tuple[int, float]:
        """Return how many blocks run at once, and the bytes of each."""
        arrays = arrays_on("cpu" if self.scheduler else self.device)
        given = self.memory_gb and self.memory_gb * 1e9
        if self.scheduler:
            return self.workers or 32, given or BYTES_PER_CORE
        if type(arrays) is not NumpyArrays or not find_spec("threadpoolctl"):  # the library spreads each product itself
            return 1, given or (arrays.free_bytes() or 2 * _default_memory(_cores())) / 2
        memory = given or _default_memory(self.workers or _cores())
        workers = self.workers or max(1, min(_cores(), int(memory / SMALLEST_SHARE)))
        return workers, memory / workers

    def _file(self, job: Work, sets: Sequence[Data], block: Neighborhoods) -> Path | None:
        if not self.cache:
            return None
        sizes = np.array([len(vertices) for vertices in block])
        key = digest_of(RECIPE, job.digest, [data.digest for data in sets], sizes, np.concatenate(block))
        self.used.add(self.cache / f"{key[:32]}.npz")
        return self.cache / f"{key[:32]}.npz"

    def forget_unused(self) -> None:
        """After a whole run, drop the blocks of inputs that have since changed."""
        for file in set(self.cache.glob("*.npz") if self.cache else ()) - self.used:
            file.unlink()

    def _on_cluster(self, sets: Sequence[Data], blocks: Sequence[Block], tick: Tick) -> Generator[Result]:
        with _connected(self.scheduler) as client, warnings.catch_warnings():
            # Data travel inside their tasks, and not scattered, so that a lost worker's tasks can be run again.
            warnings.filterwarnings("ignore", "Sending large graph")
            sent, shared = None, None
            running: deque[tuple[Any, int]] = deque()
            waiting = deque(blocks)
            while waiting or running:
                while waiting and len(running) < 2 * max(1, sum(client.nthreads().values())):
                    job, block = waiting.popleft()
                    if job is not sent:
                        sent, shared = job, client.submit(_unpack, _Parcel(job), pure=False)
                    vertices = np.unique(np.concatenate(block))
                    own = (
                        [data.of_vertices(vertices) for data in sets],
                        [np.searchsorted(vertices, v) for v in block],
                    )
                    running.append(
                        (client.submit(_run_remotely, shared, self.device, _Parcel(own), pure=False), len(block))
                    )
                future, size = running.popleft()
                result = future.result()
                tick(size)
                yield result


class _Parcel:
    """Keeps Dask from searching large contents for tasks."""

    def __init__(self, contents: Any) -> None:
        self.contents = contents


def _unpack(parcel: _Parcel) -> Any:
    return parcel.contents


def _run_remotely(job: Work, device: str, parcel: _Parcel) -> Result:
    sets, neighborhoods = parcel.contents
    return _compute(job, device, sets, neighborhoods, lambda _: None)


def _compute(job: Work, device: str, sets: Sequence[Data], neighborhoods: Neighborhoods, tick: Tick) -> Result:
    arrays = arrays_on(device)
    with arrays.computing():
        return job(arrays, sets, neighborhoods, tick)


def _connected(scheduler: str | None) -> Any:
    from distributed import Client

    try:
        return Client(scheduler, set_as_default=False, timeout=20)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {scheduler}. Start one, or check the address.") from error


def _on_threads(workers: int, tasks: Sequence[Callable[[Tick], Done]], tick: Tick) -> Generator[Done]:
    """Each core gets its own block and single-threaded arithmetic, since threads inside small products stall."""
    stopped = Event()

    def tick_or_stop(amount: float) -> None:
        if stopped.is_set():
            raise CancelledError
        tick(amount)

    with ExitStack() as stack:
        if min(workers, len(tasks)) > 1:
            from threadpoolctl import threadpool_limits

            stack.enter_context(threadpool_limits(1, "blas"))
        pool = ThreadPoolExecutor(workers)
        stack.callback(pool.shutdown, cancel_futures=True)
        stack.callback(stopped.set)  # so that Ctrl-C need not wait for whole blocks
        yield from pool.map(lambda task: task(tick_or_stop), tasks)


def load_result(file: Path) -> Result:
    with np.load(file) as arrays:
        return dict(arrays)


def save_result(result: Result, file: Path | None) -> Result:
    if file:
        with replacing(file) as draft, draft.open("wb") as opened:
            np.savez(opened, allow_pickle=False, **result)
            opened.flush()
            os.fsync(opened.fileno())  # after a power cut, a block that exists must be whole
    return result
