"""Which sources are compared within which sets, and the tables that result."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from analysis.errors import listing
from analysis.io.rdm_files import ALL
from analysis.progress import progress
from analysis.rdm import RDMs
from analysis.sources import Source
from analysis.stats.ceilings import individual_bounds, noise_ceiling
from analysis.stats.correlation import FEWEST_PAIRS, FEWEST_RESAMPLED, FEWEST_STIMULI
from analysis.stats.fit import Fit, Plan, fit_layers, overlaps, side_by_side
from analysis.stats.paired import PAIRED_COLUMNS, best_layer, differences, fit_both
from analysis.stats.second_order import alike_in_stimuli
from analysis.stats.selection import SELECTION_COLUMNS, cross_validate
from analysis.study import Study

RSA_COLUMNS = [
    *("target", "model", "layer", "scope", "metric", "r", "r_individual", "se", "p", "p_fwe"),
    *("sets", "best", "se_both", "ci_low", "ci_high", "resamples"),
]
CEILING_COLUMNS = ["target", "scope", "participants", "alpha", "lower", "upper", "reliability"]

# A target, a model, the scope's name, and the target's RDMs in each set of that scope.
Comparison = tuple[Source, Source, str, list[RDMs]]


@dataclass
class Compared:
    rsa: pd.DataFrame
    ceilings: pd.DataFrame
    paired: pd.DataFrame
    selection: pd.DataFrame
    notes: list[str]


class Bundle:
    """Sources with the same stimuli, side by side as one model, so that one pass over the draws serves them all."""

    def __init__(self, sources: Sequence[Source]) -> None:
        layers = {source.name: source.layers() for source in sources}
        self.sets = side_by_side(list(layers.values()))
        names = [(name, layer) for name, sets in layers.items() for layer in sets[0].labels]
        self.rows = pd.DataFrame(names, columns=["source", "layer"])
        places = self.rows.groupby("source").indices
        self.columns = {name: slice(places[name][0], places[name][-1] + 1) for name in layers}

    def split(self, fit: Fit) -> dict[str, Fit]:
        return {name: fit.part(own, self.rows["layer"].iloc[own].tolist()) for name, own in self.columns.items()}


Bundles = dict[tuple[str, ...], Bundle]  # those made so far, by their sources' names


def bundles_of(sources: Sequence[Source], made: Bundles) -> Iterator[Bundle]:
    for names in map(tuple, alike_in_stimuli({source.name: list(source.sets.values()) for source in sources})):
        if names not in made:
            made[names] = Bundle([source for source in sources if source.name in names])
        yield made[names]


def within(source: Source, groups: list[list[str]]) -> list[RDMs]:
    """Cut a source's RDMs into groups of stimuli."""
    return within_sets(list(source.sets.values()), groups)


def within_sets(sets: list[RDMs], groups: list[list[str]]) -> list[RDMs]:
    cuts = [(rdms, sorted(set(group) & set(rdms.stimuli))) for rdms in sets for group in groups]
    return [rdms.over(stimuli) for rdms, stimuli in cuts if len(stimuli) >= FEWEST_STIMULI]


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


def bundled_comparisons(
    study: Study, target: Source, sources: list[Source], made: Bundles
) -> Iterator[tuple[str, list[RDMs], Bundle]]:
    """Yield a scope, the target's RDMs in its sets, and models to compare with them."""
    scopes: dict[str, tuple[list[RDMs], list[Source]]] = {}
    for _, model, scope, sets in comparisons_of(study, target, sources):
        scopes.setdefault(scope, (sets, []))[1].append(model)
    for scope in sorted(scopes, key=lambda scope: scope != target.scope):
        sets, models = scopes[scope]
        yield from ((scope, sets, bundle) for bundle in bundles_of(models, made))


def plan_of(study: Study) -> Plan:
    settings = study.analysis
    return Plan(settings.permutations, settings.bootstraps, study.seed, settings.metric)


def compare_sources(study: Study, sources: list[Source]) -> Compared:
    """Compare every target but the masks, whose rows come from their searchlights, with every model."""
    plan, models = plan_of(study), {source.name: source for source in sources}
    made: Bundles = {}
    fits, ceilings, paired, selection, notes = [], [], [], [], []
    targets = [source for source in sources if source.kind != "network" and not source.averaged]
    for target in progress(targets, "Comparing RDMs"):
        scopes = own_scopes(study, target)
        found: dict[str, dict[str, Fit]] = {}
        for scope, sets, bundle in bundled_comparisons(study, target, sources, made):
            scopes.setdefault(scope, sets)
            found.setdefault(scope, {}).update(bundle.split(fit_layers(sets, bundle.sets, plan)))
        for scope, sets in scopes.items():
            names = {"target": target.name, "scope": scope}
            ceilings += [names | _ceiling(sets, plan)] if sets else []
            for model, fit in found.get(scope, {}).items():
                table = fit.table().assign(**names, model=model, metric=plan.metric)
                fits.append(table.assign(best=(table.index == best_layer(fit)) & table["r"].notna()))
                notes += _why_undefined(target.name, sets, models[model], table, plan)
                if table["r"].count() > 1:
                    selection.append(cross_validate(fit).assign(**names, model=model))
            paired += [table.assign(**names) for table in _paired(sets, found.get(scope, {}), models, plan)]
    return Compared(
        _joined(fits, RSA_COLUMNS),
        pd.DataFrame(ceilings, columns=CEILING_COLUMNS + ["rank_lower", "rank_upper"] * (plan.metric != "pearson")),
        _joined(paired, ["target", "scope", "model", "layer", "other_model", *PAIRED_COLUMNS[1:]]),
        _joined(selection, ["target", "model", "scope", *SELECTION_COLUMNS]),
        notes,
    )


def _joined(tables: list[pd.DataFrame], columns: list[str]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)


def _ceiling(sets: list[RDMs], plan: Plan) -> dict[str, object]:
    row = asdict(noise_ceiling(sets, plan.seed))
    if plan.metric != "pearson":
        row["rank_lower"], row["rank_upper"] = individual_bounds(sets, plan.metric)
    return row


def _paired(sets: list[RDMs], fits: dict[str, Fit], models: dict[str, Source], plan: Plan) -> Iterator[pd.DataFrame]:
    """Test each model's best layer against its other layers, and against the best layer of each worse model."""
    usable = [name for name, fit in fits.items() if plan.bootstraps and not np.isnan(fit.r).all()]
    for name in usable:
        best = best_layer(fit := fits[name])
        if others := [index for index in range(len(fit.layers)) if index != best]:
            yield differences(fit, fit, best, others).assign(model=name, other_model=name)
    seen = {stimulus for rdms in sets for stimulus in rdms.stimuli}
    for name, other in combinations(sorted(usable, key=lambda name: -np.nanmax(fits[name].r)), 2):
        first, second = fits[name], fits[other]
        if seen & set(models[name].stimuli) != seen & set(models[other].stimuli):
            first, second = fit_both(sets, models[name].layers(), models[other].layers(), replace(plan, permutations=0))
        table = differences(first, second, best_layer(fits[name]), [best_layer(fits[other])])
        yield table.assign(model=name, other_model=other)


def _why_undefined(target: str, sets: list[RDMs], model: Source, table: pd.DataFrame, plan: Plan) -> list[str]:
    notes, known = [], table[table["r"].notna()]
    if plan.bootstraps and known["se"].isna().any():
        notes.append(
            f"{target} and {model.name} have no SE or interval: that takes a set of {FEWEST_RESAMPLED} stimuli."
        )
    elif len(known) and (lost := plan.bootstraps - known["resamples"].min()) > plan.bootstraps / 20:
        notes.append(
            f"Up to {lost:,} resamples of {target} and {model.name} had too few distinct pairs for a correlation, and "
            "were left out of the SE. Larger sets would avoid that."
        )
    if len(known) == len(table):
        return notes
    cells = [(people.mean().values[0], layers.values) for people, layers in overlaps(sets, model.layers())]
    reasons: dict[str, list[str]] = {}
    for index in np.flatnonzero(table["r"].isna()):
        shared = [own for group, layers in cells if len(own := group[~np.isnan(group + layers[index])]) >= FEWEST_PAIRS]
        constant = target if all(np.ptp(own) <= 1e-12 * abs(own).max() for own in shared) else model.name
        reason = f"the RDM of {constant} is constant" if shared else "they share under three measured pairs in a set"
        reasons.setdefault(reason, []).append(table["layer"].iloc[index])
    for reason, layers in reasons.items():
        which = f" ({listing(layers)})" * (len(layers) < len(table))
        notes.append(f"{target} has no correlation with {model.name}{which}: {reason}.")
    return notes
