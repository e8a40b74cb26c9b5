"""The fits again, with the study's control RDMs held fixed."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from analysis.comparisons import bundled_comparisons, plan_of
from analysis.findings import Findings, Panel, layer_name
from analysis.progress import progress
from analysis.references import UnavailableError, resolve
from analysis.report.curves import as_layers, plot_layers, size_for
from analysis.report.figures import blank, figure_of
from analysis.sections.context import Context
from analysis.sections.words import file_name, number, p_value, series, within
from analysis.sources import Source
from analysis.stats.metrics import METRIC_NAMES
from analysis.stats.partial import fit_partially, partial_metric

COLUMNS = [
    "target",
    "model",
    "layer",
    "scope",
    "metric",
    "controls",
    "r",
    "se",
    "p",
    "p_fwe",
    "ci_low",
    "ci_high",
    "sets",
]


def partial_findings(context: Context) -> Findings:
    findings, study = Findings("With other RDMs held fixed"), context.study
    if not study.analysis.controls:
        if context.rsa["r"].notna().any():
            findings.notes.append(
                "No partial correlations were computed. List the RDMs to hold fixed in analysis.controls."
            )
        return findings
    tables = []
    targets = [source for source in context.sources.values() if source.kind != "network"]
    for target in progress(targets, "Partial correlations"):
        try:
            tables += _partial_fits(context, target)
        except UnavailableError as reason:
            findings.notes.append(f"{target.name} has no partial correlations: {reason}.")
    if not tables:
        return findings
    table = findings.tables["partial.csv"] = pd.concat(tables, ignore_index=True)[COLUMNS]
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
        f"Partial correlations ({METRIC_NAMES[partial_metric(study.analysis.metric)]}) regressed "
        f"{series(study.analysis.controls)} out of both RDMs in each set, and shuffled and resampled the residuals."
    )
    return findings


def _partial_fits(context: Context, target: Source) -> list[pd.DataFrame]:
    study, fits = context.study, context.fits_of(target.name)
    controls = dict(resolve(name, context.sources, fits) for name in study.analysis.controls if name != target.name)
    if not controls:
        raise UnavailableError("it is the only control")
    tables, plan = [], plan_of(study)
    for scope, sets, bundle in bundled_comparisons(study, target, list(context.sources.values()), {}):
        for model, fit in bundle.split(fit_partially(sets, bundle.sets, list(controls.values()), plan)).items():
            names = {"target": target.name, "model": model, "scope": scope, "controls": ", ".join(controls)}
            tables.append(fit.table().assign(**names, metric=partial_metric(plan.metric)))
    return tables


def _add_target(findings: Findings, context: Context, target: str, scope: str, rows: pd.DataFrame) -> None:
    def draw(rows: pd.DataFrame) -> Figure:
        axes = plot_layers(rows, blank(*size_for(as_layers(rows))), unordered=context.unordered)
        axes.set_ylabel(f"partial {axes.get_ylabel()}")
        return figure_of(axes)

    top = rows.iloc[int(rows["r"].argmax())]
    averaged = context.sources[target].averaged
    if scope == context.sources[target].scope:
        result = f"partial r = {number(top['r'])}{p_value(top['p_fwe'], 'corrected p')}"
        findings.sentences.append(
            f"With {top['controls']} held fixed, the closest match to {'the mean RDM of ' * averaged}{target} is "
            f"{layer_name(top['model'], top['layer'])} ({result})."
        )
    findings.panels.append(
        Panel(
            file_name("partial", target, scope),
            f"The match to {target} beyond {top['controls']}{within(scope)}",
            "What each layer shares with the target once the controls are regressed out of both. Bands and bars are "
            "±1 SE, and filled points have a corrected p below .05. A control itself has no point."
            + " This is the mask's mean RDM, which is less noisy than its searchlights and so fits better."
            * averaged,
            partial(draw, rows),
            rows,
        )
    )
