"""Decoding and reweighting for a study: what to run, and their maps, tables and figures."""

from functools import partial

import numpy as np
import pandas as pd

from analysis.brain.cortex import Cortex, file_name
from analysis.brain.decoding import SCHEMES, decode, half_splits
from analysis.brain.map_findings import Maps
from analysis.brain.patterns import FEWEST_STIMULI
from analysis.brain.responses import Responses
from analysis.brain.reweighting import FEWEST_RUNS, reweight
from analysis.brain.searchlight import compute_maps
from analysis.brain.settings import Brain
from analysis.errors import UserError, suggestion
from analysis.findings import Findings, Panel, layer_name
from analysis.io.rdm_files import ALL
from analysis.rdm import RDMs, mean_of_present
from analysis.report.brain_charts import region_dots, reweighting_summary
from analysis.sources import Source
from analysis.stats.correlation import deviation
from analysis.study import Study

EVERYWHERE = "all searchlights"


def _by_region(cortex: Cortex, maps: np.ndarray) -> dict[str, np.ndarray]:
    regions = {cortex.region_name(region): centres for region, centres in cortex.regions.items()}
    means = {name: mean_of_present(maps[:, centres], 1) for name, centres in regions.items()}
    return means | {EVERYWHERE: mean_of_present(maps, 1)}


def add_decoding(findings: Findings, cortex: Cortex) -> None:
    n_subjects = len(cortex.responses.subjects)
    if n_subjects < 2:
        findings.notes.append(f"{cortex.name} has no between-subject decoding: that takes two subjects.")
        return
    halves = half_splits(n_subjects, cortex.seed)
    accuracy = decode(cortex.patterns, cortex.neighborhoods, [halves, np.eye(n_subjects, dtype=bool)], cortex.runner)
    table = pd.DataFrame(
        {"source": cortex.source, "region": region, "scheme": scheme, "accuracy": value}
        for region, values in _by_region(cortex, accuracy).items()
        for scheme, value in zip(SCHEMES, values, strict=True)
    )
    findings.tables["decoding.csv"] = table
    findings.writers.append(cortex.writer(accuracy, SCHEMES, file_name(cortex.name, "decoding")))
    findings.panels.append(
        Panel(
            f"decoding.{cortex.name}",
            "Where stimuli can be told apart across subjects",
            "The share of pairs in which a stimulus's pattern in one group of subjects correlates more with its own "
            "pattern in the other group than with the other stimulus's. Chance is 0.5.",
            cortex.drawing(accuracy, SCHEMES, "accuracy", centre=0.5),
            table,
        )
    )
    if cortex.regions:
        draw = partial(region_dots, table, "scheme", "accuracy", 0.5)
        caption = "The mean accuracy of each region's searchlights. The line is chance."
        findings.panels.append(Panel(f"decoding-regions.{cortex.name}", "Decoding by region", caption, draw, table))
    if not np.isnan(accuracy[0]).all():
        findings.sentences.append(
            f"In {cortex.name}, stimuli are told apart across subjects with an accuracy of up to "
            f"{np.nanmax(accuracy[0]):.0%} ({cortex.describe(int(np.nanargmax(accuracy[0])))}; chance is 50%)."
        )
    findings.methods.append(
        f"Stimuli were decoded between subjects by correlating two groups' mean patterns, in {len(halves)} split "
        "halves and by leaving out each subject."
    )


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
    findings: Findings, cortex: Cortex, runs: list[list[str]], layers: list[tuple[Source, str]], all_maps: list[Maps]
) -> None:
    summaries = [maps.summary for maps in all_maps if maps.scope.name == ALL]
    best = {row.model: str(row.layer) for summary in summaries for row in summary.itertuples() if row.best}
    chosen = {
        (model.name, layer if layer in model.sets[ALL].labels else best.get(model.name)): model
        for model, layer in layers
    }
    tables = []
    for (network, layer), model in chosen.items():
        rdms = model.sets[ALL]
        own_runs = [own for run in runs if len(own := sorted(set(run) & set(rdms.stimuli))) >= FEWEST_STIMULI]
        if layer is None or len(own_runs) < FEWEST_RUNS or np.isnan(rdms.values[rdms.labels.index(layer)]).any():
            findings.notes.append(f"{network} was not reweighted: that takes every pair of three runs' stimuli.")
            continue
        rdm = RDMs(rdms.values[rdms.labels.index(layer)], rdms.stimuli, [layer])
        # 1 - r is, but for a constant, minus the Gram matrix of features that are standardised for each stimulus.
        gram = model.grams.get(layer, -rdm.square())
        tables.append(_add_reweighted(findings, cortex, own_runs, network, rdm, gram))
        features = "its features" if layer in model.grams else "the standardised features that its RDM implies"
        findings.methods.append(
            f"For {layer_name(network, layer)}, each of {len(own_runs)} runs' mean patterns were predicted from "
            f"{features} by ridge regression on the components of the covariance between features and vertices, with "
            "the number of components and the penalty chosen by leaving out each of the other runs."
        )
    if tables:
        findings.tables["reweighting.csv"] = pd.concat(tables)


def _add_reweighted(
    findings: Findings, cortex: Cortex, runs: list[list[str]], network: str, rdm: RDMs, gram: np.ndarray
) -> pd.DataFrame:
    sets, words = [cortex.patterns.of_stimuli(run) for run in runs], layer_name(network, rdm.labels[0])
    plain = [
        compute_maps([own], cortex.neighborhoods, [rdm], 0, 0, cortex.runner, "Run-wise maps").r[0] for own in sets
    ]
    by_run = {
        "plain": np.array(plain),
        "reweighted": reweight(sets, cortex.neighborhoods, gram, rdm.stimuli, cortex.runner),
    }
    maps = {method: mean_of_present(r) for method, r in by_run.items()}
    table = pd.DataFrame(
        {"source": cortex.source, "model": network, "layer": rdm.labels[0], "region": region, "method": method}
        | {"r": float(mean_of_present(values)), "se": deviation(values[:, None])[0] / np.sqrt(len(runs))}
        for method, r in by_run.items()
        for region, values in _by_region(cortex, r).items()
    )
    stem, stack = file_name(network, rdm.labels[0]), np.array(list(maps.values()))
    findings.writers.append(cortex.writer(stack, list(maps), f"{cortex.name}_reweighting_{stem}"))
    findings.panels += [
        Panel(
            f"reweighting.{cortex.name}.{stem}",
            f"Reweighting {words}",
            "Pearson's r within each run, averaged over the runs: with the layer's own RDM (plain), and with the RDM "
            "of the patterns that its features predict, fitted on the other runs (reweighted).",
            cortex.drawing(stack, list(maps), "Pearson's r"),
            table,
        ),
        Panel(
            f"reweighting-regions.{cortex.name}.{stem}",
            f"Reweighting {words}, by searchlight and region",
            "Left: how many searchlights have each r. Right: each region's mean, with its standard error over runs.",
            partial(reweighting_summary, maps, table),
            table,
        ),
    ]
    means = table.pivot(index="region", columns="method", values="r").dropna()
    if len(means):
        top = means.iloc[int(means["reweighted"].argmax())]
        findings.sentences.append(
            f"Reweighting {words} takes its run-wise r in {top.name} from {top['plain']:.2f} to "
            f"{top['reweighted']:.2f}."
        )
    return table
