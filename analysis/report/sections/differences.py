"""Whether a model fits one brain region better than another."""

from collections.abc import Sequence
from functools import partial

import pandas as pd

from analysis.pipeline.brain.results import RegionDifference
from analysis.report.findings import Findings, Panel, layer_name
from analysis.report.plots.brain_charts import difference_curves
from analysis.report.sections.context import Context
from analysis.report.sections.verdicts import INTERVALS, corrected_p, interval, reach, strongest_first
from analysis.report.sections.words import file_name, number, within
from analysis.stats.claims import judge
from analysis.stats.intervals import correlation_interval


def difference_findings(context: Context, differences: Sequence[RegionDifference]) -> Findings:
    """Judge all of a study's differences between regions as one family, and describe each pair."""
    findings = Findings("How the regions differ")
    if not differences:
        return findings
    table = pd.concat(map(_table, differences), ignore_index=True)
    table = table.join(judge([found.difference.evidence() for found in differences], context.study.seed))
    findings.tables["differences.csv"] = table
    findings.methods.append(
        "Two regions were compared by the difference in their searchlights' mean r, against the same shuffles in both, "
        "and over the subjects by each one's r in a typical searchlight of either region."
    )
    for (first, second), of_pair in table.dropna(subset="difference").groupby(["first", "second"], sort=False):
        findings.sentences.append(_sentence(of_pair))
        for scope, rows in of_pair.groupby("scope", sort=False):
            findings.panels.append(
                Panel(
                    file_name("difference", f"{first}.{second}", str(scope)),
                    f"{first} against {second}{within(str(scope))}",
                    f"The mean r of each region's searchlights. {INTERVALS} A dot above a layer marks {first} as "
                    "significantly higher, over stimuli and over subjects.",
                    partial(difference_curves, rows, context.unordered),
                    rows,
                )
            )
    return findings


def _table(found: RegionDifference) -> pd.DataFrame:
    draws = found.difference
    difference, uncertainty, (p, p_fwe) = draws.shuffles[0], draws.uncertainty(), draws.shuffle_p()
    names = {"first": found.first, "second": found.second, "model": found.model}
    table = pd.DataFrame({**names, "layer": draws.layers, "scope": found.scope, "metric": "pearson"})
    table = table.assign(difference=difference, se=uncertainty.se_stimuli, p=p, p_fwe=p_fwe)
    sides = dict(zip(("first", "second"), found.sides, strict=True))
    table = table.assign(**{f"r_{name}": side.shuffles[0] for name, side in sides.items()})
    table = table.assign(**{f"se_{name}": side.uncertainty().se_stimuli for name, side in sides.items()})
    for name, side in sides.items():
        ends = correlation_interval(side.shuffles[0], side.uncertainty().margin)
        table[f"ci_low_{name}"], table[f"ci_high_{name}"] = ends
    low, high = difference - uncertainty.margin, difference + uncertainty.margin
    return table.assign(ci_low=low, ci_high=high, participants=len(draws.participants))


def _sentence(rows: pd.DataFrame) -> str:
    top = strongest_first(rows, "difference").iloc[0]
    first, second, model = top["first"], top["second"], layer_name(top["model"], top["layer"])
    numbers = (
        f"r = {number(top['r_first'])} against {number(top['r_second'])}{within(top['scope'])}; a difference of "
        f"{number(top['difference'])}{interval(top)}{corrected_p(top)}"
    )
    if top["significant"]:
        return f"{model} fits {first} better than {second} ({numbers}).{reach(top)}"
    # Subjects' regions differ by chance, which shuffled stimuli know nothing of. So those alone are no evidence.
    return f"No model was shown to fit {first} better than {second}. The nearest is {model} ({numbers})."
