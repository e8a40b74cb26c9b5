"""Reweighting for a study: what to run, and its maps, tables and figures."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from analysis.brain.patterns import FEWEST_STIMULI
from analysis.brain.regions import region_draws
from analysis.brain.reweighting import FEWEST_RUNS, Reweighted, reweight
from analysis.brain.searchlight.maps import compute_maps
from analysis.errors import UserError, suggestion
from analysis.io.rdm_files import ALL
from analysis.pipeline.brain.cortex import Cortex, file_name
from analysis.pipeline.brain.map_tests import Maps
from analysis.pipeline.sources import Source
from analysis.rdm import RDMs, mean_of_present
from analysis.recordings.responses import Responses
from analysis.report.findings import Findings, Panel, layer_name
from analysis.report.plots.brain_charts import reweighting_summary
from analysis.stats.claims import LEVEL
from analysis.stats.correlation import deviation
from analysis.stats.draws import Draws
from analysis.stats.fit import DrawSettings
from analysis.study.brain import Brain
from analysis.study.file import Study


@dataclass
class _Layer:
    """A layer to reweight."""

    network: str
    rdm: RDMs
    gram: np.ndarray  # stimuli × stimuli: the products of its features
    runs: list[list[str]]
    n_candidates: int  # how many layers it was chosen from, on these same data

    @property
    def name(self) -> str:
        return layer_name(self.network, self.rdm.labels[0])


def runs_for_reweighting(study: Study, name: str, brain: Brain, responses: Responses) -> list[list[str]]:
    """Return the stimuli of each fold, and refuse now what could not be reweighted later."""
    where = f"{study.path}: brain.{name}.reweighting"
    for network in (wanted.partition("/")[0] for wanted in brain.reweighting):
        if network not in study.networks:
            raise UserError(f"{where}: there is no network '{network}'. {suggestion(network, study.networks)}")
    groups = responses.runs or (study.stimulus_set.groups(brain.sets[0], where) if brain.sets else {})
    runs = [own for run in groups.values() if len(own := sorted(set(run) & set(responses.stimuli))) >= FEWEST_STIMULI]
    if brain.reweighting and len(runs) < FEWEST_RUNS:
        raise UserError(
            f"{where}: it takes {FEWEST_RUNS} or more runs of different stimuli. "
            "List the stimulus table's column of runs first in `sets`."
        )
    return runs


def reweighted_layer(study: Study, name: str, wanted: str, models: list[Source]) -> tuple[Source, str]:
    """Find what "network/layer" names. Its layer may still be "best", which only the maps can tell."""
    network, _, layer = wanted.partition("/")
    where, model = f"{study.path}: brain.{name}.reweighting", next(m for m in models if m.name == network)
    if model.scope != ALL:
        raise UserError(f"{where}: {network} has RDMs within sets only. Give it one RDM file for all stimuli.")
    labels = model.sets[ALL].labels
    if layer not in {*labels, "", "best", "final"}:
        raise UserError(f"{where}: {network} has no layer '{layer}'. {suggestion(layer, labels)}")
    return model, labels[-1] if layer == "final" and layer not in labels else layer or "best"


def add_reweighting(
    findings: Findings,
    cortex: Cortex,
    runs: list[list[str]],
    layers: list[tuple[Source, str]],
    all_maps: list[Maps],
    pairs: list[tuple[str, str]],
    plan: DrawSettings,
) -> None:
    """Reweight each of the `layers` over the `runs`, test the regions and the `pairs` of them, and add the results."""
    summaries = [maps.summary for maps in all_maps if maps.scope.name == ALL]
    best = {row.model: str(row.layer) for summary in summaries for row in summary.itertuples() if row.best}
    chosen: dict[tuple[str, str | None], tuple[Source, int]] = {}
    for model, wanted in layers:
        if wanted in model.labels:
            chosen[model.name, wanted] = model, 1
        else:
            chosen.setdefault((model.name, best.get(model.name)), (model, len(model.labels)))

    tables, differences = [], []
    for (network, label), (model, n_candidates) in chosen.items():
        rdms = model.sets[ALL]
        shared = [sorted(set(run) & set(rdms.stimuli)) for run in runs]
        shared = [run for run in shared if len(run) >= FEWEST_STIMULI]
        if label is None or len(shared) < FEWEST_RUNS or np.isnan(rdms.pick(label).values).any():
            findings.notes.append(f"{network} was not reweighted: that takes every pair of three runs' stimuli.")
            continue
        # 1 - r is, but for a constant, minus the Gram matrix of features that are standardised for each stimulus.
        gram = model.grams.get(label, -rdms.pick(label).square())
        layer = _Layer(network, rdms.pick(label), gram, shared, n_candidates)
        methods = _both_methods(cortex, layer, plan)
        tables.append(_region_table(cortex, layer, methods, plan))
        differences += [_difference_table(cortex, layer, methods, pair, plan) for pair in pairs]
        _add_figures(findings, cortex, layer, methods, tables[-1])
        findings.sentences += _sentence(cortex, layer, tables[-1])
        features = "its features" if label in model.grams else "the standardised features that its RDM implies"
        findings.methods.append(
            f"For {layer.name}, each of {len(shared)} runs' mean patterns were predicted from {features} by ridge "
            "regression on the components of the covariance between features and vertices, with the number of "
            "components and the penalty chosen by leaving out each of the other runs. Each held-out run's stimuli "
            f"were shuffled {plan.permutations:,} times and resampled {plan.bootstraps:,} times."
        )
    if tables:
        findings.tables["reweighting.csv"] = pd.concat(tables)
    if differences:
        findings.tables["reweighting_differences.csv"] = pd.concat(differences)


def _both_methods(cortex: Cortex, layer: _Layer, plan: DrawSettings) -> dict[str, Reweighted]:
    sets, regions = [cortex.patterns.of_stimuli(run) for run in layer.runs], cortex.named_regions
    neighborhoods, runner = cortex.neighborhoods, cortex.runner
    plain = [compute_maps([run], neighborhoods, [layer.rdm], 0, 0, runner, "Run-wise maps").r[0] for run in sets]
    counts = plan.permutations, plan.bootstraps
    draws = region_draws(sets, neighborhoods, regions, [layer.rdm] * len(sets), *counts, plan.seed, runner)
    return {
        "plain": Reweighted(np.array(plain), {region: values[:, 0] for region, values in draws.items()}),
        "reweighted": reweight(sets, neighborhoods, layer.gram, layer.rdm.stimuli, runner, regions, plan),
    }


def _tested(cortex: Cortex, layer: _Layer, columns: list[np.ndarray], plan: DrawSettings) -> dict[str, np.ndarray]:
    """Test some means together. Each of the `columns` is as observed, then the shuffles, then the resamples."""
    null, resampled = np.split(np.column_stack(columns), [1 + plan.permutations])
    draws = Draws([], [], null[:0], null, resampled, null[:0], sum(map(len, layer.runs)))
    (p, p_fwe), uncertainty = draws.shuffle_p(), draws.uncertainty()
    return {
        "se_stimuli": uncertainty.se_stimuli,
        "ci_low": null[0] - uncertainty.margin,
        "ci_high": null[0] + uncertainty.margin,
        "p": p,
        "p_fwe": (p_fwe * layer.n_candidates * cortex.families.reweightings).clip(max=1),
    }


def _region_table(cortex: Cortex, layer: _Layer, methods: dict[str, Reweighted], plan: DrawSettings) -> pd.DataFrame:
    rows, columns = [], []
    for method, found in methods.items():
        for region, centres in cortex.named_regions.items():
            by_run = mean_of_present(found.r[:, centres], 1)
            se = deviation(by_run[:, None])[0] / np.sqrt(len(by_run))
            rows.append((cortex.source, layer.network, layer.rdm.labels[0], region, method, found.draws[region][0], se))
            columns.append(found.draws[region])
    table = pd.DataFrame(rows, columns=["source", "model", "layer", "region", "method", "r", "se"])
    return table.assign(**_tested(cortex, layer, columns, plan))


def _difference_table(
    cortex: Cortex, layer: _Layer, methods: dict[str, Reweighted], pair: tuple[str, str], plan: DrawSettings
) -> pd.DataFrame:
    first, second = map(cortex.region_name, pair)
    columns = [found.draws[first] - found.draws[second] for found in methods.values()]
    names = {"source": cortex.source, "model": layer.network, "layer": layer.rdm.labels[0]}
    table = pd.DataFrame({**names, "first": first, "second": second, "method": list(methods)})
    return table.assign(difference=[column[0] for column in columns], **_tested(cortex, layer, columns, plan))


def _sentence(cortex: Cortex, layer: _Layer, table: pd.DataFrame) -> list[str]:
    reweighted = table[table["method"] == "reweighted"].dropna(subset="r")
    if reweighted.empty:
        return []
    passing = reweighted[reweighted["p_fwe"] <= LEVEL]
    if passing.empty and reweighted["p_fwe"].notna().any():
        return [f"Reweighted, {layer.name} does not significantly predict the held-out runs of {cortex.name}."]
    top = (reweighted if passing.empty else passing).sort_values("r").iloc[-1]
    plain = table.loc[(table["method"] == "plain") & (table["region"] == top["region"]), "r"].iloc[0]
    fits = f"r = {top['r']:.2f} in {top['region']}, beside {plain:.2f} without reweighting"
    if passing.empty:
        return [f"Reweighted, {layer.name} reaches a run-wise {fits}. That was not tested."]
    return [
        f"Reweighted, {layer.name} predicts held-out runs of {cortex.these_subjects} better than chance (corrected "
        f"p = {top['p_fwe']:.2g}), with {fits}."
    ]


def _add_figures(
    findings: Findings, cortex: Cortex, layer: _Layer, methods: dict[str, Reweighted], table: pd.DataFrame
) -> None:
    maps = {method: mean_of_present(found.r) for method, found in methods.items()}
    stem, stack = file_name(layer.network, layer.rdm.labels[0]), np.array(list(maps.values()))
    findings.writers.append(cortex.writer(stack, list(maps), f"{cortex.name}_reweighting_{stem}"))
    findings.panels += [
        Panel(
            f"reweighting.{cortex.name}.{stem}",
            f"Reweighting {layer.name}",
            "Pearson's r within each run, averaged over the runs: with the layer's own RDM (plain), and with the RDM "
            "of the patterns that its features predict, fitted on the other runs (reweighted).",
            cortex.drawing(stack, list(maps), "Pearson's r"),
            table,
        ),
        Panel(
            f"reweighting-regions.{cortex.name}.{stem}",
            f"Reweighting {layer.name}, by searchlight and region",
            "Left: how many searchlights have each r. Right: each region's mean, with its 95% interval over stimuli. A "
            f"filled point beats shuffled stimuli in {cortex.these_subjects}, after correction.",
            partial(reweighting_summary, maps, table),
            table,
        ),
    ]
