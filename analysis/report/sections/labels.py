"""The labels that raters agreed on."""

from functools import partial

import pandas as pd

from analysis.io.stimuli import natural_order
from analysis.report.findings import Findings, Panel
from analysis.report.plots.charts import label_counts
from analysis.report.sections.context import Context
from analysis.report.sections.words import count, number, series

MEASURES = {
    "alpha": "Cronbach's alpha in each set (by pingouin, with each option of a choice as a case)",
    "icc": "ICC(A,k) for scales (by pingouin)",
    "kappa": "Fleiss' kappa for choices",
}


def label_findings(context: Context) -> Findings:
    """Describe and draw `labels.csv` and `raters.csv`."""
    findings = Findings("What the raters said")
    consensus = context.table("labels")
    raters = context.table("raters")
    if consensus.empty:
        findings.notes.append("There are no consensus labels. They come from a rating task, or a table of its answers.")
        return findings
    for task, rows in raters.groupby("task", sort=False):
        findings.sentences += _sentences(str(task), rows)
        votes = consensus.loc[consensus["task"] == task, "votes"]
        findings.methods.append(
            f"In {task}, {count(context.details.n_raters[str(task)], 'participant')} answered "
            f"{count(len(rows), 'question')} about {count(rows['stimuli'].max(), 'stimulus', 'stimuli')}, with a "
            f"median of {votes.median():g} answers each. A label was the most chosen answer, and a tie "
            f"({rows['ties'].sum():,} of {len(votes):,}) gave none."
        )
        counts = consensus[consensus["task"] == task].groupby(["question", "label"], sort=False).size()
        ordered = [
            (question, label)
            for question in rows["question"]
            for label in sorted(counts[question].index, key=_ties_last)
        ]
        table = counts[ordered].rename("stimuli").reset_index()
        findings.panels.append(
            Panel(
                f"labels.{task}",
                f"The labels that the raters of {task} agreed on",
                "A stimulus's label is its most chosen answer. A tie gives none. labels.csv has each stimulus.",
                partial(label_counts, table),
                table,
            )
        )
    measures = [text for column, text in MEASURES.items() if raters[column].notna().any()]
    if measures:
        findings.methods.append(f"Rater reliability was {series(measures)}.")
    unknown = raters.loc[raters["alpha"].isna(), "question"]
    if len(unknown):
        findings.notes.append(
            f"There is no raters' alpha for {series(unknown)}: that takes two or more raters whose answers vary, and "
            "every two of a set must have rated some of the same stimuli."
        )
    scales = raters.loc[raters["kind"] == "scale", "question"]
    if len(scales):
        findings.notes.append(
            f"Questions with only numbers are scales, and give no attribute: {series(scales)}. If the numbers name "
            "categories, list the question in `choices`."
        )
    titles = {"alpha": "α", "icc": "ICC(A,k)", "kappa": "Fleiss' κ", "agreement": "Mean share of the label"}
    findings.shown[
        "How well the raters agree. α and the ICC are the reliability of their mean answer, and κ is the agreement "
        "of two raters beyond chance. 1 is perfect."
    ] = raters.dropna(axis=1, how="all").rename(columns=lambda name: titles.get(name, name.capitalize()))
    return findings


def _ties_last(label: str) -> tuple[bool, object]:
    return not label, natural_order(label)


def _sentences(task: str, rows: pd.DataFrame) -> list[str]:
    sentences = []
    choices = rows[rows["kind"] == "choice"]
    if len(choices):
        shares = [f"{share:.0%} for {question}" for question, share in choices[["question", "agreement"]].to_numpy()]
        ties = choices["ties"].sum()
        sentences.append(
            f"In {task}, the share of raters who chose a stimulus's label averaged {series(shares)}. "
            + (f"{count(ties, 'tie')} left a label out." if ties else "There were no ties.")
        )
    scales = rows[rows["kind"] == "scale"].dropna(subset="alpha")
    if len(scales):
        alphas = [f"{number(alpha)} for {question}" for question, alpha in scales[["question", "alpha"]].to_numpy()]
        sentences.append(f"In {task}, the reliability of the mean rating was {series(alphas)}.")
    return sentences
