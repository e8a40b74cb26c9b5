"""Read and check a table of answers, and turn it into sources. Collected and imported tables both do."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from analysis.behavior.base import SourceRDMs
from analysis.behavior.kinds import Behavior, answer_kind
from analysis.behavior.size import require_room
from analysis.errors import UserError
from analysis.io.ids import id_key, is_statistic, is_total
from analysis.io.stimuli import Stimuli
from analysis.io.tables import read_table, require_filled, to_labels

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
    kind = answer_kind(behavior.kind)
    table = read_table(
        path,
        list(kind.columns),
        encoding=behavior.encoding,
        sheet=behavior.sheet,
        columns=behavior.columns,
        keep=behavior.keep,
    )
    table["included"] = _included(table, path)
    if not with_excluded:  # an export also holds the answers of those who dropped out or were excluded
        table = table[table["included"]]
    unused = [column for column in ("set", "trial") if column in table and (table[column] == "").all()]
    table = table.drop(columns=unused)
    _check_participants(table["participant"], path)
    keys = ["participant", "set", "question", *kind.stimulus_columns]
    require_filled(table, [column for column in keys if column in table], path)
    for column in {"set", "question"} & set(table):
        table[column] = to_labels(table[column])
    for column in kind.stimulus_columns:
        table[column] = _study_ids(table[column], stimuli, path)
    if kind.has_questions:  # these give labels even where their RDMs would be too large
        stimuli.refuse_statistics(table["stimulus"], path)
    else:
        require_room(table, kind.stimulus_columns, path)
    return kind.check(table, path, behavior)


def answer_rdms(task: str, table: pd.DataFrame, behavior: Behavior) -> SourceRDMs:
    """Turn a table of answers into RDMs.

    Parameters
    ----------
    task : str
        The name of the task or section. Its sources are named after it.
    table : DataFrame of shape (n_answers, n_columns)
        As from `read_answers`.
    behavior : Behavior
        Its kind and settings.

    Returns
    -------
    dict of dict of RDMs
        By source and then by set, with an RDM for each participant.
    """
    return answer_kind(behavior.kind).rdms(task, table, behavior)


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
    names = participants.drop_duplicates()
    first_spellings: dict[str, tuple[object, str]] = {}
    for line, name in names.items():
        # A table that holds only means is one made-up participant's.
        if len(names) > 1 and (is_total(name) or is_statistic(name)):
            raise UserError(
                f"{path}, line {line}: '{name}' seems to sum up the other participants. Remove its rows, or rename "
                "it if it is a person."
            )
        first_line, spelling = first_spellings.setdefault(id_key(name), (line, name))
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
