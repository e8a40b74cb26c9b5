"""The study file's sections on stimuli and analysis. The server adds its own in `webapp.study.file`."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PrivateAttr, model_validator

from analysis.behavior.kinds import Behavior
from analysis.errors import UserError, listing
from analysis.io.rdm_files import source_files
from analysis.io.settings import Encoding, Name, Section, read_toml, validate
from analysis.io.stimuli import Stimuli, load_stimuli
from analysis.io.tables import column_key
from analysis.networks.settings import Faces, Network
from analysis.study.brain import Brain

SERVER_KEYS = {"tasks", "recruiters", "pool", "url", "consent", "language", "text", "currency"}
MOST_RESAMPLES = 100_000

Names = Annotated[list[str], BeforeValidator(lambda names: [names] if isinstance(names, str) else names)]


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
