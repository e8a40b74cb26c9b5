"""Run the study's brain sources that give response patterns or scans."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.pipeline.brain.results import BrainResults, Families
from analysis.pipeline.sources import Source
from analysis.study.file import Study

if TYPE_CHECKING:
    from analysis.pipeline.brain.run import OpenBrain


@dataclass
class BrainInputs:
    brains: list["OpenBrain"]

    @property
    def files(self) -> list[Path]:
        return [file for brain in self.brains for file in brain.files]

    @property
    def region_names(self) -> list[str]:
        return [name for brain in self.brains for name in brain.region_names]

    def run(self, models: list[Source], cache: Path, device: str, scheduler: str | None) -> BrainResults:
        """Compare every source with the behavioural and network sources, which are the `models`."""
        families = Families(
            maps=sum(len(brain.radii) for brain in self.brains for scope in brain.scopes(models) if scope.models),
            decodings=sum(brain.settings.decodes for brain in self.brains),
            reweightings=sum(len(brain.settings.reweighting) for brain in self.brains),
        )
        results = BrainResults()
        for brain in self.brains:
            brain.run(results, models, families, cache / "brain", device, scheduler)
        return results


def open_brains(study: Study) -> BrainInputs:
    """Check every brain input, so that a fault shows before any long work."""
    names = [name for name, brain in study.brain.items() if not brain.rdms]
    if not names:
        return BrainInputs([])
    from analysis.pipeline.brain.run import open_brain  # imports nibabel, which a server does not install

    inputs = BrainInputs([open_brain(study, name) for name in names])
    study.require_distinct(study.source_names() + inputs.region_names)
    return inputs
