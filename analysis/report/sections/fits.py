"""How well each model's layers match each task and region."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from analysis.pipeline.details import FEW_REGIONS, SourceSummary
from analysis.report.findings import Findings, Panel
from analysis.report.look import display_name
from analysis.report.plots.charts import bars_width, draw_bars
from analysis.report.plots.curves import as_layers, layer_rows, plot_layers, size_for
from analysis.report.plots.figures import blank, figure_of
from analysis.report.sections.context import Context
from analysis.report.sections.fit_sentences import fit_sentences
from analysis.report.sections.summary import fit_summary
from analysis.report.sections.verdicts import FILLED, INTERVALS, RULE, passes_shuffles
from analysis.report.sections.words import chunks, file_name, number, scope_name, series, within
from analysis.stats.metrics import metric_named

MAX_ROWS, MAX_LINES = 9, 6
HOW_TO_READ = f"Higher is a closer match. {INTERVALS} {FILLED}"
CEILING = " The ceiling is the r that a perfect model would reach, given the noise in the data."


def fit_findings(context: Context) -> Findings:
    """Describe and draw `rsa.csv`."""
    findings = Findings("Which models match")
    best = context.rsa[context.rsa["best"]]
    if best.empty:
        return findings
    findings.sentences += fit_sentences(context)
    findings.lead = _lead(context, best)

    regions = context.sources.of_kind("brain")
    groups = [(source.name, [source]) for source in context.sources.tasks] + [("ratings", context.sources.questions)]
    singles = [region for region in regions if not region.averaged]
    groups += [(region.name, [region]) for region in singles] if len(singles) <= FEW_REGIONS else [("regions", singles)]
    for name, targets in groups:
        findings.panels += _curve_panels(context, name, targets)
    findings.panels += _mask_panels(context, [region for region in regions if region.averaged])
    if len(regions) > 1:
        findings.panels += _bar_panels(context, best[best["target"].isin([region.name for region in regions])])
    findings.shown[
        "Each model at its best layer. r compares the group's mean RDM, and individual r is the mean of the "
        "participants' own. Intervals allow for other stimuli and, with two or more, for other participants. "
        "The noise-free r is what endless participants would give. Every layer is in rsa.csv."
    ] = _shown(best)
    findings.methods += _methods(context)
    return findings


def _lead(context: Context, best: pd.DataFrame) -> str:
    """Speak of the first task, whose figure comes first, and then of the other target or of them all."""
    fitted = [context.source(name) for name in best["target"].unique()]
    first = next((task for task in context.sources.tasks if task in fitted), None)
    if first is None:
        return fit_summary(context, fitted)
    others = [target for target in fitted if target is not first]
    rest = fit_summary(context, fitted if len(others) > 1 else others)
    return f"{fit_summary(context, [first])} {rest}".strip()


def _ceiling_caption(rows: pd.DataFrame, alphas: dict[str, float]) -> str:
    return CEILING if rows["target"].isin(alphas).any() else ""


def _by_scope(
    context: Context, targets: list[SourceSummary], most: int
) -> list[tuple[str, pd.DataFrame, dict[str, float]]]:
    """Return the rows for each figure, and the squares of their targets' ceilings."""
    table = context.rsa[context.rsa["target"].isin([target.name for target in targets])]
    parts = []
    for scope, rows in table.groupby("scope", sort=False):
        alphas = {target: ceiling**2 for target, ceiling in context.r_ceilings(str(scope)).items()}
        for names in chunks(rows.dropna(subset="r")["target"].unique().tolist(), most):
            parts.append((str(scope), rows[rows["target"].isin(names)], alphas))
    return parts


def _curve_panels(context: Context, name: str, targets: list[SourceSummary]) -> list[Panel]:
    panels = []
    for scope, rows, alphas in _by_scope(context, targets, MAX_ROWS):
        if len(targets) > FEW_REGIONS and not rows["layer"].any():
            continue  # the bars show these
        what = "each rating question" if name == "ratings" else "each region"
        if len(targets) == 1:
            what = display_name(targets[0].name)
        panels.append(
            Panel(
                file_name("layers", name, scope),
                f"How well each model matches {what}{within(scope)}",
                f"{HOW_TO_READ} A star marks a best layer that is significant.{_ceiling_caption(rows, alphas)}",
                partial(layer_rows, rows, alphas, context.sources.unordered),
                rows,
            )
        )
    return panels


def _mask_panels(context: Context, masks: list[SourceSummary]) -> list[Panel]:
    def draw(rows: pd.DataFrame, alphas: dict[str, float]) -> Figure:
        width, height = size_for(as_layers(rows))
        return figure_of(plot_layers(rows, blank(width + 1, height + 0.5), alphas, context.sources.unordered))

    return [
        Panel(
            file_name("layers", "masks", scope),
            f"How well each model matches {series(map(display_name, rows['target'].unique()), 3)}{within(scope)}",
            f"Each value is the mean of Pearson's r over a region's searchlights. {HOW_TO_READ}"
            + _ceiling_caption(rows, alphas),
            partial(draw, rows, alphas),
            rows,
        )
        for scope, rows, alphas in _by_scope(context, masks, MAX_LINES)
        if rows["layer"].any() or len(context.sources.of_kind("brain")) == 1  # otherwise the bars show these
    ]


def _bar_panels(context: Context, best: pd.DataFrame) -> list[Panel]:
    def draw(rows: pd.DataFrame) -> Figure:
        axes = blank(bars_width(rows), 3.4)
        draw_bars(axes, rows, "target", "model", "r", dict(zip(rows["target"], rows["ceiling"], strict=True)))
        axes.set_ylabel(" or ".join(metric_named(metric).label for metric in rows["metric"].unique()))
        return figure_of(axes)

    panels = []
    for scope, rows in best.groupby("scope", sort=False):
        rows = rows.assign(ceiling=rows["target"].map(context.r_ceilings(str(scope))).astype(float))
        panels.append(
            Panel(
                file_name("bars", "regions", str(scope)),
                f"Each model's best match in each region{within(scope)}",
                f"Each model's best layer, with its 95% interval. {FILLED} A dashed line is the region's ceiling: the "
                "r that a perfect model would reach.",
                partial(draw, rows),
                rows,
            )
        )
    return panels


def _ranges(low: pd.Series, high: pd.Series) -> list[str]:
    return ["" if pd.isna(a) else f"{number(a)} to {number(b)}" for a, b in zip(low, high, strict=True)]


def _shown(best: pd.DataFrame) -> pd.DataFrame:
    verdict = pd.Series("no", best.index).mask(passes_shuffles(best), "these participants only")
    columns = {
        "Target": best["target"],
        "Model": best["model"],
        "Best layer": best["layer"],
        "Within": best["scope"].map(scope_name),
        "Metric": best["metric"],
        "r": best["r"],
        "95% interval": _ranges(best["ci_low"], best["ci_high"]),
        "Noise-free r": _ranges(best["noise_free_low"], best["noise_free_high"]),
        "Individual r": best["r_individual"],
        "Stimuli p": best["p_family"],
        "Participants p": best["p_participants_family"],
        "Significant": verdict.mask(best["significant"], "yes").mask(best["p_family"].isna(), "not tested"),
    }
    table = pd.DataFrame(columns)
    if "chance" in best:
        table.insert(list(columns).index("r") + 1, "By chance", best["chance"])
    return table.drop(columns="Metric") if (best["metric"] == "pearson").all() else table


def _methods(context: Context) -> list[str]:
    settings = context.study.analysis
    has_embeddings = len(context.table("triplets")) > 0
    pooled = "Each group's RDM was" if has_embeddings else "Participants' RDMs were averaged pair by pair, and"
    sentences = [
        f"{pooled} compared with each model RDM by {metric_named(settings.metric).label} over the pairs that both had."
    ]
    if (context.rsa["scope"] != "all").any():
        sentences.append("Sets were analysed one by one and the results averaged.")
    if settings.permutations:
        sentences.append(
            f"The stimulus labels were shuffled {settings.permutations:,} times within sets, so the smallest possible "
            f"p is {1 / (settings.permutations + 1):.2g}. {RULE} The fits' family was all "
            f"{context.rsa['p'].count():,} comparisons of a layer with a task or region."
        )
    if settings.bootstraps:
        sentences.append(
            f"The 95% intervals combined the error over {settings.bootstraps:,} bootstrap resamples of the stimuli "
            "within sets, without the pairs of a stimulus with its own copy, and that of a jackknife over the "
            "participants, each with its own Student's t, on Fisher's scale. With noisy data they are conservative, so "
            "a significant effect's interval can reach 0."
        )
    if settings.permutations or settings.bootstraps:
        sentences += metric_named(settings.metric).notes_on_draws
    return sentences
