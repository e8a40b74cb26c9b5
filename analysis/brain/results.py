"""What the brain sources add to an analysis."""

from dataclasses import dataclass, field

import pandas as pd

from analysis.findings import Findings
from analysis.sources import Source


@dataclass
class BrainResults:
    regions: list[Source] = field(default_factory=list)  # every region, with each subject's RDM
    rsa: list[pd.DataFrame] = field(default_factory=list)  # rows of `rsa.csv`, for the regions that are `averaged`
    ceilings: list[pd.DataFrame] = field(default_factory=list)  # and of `ceilings.csv`
    findings: list[Findings] = field(default_factory=list)
