"""Read and check a table of answers, and turn it into sources. Collected and imported tables both do."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.behavior.arrangement import arrangement_rdms
from analysis.behavior.pairwise import pairwise_rdms
from analysis.behavior.rating import questions_of, rating_rdms
from analysis.behavior.scales import checked_ratings, without_anchors
from analysis.behavior.size import require_room
from analysis.errors import UserError
from analysis.io.ids import id_key, is_statistic, is_total
from analysis.io.rdm_files import ALL
from analysis.io.stimuli import Stimuli, natural_order
from analysis.io.tables import is_missing, number_column, read_table, require_filled, to_labels, to_numbers
from analysis.rdm import RDMs
from analysis.study.file import Behavior

COLUMNS = {
    "arrangement": ["participant", "stimulus", "x", "y"],
    "pairwise": ["participant", "left", "right", "rating"],
    "rating": ["participant", "stimulus", "question", "answer"],
}
YES = {"true", "t", "1", "1.0", "yes", "y"}
NO = {"false", "f", "0", "0.0", "no", "n"}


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


def read_answers(path: Path, behavior: Behavior, stimuli: Stimuli, *, with_excluded: bool = False) -> pd.DataFrame:
    """Read and check a table of answers.

    Parameters
    ----------
    path : Path
        The table.
    behavior : Behavior
        Its kind and settings.
    stimuli : Stimuli
        The study's, which the table's ids must be among if there are any.
    with_excluded : bool
        Whether to keep the rows whose `included` is false.

    Returns
    -------
    DataFrame of shape (n_answers, n_columns)
        With the study's ids, with numbers as numbers, and with `included` as true or false.
    """
    assert behavior.kind
    table = read_table(path, COLUMNS[behavior.kind], encoding=behavior.encoding)
    table["included"] = _included(table, path)
    if not with_excluded:  # an export also holds the answers of those who dropped out or were excluded
        table = table[table["included"]]
    unused = [column for column in ("set", "trial") if column in table and (table[column] == "").all()]
    table = table.drop(columns=unused)
    ids = ["left", "right"] if behavior.kind == "pairwise" else ["stimulus"]
    _check_participants(table["participant"], path)
    require_filled(table, [name for name in ("participant", "set", "question", *ids) if name in table], path)
    for column in {"set", "question"} & set(table):
        table[column] = to_labels(table[column])
    for column in ids:
        table[column] = _study_ids(table[column], stimuli, path)
    if behavior.kind == "rating":
        stimuli.refuse_statistics(table["stimulus"], path)
        return checked_ratings(table, path, behavior)
    require_room(table, ids, path)
    if behavior.kind == "arrangement":
        return _checked_arrangements(table, path)
    return _checked_pairs(table, path, behavior)


def _included(table: pd.DataFrame, path: Path) -> pd.Series:
    """Where only the rows to leave out are marked, the others count. Beside TRUE, an empty cell could mean either."""
    if "included" not in table:
        return pd.Series(True, table.index)
    cells = table["included"].str.lower()
    allowed = YES | NO if cells.isin(YES).any() else NO | {""}
    unclear = ~cells.isin(allowed)
    if unclear.any():
        line = unclear.idxmax()
        cell = table.at[line, "included"]
        fault = f"'{cell!s}'" if cell else "empty, though other rows have TRUE"
        raise UserError(f"{path}, line {line}: `included` is {fault}. Write TRUE or FALSE.")
    return ~cells.isin(NO)


def _check_participants(participants: pd.Series, path: Path) -> None:
    """Refuse what would count as one more person: a second spelling of someone, or a row of totals."""
    firsts = participants.drop_duplicates()
    met: dict[str, tuple[object, str]] = {}
    for line, name in firsts.items():
        # A table that holds only means is one made-up participant's.
        if len(firsts) > 1 and (is_total(name) or is_statistic(name)):
            raise UserError(
                f"{path}, line {line}: '{name}' seems to sum up the other participants. Remove its rows, or rename "
                "it if it is a person."
            )
        first_line, spelling = met.setdefault(id_key(name), (line, name))
        if spelling != name:
            raise UserError(
                f"{path}, line {line}: '{name}' may be the participant '{spelling}' of line {first_line}. Spell one "
                "person's id one way, or give two people clearly different ids."
            )


def _study_ids(names: pd.Series, stimuli: Stimuli, path: Path) -> pd.Series:
    known = set(stimuli.ids)
    ids = {
        name: name if name in known else stimuli.match([name], f"{path}, line {line}")[0]
        for line, name in names.drop_duplicates().items()
    }
    return names.map(ids)


def _checked_arrangements(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    table = table.assign(x=number_column(table, "x", path), y=number_column(table, "y", path))
    if "trial" in table:
        require_filled(table, ["trial"], path)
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


def _checked_pairs(table: pd.DataFrame, path: Path, behavior: Behavior) -> pd.DataFrame:
    scale = behavior.scale
    table = table[~is_missing(table["rating"], behavior.marks_of_missing())]
    table = table.assign(rating=without_anchors(table["rating"]))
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
