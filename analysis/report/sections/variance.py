"""The study's variance partitions."""

from functools import partial

import pandas as pd

from analysis.pipeline.details import PartitionChoice
from analysis.report.findings import Findings, Panel
from analysis.report.look import display_name
from analysis.report.plots.charts import variance_figure
from analysis.report.sections.context import Context
from analysis.report.sections.words import p_value, series
from analysis.stats.claims import LEVEL
from analysis.stats.variance import TOTAL

CHOICES = {
    "": "",
    "set": " Each set took the best layers of the other sets.",
    "half": " The stimuli were split in halves, and each took the best layers of the other.",
}


def variance_findings(context: Context) -> Findings:
    """Describe and draw each partition in `variance.csv`."""
    findings = Findings("What explains the variance")
    for name, table in context.results.variance.groupby("partition", sort=False):
        choice = context.details.partitions.get(str(name))
        reason = table["reason"].iloc[0]
        if reason:
            findings.notes.append(
                f"The variance partition {name} is {'incomplete' if choice else 'undefined'}: {reason}."
            )
        if choice:
            _describe(findings, context, str(name), choice, table)
    if findings.panels:
        method = (
            "Variance was partitioned from the adjusted R² of every subset of the predictors, in each set. The unique "
            "and shared parts were averaged over sets before dividing by the total, and negative parts were kept."
        )
        if context.study.analysis.permutations:
            method += " The total was tested against the shuffles of the stimuli."
        findings.methods.insert(0, method)
    return findings


def _sentences(context: Context, name: str, table: pd.DataFrame) -> list[str]:
    settings = context.study.variance[name]
    parts = table.set_index("component")
    predictors = list(settings.predictors)
    total = parts["adjusted_r2"][TOTAL]
    p = parts["p_family"][TOTAL]
    unique = parts["share"][predictors]
    subject = f"In the partition {name}, {series(predictors)} {'explains' if len(predictors) == 1 else 'explain'}"
    of_participants = context.source(settings.target.partition("/")[0]).is_target
    target = display_name(settings.target)
    if of_participants:
        target = f"these participants' mean RDM in {target}"
    if p > LEVEL or total <= 0:
        return [f"{subject} no significant part of {target}{p_value(p, 'corrected p')}."]
    sentences = [f"{subject} {total:.1%} of the variance of {target}{p_value(p, 'corrected p')}."]
    ceilings = context.results.ceilings[context.results.ceilings["target"] == settings.target]
    scope = settings.sets or next(iter(ceilings["scope"]), "")
    for alpha in ceilings.loc[(ceilings["scope"] == scope) & (ceilings["alpha_rdm"] > 0), "alpha_rdm"]:
        sentences.append(f"A perfect model would explain about {alpha:.0%}.")
    if len(predictors) > 1:
        shares = series(f"{share:z.0%} to {key}" for key, share in unique.items()).replace("% to", "% is unique to", 1)
        text = f"Of what they explain, {shares}, and {1 - unique.sum():z.0%} is shared.".replace(" -", " −")
        caveat = "These shares are untested estimates" + (", and can be negative." if "−" in text else ".")
        sentences += [text, caveat]
    return sentences


def _describe(findings: Findings, context: Context, name: str, found: PartitionChoice, table: pd.DataFrame) -> None:
    settings = context.study.variance[name]
    described = []
    for predictor, references in settings.predictors.items():
        members = [
            f"{reference}, most often {full}" if reference in found.chosen else full
            for reference, full in zip(references, found.used[predictor], strict=True)
        ]
        listed = f"the mean of {series(members, 20)}" if len(members) > 1 else members[0]
        described.append(predictor if listed == predictor else f"{predictor} ({listed})")
    used = series(described)
    choice = CHOICES[found.held_out]
    n_sets = table["sets"].iloc[0]
    averaged = f", averaged over {n_sets} sets" if n_sets > 1 and found.held_out != "half" else ""
    sentences = _sentences(context, name, table)
    findings.lead = findings.lead or sentences[0]
    findings.sentences.append(" ".join(sentences))
    findings.panels.append(
        Panel(
            f"variance.{name}",
            f"What explains {display_name(settings.target)}{averaged}",
            f"The predictors are {used}. A unique part is what is lost without that predictor, and a shared part is "
            f"what any of those predictors would explain. The coloured bars add up to the total, and may be "
            f"negative.{choice}",
            partial(variance_figure, table),
            table,
        )
    )
    findings.methods.append(f"The partition {name} explained {settings.target} by {used}.{choice}")
