"""A study's attributes: the columns of its stimulus table that it lists, and its rating tasks' choices."""

from collections.abc import Mapping

import pandas as pd

from analysis.behavior.answers import Ratings
from analysis.behavior.consensus import LABEL_COLUMNS, consensus_labels
from analysis.io.tables import column_key
from analysis.study import Study


def consensus_of(study: Study, ratings: Mapping[str, Ratings]) -> pd.DataFrame:
    """Return the table `labels.csv`. A choice's attribute is named by its question, and by its task too if need be."""
    columns = ["task", *LABEL_COLUMNS, "attribute"]
    if not ratings:
        return pd.DataFrame(columns=columns)
    tables = [consensus_labels(own.table, own.choices).assign(task=task) for task, own in ratings.items()]
    table = pd.concat(tables, ignore_index=True)
    keys = table["question"].map({question: column_key(question) for question in table["question"].unique()})
    taken = keys.isin(map(column_key, study.stimuli.attributes)) | (
        table["task"].groupby(keys).transform("nunique") > 1
    )
    names = table["question"].mask(taken, table["task"] + "_" + table["question"])
    return table.assign(attribute=names.where(table["mean"].isna(), ""))[columns]


def stimulus_labels(study: Study, consensus: pd.DataFrame) -> pd.DataFrame:
    """Return stimuli × attributes, with an empty text for no label."""
    place = f"{study.path}: stimuli.attributes"
    columns = {name: study.stimulus_set.column(name, place) for name in study.stimuli.attributes}
    for attribute, rows in consensus[consensus["attribute"] != ""].groupby("attribute", sort=False):
        columns[str(attribute)] = rows.set_index("stimulus")["label"]
    return pd.DataFrame(columns, dtype=str).fillna("")
