"""Whether one model or layer really fits better than another, and whether the best layer holds up."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from analysis.comparisons import Compared
from analysis.findings import Findings, Panel, layer_name
from analysis.report.charts import draw_differences
from analysis.report.figures import SIGNIFICANCE, blank, figure_of, short
from analysis.sections.context import Context
from analysis.sections.words import file_name, number, p_value, scope_name, within

MOST_DRAWN = 24


def model_test_findings(context: Context, compared: Compared) -> Findings:
    findings = Findings("Whether the differences are real")
    featured = [source.name for source in context.featured]
    if len(paired := compared.paired):
        findings.tables["paired.csv"] = paired
        _add_paired(findings, context, paired[paired["target"].isin(featured)])
    if len(selection := compared.selection):
        findings.tables["cross_validation.csv"] = selection
        _add_selection(findings, context, selection, featured)
    settings = context.study.analysis
    if not settings.permutations:
        findings.notes.append("There are no permutation p values, because analysis.permutations is 0.")
    if not settings.bootstraps:
        findings.notes.append("There are no standard errors, intervals or paired tests: analysis.bootstraps is 0.")
    return findings


def _names(row: pd.Series) -> tuple[str, str]:
    return layer_name(row["model"], row["layer"]), layer_name(row["other_model"], row["other_layer"])


def _draw(rows: pd.DataFrame) -> Figure:
    axes = blank(6 if len(rows) > 6 else 4.6, 0.9 + 0.22 * len(rows))
    draw_differences(axes, rows, [" − ".join(short(name, 24) for name in _names(row)) for _, row in rows.iterrows()])
    return figure_of(axes)


def _add_paired(findings: Findings, context: Context, paired: pd.DataFrame) -> None:
    findings.methods.append(
        "Differences between layers were tested two-tailed, by Student's t on their standard error over the same "
        "resamples of stimuli and participants, and corrected over all pairs of the two models' layers by the maximum "
        "statistic."
    )
    for (target, scope), rows in paired.dropna(subset="se").groupby(["target", "scope"], sort=False):
        between = rows["model"] != rows["other_model"]
        final = rows["other_layer"] == rows["model"].map(lambda name: context.sources[name].labels[-1])
        # In a list of unrelated models, the runner-up says more than the last one.
        closest = rows["difference"] == rows[~between].groupby("model")["difference"].transform("min").reindex(
            rows.index
        )
        rows = rows[between | closest.where(rows["model"].isin(context.unordered), final)].iloc[:MOST_DRAWN]
        if rows.empty:
            continue
        findings.panels.append(
            Panel(
                file_name("paired", str(target), str(scope)),
                f"Differences in the match to {target}{within(str(scope))}",
                "Each model's best layer against the others' best, and against its own final layer (in a list of "
                "models, its runner-up). A point is filled where p is below .05 after allowing for the choice of the "
                "best layers. The intervals do not allow for it. paired.csv has every layer.",
                partial(_draw, rows),
                rows,
            )
        )
        fits = context.fits_of(str(target))
        fits = fits[fits["scope"] == scope]
        leads = rows[rows["model"] == fits["model"].iloc[int(fits["r"].argmax())]]
        if len(leads) and scope == context.sources[str(target)].scope:
            row = leads.iloc[int(leads["difference"].argmin())]
            verdict = "fits reliably" if row["p_fwe"] < SIGNIFICANCE else "does not fit reliably"
            findings.sentences.append(
                f"For {target}, {_names(row)[0]} {verdict} better than {_names(row)[1]} (a difference of "
                f"{number(row['difference'])}{p_value(row['p_fwe'], 'corrected p')})."
            )


def _add_selection(findings: Findings, context: Context, selection: pd.DataFrame, featured: list[str]) -> None:
    known = selection.dropna(subset="r_cv")
    for target in sorted(set(selection["target"]) - set(known["target"])):
        findings.notes.append(
            f"The best layer for {target} was not cross-validated: that takes two sets or participants."
        )
    if known.empty:
        return
    findings.methods.append(
        "The best layer was cross-validated by choosing it without one participant, or one set, and scoring it on "
        "that one."
    )
    known = known[known["target"].isin(featured)]
    for target, rows in known.groupby("target", sort=False):
        fits = context.fits_of(str(target))
        fits = fits[fits["model"].isin(rows["model"]) & (fits["scope"] == rows["scope"].iloc[0])]
        row = rows[rows["model"] == fits["model"].iloc[int(fits["r"].argmax())]].iloc[0]
        unit = row["held_out"].removesuffix("s")
        findings.sentences.append(
            f"For {target!s}, the best layer of {row['model']} is {row['layer']} in {row['agreement']:.0%} of the "
            f"folds that leave out one {unit}. The layer chosen without that {unit} scores {number(row['r_cv'])} on "
            f"it, against {number(row['r_in_sample'])} with hindsight."
        )
    columns = {
        "Target": known["target"],
        "Model": known["model"],
        "Best layer": known["layer"],
        "Within": known["scope"].map(scope_name),
        "Left out in turn": known["folds"].astype(str) + " " + known["held_out"],
        "Cross-validated r": known["r_cv"],
        "With hindsight": known["r_in_sample"],
        "Same choice": known["agreement"].map("{:.0%}".format),
    }
    if len(known):
        findings.shown[
            "The best layer, chosen without one set or participant and scored on that one. A single participant is "
            "noisier than the group, so these compare with the individual r. All are in cross_validation.csv."
        ] = pd.DataFrame(columns)
