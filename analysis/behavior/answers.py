"""Read and check a table of answers, and turn it into sources. Collected and imported tables both do."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.behavior.arrangement import arrangement_rdms
from analysis.behavior.pairwise import pairwise_rdms
from analysis.behavior.rating import questions_of, rating_rdms
from analysis.behavior.size import require_room
from analysis.errors import UserError, suggestion
from analysis.io.rdm_files import ALL
from analysis.io.stimuli import Stimuli, natural_order
from analysis.io.tables import MISSING, number_column, read_table, require_filled, to_labels, to_numbers
from analysis.rdm import RDMs
from analysis.study import Behavior

COLUMNS = {
    "arrangement": ["participant", "stimulus", "x", "y"],
    "pairwise": ["participant", "left", "right", "rating"],
    "rating": ["participant", "stimulus", "question", "answer"],
}
YES, NO = {"true", "1", "yes", ""}, {"false", "0", "no"}
MOSTLY = 0.8  # a question with this share of numbers is a scale, and its other answers are slips


@dataclass(frozen=True)
class Collected:
    """A task's exported table, with what only its server knows about it."""

    behavior: Behavior
    grouping: str = "set"
    simulated: bool = False


@dataclass(frozen=True)
class Ratings:
    """The answers of one rating task, as `read_answers` returns them."""

    table: pd.DataFrame
    choices: list[str]


def read_answers(path: Path, behavior: Behavior, stimuli: Stimuli) -> pd.DataFrame:
    """Return the rows that count, with the study's ids and with numbers as numbers."""
    assert behavior.kind
    table = read_table(path, COLUMNS[behavior.kind], encoding=behavior.encoding)
    if "included" in table:  # an export also holds the answers of those who dropped out or were excluded
        included = table["included"].str.lower()
        if (unclear := ~included.isin(YES | NO)).any():
            line = unclear.idxmax()
            raise UserError(
                f"{path}, line {line}: `included` is '{table.at[line, 'included']!s}'. Write TRUE or FALSE."
            )
        table = table[included.isin(YES)]
    if "set" in table and (table["set"] == "").all():
        table = table.drop(columns="set")
    ids = ["left", "right"] if behavior.kind == "pairwise" else ["stimulus"]
    require_filled(table, [name for name in ("participant", "set", "question", *ids) if name in table], path)
    for column in {"set", "question"} & set(table):
        table[column] = to_labels(table[column])
    for column in ids:
        firsts = table[column].drop_duplicates()
        known = set(stimuli.ids)
        renamed = {
            name: stimuli.match([name], f"{path}, line {line}")[0] for line, name in firsts.items() if name not in known
        }
        table[column] = table[column].map({name: name for name in firsts} | renamed)
    if behavior.kind == "rating":
        return _checked_ratings(table, path, behavior.choices)
    require_room(table, ids, path)
    if behavior.kind == "arrangement":
        return _checked_arrangements(table, path)
    return _checked_pairs(table, path, behavior.scale)


def _checked_ratings(table: pd.DataFrame, path: Path, choices: list[str]) -> pd.DataFrame:
    for question in set(choices) - set(table["question"]) if len(table) else ():
        raise UserError(
            f"{path}: `choices` names no question '{question}'. {suggestion(question, set(table['question']))}"
        )
    table = table[table["answer"] != ""]
    for asked, rows in table.groupby("question"):
        given = rows[~rows["answer"].str.lower().isin(MISSING)]
        if asked in choices or not to_numbers(given["answer"]).notna().mean() > MOSTLY:
            table.loc[rows.index, "answer"] = to_labels(rows["answer"])
            continue
        try:
            table.loc[given.index, "answer"] = number_column(given, "answer", path).astype(str)
        except UserError as error:
            raise UserError(f"{error} If '{asked}' is no scale, list it in `choices`.") from error
    return table


def _checked_arrangements(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    table = table.assign(x=number_column(table, "x", path), y=number_column(table, "y", path))
    if "trial" in table:
        # The first trial sets the scale, so numbered trials go in their order and named ones as they come.
        numbers = to_numbers(table["trial"])
        table["trial"] = pd.factorize(table["trial"])[0] if numbers.isna().any() else numbers
    repeated = table.duplicated([name for name in ("participant", "set", "trial", "stimulus") if name in table])
    if repeated.any():
        line = repeated.idxmax()
        raise UserError(
            f"{path}, line {line}: "
            f"'{table.at[line, 'participant']!s}' places '{table.at[line, 'stimulus']!s}' twice in "
            "one trial. Remove the row, or tell the trials apart in a `trial` column."
        )
    return table


def _checked_pairs(table: pd.DataFrame, path: Path, scale: tuple[float, float]) -> pd.DataFrame:
    table = table[~table["rating"].str.lower().isin(MISSING)]
    table = table.assign(rating=number_column(table, "rating", path))
    if (outside := ~table["rating"].between(*scale)).any():
        line = outside.idxmax()
        raise UserError(
            f"{path}, line {line}: the rating {table.at[line, 'rating']!s} is outside {scale[0]:g} to {scale[1]:g}. "
            "Correct it, or set `scale` in the study file."
        )
    return table


def by_set(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    if "set" not in table:
        return {ALL: table} if len(table) else {}
    sets = {str(name): rows for name, rows in table.groupby("set")}
    return {name: sets[name] for name in sorted(sets, key=natural_order)}


def answer_rdms(name: str, table: pd.DataFrame, behavior: Behavior) -> dict[str, dict[str, RDMs]]:
    """Return the RDMs of each source and set. Each question of a rating task is a source of its own."""
    if behavior.kind == "arrangement":
        return {name: {key: arrangement_rdms(rows, behavior.diameter) for key, rows in by_set(table).items()}}
    if behavior.kind == "pairwise":
        return {name: {key: pairwise_rdms(rows, behavior.scale) for key, rows in by_set(table).items()}}
    sources: dict[str, dict[str, RDMs]] = {}
    for question, answers, is_scale in questions_of(table, behavior.choices):
        source = question_source(name, question)
        source += f"_{len(sources) + 1}" if source.lower() in map(str.lower, sources) else ""
        sources[source] = {key: rating_rdms(rows, is_scale) for key, rows in by_set(answers).items()}
    return sources


def question_source(task: str, question: str) -> str:
    return task + "_" + re.sub(r"[^\w-]+", "_", question)[:60]
