"""The main results again, with the excluded participants kept."""

import pandas as pd

from analysis.pipeline.fit_tables import ceiling_table, judged_fits
from analysis.pipeline.fitting import Fitted, fit_targets
from analysis.pipeline.sources import Source
from analysis.report.findings import Findings, layer_name
from analysis.report.sections.context import Context
from analysis.report.sections.verdicts import strongest_first
from analysis.report.sections.words import count, number, series

KEYS = ["target", "model", "layer", "scope"]
COMPARED = ["participants", "alpha", "r", "significant"]


def exclusion_findings(context: Context, fitted: Fitted, before_exclusions: list[Source]) -> Findings:
    """Fit the sources as they were before anyone was excluded, and set the results beside the study's own."""
    findings, study = Findings("Before and after exclusions"), context.study
    targets = [source for source in before_exclusions if source.name in context.sources]
    if not targets:
        return findings
    names = [target.name for target in targets]
    refitted = fit_targets(study, targets, list(context.sources.values()))
    # The family stays the study's, so that only the exclusions can change a verdict.
    family = refitted.fits + [found for found in fitted.fits if found.target not in names]
    before = _results(judged_fits(family, study.seed), ceiling_table(refitted, study.analysis.metric))
    after = _results(context.rsa, context.ceilings[context.ceilings["target"].isin(names)])
    table = after.merge(before[KEYS + COMPARED], on=KEYS, suffixes=("", "_before"))
    findings.tables["exclusions.csv"] = table[[*KEYS, *(name + end for name in COMPARED for end in ("_before", ""))]]
    findings.methods.append(f"The fits and the reliability of {series(names)} were repeated with nobody excluded.")

    for name, rows in table.groupby("target", sort=False):
        if context.sources[str(name)] in context.featured or (rows["significant"] != rows["significant_before"]).any():
            findings.sentences.append(_sentence(str(name), rows))
    best = table[table["best"] | (table["model"] == "")]
    columns = {"Target": best["target"], "Model": list(map(layer_name, best["model"], best["layer"]))}
    for column, title in {"participants": "Participants", "alpha": "α", "r": "r"}.items():
        columns |= {f"{title} before": best[f"{column}_before"], f"{title} after": best[column]}
    for column, title in {"significant_before": "Significant before", "significant": "Significant after"}.items():
        columns[title] = best[column].map({True: "yes", False: "no"})
    findings.shown[
        "Each model's best layer, before and after the exclusions. Excluding people for disagreeing raises the "
        "reliability whether or not they were careless. Every layer is in exclusions.csv."
    ] = pd.DataFrame(columns)
    return findings


def _results(fits: pd.DataFrame, ceilings: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each fit of the ceilings' targets. A target that met no model has one row without a model."""
    table = ceilings[["target", "scope", "participants", "alpha"]].merge(
        fits[[*KEYS, "r", "best", "p_family", "significant"]], how="left", on=["target", "scope"]
    )
    flags = {name: table[name].eq(True) for name in ("best", "significant")}
    return table.fillna({"model": "", "layer": ""}).astype({"r": float}).assign(**flags)


def _sentence(target: str, rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    excluded = count(int(first["participants_before"] - first["participants"]), "excluded participant")
    changes = []
    if pd.notna(first["alpha"] + first["alpha_before"]):
        changes.append(f"the reliability would be {number(first['alpha_before'])} in place of {number(first['alpha'])}")
    verdicts = ""
    if rows["r"].notna().any():
        top = strongest_first(rows, "r").iloc[0]
        name = layer_name(top["model"], top["layer"])
        changes.append(f"the fit of {name} would be {number(top['r_before'])} in place of {number(top['r'])}")
        changed = rows[rows["significant"] != rows["significant_before"]]
        verdicts = " No verdict would change."
        if len(changed):
            verdicts = (
                f" The verdict would change for {series(map(layer_name, changed['model'], changed['layer']), 4)}."
            )
    return f"With the {excluded} of {target} kept, {series(changes) or 'nothing more could be computed'}.{verdicts}"
