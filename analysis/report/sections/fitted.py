"""The sections `[prediction.*]`: models that were fitted on some stimuli, and scored on the others."""

from functools import partial

import pandas as pd

from analysis.report.findings import Findings, Panel
from analysis.report.look import display_name
from analysis.report.plots.fitted import gain_chart, weight_chart
from analysis.report.sections.context import Context
from analysis.report.sections.summary import prediction_summary
from analysis.report.sections.traits import add_trait_findings
from analysis.report.sections.verdicts import corrected_p, passes_shuffles, reach, strongest_first
from analysis.report.sections.words import file_name, layer_name, number, series
from analysis.stats.claims import CLAIM_COLUMNS

MAX_ROWS_SHOWN = 30
MAX_TARGETS_DESCRIBED = 4
MAX_WEIGHTS_SHOWN = 15
METHODS = {
    "reweight": (
        "To reweight a layer, each pair's dissimilarity was regressed on the layer's own RDM and, with a ridge penalty "
        "that inner folds chose, on the squared difference in each feature or leading principal component."
    ),
    "mix": (
        "Layers were mixed by non-negative least squares, and compared with the single layer that fitted the training "
        "stimuli best."
    ),
}
TESTS = (
    "Fitted models were scored by Pearson's r within each fold of held-out stimuli, and the folds were averaged. Each "
    "r, and each gain over the plain RDM on the same pairs, was tested by flipping the signs of the stimuli's "
    "contributions to it, and over participants, each of whom was scored with weights from the other half of them. "
    "Both tests allowed for at least twice the variance, since folds share training data."
)


def fitted_findings(context: Context) -> Findings:
    """Describe and draw `predictions.csv`, and the tables that go with it."""
    findings = Findings("Fitted models")
    table = context.table("predictions")
    if table.empty:
        return findings
    findings.lead = prediction_summary(context)
    table = table.assign(
        name=[layer_name(model, layer) for model, layer in zip(table["model"], table["layer"], strict=True)],
        reach=[reach(row, context.source(row["target"]).labels) for _, row in table.iterrows()],
    )
    for name, rows in table.groupby("prediction", sort=False):
        column = context.study.prediction[str(name)].folds_by
        apart = f", and those with the same `{column}` shared a fold" if column else ""
        folds = " or ".join(map(str, sorted(set(rows["folds"]))))
        findings.methods.append(f"For {name}, the stimuli were split into {folds} folds{apart}.")
        if rows["method"].iloc[0] == "traits":
            add_trait_findings(findings, context, str(name), rows)
        else:
            _add_rdm_findings(findings, context, str(name), rows)
    findings.methods.append(TESTS)
    for panel in findings.panels:
        if panel.table is not None:
            panel.table = panel.table.drop(columns="reach", errors="ignore")
    return findings


def _add_rdm_findings(findings: Findings, context: Context, name: str, rows: pd.DataFrame) -> None:
    is_mix = rows["method"].iloc[0] == "mix"
    findings.methods.append(METHODS[rows["method"].iloc[0]])
    targets = strongest_first(rows, "r")["target"].unique()
    for target in targets[:MAX_TARGETS_DESCRIBED]:
        findings.sentences.append(_sentence(context, rows[rows["target"] == target]))

    shown = rows[rows.index.isin(rows["r"].nlargest(MAX_ROWS_SHOWN).index)]
    if is_mix or len(targets) > 1:
        shown = shown.assign(name=shown["target"] if is_mix else shown["target"] + ": " + shown["name"])
    plain, fitted = ("best single layer", "mix") if is_mix else ("plain", "reweighted")
    title = f"{name}: {'mixed' if is_mix else 'reweighted'} layers, fitted to {series(targets, 3)}"
    if len(shown) < len(rows):
        title += f" (the best {len(shown)} of {len(rows)})"
    caption = (
        "Both are scored on the same pairs of held-out stimuli. Lines are 95% intervals over stimuli. A dot is filled "
        "where both its r and its gain are significant, after correction."
    )
    draw = partial(gain_chart, shown, plain, fitted)
    findings.panels.append(Panel(file_name("fitted", name), title, caption, draw, shown))
    if is_mix:
        for target in targets[:MAX_TARGETS_DESCRIBED]:
            _add_weights(findings, context, name, target)


def _sentence(context: Context, rows: pd.DataFrame) -> str:
    """Describe one target's strongest gain or, if none was shown, its best fit."""
    of_gains = rows.assign(**{column: rows[f"{column}_gain"] for column in CLAIM_COLUMNS})
    gaining = of_gains[passes_shuffles(rows) & passes_shuffles(of_gains)]
    best = strongest_first(gaining if len(gaining) else rows, "r").iloc[0]
    target = best["target"]
    if best["method"] == "mix":
        model, plain = f"A mix of the layers of {series(best['model'].split('+'))}", "the best single layer"
    else:
        among = f" (one of {len(rows)} layers)" if len(rows) > 1 else ""
        model, plain = f"With its {best['weighted']} reweighted, {best['name']}{among}", "the plain RDM"
    ceiling = f", ceiling {number(best['r_ceiling'])}" if pd.notna(best["r_ceiling"]) else ""
    fit = f"{model} fits {display_name(target)} on held-out stimuli (r = {number(best['r'])}{ceiling}"
    if len(gaining):
        return (
            f"{fit}), and better than {plain} does (r = {number(best['r_plain'])}; gain {number(best['gain'])}"
            f"{corrected_p(best)}).{reach(best, context.source(target).labels)}"
        )
    if passes_shuffles(rows).any():
        return (
            f"{fit}{corrected_p(best)}).{best['reach']} It was not shown to gain on {plain} "
            f"(r = {number(best['r_plain'])})."
        )
    fitted = "mix of layers" if best["method"] == "mix" else "reweighted layer"
    return (
        f"No {fitted} was shown to fit {display_name(target)} on held-out stimuli (the highest r is "
        f"{number(rows['r'].max())})."
    )


def _add_weights(findings: Findings, context: Context, name: str, target: str) -> None:
    weights = context.table("prediction_weights")
    is_used = (weights["prediction"] == name) & (weights["target"] == target) & (weights["weight"] > 0)
    rows = weights[is_used].nlargest(MAX_WEIGHTS_SHOWN, "weight")[["model", "layer", "weight"]]
    if rows.empty:
        return
    rows["name"] = [layer_name(model, layer) for model, layer in zip(rows["model"], rows["layer"], strict=True)]
    title = f"{name}: the largest weights in the mix for {display_name(target)}"
    caption = "Means over the folds. Layers that are alike stand in for each other, so read no single weight as a test."
    findings.panels.append(Panel(file_name("mix", name, target), title, caption, partial(weight_chart, rows), rows))
