"""Take one brain source from its checked files through every analysis that the study asks for."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from analysis.brain.blocks import Runner
from analysis.brain.cortex import Cortex
from analysis.brain.map_findings import FDR, Maps, add_maps, map_scope
from analysis.brain.pattern_files import open_patterns
from analysis.brain.places import Places, centres_of, listed_places
from analysis.brain.prediction_findings import add_decoding, add_reweighting, reweighted_layer, runs_for_reweighting
from analysis.brain.region_findings import (
    add_differences,
    add_region_map,
    compare_regions,
    mask_ceilings,
    region_sources,
)
from analysis.brain.responses import Responses
from analysis.brain.results import BrainResults
from analysis.brain.scopes import scopes_of
from analysis.brain.settings import Brain
from analysis.brain.volume import Volume
from analysis.findings import Findings
from analysis.io.brain_files import find_files
from analysis.io.rdm_files import ALL
from analysis.sources import Source
from analysis.study import Study

MAP_SHUFFLES = 5000  # with 1,000, nothing passes the paper's false discovery rate unless a fifth of the cortex does


@dataclass
class OpenBrain:
    study: Study
    name: str
    settings: Brain
    responses: Responses
    places: Places
    runs: list[list[str]]

    @property
    def radii(self) -> dict[float, str]:
        """Each radius with the suffix of its names. The first has none, so that adding one renames nothing."""
        return {radius: f"_{radius:g}mm" * (radius != self.settings.radius[0]) for radius in self.settings.radius}

    @property
    def region_names(self) -> list[str]:
        regions = [*self.responses.region_names, *self.settings.regions]
        return [f"{self.name}_{region}{suffix}" for suffix in self.radii.values() for region in regions]

    @property
    def files(self) -> list[Path]:
        brain = self.settings
        patterns = [brain.mesh, brain.inflated, brain.mask, *(own.mask or own.atlas for own in brain.regions.values())]
        found = [find_files(self.study.resolve(pattern)) for pattern in patterns if pattern]
        return [*self.responses.files, *(path for own in found for files in own.values() for path in files.values())]

    @property
    def shuffles(self) -> int:
        if self.settings.permutations is not None:
            return self.settings.permutations
        analysis = self.study.analysis
        return analysis.permutations if "permutations" in analysis.model_fields_set else MAP_SHUFFLES

    def run(self, models: list[Source], cache: Path, device: str, scheduler: str | None) -> BrainResults:
        brain, responses = self.settings, self.responses
        layers = [reweighted_layer(self.study, self.name, wanted, models) for wanted in brain.reweighting]
        scopes = scopes_of(self.study, self.name, responses.stimuli, brain.sets, models)
        runner = Runner(device, scheduler, brain.memory, brain.workers, cache / self.name)
        loaded = responses.load(runner)
        places = Places(loaded.masks | self.places.masks, loaded.peaks | self.places.peaks)
        centres = centres_of(brain, places, responses.mask)
        results = BrainResults(findings=list(loaded.findings))
        for radius, suffix in self.radii.items():
            neighborhoods = responses.space.neighborhoods(responses.mask, radius)
            regions = {region: flags for region, flags in centres.items() if flags.any()}
            parts = responses, loaded.patterns, neighborhoods, regions, set(places.peaks), runner, self.study.seed
            cortex = Cortex(self.name, suffix, radius, *parts, {model.name for model in models if model.unordered})
            findings = Findings(f"Searchlights of {radius:g} mm: {self.name}")
            all_maps = [map_scope(cortex, scope, self.shuffles) for scope in scopes]
            add_maps(findings, cortex, all_maps)
            self._add_regions(results, findings, cortex, all_maps, [*loaded.differences, *brain.differences])
            if not suffix:
                findings.methods += self._methods(cortex)
                findings.notes += self._skipped(centres)
                if brain.decodes:
                    add_decoding(findings, cortex)
                add_reweighting(findings, cortex, self.runs, layers, all_maps)
            results.findings.append(findings)
        runner.forget_unused()
        return results

    def _add_regions(
        self,
        results: BrainResults,
        findings: Findings,
        cortex: Cortex,
        all_maps: list[Maps],
        pairs: list[tuple[str, str]],
    ) -> None:
        sources = region_sources(cortex, self.settings.sets) if cortex.regions else {}
        for region in [region for region, source in sources.items() if not len(source.sets[ALL])]:
            findings.notes.append(f"{sources.pop(region).name} was left out: no subject has usable data there.")
        if not sources:
            return
        results.regions += sources.values()
        if len(ceilings := mask_ceilings(cortex, sources, all_maps)):
            results.ceilings.append(ceilings)
        pairs = [pair for pair in dict.fromkeys(pairs) if set(pair) <= set(sources)]
        compared = [compare_regions(cortex, sources, maps, pairs, self.study.analysis) for maps in all_maps]
        results.rsa += [table for fits, _ in compared for table in fits]
        if not cortex.suffix:
            add_region_map(findings, cortex)
        if differences := [table for _, tables in compared for table in tables]:
            add_differences(findings, cortex, differences)

    def _methods(self, cortex: Cortex) -> list[str]:
        responses, volume = self.responses, isinstance(self.responses.space, Volume)
        places, measured = ("voxels", "in a sphere") if volume else ("vertices", "by Dijkstra distance on the surface")
        sentences = [
            f"For {self.name} ({len(responses.subjects)} subjects, {len(responses.stimuli)} stimuli), searchlights of "
            f"{', '.join(f'{radius:g}' for radius in self.radii)} mm ({measured}) were centred on each of "
            f"{len(cortex.neighborhoods):,} {places}. The subjects' RDMs (1 − Pearson's r) were averaged and "
            "correlated with each model by Pearson's r. A mask's r is the mean over its searchlights."
        ]
        if self.shuffles:
            sentences.append(
                f"The maps of each model's best and final layer were tested against {self.shuffles:,} shuffles of the "
                f"stimulus labels, with Benjamini-Hochberg control at {FDR} and with the maximum statistic."
            )
        return sentences

    def _skipped(self, centres: dict[str, np.ndarray]) -> list[str]:
        section = f"brain.{self.name}"
        notes = [f"{self.name}_{key} was left out: it is empty." for key, own in centres.items() if not own.any()]
        if not centres:
            notes.append(f"{self.name} has no regions. List masks, atlas labels or peaks in {section}.regions.")
        if not self.settings.decodes and len(self.responses.subjects) > 1:
            notes.append(f"{self.name} was not decoded. For aligned subjects, set {section}.decoding = true.")
        if not self.settings.reweighting and len(self.runs) > 2:
            notes.append(f"No layer was reweighted for {self.name}. Name one in {section}.reweighting.")
        return notes


def open_brain(study: Study, name: str) -> OpenBrain:
    brain = study.brain[name]
    if brain.has_scans:
        from analysis.fmri.source import open_scans

        responses = open_scans(study, name, brain)
    else:
        responses = open_patterns(study, brain)
    places = listed_places(study, name, brain, responses)
    return OpenBrain(study, name, brain, responses, places, runs_for_reweighting(study, name, brain, responses))
