"""Take one brain source from its checked files through every analysis that the study asks for."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from analysis.compute.runner import Runner
from analysis.errors import UserError
from analysis.io.brain_files import find_files
from analysis.io.rdm_files import ALL
from analysis.pipeline.brain.cortex import Cortex
from analysis.pipeline.brain.decoding import add_decoding
from analysis.pipeline.brain.map_files import add_map_files
from analysis.pipeline.brain.map_tests import map_scope
from analysis.pipeline.brain.region_definitions import Definitions, centres_of, listed_regions
from analysis.pipeline.brain.region_fits import add_regions, region_overview
from analysis.pipeline.brain.results import BrainResults, Families
from analysis.pipeline.brain.reweighting import add_reweighting, reweighted_layer, runs_for_reweighting
from analysis.pipeline.brain.scans import add_order_shares, add_scan_results
from analysis.pipeline.brain.scopes import Scope, scopes_of
from analysis.pipeline.comparisons import draw_settings_of
from analysis.pipeline.details import BrainSummary, RadiusSummary
from analysis.pipeline.outputs import Outputs
from analysis.pipeline.sources import RUN, Source
from analysis.rdm import RDMs, pair_count
from analysis.recordings.from_patterns import open_patterns
from analysis.recordings.from_scans import open_scans
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.responses import Responses
from analysis.study.brain import Brain
from analysis.study.file import Study

MAP_SHUFFLES = 5000  # with 1,000, nothing passes the paper's false discovery rate unless a fifth of the cortex does


@dataclass
class OpenBrain:
    """A brain source whose files are checked."""

    study: Study
    name: str
    settings: Brain
    responses: Responses
    definitions: Definitions  # of the regions that the study lists
    runs: list[list[str]]  # the stimuli of each fold for reweighting

    @property
    def radii(self) -> dict[float, str]:
        """Each radius with the suffix of its names. The first has none, so that adding one renames nothing."""
        first = self.settings.radius[0]
        return {radius: "" if radius == first else f"_{radius:g}mm" for radius in self.settings.radius}

    @property
    def region_names(self) -> list[str]:
        """The names that this source's regions may have in the results."""
        regions = [*self.responses.region_names, *self.settings.regions]
        return [f"{self.name}_{region}{suffix}" for suffix in self.radii.values() for region in regions]

    @property
    def files(self) -> list[Path]:
        """Every file that this source reads."""
        brain = self.settings
        files = list(self.responses.files)
        of_regions = [region.mask or region.atlas for region in brain.regions.values()]
        for pattern in filter(None, [brain.mesh, brain.inflated, brain.mask, *of_regions]):
            for by_hemisphere in find_files(self.study.resolve(pattern)).values():
                files += by_hemisphere.values()
        return files

    @property
    def n_shuffles(self) -> int:
        """How often each tested map is shuffled."""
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


def open_brain(study: Study, name: str, cache: Path | None = None) -> OpenBrain:
    """Check the files and settings of the brain source `name`. `cache` is the whole study's folder."""
    brain = study.brain[name]
    inputs = RecordingInputs(name, brain, study.path, study.stimulus_set, cache / "brain" / name if cache else None)
    responses = open_scans(inputs) if brain.has_scans else open_patterns(inputs)
    if _takes_runs_from_scans(study, brain) and not responses.runs:
        raise UserError(
            f"{study.path}: brain.{name}.sets: the runs do not divide the stimuli in the same way for every subject, "
            f"so there is no scope '{RUN}'. Remove it, or name a column of the stimulus table."
        )
    definitions = listed_regions(study, name, brain, responses)
    return OpenBrain(study, name, brain, responses, definitions, runs_for_reweighting(study, name, brain, responses))


def _takes_runs_from_scans(study: Study, brain: Brain) -> bool:
    """A column of the stimulus table that is called `run` comes first."""
    return RUN in brain.sets and brain.has_scans and RUN not in study.stimulus_set.table


def run_brain(
    brain: OpenBrain, models: list[Source], runner: Runner, families: Families, outputs: Outputs, results: BrainResults
) -> None:
    """Compare one source with the `models` at each radius, and add what is found to the `outputs` and `results`.

    Parameters
    ----------
    brain : OpenBrain
    models : list of Source
    runner : Runner
        Computes the blocks of searchlights.
    families : Families
        How many tests of each kind the whole study makes, which each p is corrected for.
    outputs, results
        Are changed in place.
    """
    study, settings, responses = brain.study, brain.settings, brain.responses
    reweighted = [reweighted_layer(study, brain.name, wanted, models) for wanted in settings.reweighting]
    scopes = brain.scopes(models)
    loaded = responses.load(runner)
    add_scan_results(outputs, brain.name, settings, responses, loaded)
    if loaded.order:
        add_order_shares(outputs, brain.name, loaded.order, scopes)

    definitions = Definitions(loaded.masks | brain.definitions.masks, loaded.peaks | brain.definitions.peaks)
    centres = centres_of(settings, definitions, responses.mask)
    regions = {region: flags for region, flags in centres.items() if flags.any()}
    outputs.notes += [
        f"{brain.name}_{region} was left out: it is empty." for region in centres if region not in regions
    ]
    pairs = [pair for pair in dict.fromkeys([*loaded.differences, *settings.differences]) if set(pair) <= set(regions)]

    summary = BrainSummary(
        name=brain.name,
        space=responses.space,
        mask=responses.mask,
        n_subjects=len(responses.subjects),
        n_stimuli=len(responses.stimuli),
        n_runs=len(brain.runs),
        n_shuffles=brain.n_shuffles,
        n_map_families=families.maps,
        has_regions=bool(centres),
        scans=loaded.scans,
    )
    results.summaries.append(summary)
    for radius, suffix in brain.radii.items():
        cortex = Cortex(
            source=brain.name,
            suffix=suffix,
            radius=radius,
            responses=responses,
            patterns=loaded.patterns,
            neighborhoods=responses.space.neighborhoods(responses.mask, radius),
            regions=regions,
            peaks=set(definitions.peaks),
            runner=runner,
            seed=study.seed,
            families=families,
            outputs=outputs,
        )
        all_maps = [map_scope(cortex, scope, brain.n_shuffles) for scope in scopes]
        of_radius = RadiusSummary(cortex.name, radius, cortex.n_too_small, add_map_files(cortex, all_maps))
        summary.radii.append(of_radius)
        add_regions(results, cortex, brain.template, all_maps, pairs, draw_settings_of(study))
        if suffix:  # the rest runs at the first radius only
            continue
        if regions:
            of_radius.regions, of_radius.region_maps = region_overview(cortex)
        if settings.decodes:
            of_radius.decoding = add_decoding(cortex)
        draws = replace(draw_settings_of(study), permutations=brain.n_shuffles, metric="pearson")
        of_radius.reweighted = add_reweighting(cortex, brain.runs, reweighted, all_maps, pairs, draws)
    runner.forget_unused()
