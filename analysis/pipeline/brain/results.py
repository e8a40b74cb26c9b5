"""What the brain sources hand to the rest of an analysis."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from analysis.pipeline.details import BrainSummary
from analysis.pipeline.differences import RegionDifference
from analysis.pipeline.fitting import Fitted
from analysis.pipeline.sources import Source

if TYPE_CHECKING:  # that module needs this one
    from analysis.pipeline.brain.parcels import ParcelFits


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
    parcels: list["ParcelFits"] = field(default_factory=list)  # of each atlas that is analysed whole
