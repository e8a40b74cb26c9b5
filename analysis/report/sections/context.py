"""What every section of the report may draw on."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from analysis.pipeline.sources import Kind, Source
from analysis.study.file import Study

FEW_REGIONS = 4  # up to this many regions are shown and described one by one


@dataclass
class Context:
    study: Study
    sources: dict[str, Source]
    labels: pd.DataFrame  # stimuli × attributes, with an empty text for no label
    attributes: pd.DataFrame  # the same, with numbers as numbers
    rsa: pd.DataFrame
    ceilings: pd.DataFrame

    def of_kind(self, kind: Kind) -> list[Source]:
        return [source for source in self.sources.values() if source.kind == kind]

    @cached_property
    def tasks(self) -> list[Source]:
        """The behavioural sources that judge similarity, as opposed to the questions of a rating task."""
        return [source for source in self.of_kind("behavior") if source.task != "rating"]

    @cached_property
    def questions(self) -> list[Source]:
        return [source for source in self.of_kind("behavior") if source.task == "rating"]

    @cached_property
    def featured(self) -> list[Source]:
        """The targets that get sentences and figures of their own."""
        regions = self.of_kind("brain")
        masks = [region for region in regions if region.averaged][:FEW_REGIONS]
        return (self.tasks + (regions if len(regions) <= FEW_REGIONS else masks)) or self.questions

    @cached_property
    def unordered(self) -> set[str]:
        return {name for name, source in self.sources.items() if source.unordered}

    def fits_of(self, target: str) -> pd.DataFrame:
        return self.rsa[self.rsa["target"] == target]

    def r_ceilings(self, scope: str) -> dict[str, float]:
        """Return the bound on each target's r within a scope, where there is one."""
        rows = self.ceilings[(self.ceilings["scope"] == scope) & (self.ceilings["r_ceiling"] > 0)]
        return dict(zip(rows["target"], rows["r_ceiling"], strict=True))

    def best_layer(self, network: Source) -> str:
        """Return the layer that fits the first target best, or the final one."""
        best = self.rsa[(self.rsa["model"] == network.name) & self.rsa["best"]]
        featured = best[best["target"].isin([source.name for source in self.featured])]
        return next(iter([*featured["layer"], *best["layer"]]), network.labels[-1])
