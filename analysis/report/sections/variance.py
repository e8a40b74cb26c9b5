"""The study's variance partitions."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.pipeline.fit_tables import joined
from analysis.pipeline.partitions import StudyPartition, partition_of
from analysis.pipeline.references import UnavailableError, chooses_a_layer
from analysis.rdm import mean_of_present
from analysis.report.findings import Findings, Panel
from analysis.report.plots.charts import plot_variance, variance_height
from analysis.report.plots.figures import blank, figure_of
from analysis.report.sections.context import Context
from analysis.report.sections.words import p_value, series
from analysis.stats.claims import LEVEL
from analysis.stats.correlation import permutation_p
from analysis.stats.variance import TOTAL, partition_variance

COLUMNS = ["partition", "component", "adjusted_r2", "share", "together", "sets", "reason", "p", "p_family"]
CHOICES = {
    "": "",
    "set": " Each set took the best layers of the other sets.",
    "half": " The stimuli were split in halves, and each took the best layers of the other.",
}


def variance_findings(context: Context) -> Findings:
    """Run every `[variance.*]` section. The tests of their totals are one family."""
    findings, study = Findings("What explains the variance"), context.study
    found, tables = {}, {}
    for name, settings in study.variance.items():
        try:
            found[name] = partition_of(study, settings, context.sources)
            tables[name] = found[name].partition.table
        except UnavailableError as reason:
            tables[name] = partition_variance([], dict.fromkeys(settings.predictors, ())).assign(reason=str(reason))
    p, p_family = _tests(found)
    for name, table in tables.items():
        total = table["component"] == TOTAL
        table = table.assign(partition=name, p=np.nan, p_family=np.nan)
        table.loc[total, ["p", "p_family"]] = p.get(name, np.nan), p_family.get(name, np.nan)
        tables[name] = table[COLUMNS]
        done, why = table["sets"].iloc[0] > 0, table["reason"].iloc[0]
        if why:
            findings.notes.append(f"The variance partition {name} is {'incomplete' if done else 'undefined'}: {why}.")
        if done:
            _describe(findings, context, name, found[name], tables[name])
    if not tables:
        findings.notes.append(
            "No variance was partitioned. Add a [variance.*] section with a `target` and `predictors`."
        )
    if findings.panels:
        tested = " The total was tested against the shuffles of the stimuli." if study.analysis.permutations else ""
        findings.methods.insert(
            0,
            "Variance was partitioned from the adjusted R² of every subset of the predictors, in each set. The unique "
            "and shared parts were averaged over sets before dividing by the total, and negative parts were "
            f"kept.{tested}",
        )
    findings.tables["variance.csv"] = joined(list(tables.values()), COLUMNS)
    return findings


def _tests(found: dict[str, StudyPartition]) -> tuple[dict[str, float], dict[str, float]]:
    """Return the p of each partition's total, alone and corrected over all of them."""
    if not found:
        return {}, {}
    totals = np.column_stack([result.partition.shuffles for result in found.values()])
    # R² is above 0 by chance, and by more with more predictors.
    totals -= mean_of_present(totals)
    p, p_family = permutation_p(totals[0], totals[1:])
    return dict(zip(found, p, strict=True)), dict(zip(found, p_family, strict=True))


def _draw(table: pd.DataFrame) -> Figure:
    return figure_of(
        plot_variance(table, blank(4.6 + 0.04 * table["component"].str.len().max(), variance_height(table)))
    )


def _sentence(context: Context, name: str, table: pd.DataFrame) -> str:
    settings = context.study.variance[name]
    parts, predictors = table.set_index("component"), list(settings.predictors)
    total, p, unique = parts["adjusted_r2"][TOTAL], parts["p_family"][TOTAL], parts["share"][predictors]
    subject = f"In the partition {name}, {series(predictors)} {'explains' if len(predictors) == 1 else 'explain'}"
    of_participants = context.sources[settings.target.partition("/")[0]].kind != "network"
    target = f"these participants' mean RDM in {settings.target}" if of_participants else settings.target
    if p > LEVEL or total <= 0:
        return f"{subject} no significant part of {target}{p_value(p, 'corrected p')}."
    text = f"{subject} {total:.1%} of the variance of {target}{p_value(p, 'corrected p')}."
    ceilings = context.ceilings[context.ceilings["target"] == settings.target]
    scope = settings.sets or next(iter(ceilings["scope"]), "")
    for alpha in ceilings.loc[(ceilings["scope"] == scope) & (ceilings["alpha_rdm"] > 0), "alpha_rdm"]:
        text += f" A perfect model would explain about {alpha:.0%}."
    if len(predictors) > 1:
        shares = series(f"{share:z.0%} to {key}" for key, share in unique.items()).replace("% to", "% is unique to", 1)
        text += f" Of what they explain, {shares}, and {1 - unique.sum():z.0%} is shared.".replace(" -", " −")
        text += " These shares are untested estimates" + (", and can be negative." if "−" in text else ".")
    return text


def _describe(findings: Findings, context: Context, name: str, found: StudyPartition, table: pd.DataFrame) -> None:
    settings, described = context.study.variance[name], []
    for predictor, references in settings.predictors.items():
        members = [
            f"{reference}, most often {full}" if chooses_a_layer(reference, context.sources) else full
            for reference, full in zip(references, found.used[predictor], strict=True)
        ]
        listed = f"the mean of {series(members, 20)}" if len(members) > 1 else members[0]
        described.append(predictor if listed == predictor else f"{predictor} ({listed})")
    used, choice = series(described), CHOICES[found.held_out]
    n_sets = table["sets"].iloc[0]
    averaged = f", averaged over {n_sets} sets" if n_sets > 1 and found.held_out != "half" else ""
    findings.sentences.append(_sentence(context, name, table))
    findings.panels.append(
        Panel(
            f"variance.{name}",
            f"What explains {settings.target}{averaged}",
            f"The predictors are {used}. A unique part is what is lost without that predictor, and a shared part is "
            f"what any of those predictors would explain. The coloured bars add up to the total, and may be "
            f"negative.{choice}",
            partial(_draw, table),
            table,
        )
    )
    findings.methods.append(f"The partition {name} explained {settings.target} by {used}.{choice}")
    findings.provenance.setdefault("variance", {})[name] = found.used  # type: ignore[index]
