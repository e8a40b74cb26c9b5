"""Read the answers to a rating question as points on a scale, or as choices."""

import re
from pathlib import Path

import pandas as pd

from analysis.errors import UserError, listing, suggestion
from analysis.io.tables import is_missing, number_column, to_labels, to_numbers
from analysis.study.file import Behavior

MOSTLY = 0.8  # a question with this share of numbers is a scale, and its other answers are slips
FEWEST_POINTS = 3  # two points give the same RDM as two choices

_NUMBER = r"(?P<number>[+\-\N{MINUS SIGN}]?\d+(?:[.,]\d+)?)"
_WORDS = r"[^\W\d]\D*"
# Survey programs export a point with its anchor: "1 (not at all)", "1 - not at all", "1 = low", "Very much (7)".
ANCHORED = [
    re.compile(rf"{_NUMBER}(?:\s*[-\N{{EN DASH}}\N{{EM DASH}}=:.)(\[]\s*|\s+){_WORDS}"),
    re.compile(rf"{_WORDS}[(\[]{_NUMBER}[)\]]"),
]


def without_anchors(cells: pd.Series) -> pd.Series:
    """Reduce `cells` such as `7 (very)` to their numbers, and leave all others as they are."""
    numbers = {}
    for cell in cells.unique():
        matches = [match for pattern in ANCHORED if (match := pattern.fullmatch(cell))]
        numbers[cell] = matches[0]["number"] if matches else cell
    return cells.map(numbers).astype(str)


def checked_ratings(table: pd.DataFrame, path: Path, behavior: Behavior) -> pd.DataFrame:
    """Drop the rows that hold no answer, and give each answer one spelling.

    Parameters
    ----------
    table : DataFrame of shape (n_answers, n_columns)
        Has `question` and `answer` as text, and line numbers as its index.
    path : Path
        The table's file, for messages.
    behavior : Behavior
        Its `choices`, `scales`, `missing` and `not_missing` say what the answers do not.

    Returns
    -------
    DataFrame
        In it, the answers on a scale are plain numbers, still as text.
    """
    questions = set(table["question"].unique())
    for key, named in [("choices", behavior.choices), ("scales", behavior.scales)]:
        unknown = [question for question in named if question not in questions]
        if questions and unknown:
            raise UserError(f"{path}: `{key}` names no question '{unknown[0]}'. {suggestion(unknown[0], questions)}")
    if not questions:
        return table
    parts = []
    for question, rows in table.groupby("question"):
        given = rows[~is_missing(rows["answer"], behavior.marks_of_missing(str(question)))]
        if _is_scale(given["answer"], str(question), path, behavior):
            parts.append(_points(given, str(question), path))
        else:
            parts.append(to_labels(given["answer"]))
    answers = pd.concat(parts).sort_index()
    return table.loc[answers.index].assign(answer=answers)


def _is_scale(answers: pd.Series, question: str, path: Path, behavior: Behavior) -> bool:
    if question in behavior.choices or question in behavior.scales:
        return question in behavior.scales
    numbers = to_numbers(without_anchors(answers))
    n_points, n_words = numbers.nunique(), answers[numbers.isna()].nunique()
    if to_numbers(answers).notna().any():
        # Words among many numbers are slips, or ends that lost their numbers. They do not make a scale a choice.
        return bool(numbers.notna().mean() > MOSTLY or (n_points >= FEWEST_POINTS and n_points > n_words))
    if n_points >= FEWEST_POINTS and not n_words:
        raise UserError(
            f"{path}: the answers to '{question}' ({listing(sorted(answers.unique()), 3)}) may be points on a scale "
            "or numbered categories. List the question in `scales` or in `choices`."
        )
    return False


def _points(given: pd.DataFrame, question: str, path: Path) -> pd.Series:
    try:
        return number_column(given.assign(answer=without_anchors(given["answer"])), "answer", path).astype(str)
    except UserError as error:
        raise UserError(
            f"{error} If it stands for no answer, list it in `missing`. If '{question}' is no scale, list that in "
            "`choices`."
        ) from error
