"""How well the participants agree, which is how well any model could do."""

import pandas as pd

from analysis.findings import Findings, Panel
from analysis.report.charts import bars_width, plot_ceilings
from analysis.report.figures import blank, figure_of
from analysis.sections.context import Context
from analysis.sections.words import count, number, scope_name, series


def reliability_findings(context: Context) -> Findings:
    table = context.ceilings
    findings = Findings("How reliable the data are", tables={"ceilings.csv": table})
    known = table.dropna(subset="alpha")
    for alone, rows in table[~table["target"].isin(known["target"])].groupby(table["participants"] < 2):
        why = "two participants" if alone else "two participants whose answers vary on three or more of the same pairs"
        findings.notes.append(f"There is no noise ceiling for {series(rows['target'].unique())}: that takes {why}.")
    if known.empty:
        return findings
    featured = known[known["target"].isin([source.name for source in context.featured])].drop_duplicates("target")
    if len(featured):
        parts = [
            f"{number(alpha)} in {target} ({count(int(people), 'participant')})"
            for target, alpha, people in featured[["target", "alpha", "participants"]].to_numpy()
        ]
        findings.sentences.append(
            f"The reliability of the group's RDM, where 1 is free of noise and 0 is all noise, is {series(parts)}."
        )
    if len(known) > 1:
        findings.panels.append(
            Panel(
                "ceilings",
                "The reliability of each group RDM",
                "Alpha is the share of the RDM's variance that another group of this size would reproduce, and so the "
                "most that any model could explain.",
                lambda: figure_of(plot_ceilings(known, blank(bars_width(known), 3))),
                known,
            )
        )
    columns = {
        "Target": known["target"],
        "Within": known["scope"].map(scope_name),
        "Participants": known["participants"],
        "α": known["alpha"],
        "Kind of α": known["reliability"].replace("cronbach", "Cronbach"),
        "√α": known["alpha"].where(known["alpha"] > 0) ** 0.5,
        "Lower ceiling": known["lower"],
        "Upper ceiling": known["upper"],
    }
    caption = "α bounds the explained variance and √α bounds Pearson's r. The two ceilings bound the individual r."
    if "rank_lower" in known:
        metric = context.study.analysis.metric
        columns |= {f"Lower, {metric}": known["rank_lower"], f"Upper, {metric}": known["rank_upper"]}
    findings.shown[caption] = pd.DataFrame(columns)
    halves = known.loc[known["reliability"] == "split-half", "target"].unique()
    findings.methods.append(
        "Reliability was Cronbach's alpha, with participants as items and pairs as cases, and the lower and upper "
        "ceilings followed Nili et al. (2014)."
        + f" Participants in {series(halves)} saw different pairs, so Spearman-Brown split-half reliability over 100 "
        "splits took the place of alpha." * bool(len(halves))
    )
    return findings
