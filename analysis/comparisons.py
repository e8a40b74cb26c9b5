"""Which sources are compared within which sets, and the tables that result."""

from collections.abc import Iterator
from dataclasses import asdict

import pandas as pd

from analysis.io.rdm_files import ALL
from analysis.progress import progress
from analysis.rdm import RDMs
from analysis.sources import Source
from analysis.stats.ceilings import noise_ceiling
from analysis.stats.correlation import rsa
from analysis.study import Study

RSA_COLUMNS = [
    "target",
    "model",
    "layer",
    "scope",
    "metric",
    "r",
    "r_individual",
    "se",
    "p",
    "p_fwe",
    "sets",
    "best",
]
CEILING_COLUMNS = ["target", "scope", "participants", "alpha", "lower", "upper", "reliability"]

# A target, a model, the scope's name, and the target's RDMs in each set of that scope.
Comparison = tuple[Source, Source, str, list[RDMs]]


def within(source: Source, groups: list[list[str]]) -> list[RDMs]:
    """Cut a source's RDMs into groups of stimuli."""
    cuts = [(rdms, sorted(set(group) & set(rdms.stimuli))) for rdms in source.sets.values() for group in groups]
    return [rdms.over(stimuli) for rdms, stimuli in cuts if len(stimuli) > 2]


def own_scopes(study: Study, target: Source) -> dict[str, list[RDMs]]:
    scopes = {target.scope: list(target.sets.values())}
    for grouping in target.groupings:
        groups = study.stimulus_set.groups(grouping, f"{study.path}: brain.{target.name}.sets")
        scopes[grouping] = within(target, list(groups.values()))
    return scopes


def comparisons_of(study: Study, target: Source, sources: list[Source]) -> Iterator[Comparison]:
    own = own_scopes(study, target)
    members = {scope: [sorted(rdms.stimuli) for rdms in sets] for scope, sets in own.items()}
    for model in sources:
        if model.kind != "network" and (model.kind, target.kind) != ("behavior", "brain"):
            continue
        if model.scope == ALL:
            for scope, sets in own.items() if model.kind == "network" else [(target.scope, own[target.scope])]:
                yield target, model, scope, sets
            continue
        # Pairs across the model's sets were never measured.
        sets = within(target, [rdms.stimuli for rdms in model.sets.values()])
        groups = [sorted(rdms.stimuli) for rdms in sets]
        # Two sources may each call their own grouping "set", and each needs its own ceiling.
        scope = model.scope if members.setdefault(model.scope, groups) == groups else f"{model.name} {model.scope}"
        yield target, model, scope, sets


def compare_sources(study: Study, sources: list[Source]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables `rsa` and `ceilings`."""
    settings = study.analysis
    targets = [source for source in sources if source.kind != "network" and not source.averaged]
    comparisons = [comparison for target in targets for comparison in comparisons_of(study, target, sources)]
    scopes = {(target.name, scope): sets for target in targets for scope, sets in own_scopes(study, target).items()}
    tables = []
    for target, model, scope, sets in progress(comparisons, "Comparing RDMs"):
        table = rsa(sets, model.layers(), settings.permutations, settings.bootstraps, study.seed)
        best = (table["r"] == table["r"].max()) & ~table["r"].duplicated()
        tables.append(
            table.assign(target=target.name, model=model.name, scope=scope, metric=settings.metric, best=best)
        )
        scopes.setdefault((target.name, scope), sets)
    ceilings = [
        {"target": target.name, "scope": scope, **asdict(noise_ceiling(sets, study.seed))}
        for target in targets
        for (name, scope), sets in scopes.items()
        if name == target.name and sets
    ]
    table = pd.concat(tables, ignore_index=True)[RSA_COLUMNS] if tables else pd.DataFrame(columns=RSA_COLUMNS)
    return table, pd.DataFrame(ceilings, columns=CEILING_COLUMNS)
