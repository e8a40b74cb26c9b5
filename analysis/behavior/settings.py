"""The keys of a `[behavior.*]` section that say how to read a table of answers.

They are apart from the kinds that read them, because those must make RDMs on a machine that lacks pydantic.
"""

from typing import Annotated, Self

from pydantic import Field, PositiveFloat, model_validator

from analysis.errors import listing
from analysis.io.settings import Encoding, Scale, Section
from analysis.io.tables import MISSING

Cell = Annotated[str, Field(coerce_numbers_to_str=True)]


class AnswerSettings(Section):
    """Each kind of answer reads the keys that concern it."""

    encoding: Encoding = "utf-8"
    diameter: PositiveFloat = 2.0  # of an arrangement's arena, in the units of `x` and `y`
    scale: Scale = (1, 10)  # the ratings of the least and of the most similar pair
    choices: list[str] = []  # questions whose numbers name categories
    scales: list[str] = []  # questions that are scales, though every number has words beside it
    missing: list[Cell] = []  # cells that stand for no answer, beside the usual marks such as NA
    not_missing: list[str] = []  # answers to the `choices` that count, though they look like those marks

    def marks_of_missing(self, question: str | None = None) -> set[str]:
        """Return the cells, in lower case, that stand for no answer: to one `question`, or else to anything."""
        marks = MISSING | {cell.strip().lower() for cell in self.missing}
        if question in self.choices:
            marks -= {cell.strip().lower() for cell in self.not_missing}
        return marks

    @model_validator(mode="after")
    def _questions_are_clear(self) -> Self:
        if self.not_missing and not self.choices:
            raise ValueError("`not_missing` applies to the questions in `choices`. List them there")
        both = sorted(set(self.choices) & set(self.scales))
        if both:
            raise ValueError(f"{listing(both)} is in `choices` and in `scales`. Remove it from one")
        return self
