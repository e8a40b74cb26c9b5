"""Test-retest reliability: how well people agree with themselves when they rate a stimulus again."""

import math
from collections.abc import Collection

import numpy as np
import pandas as pd

from analysis.behavior.raters import names_raters
from analysis.behavior.rating import questions_of
from analysis.stats.correlation import MIN_PAIRS

RETEST_COLUMNS = ["question", "kind", "participant", "repeats", "reliability", "same"]


def retest_reliability(answers: pd.DataFrame, choices: Collection[str] = ()) -> pd.DataFrame:
    """Compare each participant's first and second answers about the same stimuli.

    Parameters
    ----------
    answers : DataFrame of shape (n_answers, n_columns)
        Has `participant, stimulus, question, answer`, in the order in which each person answered.
    choices : collection of str
        Questions that are no scale, even if they have only numbers.

    Returns
    -------
    DataFrame with a row for each question and participant who has repeats
        `repeats` counts the stimuli that they answered twice, and `same` is the share that got the same answer.
        `reliability` is Pearson's r on a scale and Cohen's kappa for a choice. It is NaN with under three repeats, or
        where the answers do not vary.
    """
    rows = []
    if names_raters(answers["participant"].unique()):  # or else two rows are two people
        for question, given, is_scale in questions_of(answers, choices):
            for participant, both in _first_and_second(given).groupby("participant"):
                first, second = both["first"].to_numpy(), both["second"].to_numpy()
                measure = _pearson if is_scale else _cohen_kappa
                reliability = measure(first, second) if len(both) >= MIN_PAIRS else math.nan
                kind = "scale" if is_scale else "choice"
                rows.append([question, kind, participant, len(both), reliability, np.mean(first == second)])
    return pd.DataFrame(rows, columns=RETEST_COLUMNS)


def _first_and_second(answers: pd.DataFrame) -> pd.DataFrame:
    keys = ["participant", "stimulus"]
    showing = answers.groupby(keys).cumcount()
    first = answers.loc[showing == 0, [*keys, "answer"]].rename(columns={"answer": "first"})
    second = answers.loc[showing == 1, [*keys, "answer"]].rename(columns={"answer": "second"})
    return first.merge(second, on=keys)


def _pearson(first: np.ndarray, second: np.ndarray) -> float:
    if not (np.ptp(first) and np.ptp(second)):
        return math.nan
    return float(np.corrcoef(first, second)[0, 1])


def _cohen_kappa(first: np.ndarray, second: np.ndarray) -> float:
    chance = sum(np.mean(first == option) * np.mean(second == option) for option in set(first))
    if chance == 1:
        return math.nan
    return float((np.mean(first == second) - chance) / (1 - chance))
