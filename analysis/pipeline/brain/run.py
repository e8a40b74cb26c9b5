"""Take one brain source from its checked files through every analysis that the study asks for."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from analysis.brain.spaces.volume import Volume
from analysis.compute.blocks import Runner
from analysis.errors import UserError
from analysis.io.brain_files import find_files
from analysis.io.rdm_files import ALL
from analysis.pipeline.brain.cortex import Cortex
from analysis.pipeline.brain.map_tests import Maps, map_scope
from analysis.pipeline.brain.places import Places, centres_of, listed_places
from analysis.pipeline.brain.region_fits import fit_regions, regions_of
from analysis.pipeline.brain.results import BrainResults, Families
from analysis.pipeline.brain.scopes import Scope, scopes_of
from analysis.pipeline.comparisons import plan_of
from analysis.pipeline.sources import RUN, Source
from analysis.rdm import RDMs, pair_count
from analysis.recordings.pattern_files import open_patterns
from analysis.recordings.responses import Responses
from analysis.report.findings import Findings
from analysis.report.sections.decoding import add_decoding
from analysis.report.sections.maps import add_maps
from analysis.report.sections.order import order_findings
from analysis.report.sections.regions import add_region_map
from analysis.report.sections.reweighting import add_reweighting, reweighted_layer, runs_for_reweighting
from analysis.study.brain import Brain
from analysis.study.file import Study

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

    @property
    def template(self) -> Source:
        """What all of this source's regions have in common, as a source with no subjects."""
        stimuli = sorted(self.responses.stimuli)
        nobody = RDMs(np.empty((0, pair_count(len(stimuli)))), stimuli, [])
        scanned = {RUN: self.responses.runs} if _takes_runs_from_scans(self.study, self.settings) else {}
        return Source(self.name, "brain", {ALL: nobody}, groupings=self.settings.sets, scanned_groups=scanned)

    def scopes(self, models: list[Source]) -> list[Scope]:
        """Return the sets of stimuli within which this source meets the `models`."""
        return scopes_of(self.study, self.template, models)

    def run(
        self,
        results: BrainResults,
        models: list[Source],
        families: Families,
        cache: Path,
        device: str,
        scheduler: str | None,
    ) -> None:
        """Compare this source with the `models`, and add what is found to the `results`."""
        brain, responses = self.settings, self.responses
        layers = [reweighted_layer(self.study, self.name, wanted, models) for wanted in brain.reweighting]
        scopes = self.scopes(models)
        runner = Runner(device, scheduler, brain.memory, brain.workers, cache / self.name)
        loaded = responses.load(runner)
        results.findings += loaded.findings
        if loaded.order:
            results.findings.append(order_findings(self.name, loaded.order, scopes, brain.order_correction))
        places = Places(loaded.masks | self.places.masks, loaded.peaks | self.places.peaks)
        centres = centres_of(brain, places, responses.mask)
        regions = {region: flags for region, flags in centres.items() if flags.any()}
        pairs = [pair for pair in dict.fromkeys([*loaded.differences, *brain.differences]) if set(pair) <= set(regions)]
        for radius, suffix in self.radii.items():
            cortex = Cortex(
                source=self.name,
                suffix=suffix,
                radius=radius,
                responses=responses,
                patterns=loaded.patterns,
                neighborhoods=responses.space.neighborhoods(responses.mask, radius),
                regions=regions,
                peaks=set(places.peaks),
                runner=runner,
                seed=self.study.seed,
                unordered={model.name for model in models if model.unordered},
                families=families,
            )
            findings = Findings(f"Searchlights of {radius:g} mm: {self.name}")
            if not suffix:
                findings.methods.append(self._methods(cortex))
            all_maps = [map_scope(cortex, scope, self.shuffles) for scope in scopes]
            add_maps(findings, cortex, all_maps)
            self._add_regions(results, findings, cortex, all_maps, pairs)
            if not suffix:
                findings.notes += self._skipped(centres)
                if brain.decodes:
                    add_decoding(findings, cortex)
                plan = replace(plan_of(self.study), permutations=self.shuffles, metric="pearson")
                add_reweighting(findings, cortex, self.runs, layers, all_maps, pairs, plan)
            results.findings.append(findings)
        runner.forget_unused()

    def _add_regions(
        self,
        results: BrainResults,
        findings: Findings,
        cortex: Cortex,
        all_maps: list[Maps],
        pairs: list[tuple[str, str]],
    ) -> None:
        regions = {}
        for name, region in regions_of(cortex, self.template).items():
            if len(region.rdms.subjects):
                regions[name] = region
            else:
                findings.notes.append(f"{region.source.name} was left out: no subject has usable data there.")
        if not regions:
            return
        results.regions += [region.source for region in regions.values()]
        usable_pairs = [pair for pair in pairs if set(pair) <= set(regions)]
        fit_regions(results, cortex, regions, all_maps, usable_pairs, plan_of(self.study))
        if not cortex.suffix:
            add_region_map(findings, cortex)

    def _methods(self, cortex: Cortex) -> str:
        responses, volume = self.responses, isinstance(self.responses.space, Volume)
        places, measured = ("voxels", "in a sphere") if volume else ("vertices", "by Dijkstra distance on the surface")
        return (
            f"For {self.name} ({len(responses.subjects)} subjects, {len(responses.stimuli)} stimuli), searchlights of "
            f"{', '.join(f'{radius:g}' for radius in self.radii)} mm ({measured}) were centred on each of "
            f"{len(cortex.neighborhoods):,} {places}. The subjects' RDMs (1 − Pearson's r) were averaged and "
            "correlated with each model by Pearson's r. A mask's r is the mean over its searchlights."
        )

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


def _takes_runs_from_scans(study: Study, brain: Brain) -> bool:
    """A column of the stimulus table that is called `run` comes first."""
    return RUN in brain.sets and brain.has_scans and RUN not in study.stimulus_set.table


def open_brain(study: Study, name: str) -> OpenBrain:
    """Check the files and settings of the brain source `name`."""
    brain = study.brain[name]
    if brain.has_scans:
        from analysis.recordings.source import open_scans

        responses = open_scans(study, name, brain)
    else:
        responses = open_patterns(study, brain)
    if _takes_runs_from_scans(study, brain) and not responses.runs:
        raise UserError(
            f"{study.path}: brain.{name}.sets: the runs do not divide the stimuli in the same way for every subject, "
            f"so there is no scope '{RUN}'. Remove it, or name a column of the stimulus table."
        )
    places = listed_places(study, name, brain, responses)
    return OpenBrain(study, name, brain, responses, places, runs_for_reweighting(study, name, brain, responses))
