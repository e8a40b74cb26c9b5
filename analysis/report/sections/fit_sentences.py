"""The sentences on which models match each task and region."""

import pandas as pd

from analysis.pipeline.details import FEW_REGIONS, SourceSummary
from analysis.report.look import display_name
from analysis.report.sections.context import Context
from analysis.report.sections.verdicts import corrected_p, interval, passes_shuffles, reach, strongest_first
from analysis.report.sections.words import count, layer_name, names, number, series, within
from analysis.stats.metrics import metric_named


def fit_sentences(context: Context) -> list[str]:
    """Describe the tasks one by one, and the rating questions and regions too unless there are many."""
    many_questions = len(context.sources.questions) > FEW_REGIONS
    many_regions = len(context.sources.of_kind("brain")) > FEW_REGIONS
    regions = [source for source in context.sources.featured if source.kind == "brain"]
    sentences = []
    for target in [*context.sources.tasks, *([] if many_questions else context.sources.questions), *regions]:
        rows = context.fits_of(target.name).dropna(subset="r")
        if len(rows):
            first = rows[rows["scope"] == rows["scope"].iloc[0]]
            sentences.append(_sentence(context, target, first) + _other_scopes(context, rows.drop(first.index)))
    if many_questions:
        sentences += _summary(context, context.sources.questions, "rating question")
    if many_regions:
        sentences += _summary(context, context.sources.of_kind("brain"), "brain region")
    return sentences


def leading_rows(context: Context, rows: pd.DataFrame) -> pd.DataFrame:
    """Return each network's strongest layer, strongest first. In a list of unrelated models, each counts by itself."""
    rows = strongest_first(rows, "r")
    return rows[~rows.duplicated(["target", "scope", "model"]) | rows["model"].isin(context.sources.unordered)]


def _name(row: pd.Series) -> str:
    return layer_name(row["model"], row["layer"])


def _brief(rows: pd.DataFrame) -> str:
    return series((f"{_name(row)} ({number(row['r'])})" for _, row in rows.iterrows()), 5)


def _sentence(context: Context, target: SourceSummary, rows: pd.DataFrame) -> str:
    """`rows` are all the fits of one scope."""
    rows = leading_rows(context, rows)
    top, others = rows.iloc[0], rows.iloc[1:]
    by_chance = f" against {number(top['chance'])} by chance" if pd.notna(top.get("chance")) else ""
    fit = f"{_name(top)} ({_symbol(top)} = {number(top['r'])}{by_chance}{interval(top)}{corrected_p(top)})"
    subject = f"{'The brain region' if target.kind == 'brain' else 'Behaviour in'} {display_name(target.name)}"
    if within(top["scope"]):
        subject += f"{within(top['scope'])},"
    if pd.isna(top["p_family"]):
        return f"{subject} has its highest fit with {fit}. That was not tested."
    if not passes_shuffles(rows).any():
        return f"{subject} has no significant match with any model. The highest fit is that of {fit}."

    if top["significant"]:
        text = f"{subject} is matched by {fit}.{reach(top, target.labels)}"
        if others["significant"].any():
            text += f" It is also matched by {_brief(others[others['significant']])}."
    else:
        text = f"{subject} is related to {fit}.{reach(top, target.labels)}"
    limited = others[passes_shuffles(others) & ~others["significant"]]
    if len(limited):
        text += f" For these participants only, it is also related to {_brief(limited)}."
    ceiling = context.r_ceilings(top["scope"]).get(target.name, 0)
    if ceiling > 0:
        text += f" A perfect model would reach about {number(ceiling)}."
    return text


def _other_scopes(context: Context, rows: pd.DataFrame) -> str:
    """Name what a region's further scopes add: the tasks, which it meets in their own sets, and any match."""
    text = ""
    for scope, of_scope in rows.groupby("scope", sort=False):
        of_scope = leading_rows(context, of_scope)
        matched = of_scope[of_scope["significant"]]
        tasks = of_scope[
            ~of_scope["significant"] & of_scope["model"].isin([task.name for task in context.sources.tasks])
        ]
        if len(matched):
            but_not = f", but not significantly by {_brief(tasks)}" if len(tasks) else ""
            text += f" Within each {scope}, it is matched by {_brief(matched)}{but_not}."
        elif len(tasks):
            text += f" Within each {scope}, it has no significant match with {_brief(tasks)}."
    return text


def _summary(context: Context, targets: list[SourceSummary], noun: str) -> list[str]:
    rows = strongest_first(context.rsa[context.rsa["target"].isin([target.name for target in targets])], "r")
    if rows.empty:
        return []
    top = rows.iloc[0]
    everything = count(rows["target"].nunique(), noun)
    fit = f"{display_name(top['target'])} with {_name(top)}{within(top['scope'])} ({_symbol(top)} = {number(top['r'])})"
    if pd.isna(top["p_family"]):
        return [f"Among {everything}, the highest fit is that of {fit}. None was tested."]
    matched = rows.loc[rows["significant"], "target"].unique()
    limited = rows.loc[passes_shuffles(rows) & ~rows["target"].isin(matched), "target"].unique()
    text = f"Among {everything}, no model significantly matches any."
    if len(matched):
        text = f"Among {everything}, some model matches {len(matched)}: {names(matched, 6)}. The strongest is {fit}."
    if len(limited):
        text += f" A fit holds for these participants only in {names(limited, 6)}."
    return [text]


def _symbol(row: pd.Series) -> str:
    return metric_named(row["metric"]).symbol
