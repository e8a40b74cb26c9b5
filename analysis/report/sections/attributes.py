"""Which attributes of the stimuli each task, layer and region sets apart."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.behavior.answers import Ratings, question_source
from analysis.compute.progress import progress
from analysis.pipeline.comparisons import Bundle, bundles_of, groups_of, plan_of, within_sets
from analysis.pipeline.labels import consensus_of
from analysis.rdm import RDMs
from analysis.report.findings import Findings, Panel, layer_name
from analysis.report.plots.charts import bars_width, plot_contrasts
from analysis.report.plots.curves import as_layers, size_for
from analysis.report.plots.figures import blank, figure_of
from analysis.report.sections.context import Context
from analysis.report.sections.verdicts import FILLED, INTERVALS, passes_shuffles, reach, strongest_first
from analysis.report.sections.words import file_name, number, series, within
from analysis.stats.claims import CLAIM_COLUMNS, judge
from analysis.stats.contrasts import Contrasts, contrasts_of, with_participants

COLUMNS = [
    *("source", "layer", "scope", "attribute", "contrast", "se", "p", "p_fwe", "sets", "ci_low", "ci_high"),
    *("participants", *CLAIM_COLUMNS),
]
MEANING = "how much further apart stimuli of different categories are than stimuli of the same one, in SDs of the RDM"


@dataclass
class _Job:
    """Sources with the same stimuli go together, so that one pass over the shuffles serves them all."""

    bundle: Bundle
    scope: str
    groups: list[list[str]] | None  # of stimuli; None for the sources' own sets

    def cut(self, sets: list[RDMs]) -> list[RDMs]:
        return sets if self.groups is None else within_sets(sets, self.groups) or [sets[0].over([])]


def attribute_findings(context: Context, ratings: Mapping[str, Ratings]) -> Findings:
    """Contrast every attribute in every source. All the contrasts are one family."""
    findings = Findings("Which attributes matter", tables={"attributes.csv": pd.DataFrame(columns=COLUMNS)})
    if not context.labels.shape[1]:
        findings.notes.append(
            "There are no attribute contrasts. List columns of the stimulus table in stimuli.attributes, or add a "
            "rating task."
        )
        return findings
    settings, order = context.study.analysis, list(context.sources)
    found = [each for job in progress(list(_jobs(context)), "Attribute contrasts") for each in _contrasts(context, job)]
    if not found:
        return findings
    found.sort(key=lambda each: order.index(each[0]))
    consensus = consensus_of(context.study, ratings).drop_duplicates(["task", "question"])
    circular = set(
        zip(map(question_source, consensus["task"], consensus["question"]), consensus["attribute"], strict=True)
    )
    tables = []
    for source, scope, contrasts in found:
        if (source, contrasts.attribute) in circular:  # the labels were made from these very answers
            contrasts.shuffles, contrasts.by_participant = contrasts.shuffles.copy(), contrasts.by_participant * np.nan
            contrasts.shuffles[1:] = np.nan
        tables.append(contrasts.table().assign(source=source, scope=scope, participants=len(contrasts.participants)))
    verdicts = judge([contrasts.evidence() for _, _, contrasts in found], context.study.seed)
    table = findings.tables["attributes.csv"] = pd.concat(tables, ignore_index=True).join(verdicts)[COLUMNS]
    findings.notes += _why_undefined(context, table)
    table = table[table.groupby(["scope", "attribute"])["contrast"].transform("count") > 0]
    if len(table):
        findings.sentences += _sentences(context, table)
        findings.panels += _panels(context, table)
        tested = " Labels were shuffled among the labelled stimuli of a set." if settings.permutations else ""
        findings.methods.append(
            f"For each attribute ({series(table['attribute'].unique(), 20)}), each set's RDM was z-scored, and the "
            "mean distance within categories was subtracted from that between them, leaving out unlabelled stimuli and "
            f"averaging over the sets that had both kinds of pair.{tested}"
        )
        if len(numeric := context.attributes.select_dtypes("number").columns):
            findings.notes.append(
                f"These attributes count as numbers: {series(numeric)}. If the numbers of one only name categories, "
                "list it in stimuli.categories."
            )
            findings.methods.append(
                f"For {series(numeric)}, the contrast was the slope of the z-scored RDM on the absolute difference "
                "between two stimuli's values, over two SDs of those differences."
            )
    return findings


def _jobs(context: Context) -> Iterator[_Job]:
    study = context.study
    for kind in ("behavior", "network", "brain"):
        alike: dict[tuple[str, ...], list] = {}
        for source in context.of_kind(kind):
            groupings = study.analysis.sets if kind == "network" else source.groupings
            alike.setdefault((source.scope, repr(source.scanned_groups), *groupings), []).append(source)
        for (scope, _, *groupings), sources in alike.items():
            for bundle in bundles_of(sources, {}):
                if scope not in groupings:
                    yield _Job(bundle, scope, None)
                for grouping in groupings:
                    yield _Job(bundle, grouping, groups_of(study, sources[0], grouping))


def _contrasts(context: Context, job: _Job) -> Iterator[tuple[str, str, Contrasts]]:
    """Yield a source's name, the scope, and one attribute's contrasts."""
    plan = plan_of(context.study)
    by_attribute = [job.bundle.split(each) for each in contrasts_of(job.cut(job.bundle.sets), context.attributes, plan)]
    for name in job.bundle.columns:
        source, of_source = context.sources[name], [by_source[name] for by_source in by_attribute]
        if source.kind != "network":
            of_source = with_participants(of_source, job.cut(list(source.sets.values())), context.attributes, plan)
        for contrasts in of_source:
            yield name, job.scope, contrasts


def _why_undefined(context: Context, table: pd.DataFrame) -> list[str]:
    notes = []
    for attribute, rows in table[table["contrast"].isna()].groupby("attribute", sort=False):
        categories = context.labels[attribute][context.labels[attribute] != ""]
        if categories.nunique() < 2:
            notes.append(f"The attribute {attribute} has no contrasts: it has under two categories.")
        elif categories.is_unique and attribute not in context.attributes.select_dtypes("number"):
            notes.append(f"The attribute {attribute} has no contrasts: no two stimuli share a category.")
        else:
            places = dict.fromkeys(
                layer_name(source, layer) + within(scope).removeprefix(",")
                for source, layer, scope in rows[["source", "layer", "scope"]].to_numpy()
            )
            notes.append(
                f"The attribute {attribute} has no contrast for {series(places, 5)}: the RDM is constant, or no set "
                "has measured pairs both within and between its categories."
            )
    if len(few := table.loc[table["contrast"].notna() & table["se"].isna(), "source"].unique()):
        notes += [f"Contrasts of {series(few)} have no SE: that takes a set of five labelled stimuli."] * bool(
            context.study.analysis.bootstraps
        )
    return notes


def _sentences(context: Context, table: pd.DataFrame) -> list[str]:
    sentences, any_number = [], False
    networks = [network for network in context.of_kind("network") if network.name not in context.unordered]
    for source in [target for target in context.featured if target.task != "rating"] + networks:
        rows = table[(table["source"] == source.name) & (table["scope"] == source.scope)]
        peaks = strongest_first(rows, "contrast").drop_duplicates("attribute")
        if len(peaks):
            sentences.append(_sentence(source.name, peaks))
            any_number = any_number or bool(passes_shuffles(peaks).any())
    return [*sentences, f"Those numbers say {MEANING}."] if any_number else sentences


def _sentence(source: str, peaks: pd.DataFrame) -> str:
    """`peaks` has each attribute at its strongest layer."""

    def listed(rows: pd.DataFrame) -> str:
        sizes = [
            f"{attribute} ({number(contrast)}{f', at {layer}' if layer else ''})"
            for attribute, contrast, layer in rows[["attribute", "contrast", "layer"]].to_numpy()
        ]
        return series(sizes, 20)

    if peaks["p_family"].isna().all():
        return f"In {source}, the attributes were not tested."
    passing = passes_shuffles(peaks)
    if not passing.any():
        return f"In {source}, no attribute has a significant effect."
    significant, limited = peaks[peaks["significant"]], peaks[passing & ~peaks["significant"]]
    if significant.empty:
        text = f"In {source}, the mean RDM is related to {listed(limited)}.{reach(limited.iloc[0])}"
    else:
        text = f"In {source}, stimuli are set apart by {listed(significant)}.{reach(significant.iloc[0])}"
        if len(limited):
            text += f" For these participants only, {listed(limited)} can be added."
    if not passing.all():
        text += f" No significant effect was found for {series(peaks.loc[~passing, 'attribute'])}."
    return text


def _panels(context: Context, table: pd.DataFrame) -> list[Panel]:
    def draw(rows: pd.DataFrame, layered: bool) -> Figure:
        width, height = size_for(as_layers(rows, "source")) if layered else (bars_width(rows), 2.7)
        return figure_of(plot_contrasts(rows, blank(width, height + 0.4), context.unordered))

    # A question's RDM is made of the same answers as its labels, so its contrasts are in the table only.
    kinds = {"behavior": context.tasks, "layers": context.of_kind("network"), "regions": context.of_kind("brain")}
    titles = {"behavior": "behaviour", "layers": "each layer", "regions": "the brain"}
    panels = []
    for name, sources in kinds.items():
        own = table[table["source"].isin([source.name for source in sources])]
        marks = (
            "A filled point is significant against shuffled labels, after correction." if name == "layers" else FILLED
        )
        for scope, rows in own.groupby("scope", sort=False):
            if rows["contrast"].notna().any():
                title = f"The attributes in {titles[name]}{within(str(scope))}"
                caption = f"The height is {MEANING}. {INTERVALS} {marks}"
                drawing = partial(draw, rows, name == "layers")
                panels.append(Panel(file_name("attributes", name, str(scope)), title, caption, drawing, rows))
    return panels
