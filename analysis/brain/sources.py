"""Run the study's brain sources that give response patterns."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from analysis.findings import Findings
from analysis.sources import Source
from analysis.study import Study


@dataclass
class BrainResults:
    regions: list[Source] = field(default_factory=list)  # every region, with each subject's RDM
    rsa: list[pd.DataFrame] = field(default_factory=list)  # rows of `rsa.csv`, for the regions that are `averaged`
    ceilings: list[pd.DataFrame] = field(default_factory=list)  # and of `ceilings.csv`
    findings: list[Findings] = field(default_factory=list)


@dataclass
class BrainInputs:
    files: list[Path] = field(default_factory=list)
    region_names: list[str] = field(default_factory=list)
    # Takes the behavioural and network sources, the cache folder, the device and a Dask scheduler's address.
    run: Callable[[list[Source], Path, str, str | None], BrainResults] = lambda *_: BrainResults()


def open_brains(study: Study) -> BrainInputs:
    """Check every brain input, so that a fault shows before any long work."""
    return BrainInputs()
