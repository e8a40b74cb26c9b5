"""A study's variance partitions. A `best` layer is chosen on other stimuli than it is scored on."""

from collections.abc import Mapping
from statistics import mode

import numpy as np

from analysis.pipeline.comparisons import draw_settings_of, groups_of, within_sets
from analysis.pipeline.details import PartitionChoice
from analysis.pipeline.fit_tables import joined
from analysis.pipeline.outputs import Outputs
from analysis.pipeline.references import UnavailableError, chooses_a_layer, resolve
from analysis.pipeline.sources import Source
from analysis.rdm import RDMs, mean_of_present
from analysis.stats.cells import cell_of, overlaps
from analysis.stats.folds import split_stimuli
from analysis.stats.metrics import similarities
from analysis.stats.p_values import permutation_p
from analysis.stats.variance import TOTAL, Partition, partition_cells, partition_variance
from analysis.study.file import Study, Variance

COLUMNS = ["partition", "component", "adjusted_r2", "share", "together", "sets", "reason", "p", "p_family"]


def add_partitions(outputs: Outputs, study: Study, sources: Mapping[str, Source]) -> dict[str, PartitionChoice]:
    """Add `variance.csv`, and return what each partition that could run used. Their totals' tests are one family."""
    tables = {}
    totals = {}  # each partition's R², as observed and then shuffled
    choices = {}
    for name, settings in study.variance.items():
        try:
            partition, choice = _partition(study, settings, sources)
        except UnavailableError as reason:
            tables[name] = partition_variance([], dict.fromkeys(settings.predictors, ())).assign(reason=str(reason))
            continue
        tables[name] = partition.table
        totals[name] = partition.shuffles
        if partition.table["sets"].iloc[0] > 0:
            choices[name] = choice
            outputs.provenance["variance"][name] = choice.used

    tests = _tests(totals)
    for name, table in tables.items():
        table = table.assign(partition=name, p=np.nan, p_family=np.nan)
        table.loc[table["component"] == TOTAL, ["p", "p_family"]] = tests.get(name, (np.nan, np.nan))
        tables[name] = table
    outputs.add_table("variance", joined(list(tables.values()), COLUMNS))
    return choices


def _tests(totals: dict[str, np.ndarray]) -> dict[str, tuple[float, float]]:
    """Return the p of each partition's total, alone and corrected over all of them."""
    if not totals:
        return {}
    draws = np.column_stack(list(totals.values()))  # (1 + shuffles) × partitions
    draws -= mean_of_present(draws)  # R² is above 0 by chance, and by more with more predictors
    p, p_family = permutation_p(draws[0], draws[1:])
    return dict(zip(totals, zip(p, p_family, strict=True), strict=True))


def _partition(study: Study, settings: Variance, sources: Mapping[str, Source]) -> tuple[Partition, PartitionChoice]:
    """Raises `UnavailableError` if one of the RDMs does not exist in this run."""
    parts = _target_sets(study, settings, sources)
    references = {reference for listed in settings.predictors.values() for reference in listed}
    chosen = [reference for reference in sorted(references) if chooses_a_layer(reference, sources)]
    held_out = "set" if chosen else ""
    if chosen and not all(_others(parts, index) for index in range(len(parts))):
        halves = split_stimuli([part.stimuli for part in parts], 2, study.seed)
        parts = within_sets(parts, [halves.index[halves == half].tolist() for half in (0, 1)])
        held_out = "half"
    names = {reference: [reference] * len(parts) for reference in references}  # for each part
    for reference in chosen:
        names[reference] = _chosen_elsewhere(parts, sources[reference.partition("/")[0]], study.analysis.metric)
    found = {name: resolve(name, sources) for name in {name for listed in names.values() for name in listed}}

    cells: list[list[RDMs]] = []
    for index, part in enumerate(parts):
        members = [
            [found[names[reference][index]][1] for reference in listed] for listed in settings.predictors.values()
        ]
        cells += overlaps(part, *(_mean(part, sets) for sets in members))
    used: dict[str, list[str]] = {predictor: [] for predictor in settings.predictors}
    for predictor, listed in settings.predictors.items():
        for reference in listed:
            most_chosen = mode(names[reference])
            full_name, _ = found[most_chosen]
            used[predictor].append(full_name)
    partition = partition_cells(cells, list(settings.predictors), draw_settings_of(study))
    return partition, PartitionChoice(used, chosen, held_out)


def _target_sets(study: Study, settings: Variance, sources: Mapping[str, Source]) -> list[RDMs]:
    _, sets = resolve(settings.target, sources)
    source = sources[settings.target.partition("/")[0]]
    if not source.role.has_layers:
        sets = list(source.sets.values())  # with their participants, and so with their order of trials
    if settings.sets:
        sets = within_sets(sets, groups_of(study, source, settings.sets))
    if not sets:
        raise UnavailableError(f"no group of {settings.sets} has three of the target's stimuli")
    return sets


def _others(parts: list[RDMs], index: int) -> list[int]:
    """Return the parts that share no stimulus with one of them."""
    stimuli = set(parts[index].stimuli)
    return [other for other, part in enumerate(parts) if stimuli.isdisjoint(part.stimuli)]


def _chosen_elsewhere(parts: list[RDMs], network: Source, metric: str) -> list[str]:
    """Return, for each part, the full name of the layer that fits the target best in the other parts."""
    r = np.full((len(parts), len(network.labels)), np.nan)
    for index, part in enumerate(parts):
        cells = [cell_of(people, layers, []) for people, layers in overlaps(part, network.layers())]
        if cells:
            r[index] = mean_of_present(np.vstack([similarities(cell.group, cell.layers, metric) for cell in cells]))
    elsewhere = [mean_of_present(r[_others(parts, index)]) for index in range(len(parts))]
    if not parts or any(np.isnan(fits).all() for fits in elsewhere):
        raise UnavailableError(
            f"the target has too few stimuli in common with {network.name} to choose its best layer on some and score "
            "it on others. Name a layer"
        )
    return [f"{network.name}/{network.labels[int(np.nanargmax(fits))]}" for fits in elsewhere]


def _mean(part: RDMs, members: list[list[RDMs]]) -> list[RDMs]:
    """A pair that one member lacks is left out, since a mean of fewer members would be on another scale."""
    cells = [rdms for _, *rdms in overlaps(part.pick(), *members)]
    return [RDMs(sum(rdms.values for rdms in cell) / len(cell), cell[0].stimuli, [""]) for cell in cells]
