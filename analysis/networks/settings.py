"""The study file's `[faces]` and `[networks.*]` sections."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from analysis.io.changes import UNCHANGED, Change
from analysis.io.settings import Encoding, Section
from analysis.stats.distances import find_distance

Share = Annotated[float, Field(ge=0, le=1)]
Spread = Annotated[float, Field(gt=0, le=1)]
KEYS_OF_RDMS = {
    "rdms",
    "similarities",
    "variable",
    "sheet",
    "ordered",
    "encoding",
    "description",
    "motion",
    "still_copy",
}
BASELINES_OF_LANDMARKS = ("shape", "landmark-motion")
MAX_FRAMES = 256

Tokens = Literal["all", "class", "mean"]


class Network(Section):
    """`[networks.NAME]`: a `model` to run or read, or finished `rdms`."""

    model: str | None = Field(None, min_length=1)
    weights: Path | None = None
    sha256: str | None = Field(None, pattern="^[0-9a-fA-F]{8,64}$")
    align: bool | None = None  # by default, whether the network was trained on faces
    change: Change = UNCHANGED  # of the stimuli, as in a task's condition
    layers: list[str] = []
    tokens: Tokens = "all"  # of each block of a transformer
    frames: int | None = Field(None, ge=2, le=MAX_FRAMES)  # that a video network takes from each clip
    untrained: bool = False
    seed: int = Field(0, ge=0, lt=2**32)  # of an untrained network's weights
    motion: bool | None = None  # whether it sees motion; by default, what its kind of model does
    still_copy: str | None = None  # of a model that sees motion: the section in which the same model saw only stills
    landmarks: Path | None = None  # of a baseline of shape: a folder of landmark files, in place of the detector's
    size: int | None = Field(None, ge=16, le=1024)
    mean: tuple[Share, Share, Share] | None = None
    std: tuple[Spread, Spread, Spread] | None = None
    distance: str | None = None  # by default 1 - r, or what suits the columns of a table
    keep_activations: bool = True
    rdms: Path | None = None
    similarities: bool | None = None  # of `rdms`; by default, those that look so are refused
    variable: str | None = None  # of `rdms`: the array to read, in a file that has several
    sheet: str | int | None = None  # of a workbook
    ordered: bool | None = None  # whether the RDMs are one network's layers in order, or unrelated models
    columns: dict[str, str] = {}  # of a table of features: its header for `stimulus`, `layer` or `frame`
    encoding: Encoding = "utf-8"
    description: str = ""

    @field_validator("distance")
    @classmethod
    def _known_distance(cls, name: str | None) -> str | None:
        if name is not None:
            find_distance(name)
        return name

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if (self.model is None) == (self.rdms is None):
            raise ValueError('give either `model` (such as "timm/resnet18.a1_in1k") or `rdms`')
        unused = sorted(self.model_dump(exclude_defaults=True).keys() - KEYS_OF_RDMS)
        if self.rdms and unused:
            raise ValueError(f"`{unused[0]}` applies to a `model`, not to finished `rdms`. Remove it")
        if self.model and self.similarities is not None:
            raise ValueError("`similarities` says what finished `rdms` hold. Remove it")
        if self.model and self.variable is not None:
            raise ValueError("`variable` picks an array of finished `rdms`. To pick those of a `model`, use `layers`")
        if self.seed and not self.untrained:
            raise ValueError("`seed` draws the weights of an untrained network. Add `untrained = true`, or remove it")
        if self.landmarks and self.model not in BASELINES_OF_LANDMARKS:
            raise ValueError('`landmarks` is for the models "shape" and "landmark-motion". Remove it')
        return self


class Faces(Section):
    """`[faces]`: how frames are chosen and faces found, once for all networks."""

    detector: str = Field("buffalo_l", min_length=1)
    size: int = Field(640, ge=128, le=2048, multiple_of=32)
    threshold: float = Field(0.5, ge=0.1, lt=1)
    stride: int = Field(1, ge=1, le=10_000)
