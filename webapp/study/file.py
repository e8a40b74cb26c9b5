"""The whole study file: the analysis's sections, plus tasks and recruiters."""

import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, HttpUrl, PrivateAttr, SerializeAsAny, model_validator

from analysis.errors import UserError, suggestion
from analysis.io.files import MAX_TYPED_BYTES, read_text
from analysis.io.settings import Name, read_toml
from analysis.study.file import Study, study_file
from webapp.recruiters import BUILT_IN, Recruiter, parse_recruiter
from webapp.study.words import WORDS
from webapp.tasks import Task, parse_task, task_kinds

Pool = Literal["live", "preview", "simulated"]
POOLS: tuple[Pool, ...] = get_args(Pool)
EXPORT_TABLES = {"participants", "codebook"}


def _require_known(where: str, used: Iterable[str], known: Collection[str]) -> None:
    for name in sorted(used):
        if name not in known:
            raise ValueError(f"{where}: unknown name '{name}'. {suggestion(name, sorted(known))}")


class ServerStudy(Study):
    """A study with the keys that only the server reads. docs/study-file.md explains them."""

    pool: Pool = "live"
    url: HttpUrl | None = None
    currency: str = "USD"
    consent: str | None = None
    language: str = "en"
    text: dict[str, str] = {}
    tasks: dict[Name, Annotated[SerializeAsAny[Task], BeforeValidator(parse_task)]] = {}
    recruiters: dict[Name, Annotated[SerializeAsAny[Recruiter], BeforeValidator(parse_recruiter)]] = {}

    _read_at: float = PrivateAttr(default_factory=time.time)

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        words = {*WORDS, *(word for kind in task_kinds().values() for word in kind.WORDS)}
        for name in self.tasks:
            if name.lower() in EXPORT_TABLES:
                raise ValueError(f"tasks.{name}: the export has a table of that name. Rename the task")
        _require_known("text", self.text, words)
        for name, task in self.tasks.items():
            _require_known(f"tasks.{name}.text", task.text, words)
            _require_known(f"tasks.{name}.exclude_workers_of", task.exclude_workers_of, self.tasks)
            if task.recruiter:
                _require_known(f"tasks.{name}.recruiter", [task.recruiter], {*BUILT_IN, *self.recruiters})
        if self.url and (self.url.path or "/") != "/":
            raise ValueError("url: give only the server's address, such as https://faces.example.edu")
        return self

    def source_names(self) -> list[str]:
        """Return the names of the tasks, and of the sources that the analysis's sections add."""
        return [*self.tasks, *super().source_names()]

    @property
    def data_folder(self) -> Path:
        """Where the database, the prepared media and the secrets are kept: `study-data` beside `study.toml`."""
        return self.path.with_name(f"{self.path.stem}-data")

    @property
    def is_stale(self) -> bool:
        """Whether the file was saved after it was read, as under a running server."""
        return self.path.exists() and self._read_at < self.path.stat().st_mtime <= time.time()

    def recruiters_of(self, task: Task) -> dict[str, Recruiter]:
        """Return by name the recruiter that `task` names, or else those of the study, or else the built-in ones."""
        if task.recruiter:
            return {task.recruiter: self.recruiter(task.recruiter)}
        return self.recruiters or BUILT_IN

    def recruiter(self, name: str) -> Recruiter:
        """Return the recruiter through which somebody came.

        A name in the study file is checked when that is read. But a participant or a ticket may outlast their
        recruiter's section, and must still get their code, so a name that has left the file gives a plain link.
        """
        return self.recruiters.get(name) or BUILT_IN.get(name) or BUILT_IN["link"]

    def markdown(self, value: str | None) -> str | None:
        """Return the text of a setting that holds Markdown, or the name of a `.md` file."""
        if value and "\n" not in value and value.lower().endswith(".md"):
            file = self.resolve(value)
            value = read_text(file, MAX_TYPED_BYTES)
            if not value.strip():
                raise UserError(f"{file}: the file is empty. Write the text that workers should read.")
        return value and "\n".join(value.strip().splitlines())

    def require_task(self, name: str) -> Task:
        """Return the task that a user named, or raise a UserError that suggests another."""
        if name not in self.tasks:
            raise UserError(f"{self.path}: there is no task '{name}'. {suggestion(name, self.tasks)}")
        return self.tasks[name]


def load_server_study(path: Path | str) -> ServerStudy:
    """Read and check the study at `path`, a `.toml` file or a folder with a `study.toml`."""
    file = study_file(path)
    return ServerStudy.from_table(read_toml(file), file)


def file_to_create(path: Path) -> Path:
    """Return the study file that `path` stands for, which need not exist: itself, or `study.toml` in that folder."""
    return path if path.suffix.lower() == ".toml" else path / "study.toml"
