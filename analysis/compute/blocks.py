"""The runner with its searchlight methods, for the callers that have yet to use `analysis.brain.blocks`."""

from collections.abc import Generator, Iterator
from typing import Any

import numpy as np

from analysis.brain.blocks import BlockJob as BlockJob
from analysis.brain.blocks import Neighborhoods as Neighborhoods
from analysis.brain.blocks import nearby_first as nearby_first
from analysis.brain.blocks import run_blocks, run_searchlights
from analysis.compute.cache import Result as Result
from analysis.compute.runner import Runner as Runner


def _run(self: Runner, *arguments: Any) -> Iterator[tuple[np.ndarray, Result]]:
    return run_searchlights(self, *arguments)


def _run_blocks(self: Runner, *arguments: Any) -> Generator[Result]:
    return run_blocks(self, *arguments)


Runner.run, Runner.run_blocks = _run, _run_blocks  # type: ignore[attr-defined]
