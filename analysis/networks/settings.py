"""The study file's `[networks.*]` sections."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from analysis.settings import Section


class Network(Section):
    model: str | None = None
    rdms: Path | None = None
    description: str = ""

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if (self.model is None) == (self.rdms is None):
            raise ValueError('give either `model` (such as "timm/resnet18.a1_in1k") or `rdms`')
        return self


class Faces(Section):
    """`[faces]`: how frames are chosen and faces found, once for all networks."""
