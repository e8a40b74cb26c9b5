"""What a kind of answer must bring. Each kind is one module, and `analysis.behavior.kinds` lists them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from analysis.rdm import RDMs

if TYPE_CHECKING:  # so that RDMs can be made without pydantic
    from analysis.behavior.settings import AnswerSettings

MIN_TRIALS = 10  # fewer say too little about a person to raise a flag

SourceRDMs = dict[str, dict[str, RDMs]]  # by source, and then by set


@dataclass(frozen=True)
class Flag:
    """A sign of careless work that one person's answers can show.

    Attributes
    ----------
    name : str
        As in the column `flags` of `participants.csv`.
    meaning : str
        For the codebook and the admin pages.
    measure : str
        The key of `AnswerKind.measures` that it goes by.
    is_raised : callable
        Takes that measure of every participant, and says who has the flag. NaN must raise none.
    """

    name: str
    meaning: str
    measure: str
    is_raised: Callable[[pd.Series], pd.Series]


@dataclass(frozen=True, kw_only=True)
class AnswerKind:
    """All that the analysis and the export know about one kind of answer.

    Attributes
    ----------
    columns : tuple of str
        Those that its table must have, `participant` first.
    stimulus_columns : tuple of str
        Those of them that hold stimulus ids.
    check : callable
        `check(table, path, settings)` takes the table as text, with line numbers as its index and with its
        participants and stimuli already checked. It returns the table with its answers parsed, or raises a `UserError`.
    rdms : callable
        `rdms(task, table, settings)` returns the participants' RDMs of each source and set. Most kinds give one
        source, which has the task's name.
    method : str
        For the report's methods. It goes on from "In faces, 12 participants", and may hold `{stimuli}` and `{sets}`.
        With `has_questions` it is a whole sentence, about all questions.
    measures : callable
        `measures(table)` takes exported rows, and returns what the `flags` go by, each indexed by participant.
    flags : tuple of Flag
        Those beside the flags that every kind has.
    agreement : callable, optional
        `agreement(task, table)` returns how far the answers themselves agree, by source and set. It is shown beside
        the reliability of the RDMs, which every kind has.
    has_questions : bool
        Whether the table holds a `question` and an `answer` about each `stimulus`. Each question is then a source,
        and gives the stimuli labels.
    has_varied_sets : bool
        False where a set usually holds stimuli that are alike, and so is a poor example for a map of the attributes.
    """

    columns: tuple[str, ...]
    stimulus_columns: tuple[str, ...]
    check: Callable[[pd.DataFrame, Path, AnswerSettings], pd.DataFrame]
    rdms: Callable[[str, pd.DataFrame, AnswerSettings], SourceRDMs]
    method: str
    measures: Callable[[pd.DataFrame], dict[str, pd.Series]] = lambda table: {}
    flags: tuple[Flag, ...] = ()
    agreement: Callable[[str, pd.DataFrame], dict[tuple[str, str], float]] | None = None
    has_questions: bool = False
    has_varied_sets: bool = True


def sameness(answers: pd.Series) -> pd.Series:
    """Return the share of each participant's trials that have their commonest answer.

    Parameters
    ----------
    answers : Series of shape (n_trials,)
        Indexed by participant and trial.

    Returns
    -------
    Series of shape (n_participants,)
        NaN for someone with too few trials.
    """
    counts = answers.groupby("participant").value_counts().groupby("participant")
    return (counts.max() / counts.sum()).where(counts.sum() >= MIN_TRIALS)


CONSTANT = Flag(
    name="constant",
    meaning="The same answer in over 90% of ten or more trials.",
    measure="sameness",
    is_raised=lambda share: share > 0.9,
)
