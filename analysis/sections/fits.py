"""How well each model's layers match each task and region."""

import math
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from analysis.findings import Findings, Panel, layer_name
from analysis.report.charts import bars_width, draw_bars
from analysis.report.curves import as_layers, layer_rows, plot_layers, size_for
from analysis.report.figures import SIGNIFICANCE, blank, figure_of
from analysis.sections.context import FEW_REGIONS, Context
from analysis.sections.words import (
    SYMBOLS,
    chunks,
    count,
    file_name,
    number,
    p_value,
    scope_name,
    series,
    within,
)
from analysis.sources import Source
from analysis.stats.metrics import METRIC_NAMES

MOST_ROWS, MOST_LINES = 9, 6
HOW_TO_READ = (
    "Higher is a closer match. Bands and bars are ±1 SE, and filled points have a p below .05 after correction over "
    "the model's layers."
)
CEILING = " The ceiling is the r that a perfect model would reach, given the noise in the data."


def fit_findings(context: Context, notes: list[str]) -> Findings:
    findings = Findings("Which models match", tables={"rsa.csv": context.rsa}, notes=notes)
    best = context.rsa[context.rsa["best"]]
    if best.empty:
        return findings
    for target in context.featured:
        if len(own := best[best["target"] == target.name]):
            first = own[own["scope"] == own["scope"].iloc[0]]
            findings.sentences.append(_sentence(context, target, first) + _other_tasks(context, own.drop(first.index)))
    regions = context.of_kind("brain")
    if len(regions) > FEW_REGIONS:
        findings.sentences += _region_summary(best[best["target"].isin([region.name for region in regions])])

    groups = [(source.name, [source]) for source in context.tasks] + [("ratings", context.questions)]
    singles = [region for region in regions if not region.averaged]
    groups += [(region.name, [region]) for region in singles] if len(singles) <= FEW_REGIONS else [("regions", singles)]
    for name, targets in groups:
        findings.panels += _curve_panels(context, name, targets)
    findings.panels += _mask_panels(context, [region for region in regions if region.averaged])
    if len(regions) > 1:
        findings.panels += _bar_panels(context, best[best["target"].isin([region.name for region in regions])])
    findings.shown[
        "Each model at its best layer. r compares the group's mean RDM, and individual r is the mean of the "
        "participants' own. The interval allows for other stimuli and other participants. Every layer is in rsa.csv."
    ] = _shown(best)
    findings.methods += _methods(context)
    return findings


def _other_tasks(context: Context, rows: pd.DataFrame) -> str:
    """A region meets a task within the task's own sets, which are another scope."""
    rows = rows[rows["model"].isin([task.name for task in context.tasks])]
    parts = [
        f"{model} ({SYMBOLS[metric]} = {number(r)}{p_value(p)})"
        for model, metric, r, p in rows[["model", "metric", "r", "p"]].to_numpy()
    ]
    return f" Within each task's own sets, it was also compared with {series(parts)}." if parts else ""


def _sentence(context: Context, target: Source, rows: pd.DataFrame) -> str:
    """`rows` are the best layers of the models in one scope."""
    rows = rows.sort_values("r", ascending=False, kind="stable")
    top = rows.iloc[0]
    interval = "" if pd.isna(top["ci_low"]) else f", 95% interval {number(top['ci_low'])} to {number(top['ci_high'])}"
    several = len(context.sources[top["model"]].layers()[0]) > 1
    p = p_value(top["p_fwe"], "corrected p" if several else "p")
    result = f"{layer_name(top['model'], top['layer'])} ({SYMBOLS[top['metric']]} = {number(top['r'])}{interval}{p})"
    subject = f"{'The brain region' if target.kind == 'brain' else 'Behaviour in'} {target.name}{within(top['scope'])}"
    subject += "," * bool(within(top["scope"]))
    if (rows["p_fwe"] >= SIGNIFICANCE).all():
        text = f"{subject} is matched no better than chance. The highest fit is that of {result}."
    else:
        text = f"{subject} is {'best ' * (several or len(rows) > 1)}matched by {result}."
    if len(rows) > 1:
        others = [
            f"{layer_name(m, layer)} ({number(r)})" for m, layer, r in rows[["model", "layer", "r"]].to_numpy()[1:]
        ]
        text += f" Next {'is' if len(others) == 1 else 'are'} {series(others, 4)}."
    alpha = context.alphas(top["scope"]).get(target.name, math.nan)
    if top["metric"] == "pearson" and alpha > 0:
        text += f" A perfect model would reach about {number(math.sqrt(alpha))}."
    return text


def _region_summary(best: pd.DataFrame) -> list[str]:
    if best.empty:
        return []
    scope = best["scope"].iloc[0]
    rows = best[best["scope"] == scope]
    top = rows.iloc[int(rows["r"].argmax())]
    reliable = rows.loc[rows["p_fwe"] < SIGNIFICANCE, "target"].nunique()
    tested = f" Some model has a corrected p below .05 in {reliable} of them." * bool(rows["p_fwe"].notna().any())
    return [
        f"Among {count(rows['target'].nunique(), 'brain region')}{within(scope)}, the closest match is "
        f"{top['target']} with {layer_name(top['model'], top['layer'])} "
        f"({SYMBOLS[top['metric']]} = {number(top['r'])}).{tested}"
    ]


def _ceiling_caption(rows: pd.DataFrame, alphas: dict[str, float]) -> str:
    return CEILING * any(alphas.get(target, 0) > 0 for target in rows["target"].unique())


def _by_scope(context: Context, targets: list[Source], most: int) -> list[tuple[str, pd.DataFrame, dict[str, float]]]:
    """Return the rows and the reliabilities for each figure. Alpha bounds only Pearson's r."""
    table, parts = context.rsa[context.rsa["target"].isin([target.name for target in targets])], []
    for scope, rows in table.groupby("scope", sort=False):
        alphas = context.alphas(str(scope)) if (rows["metric"] == "pearson").all() else {}
        for names in chunks(rows.dropna(subset="r")["target"].unique().tolist(), most):
            parts.append((str(scope), rows[rows["target"].isin(names)], alphas))
    return parts


def _curve_panels(context: Context, name: str, targets: list[Source]) -> list[Panel]:
    panels = []
    for scope, rows, alphas in _by_scope(context, targets, MOST_ROWS):
        if len(targets) > FEW_REGIONS and not rows["layer"].any():
            continue  # the bars show these
        what = targets[0].name if len(targets) == 1 else "each rating question" if name == "ratings" else "each region"
        panels.append(
            Panel(
                file_name("layers", name, scope),
                f"How well each model matches {what}{within(scope)}",
                f"{HOW_TO_READ} A star marks a model's best layer.{_ceiling_caption(rows, alphas)}",
                partial(layer_rows, rows, alphas, context.unordered),
                rows,
            )
        )
    return panels


def _mask_panels(context: Context, masks: list[Source]) -> list[Panel]:
    def draw(rows: pd.DataFrame, alphas: dict[str, float]) -> Figure:
        width, height = size_for(as_layers(rows))
        return figure_of(plot_layers(rows, blank(width + 1, height + 0.5), alphas, context.unordered))

    return [
        Panel(
            file_name("layers", "masks", scope),
            f"How well each model matches {series(rows['target'].unique(), 3)}{within(scope)}",
            f"Each value is the mean of Pearson's r over a region's searchlights. {HOW_TO_READ}"
            + _ceiling_caption(rows, alphas),
            partial(draw, rows, alphas),
            rows,
        )
        for scope, rows, alphas in _by_scope(context, masks, MOST_LINES)
        if rows["layer"].any() or len(context.of_kind("brain")) == 1  # otherwise the bars show these
    ]


def _bar_panels(context: Context, best: pd.DataFrame) -> list[Panel]:
    def draw(rows: pd.DataFrame) -> Figure:
        axes = blank(bars_width(rows), 3.4)
        draw_bars(axes, rows, "target", "model", "r", "p_fwe", dict(zip(rows["target"], rows["ceiling"], strict=True)))
        axes.set_ylabel(" or ".join(METRIC_NAMES[metric] for metric in rows["metric"].unique()))
        return figure_of(axes)

    panels = []
    for scope, rows in best.groupby("scope", sort=False):
        alphas = rows["target"].map(context.alphas(str(scope))).astype(float)
        rows = rows.assign(ceiling=alphas.where((alphas > 0) & (rows["metric"] == "pearson")) ** 0.5)
        panels.append(
            Panel(
                file_name("bars", "regions", str(scope)),
                f"Each model's best match in each region{within(str(scope))}",
                "Bars are each model's best layer, ±1 SE, and are hollow where the corrected p is .05 or more. A "
                "dashed line is the region's ceiling, √α: the r that a perfect model would reach.",
                partial(draw, rows),
                rows,
            )
        )
    return panels


def _shown(best: pd.DataFrame) -> pd.DataFrame:
    ends = zip(best["ci_low"], best["ci_high"], strict=True)
    columns = {
        "Target": best["target"],
        "Model": best["model"],
        "Best layer": best["layer"],
        "Within": best["scope"].map(scope_name),
        "Metric": best["metric"],
        "r": best["r"],
        "SE": best["se"],
        "95% interval": ["–" if pd.isna(low) else f"{number(low)} to {number(high)}" for low, high in ends],
        "Individual r": best["r_individual"],
        "Corrected p": best["p_fwe"],
    }
    table = pd.DataFrame(columns)
    return table.drop(columns="Metric") if (best["metric"] == "pearson").all() else table


def _methods(context: Context) -> list[str]:
    settings = context.study.analysis
    sets = " Sets were analysed one by one and the results averaged." * bool((context.rsa["scope"] != "all").any())
    sentences = [
        "Participants' RDMs were averaged pair by pair, and compared with each model RDM by "
        f"{METRIC_NAMES[settings.metric]} over the pairs that both had.{sets}"
    ]
    if settings.permutations:
        sentences.append(
            f"One-tailed p values came from {settings.permutations:,} shuffles of the stimulus labels within sets, so "
            f"the smallest possible p is {1 / (settings.permutations + 1):.2g}. They were corrected over each model's "
            "layers by the maximum statistic, after dividing each layer by its own SD over the shuffles."
        )
    if settings.bootstraps:
        sentences.append(
            f"Standard errors came from {settings.bootstraps:,} bootstrap resamples of the stimuli within sets, "
            "without the pairs of a stimulus with its own copy. They are conservative, often by a factor of 1.5. The "
            "95% intervals resampled participants as well, and used Student's t on Fisher's scale."
        )
    if settings.metric != "pearson" and (settings.permutations or settings.bootstraps):
        sentences.append(
            "Shuffles and resamples kept the ranks of the observed RDMs."
            + " Tau-a was tested through rho-a, and resampled to first order." * (settings.metric == "tau-a")
        )
    return sentences
