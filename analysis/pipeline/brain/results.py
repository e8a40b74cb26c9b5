"""What the brain sources hand to the rest of an analysis."""

from dataclasses import dataclass, field

from analysis.pipeline.details import BrainSummary
from analysis.pipeline.differences import RegionDifference
from analysis.pipeline.fitting import Fitted
from analysis.pipeline.sources import Source


@dataclass(frozen=True)
class Families:
    """How many tests of each kind all of a study's brain sources make, which each of those tests is corrected by."""

    maps: int  # one for each source, radius and scope that has a model
    decodings: int
    reweightings: int


@dataclass
class BrainResults:
    """The results of all brain sources that gave patterns or scans."""

    regions: list[Source] = field(default_factory=list)  # every region, with each subject's RDM
    masks: Fitted = field(default_factory=Fitted)  # of the regions that are `averaged`
    differences: list[RegionDifference] = field(default_factory=list)
    summaries: list[BrainSummary] = field(default_factory=list)
