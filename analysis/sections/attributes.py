"""Which attributes of the stimuli each task, layer and region sets apart."""

from collections.abc import Iterator
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from analysis.comparisons import bundles_of, within_sets
from analysis.findings import Findings, Panel, layer_name
from analysis.progress import progress
from analysis.rdm import RDMs
from analysis.report.charts import bars_width, plot_contrasts
from analysis.report.curves import as_layers, size_for
from analysis.report.figures import SIGNIFICANCE, blank, figure_of
from analysis.sections.context import Context
from analysis.sections.words import file_name, number, series, within
from analysis.stats.contrasts import attribute_contrasts

COLUMNS = ["source", "layer", "scope", "attribute", "contrast", "se", "p", "p_fwe", "sets"]
MEANING = "how much further apart stimuli of different categories are than stimuli of the same one, in SDs of the RDM"


def attribute_findings(context: Context) -> Findings:
    findings = Findings("Which attributes matter", tables={"attributes.csv": pd.DataFrame(columns=COLUMNS)})
    if not context.labels.shape[1]:
        findings.notes.append(
            "There are no attribute contrasts. List columns of the stimulus table in stimuli.attributes, or add a "
            "rating task."
        )
        return findings
    settings, tables = context.study.analysis, []
    for scope, sets, rows, families in progress(list(_jobs(context)), "Attribute contrasts"):
        draws = settings.permutations, settings.bootstraps, context.study.seed
        table = attribute_contrasts(sets, context.labels, *draws, families=families)
        tables.append(rows.iloc[table.pop("layer").astype(int)].reset_index(drop=True).join(table).assign(scope=scope))
    if not tables:
        return findings
    order = list(context.sources)
    table = pd.concat(tables).sort_values("source", key=lambda names: names.map(order.index), kind="stable")
    table = findings.tables["attributes.csv"] = table[COLUMNS].reset_index(drop=True)
    findings.notes += _why_undefined(context, table)
    table = table[table.groupby(["scope", "attribute"])["contrast"].transform("count") > 0]
    if len(table):
        findings.sentences += _sentences(context, table)
        findings.panels += _panels(context, table)
        tested = " Labels were shuffled among the labelled stimuli of a set." * bool(settings.permutations)
        findings.methods.append(
            f"For each attribute ({series(table['attribute'].unique(), 20)}), each set's RDM was z-scored, and the "
            "mean distance within categories was subtracted from that between them, leaving out unlabelled stimuli and "
            f"averaging over the sets that had both kinds of pair.{tested}"
        )
    return findings


def _jobs(context: Context) -> Iterator[tuple[str, list[RDMs], pd.DataFrame, list[slice]]]:
    """Yield a scope, its RDMs, the source and layer of each, and which of them belong to one source.

    Sources with the same stimuli go together, so that one pass over the shuffles serves them all.
    """
    study = context.study
    for kind in ("behavior", "network", "brain"):
        alike: dict[tuple[str, ...], list] = {}
        for source in context.of_kind(kind):
            groupings = study.analysis.sets if kind == "network" else source.groupings
            alike.setdefault((source.scope, *groupings), []).append(source)
        for (scope, *groupings), sources in alike.items():
            for bundle in bundles_of(sources, {}):
                scopes = {scope: bundle.sets}
                for grouping in groupings:
                    groups = study.stimulus_set.groups(grouping, f"{study.path}: analysis.sets")
                    scopes[grouping] = within_sets(bundle.sets, list(groups.values())) or [bundle.sets[0].over([])]
                for name, sets in scopes.items():
                    yield name, sets, bundle.rows, list(bundle.columns.values())


def _why_undefined(context: Context, table: pd.DataFrame) -> list[str]:
    notes = []
    for attribute, rows in table[table["contrast"].isna()].groupby("attribute", sort=False):
        categories = context.labels[attribute][context.labels[attribute] != ""]
        if categories.nunique() < 2:
            notes.append(f"The attribute {attribute} has no contrasts: it has under two categories.")
        elif categories.is_unique:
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
    sentences = []
    networks = [network for network in context.of_kind("network") if network.name not in context.unordered]
    for source in [own for own in context.featured if own.task != "rating"] + networks:
        rows = table[(table["source"] == source.name) & (table["scope"] == source.scope)].dropna(subset="contrast")
        if rows.empty:
            continue
        peaks = rows.sort_values("contrast", ascending=False, kind="stable").drop_duplicates("attribute")
        chance = peaks["p_fwe"] >= SIGNIFICANCE
        parts = [f"{name} ({number(size)})" for name, size in peaks.loc[~chance, ["attribute", "contrast"]].to_numpy()]
        if not parts:
            sentences.append(f"In {source.name}, no attribute reliably sets the stimuli apart.")
        elif source.kind == "network":
            layer = peaks.loc[~chance, "layer"].iloc[0]
            sentences.append(f"In {source.name}, the strongest attribute is {parts[0]}, at {layer}.")
        else:
            weaker = f", then by {series(parts[1:], 20)}" * (len(parts) > 1)
            unreliable = f" There is no reliable effect of {series(peaks.loc[chance, 'attribute'])}."
            sentences.append(
                f"In {source.name}, stimuli are set apart {'most ' * bool(weaker)}by {parts[0]}{weaker}."
                + unreliable * bool(chance.any())
            )
    return [*sentences, f"Those numbers say {MEANING}."] if sentences else []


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
        marks = "Filled points have a p below .05, corrected over the model's layers."
        marks = marks if name == "layers" else "Hollow bars have a p of .05 or more."
        for scope, rows in own.groupby("scope", sort=False):
            if rows["contrast"].notna().any():
                title = f"The attributes in {titles[name]}{within(str(scope))}"
                caption = f"The height is {MEANING}, ±1 SE. {marks}"
                drawing = partial(draw, rows, name == "layers")
                panels.append(Panel(file_name("attributes", name, str(scope)), title, caption, drawing, rows))
    return panels
