"""What the brain sources add to an analysis."""

from dataclasses import dataclass, field

from analysis.pipeline.fitting import Fitted
from analysis.pipeline.sources import Source
from analysis.report.findings import Findings
from analysis.stats.draws import Draws


@dataclass(frozen=True)
class Families:
    """How many tests of each kind all of a study's brain sources make, which each of those tests is corrected by."""

    maps: int  # one for each source, radius and scope that has a model
    decodings: int
    reweightings: int


@dataclass
class RegionDifference:
    """How much better one model's layers fit the first of two regions than the second, within one scope."""

    first: str
    second: str
    model: str
    scope: str
    sides: tuple[Draws, Draws]  # the mean r of each region's searchlights
    difference: Draws


@dataclass
class BrainResults:
    regions: list[Source] = field(default_factory=list)  # every region, with each subject's RDM
    masks: Fitted = field(default_factory=Fitted)  # of the regions that are `averaged`
    differences: list[RegionDifference] = field(default_factory=list)
    findings: list[Findings] = field(default_factory=list)
