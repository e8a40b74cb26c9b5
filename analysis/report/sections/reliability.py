"""How well the participants agree, which is how well any model could do."""

import pandas as pd

from analysis.report.findings import Findings, Panel
from analysis.report.plots.charts import bars_width, plot_ceilings
from analysis.report.plots.figures import blank, figure_of
from analysis.report.sections.context import Context
from analysis.report.sections.words import count, layer_name, number, p_value, scope_name, series
from analysis.stats.ceilings import CRONBACH, SPLIT_HALF, SPLIT_RATINGS, WITHIN_PAIR

KINDS = {CRONBACH: "Cronbach", WITHIN_PAIR: "within pairs", SPLIT_HALF: "split halves", SPLIT_RATINGS: "split ratings"}
METHODS = {
    WITHIN_PAIR: "Participants in {} saw different pairs. Each one's offset, estimated jointly with the pairs' means, "
    "was removed before averaging, and reliability came from the variance between the raters of a pair.",
    SPLIT_HALF: "The group RDM of {} was the distance between the stimuli's mean ratings, and its reliability came "
    "from split halves of the raters, stepped up by Spearman-Brown.",
    SPLIT_RATINGS: "The raters of {} were not identified. The group RDM was the distance between the stimuli's mean "
    "ratings, and its reliability came from split halves of each stimulus's ratings, stepped up by Spearman-Brown. "
    "That takes every rating for another person's, and is too high if people rated a stimulus more than once.",
}


def reliability_findings(context: Context) -> Findings:
    """Describe and draw `ceilings.csv`."""
    table = context.results.ceilings
    findings = Findings("How reliable the data are")
    known = table.dropna(subset="alpha")
    for alone, rows in table[~table["target"].isin(known["target"])].groupby(table["participants"] < 2):
        why = "two participants" if alone else "two participants whose answers vary on three or more of the same pairs"
        findings.notes.append(f"There is no noise ceiling for {series(rows['target'].unique())}: that takes {why}.")
    if known.empty:
        return findings
    featured = known[known["target"].isin([source.name for source in context.sources.featured])].drop_duplicates(
        "target"
    )
    if len(featured):
        parts = [
            f"{number(alpha)} in {target} ({count(int(people), 'participant')})"
            for target, alpha, people in featured[["target", "alpha", "participants"]].to_numpy()
        ]
        findings.sentences.append(
            f"The reliability of the group's RDM, where 1 is free of noise and 0 is all noise, is {series(parts)}."
        )
        if any(context.source(target).averaged for target in featured["target"]):
            findings.sentences[-1] += " For a mask, that is the mean over its searchlights."
        findings.sentences += _against_ceilings(context, featured)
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
        "Kind of α": known["reliability"].map(KINDS),
        "Ceiling of r": known["r_ceiling"],
        "Lower ceiling": known["lower"],
        "Upper ceiling": known["upper"],
    }
    caption = (
        "α bounds the explained variance, and its root bounds Pearson's r. The lower and upper ceilings bound the "
        "individual r."
    )
    if "rank_lower" in known:
        metric = context.study.analysis.metric
        columns |= {f"Lower, {metric}": known["rank_lower"], f"Upper, {metric}": known["rank_upper"]}
    findings.shown[caption] = pd.DataFrame(columns)
    findings.methods.append(
        "Reliability was Cronbach's alpha, with participants as items and pairs as cases, and the lower and upper "
        "ceilings followed Nili et al. (2014)."
    )
    for method, rows in known[known["reliability"] != CRONBACH].groupby("reliability"):
        findings.methods.append(METHODS[str(method)].format(series(rows["target"].unique())))
    if known["p_shortfall"].notna().any():
        findings.methods.append(
            "The model that fitted single participants best was tested against the lower ceiling, one-tailed over the "
            "participants, with Holm's correction over the tasks and regions."
        )
    return findings


def _against_ceilings(context: Context, ceilings: pd.DataFrame) -> list[str]:
    sentences = []
    for _, row in ceilings.dropna(subset="p_shortfall").iterrows():
        fits = context.fits_of(row["target"])
        model = layer_name(row["best_model"], row["best_layer"])
        p = p_value(row["p_shortfall"], "corrected p")
        if row["falls_short"]:
            sentences.append(
                f"In {row['target']}, every model falls short of the lower ceiling: even {model} predicts a "
                f"participant worse than the other participants do (by {number(row['shortfall'])}{p})."
            )
        elif fits["significant"].any():
            sentences.append(
                f"In {row['target']}, {model} was not shown to fall short of the lower ceiling, which is how well the "
                "other participants predict one of them."
            )
    return sentences
