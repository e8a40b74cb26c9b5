"""The study's variance partitions."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from analysis.comparisons import within_sets
from analysis.findings import Findings, Panel
from analysis.rdm import RDMs
from analysis.references import UnavailableError, resolve
from analysis.report.charts import plot_variance, variance_height
from analysis.report.figures import blank, figure_of
from analysis.sections.context import Context
from analysis.sections.words import series
from analysis.stats.fit import overlaps
from analysis.stats.variance import TOTAL, partition_variance
from analysis.study import Variance

COLUMNS = ["partition", "component", "adjusted_r2", "share", "together", "sets", "reason"]


def variance_findings(context: Context) -> Findings:
    findings, tables = Findings("What explains the variance"), []
    for name, partition in context.study.variance.items():
        try:
            table, chosen = _partition(context, name, partition)
        except UnavailableError as reason:
            table, chosen = (
                partition_variance([], dict.fromkeys(partition.predictors, ())).assign(reason=str(reason)),
                {},
            )
        tables.append(table := table.assign(partition=name)[COLUMNS])
        done, why = table["sets"].iloc[0] > 0, table["reason"].iloc[0]
        if why:
            findings.notes.append(f"The variance partition {name} is {'incomplete' if done else 'undefined'}: {why}.")
        if done:
            _describe(findings, name, partition, table, chosen)
    if not tables:
        findings.notes.append(
            "No variance was partitioned. Add a [variance.*] section with a `target` and `predictors`."
        )
    if findings.panels:
        findings.methods.insert(
            0,
            "Variance was partitioned from the adjusted R² of every subset of the predictors, in each set. The unique "
            "and shared parts were averaged over sets before dividing by the total, and negative parts were kept.",
        )
    findings.tables["variance.csv"] = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=COLUMNS)
    return findings


def _partition(context: Context, name: str, partition: Variance) -> tuple[pd.DataFrame, dict[str, list[str]]]:
    """Return the table, and the full names of each predictor's RDMs."""
    fits = context.fits_of(partition.target)
    fits = fits.sort_values("scope", key=lambda scopes: scopes != partition.sets, kind="stable")
    _, target = resolve(partition.target, context.sources, fits)
    if partition.sets:
        groups = context.study.stimulus_set.groups(partition.sets, f"{context.study.path}: variance.{name}.sets")
        target = within_sets(target, list(groups.values()))
    found = {
        predictor: [resolve(reference, context.sources, fits) for reference in references]
        for predictor, references in partition.predictors.items()
    }
    predictors = {predictor: _mean([sets for _, sets in own]) for predictor, own in found.items()}
    return partition_variance(target, predictors), {key: [full for full, _ in own] for key, own in found.items()}


def _mean(members: list[list[RDMs]]) -> list[RDMs]:
    """A pair that one member lacks is left out, since a mean of fewer members would be on another scale."""
    return [RDMs(sum(rdms.values for rdms in cell) / len(cell), cell[0].stimuli, [""]) for cell in overlaps(*members)]


def _draw(table: pd.DataFrame) -> Figure:
    return figure_of(
        plot_variance(table, blank(4.6 + 0.04 * table["component"].str.len().max(), variance_height(table)))
    )


def _describe(
    findings: Findings, name: str, partition: Variance, table: pd.DataFrame, chosen: dict[str, list[str]]
) -> None:
    parts = table.set_index("component")
    total, unique = parts["adjusted_r2"][TOTAL], parts["share"][list(chosen)]
    used = series(
        (
            key if own == [key] else f"{key} ({'the mean of ' * (len(own) > 1)}{series(own, 20)})"
            for key, own in chosen.items()
        )
    )
    picked = any(reference.endswith("/best") for own in partition.predictors.values() for reference in own)
    caveat = " The best layers were chosen on this target, which flatters the total." * picked
    text = (
        f"{series(chosen)} explain{'s' * (len(chosen) == 1)} {max(total, 0):.1%} of the variance in {partition.target}."
    )
    if total > 0 and len(chosen) > 1:
        shares = series(f"{share:z.0%} to {key}" for key, share in unique.items()).replace("% to", "% is unique to", 1)
        text += f" Of that, {shares}, and {1 - unique.sum():z.0%} is shared.".replace(" -", " −")
        text += " (A part can be negative.)" * ("−" in text)
    findings.sentences.append(f"In the partition {name}, {text}{caveat}")
    sets = table["sets"].iloc[0]
    findings.panels.append(
        Panel(
            f"variance.{name}",
            f"What explains {partition.target}" + f", averaged over {sets} sets" * bool(sets > 1),
            f"The predictors are {used}. A unique part is what is lost without that predictor, and a shared part is "
            f"what any of those predictors would explain. The coloured bars add up to the total, and may be "
            f"negative.{caveat}",
            partial(_draw, table),
            table,
        )
    )
    findings.methods.append(f"The partition {name} explained {partition.target} by {used}.{caveat}")
    findings.provenance.setdefault("variance", {})[name] = chosen  # type: ignore[index]
