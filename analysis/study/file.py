"""The study file's sections on stimuli and analysis. The server adds its own in `webapp.study.file`."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PrivateAttr, model_validator

from analysis.errors import UserError, listing
from analysis.io.rdm_files import source_files
from analysis.io.settings import Encoding, Name, Scale, Section, read_toml, validate
from analysis.io.stimuli import Stimuli, load_stimuli
from analysis.io.tables import MISSING, column_key
from analysis.networks.settings import Faces, Network
from analysis.study.brain import Brain

SERVER_KEYS = {"tasks", "recruiters", "pool", "url", "consent", "language", "text", "currency"}
MOST_RESAMPLES = 100_000

Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]
Cell = Annotated[str, Field(coerce_numbers_to_str=True)]


class StimuliSection(Section):
    folder: Path | None = None
    table: Path | None = None
    encoding: Encoding = "utf-8"
    duration: PositiveFloat | None = None
    attributes: list[str] = []
    categories: list[str] = []  # attributes whose numbers only name categories

    @model_validator(mode="after")
    def _categories_are_attributes(self) -> Self:
        attributes = set(map(column_key, self.attributes))
        if others := [name for name in self.categories if column_key(name) not in attributes]:
            raise ValueError(f"`categories` has {listing(others)}, which `attributes` lacks. Add it there too")
        return self


class Behavior(Section):
    kind: Literal["arrangement", "pairwise", "rating"] | None = None
    file: Path | None = None
    rdms: Path | None = None
    encoding: Encoding = "utf-8"
    similarities: bool | None = None  # of `rdms`; by default, those that look so are refused
    diameter: PositiveFloat = 2.0
    scale: Scale = (1, 10)
    choices: list[str] = []  # rating questions whose numbers name categories
    scales: list[str] = []  # rating questions that are scales, though every number has words beside it
    missing: list[Cell] = []  # cells that stand for no answer, beside the usual marks such as NA
    not_missing: list[str] = []  # answers to the `choices` that count, though they look like those marks

    def marks_of_missing(self, question: str | None = None) -> set[str]:
        """Return the cells, in lower case, that stand for no answer: to a rating `question`, or else to a pair."""
        marks = MISSING | {cell.strip().lower() for cell in self.missing}
        return marks - {cell.strip().lower() for cell in self.not_missing} if question in self.choices else marks

    @model_validator(mode="after")
    def _one_input(self) -> Self:
        if (self.file is None) == (self.rdms is None) or (self.file and not self.kind):
            raise ValueError("give either `kind` and `file` (a table of answers), or `rdms`")
        if self.file and self.similarities is not None:
            raise ValueError("`similarities` says what finished `rdms` hold. Remove it")
        if self.not_missing and not self.choices:
            raise ValueError("`not_missing` applies to the questions in `choices`. List them there")
        if both := sorted(set(self.choices) & set(self.scales)):
            raise ValueError(f"{listing(both)} is in `choices` and in `scales`. Remove it from one")
        return self


class Analysis(Section):
    metric: Literal["pearson", "spearman", "rho-a", "tau-a"] = "pearson"
    permutations: NonNegativeInt = Field(1000, le=MOST_RESAMPLES)
    bootstraps: NonNegativeInt = Field(1000, le=MOST_RESAMPLES)
    sets: Names = []
    controls: Names = []  # RDMs that partial correlations hold fixed


class Variance(Section):
    target: str
    predictors: dict[str, Names]
    sets: str | None = None

    @model_validator(mode="after")
    def _usable_predictors(self) -> Self:
        from analysis.stats.variance import check_predictor_names

        check_predictor_names(list(self.predictors))
        for name, references in self.predictors.items():
            if not references:
                raise ValueError(f"the predictor '{name}' lists no RDM. Name one, such as 'vgg16/best'")
        return self


class Study(Section):
    name: str = "Study"
    seed: int = 0
    stimuli: StimuliSection = StimuliSection()
    behavior: dict[Name, Behavior] = {}
    faces: Faces = Faces()
    networks: dict[Name, Network] = {}
    brain: dict[Name, Brain] = {}
    analysis: Analysis = Analysis()
    variance: dict[Name, Variance] = {}

    _path: Path = PrivateAttr()
    _task_names: list[str] = PrivateAttr([])

    @classmethod
    def from_table(cls, table: dict[str, object], path: Path) -> Self:
        study = validate(cls, {k: v for k, v in table.items() if k in cls.model_fields or k not in SERVER_KEYS}, path)
        tasks = table.get("tasks")
        study._path, study._task_names = path, list(tasks) if isinstance(tasks, dict) else []
        study.require_distinct(study.source_names())
        return study

    @property
    def path(self) -> Path:
        return self._path

    @property
    def task_names(self) -> list[str]:
        """The server's tasks, which the analysis may name before they have any answers."""
        return self._task_names

    def resolve(self, path: Path | str) -> Path:
        """Paths in a study file are relative to that file."""
        return self.path.parent / Path(path).expanduser()

    def input_paths(self) -> list[Path]:
        """Return the study file, and the tables and RDM files that it names."""
        sections: list[Behavior | Network | Brain] = [
            *self.behavior.values(),
            *self.networks.values(),
            *self.brain.values(),
        ]
        named = [
            self.stimuli.table,
            *(behavior.file for behavior in self.behavior.values()),
            *(section.rdms for section in sections),
        ]
        return [
            self.path,
            *(file for path in named if path for file in source_files(self.resolve(path))),
        ]

    def source_names(self) -> list[str]:
        return [*self.behavior, *self.networks, *self.brain]

    def require_distinct(self, names: list[str]) -> None:
        # Without regard to case, because each becomes a file name.
        if repeated := [name for name, count in Counter(map(str.lower, names)).items() if count > 1]:
            raise UserError(f"{self.path}: more than one source is called {listing(repeated)}. Rename one.")

    @cached_property
    def stimulus_set(self) -> Stimuli:
        folder, table = (path and self.resolve(path) for path in (self.stimuli.folder, self.stimuli.table))
        stimuli = load_stimuli(folder, table, encoding=self.stimuli.encoding)
        for attribute in self.stimuli.attributes:
            stimuli.column(attribute, f"{self.path}: stimuli.attributes")
        return stimuli


def study_file(path: Path | str) -> Path:
    """Find the study file that a folder or a file's path stands for."""
    file = Path(path) / "study.toml" if Path(path).suffix.lower() != ".toml" or Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise UserError(f"{file}: there is no study here. Name one, or make one with `facespace init`.")
    return file


def load_study(path: Path | str) -> Study:
    """Read a study for analysis, passing over the keys that only a server needs."""
    file = study_file(path)
    return Study.from_table(read_toml(file), file)
