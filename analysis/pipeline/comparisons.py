"""Which sources are compared within which sets of stimuli."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

import pandas as pd

from analysis.io.rdm_files import ALL
from analysis.pipeline.sources import Source
from analysis.rdm import RDMs, pair_count
from analysis.stats.cells import side_by_side
from analysis.stats.correlation import MIN_STIMULI
from analysis.stats.draws import Draws
from analysis.stats.fit import DrawSettings
from analysis.stats.second_order import alike_in_stimuli
from analysis.study.file import Study

MAX_PORTION_VALUES = 2**25  # 270 MB

# A target, a model, the scope's name, and the target's RDMs in each set of that scope.
Comparison = tuple[Source, Source, str, list[RDMs]]
SomeDraws = TypeVar("SomeDraws", bound=Draws)


class Bundle:
    """Sources with the same stimuli, side by side as one model, so that one pass over the draws serves them all."""

    def __init__(self, sources: Sequence[Source]) -> None:
        layers = {source.name: source.layers() for source in sources}
        self.sets = side_by_side(list(layers.values()))
        names = [(name, layer) for name, sets in layers.items() for layer in sets[0].labels]
        self.rows = pd.DataFrame(names, columns=["source", "layer"])
        indices = self.rows.groupby("source").indices
        self.columns = {name: slice(indices[name][0], indices[name][-1] + 1) for name in layers}

    def split(self, draws: SomeDraws) -> dict[str, SomeDraws]:
        """Give each source its own columns of what was computed for the bundle."""
        layers = self.rows["layer"].tolist()
        return {name: draws.part(columns, layers[columns]) for name, columns in self.columns.items()}


Bundles = dict[tuple[str, ...], Bundle]  # those made so far, by their sources' names


def bundles_of(sources: Sequence[Source], made: Bundles) -> Iterator[Bundle]:
    """Bundle the `sources` that have the same stimuli. A bundle that was `made` before is used again."""
    for names in map(tuple, alike_in_stimuli({source.name: list(source.sets.values()) for source in sources})):
        if names not in made:
            made[names] = Bundle([source for source in sources if source.name in names])
        yield made[names]


def in_portions(sources: Sequence[Source]) -> list[list[Source]]:
    """Split `sources`, in their order, so that the group RDMs of one portion can be made at the same time."""
    portions: list[list[Source]] = []
    room = 0
    for source in sources:
        # A network's layers are in memory anyway, but they are copied when they are put beside others.
        n_values = sum(
            pair_count(len(rdms.stimuli)) * (len(rdms) if source.role.has_layers else 1)
            for rdms in source.sets.values()
        )
        if not portions or n_values > room:
            portions.append([])
            room = MAX_PORTION_VALUES
        portions[-1].append(source)
        room -= n_values
    return portions


def within(source: Source, groups: list[list[str]]) -> list[RDMs]:
    """Cut a source's RDMs into groups of stimuli."""
    return within_sets(list(source.sets.values()), groups)


def within_sets(sets: list[RDMs], groups: list[list[str]]) -> list[RDMs]:
    """Cut each set into groups of stimuli, and keep the parts that are large enough to compare."""
    cuts = [(rdms, sorted(set(group) & set(rdms.stimuli))) for rdms in sets for group in groups]
    return [rdms.over(stimuli) for rdms, stimuli in cuts if len(stimuli) >= MIN_STIMULI]


def groups_of(study: Study, source: Source, grouping: str) -> list[list[str]]:
    """Return the stimuli of each group: of the source's own runs, or of a column of the stimulus table."""
    groups = source.scanned_groups.get(grouping) or study.stimulus_set.groups(grouping, f"{study.path}: {source.name}")
    return list(groups.values())


def target_scopes(study: Study, target: Source) -> dict[str, list[RDMs]]:
    """Return the target's RDMs in each set, for its own sets and for each grouping that it lists."""
    scopes = {target.scope: list(target.sets.values())}
    for grouping in target.groupings:
        scopes[grouping] = within(target, groups_of(study, target, grouping))
    return scopes


def comparisons_of(study: Study, target: Source, sources: list[Source]) -> Iterator[Comparison]:
    """Yield each of the `sources` that is a model for the `target`, with each scope that the two meet in."""
    scopes = target_scopes(study, target)
    members = {scope: [sorted(rdms.stimuli) for rdms in sets] for scope, sets in scopes.items()}
    for model in sources:
        if not model.role.is_model or model.kind == target.kind:
            continue
        if model.scope == ALL:
            for scope in scopes if model.role.has_layers else [target.scope]:
                yield target, model, scope, scopes[scope]
            continue
        # Pairs across the model's sets were never measured.
        sets = within(target, [rdms.stimuli for rdms in model.sets.values()])
        groups = [sorted(rdms.stimuli) for rdms in sets]
        # Two sources may each call their own grouping "set", and each needs its own ceiling.
        scope = model.scope if members.setdefault(model.scope, groups) == groups else f"{model.name} {model.scope}"
        yield target, model, scope, sets


def bundled_comparisons(
    study: Study, target: Source, sources: list[Source], made: Bundles
) -> Iterator[tuple[str, list[RDMs], Bundle]]:
    """Yield a scope, the target's RDMs in its sets, and models to compare with them.

    Parameters
    ----------
    study : Study
    target : Source
    sources : list of Source
        Those that are no model for the target are passed over.
    made : dict
        The bundles of earlier calls. New ones are added to it.
    """
    scopes: dict[str, tuple[list[RDMs], list[Source]]] = {}
    for _, model, scope, sets in comparisons_of(study, target, sources):
        scopes.setdefault(scope, (sets, []))[1].append(model)
    for scope in sorted(scopes, key=lambda scope: scope != target.scope):
        sets, models = scopes[scope]
        yield from ((scope, sets, bundle) for bundle in bundles_of(models, made))


def draw_settings_of(study: Study) -> DrawSettings:
    """Return how the study shuffles, resamples and compares."""
    settings = study.analysis
    return DrawSettings(settings.permutations, settings.bootstraps, study.seed, settings.metric)
