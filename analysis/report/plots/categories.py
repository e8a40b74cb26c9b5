"""The order and the looks of an attribute's categories, which are the same in every figure."""

import pandas as pd

from analysis.io.stimuli import category_order
from analysis.report.look import in_order
from analysis.report.plots.figures import colour_of, marker

MAX_CATEGORIES = 12  # that colour and shape can tell apart


def as_text(labels: pd.Series) -> pd.Series:
    """Return `labels` as text, which is empty where a stimulus has none."""
    return labels.astype(object).fillna("").astype(str)


def categories_of(labels: pd.Series) -> list[str]:
    """Return the categories in the order that `[report]` gives, or else in that of the `labels`, which are text."""
    return in_order(category_order(labels), labels.name or "")


def category_looks(labels: pd.Series) -> dict[str, tuple[str, str]]:
    """Return a colour and a shape for each of the commonest categories of some `labels`, in their order."""
    common = labels[labels != ""].value_counts().index[:MAX_CATEGORIES]
    names = [name for name in categories_of(labels) if name in common]
    return {name: (colour_of(name, index), marker(index)) for index, name in enumerate(names)}
