"""The fits again, with the study's control RDMs held fixed."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.compute.progress import progress
from analysis.pipeline.comparisons import bundled_comparisons, plan_of
from analysis.pipeline.references import UnavailableError, resolve
from analysis.pipeline.sources import Source
from analysis.report.findings import Findings, Panel, layer_name
from analysis.report.plots.curves import as_layers, plot_layers, size_for
from analysis.report.plots.figures import blank, figure_of
from analysis.report.sections.context import Context
from analysis.report.sections.verdicts import (
    FILLED,
    INTERVALS,
    corrected_p,
    interval,
    passes_shuffles,
    reach,
    strongest_first,
)
from analysis.report.sections.words import file_name, number, series, within
from analysis.stats.claims import CLAIM_COLUMNS, judge
from analysis.stats.fit import Fit
from analysis.stats.metrics import METRIC_NAMES
from analysis.stats.partial import fit_partially, partial_metric

COLUMNS = [
    *("target", "model", "layer", "scope", "metric", "controls", "r", "se", "p", "p_fwe", "ci_low", "ci_high", "sets"),
    *("r_linear", "participants", *CLAIM_COLUMNS),
]


def partial_findings(context: Context) -> Findings:
    """Fit every model again beyond the controls. All these fits are one family."""
    findings, study = Findings("Beyond the controls"), context.study
    if not study.analysis.controls:
        if context.rsa["r"].notna().any():
            findings.notes.append(
                "No partial correlations were computed. List the RDMs to hold fixed in analysis.controls."
            )
        return findings
    found = []
    targets = [source for source in context.sources.values() if source.kind != "network"]
    for target in progress(targets, "Partial correlations"):
        try:
            found += _partial_fits(context, target)
        except UnavailableError as reason:
            findings.notes.append(f"{target.name} has no partial correlations: {reason}.")
    if not found:
        return findings
    table = pd.concat([rows for rows, _ in found], ignore_index=True)
    table = findings.tables["partial.csv"] = table.join(judge([fit.evidence() for _, fit in found], study.seed))[
        COLUMNS
    ]
    if measured := _measured(context, study.analysis.controls):
        findings.notes.append(
            f"Partial correlations beyond {series(measured)} have no test: a control that was measured in "
            "participants has noise, and regressing it out leaves some of what it measures in both sides. If it is "
            "exact, give it as a [networks.*] section."
        )
    if len(undefined := table[table["r"].isna()]):
        names = series(dict.fromkeys(map(layer_name, undefined["model"], undefined["layer"])))
        findings.notes.append(
            f"Some partial correlations of {names} are undefined: the RDM is a control itself, is constant once the "
            "controls are removed, or shares too few pairs with them."
        )
    featured = table[table["target"].isin([source.name for source in context.featured])]
    for (name, scope), rows in featured.groupby(["target", "scope"], sort=False):
        if rows["r"].notna().any() and (rows["layer"].any() or scope == context.sources[str(name)].scope):
            _add_target(findings, context, str(name), str(scope), rows)
    findings.methods.append(
        f"Partial correlations ({METRIC_NAMES[partial_metric(study.analysis.metric)]}) regressed the first three "
        f"powers of {series(study.analysis.controls)}, and any products of two controls, out of both RDMs in each set. "
        "The residuals were shuffled and resampled."
    )
    return findings


def _measured(context: Context, controls: list[str]) -> list[str]:
    return [name for name in controls if name in context.sources and context.sources[name].kind != "network"]


def _partial_fits(context: Context, target: Source) -> list[tuple[pd.DataFrame, Fit]]:
    study, fits = context.study, context.fits_of(target.name)
    references = [name for name in study.analysis.controls if name != target.name]
    controls = dict(resolve(name, context.sources, fits) for name in references)
    if not controls:
        raise UnavailableError("it is the only control")
    found, plan = [], plan_of(study)
    for scope, sets, bundle in bundled_comparisons(study, target, list(context.sources.values()), {}):
        of_bundle, r_linear = fit_partially(sets, bundle.sets, list(controls.values()), plan)
        if _measured(context, references):  # then neither test would hold its level
            of_bundle.shuffles[:], of_bundle.by_participant[:] = np.nan, np.nan
        for model, fit in bundle.split(of_bundle).items():
            names = {"target": target.name, "model": model, "scope": scope, "controls": ", ".join(controls)}
            table = fit.table().assign(**names, metric=partial_metric(plan.metric), participants=len(fit.participants))
            found.append((table.assign(r_linear=r_linear[bundle.columns[model]]), fit))
    return found


def _sentence(target: str, rows: pd.DataFrame) -> str:
    top = strongest_first(rows, "r").iloc[0]
    beyond = f"Beyond the RDM of {top['controls']}"
    fit = f"{layer_name(top['model'], top['layer'])} (partial r = {number(top['r'])}{interval(top)}{corrected_p(top)})"
    if pd.isna(top["p_family"]):
        return f"{beyond}, {target} has its highest fit with {fit}. That has no test, and may be chance."
    if not passes_shuffles(rows).any():
        return f"{beyond}, {target} has no significant match. The highest fit is that of {fit}."
    return f"{beyond}, {target} is {'matched by' if top['significant'] else 'related to'} {fit}.{reach(top)}"


def _add_target(findings: Findings, context: Context, target: str, scope: str, rows: pd.DataFrame) -> None:
    def draw(rows: pd.DataFrame) -> Figure:
        axes = plot_layers(rows, blank(*size_for(as_layers(rows))), unordered=context.unordered)
        axes.set_ylabel(f"partial {axes.get_ylabel()}")
        return figure_of(axes)

    averaged = context.sources[target].averaged
    if scope == context.sources[target].scope:
        findings.sentences.append(_sentence(f"the mean RDM of {target}" if averaged else target, rows))
    caption = f"What each layer shares with the target beyond the controls' RDMs. {INTERVALS} {FILLED}"
    caption += " A control itself has no point."
    if averaged:
        caption += " This is the mask's mean RDM, which is less noisy than its searchlights and so fits better."
    findings.panels.append(
        Panel(
            file_name("partial", target, scope),
            f"The match to {target} beyond {rows['controls'].iloc[0]}{within(scope)}",
            caption,
            partial(draw, rows),
            rows,
        )
    )
