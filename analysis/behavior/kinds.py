"""The table of the kinds of answer, and the section of the study file that names one.

A new kind is a module with an `AnswerKind`, and a line in `ANSWER_KINDS`. A new key of the study file is a line in
`AnswerSettings`.
"""

from pathlib import Path
from typing import Self

from pydantic import field_validator, model_validator

from analysis.behavior.arrangement import ARRANGEMENT
from analysis.behavior.base import AnswerKind
from analysis.behavior.pairwise import PAIRWISE
from analysis.behavior.questionnaire import QUESTIONNAIRE
from analysis.behavior.rating import RATING
from analysis.behavior.settings import AnswerSettings
from analysis.behavior.triplets.kind import TRIPLET
from analysis.errors import UserError, suggestion

KEYS_OF_TABLES = {"columns", "keep", "across", "ignore", "question", "raters", "json_answers", "unknown_stimuli"}


class Behavior(AnswerSettings):
    """A `[behavior.*]` section: a table of answers of one `kind`, or finished `rdms`."""

    kind: str | None = None
    file: Path | None = None
    rdms: Path | None = None
    similarities: bool | None = None  # of `rdms`; by default, those that look so are refused
    variable: str | None = None  # of `rdms`: the array to read, in a file that has several

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, name: str | None) -> str | None:
        if name is not None and name not in ANSWER_KINDS:
            raise ValueError(_unknown_kind(name))
        return name

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if (self.file is None) == (self.rdms is None) or (self.file and not self.kind):
            raise ValueError("give either `kind` and `file` (a table of answers), or `rdms`")
        if self.file and self.similarities is not None:
            raise ValueError("`similarities` says what finished `rdms` hold. Remove it")
        unused = sorted(self.model_fields_set & KEYS_OF_TABLES)
        if self.rdms and unused:
            raise ValueError(f"`{unused[0]}` is for a table of answers, and not for finished `rdms`. Remove it")
        if self.file and self.variable is not None:
            raise ValueError("`variable` picks an array of finished `rdms`. Remove it")
        return self


ANSWER_KINDS: dict[str, AnswerKind] = {
    "arrangement": ARRANGEMENT,
    "pairwise": PAIRWISE,
    "questionnaire": QUESTIONNAIRE,
    "rating": RATING,
    "triplet": TRIPLET,
}


def answer_kind(name: str | None) -> AnswerKind:
    """Return the kind of answer that has this name. Any other name is a `UserError`."""
    if name is None or name not in ANSWER_KINDS:
        raise UserError(_unknown_kind(str(name)))
    return ANSWER_KINDS[name]


def has_questions(name: str | None) -> bool:
    """Say whether each question of this kind of answer is a source. Finished RDMs have no kind, and no questions."""
    return name is not None and answer_kind(name).has_questions


def _unknown_kind(name: str) -> str:
    return f"'{name}' is no kind of answer. {suggestion(name, ANSWER_KINDS)}"
