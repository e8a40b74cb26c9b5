"""Read and check a table of answers, and turn it into sources. Collected and imported tables both do."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.behavior.arrangement import arrangement_rdms
from analysis.behavior.pairwise import pairwise_rdms
from analysis.behavior.rating import rating_rdms
from analysis.errors import UserError, suggestion
from analysis.io.rdm_files import ALL
from analysis.io.stimuli import Stimuli, natural_order
from analysis.io.tables import number_column, read_table, require_filled, to_numbers
from analysis.rdm import RDMs
from analysis.study import Behavior

COLUMNS = {
    "arrangement": ["participant", "stimulus", "x", "y"],
    "pairwise": ["participant", "left", "right", "rating"],
    "rating": ["participant", "stimulus", "question", "answer"],
}
MISSING = {"", "na", "n/a", "nan", "null", "#n/a"}
NO = {"false", "0", "no"}


@dataclass(frozen=True)
class Collected:
    """A task's exported table, with what only its server knows about it."""

    behavior: Behavior
    grouping: str = "set"
    simulated: bool = False


def read_answers(path: Path, behavior: Behavior, stimuli: Stimuli) -> pd.DataFrame:
    """Return the rows that count, with the study's ids and with numbers as numbers."""
    assert behavior.kind
    table = read_table(path, COLUMNS[behavior.kind])
    if "included" in table:  # an export also holds the answers of those who dropped out or were excluded
        table = table[~table["included"].str.lower().isin(NO)]
    if "set" in table and (table["set"] == "").all():
        table = table.drop(columns="set")
    ids = ["left", "right"] if behavior.kind == "pairwise" else ["stimulus"]
    require_filled(table, [name for name in ("participant", "set", "question", *ids) if name in table], path)
    for column in ids:
        firsts = table[column].drop_duplicates()
        known = set(stimuli.ids)
        renamed = {
            name: stimuli.match([name], f"{path}, line {line}")[0] for line, name in firsts.items() if name not in known
        }
        table[column] = table[column].map({name: name for name in firsts} | renamed)
    if behavior.kind == "arrangement":
        return _checked_arrangements(table, path)
    if behavior.kind == "pairwise":
        return _checked_pairs(table, path, behavior.scale)
    for question in set(behavior.choices) - set(table["question"]) if len(table) else ():
        raise UserError(
            f"{path}: `choices` names no question '{question}'. {suggestion(question, set(table['question']))}"
        )
    return table[table["answer"] != ""]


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
    for question, answers in table.groupby("question", sort=False):
        cells = answers["answer"].astype(str)
        numbers = to_numbers(cells)
        is_scale = question not in behavior.choices and (numbers.notna() | cells.str.lower().isin(MISSING)).all()
        answers = answers.assign(answer=numbers).dropna(subset="answer") if is_scale else answers
        source = f"{name}_{re.sub(r'[^0-9A-Za-z_-]+', '_', str(question))}"
        source += f"_{len(sources) + 1}" if source.lower() in map(str.lower, sources) else ""
        sources[source] = {key: rating_rdms(rows, bool(is_scale)) for key, rows in by_set(answers).items()}
    return sources
