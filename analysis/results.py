"""What an analysis found."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis.findings import Findings
from analysis.sources import Source
from analysis.study import Study


@dataclass
class Results:
    study: Study
    sources: list[Source]
    rsa: pd.DataFrame
    ceilings: pd.DataFrame
    notes: list[str]  # what was skipped, and why
    provenance: dict[str, Any]
    findings: list[Findings]
