"""The keys of a `[behavior.*]` section that say how to read a table of answers.

They are apart from the kinds that read them, because those must make RDMs on a machine that lacks pydantic.
"""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from analysis.errors import listing
from analysis.io.settings import Encoding, Scale, Section
from analysis.io.tables import MISSING

Cell = Annotated[str, Field(coerce_numbers_to_str=True)]


def _as_cells(values: object) -> object:
    """Let one value stand for a list of one, and `true` for the text that a table has for it."""
    listed = values if isinstance(values, list) else [values]
    return [str(value) if isinstance(value, bool) else value for value in listed]


Cells = Annotated[list[Cell], BeforeValidator(_as_cells), Field(min_length=1)]


class AnswerSettings(Section):
    """Each kind of answer reads the keys that concern it."""

    encoding: Encoding = "utf-8"
    sheet: str | int | None = None  # of a workbook, or a file in a zip
    columns: dict[str, Cell] = {}  # the table's header for each of our names
    keep: dict[str, Cells] = {}  # the values that a row must have, by column
    diameter: PositiveFloat = 2.0  # of an arrangement's arena, in the units of `x` and `y`
    scale: Scale = (1, 10)  # the ratings of the least and of the most similar pair
    choices: list[str] = []  # questions whose numbers name categories
    scales: list[str] = []  # questions that are scales, though every number has words beside it
    missing: list[Cell] = []  # cells that stand for no answer, beside the usual marks such as NA
    not_missing: list[str] = []  # answers to the `choices` that count, though they look like those marks
    rule: Literal["odd", "match"] | None = None  # of triplets: the odd one out, or which of two is more like the first
    dimensions: PositiveInt | None = None  # of a triplet embedding; by default it is chosen on held-out trials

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
