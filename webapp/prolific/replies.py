"""The parts of Prolific's replies that Facespace reads. The rest, such as addresses and demographics, is dropped."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field, field_validator


class CodeAction(BaseModel):
    action: str


class CompletionCode(BaseModel):
    code: str | None = None
    code_type: str = ""
    actions: list[CodeAction] = []


class StudySummary(BaseModel):
    id: str
    internal_name: str | None = None


class Study(StudySummary):
    status: str
    name: str
    description: str | None = None
    external_study_url: str | None = None
    prolific_id_option: str | None = None
    total_available_places: int
    estimated_completion_time: float | None = None  # minutes
    reward: float  # minor units
    device_compatibility: list[str] | None = None
    completion_codes: list[CompletionCode] | None = None
    is_external_study_url_secure: bool | None = None
    project: str | None = None

    @property
    def codes(self) -> set[str | None]:
        return {entry.code for entry in self.completion_codes or []}


class Studies(BaseModel):
    results: list[StudySummary]


class Project(BaseModel):
    id: str
    workspace: str | None = None


class Projects(BaseModel):
    results: list[Project]


class Submission(BaseModel):
    id: str
    participant_id: str
    status: str
    completed_at: datetime | None = None

    @field_validator("status")
    @classmethod
    def _with_spaces(cls, status: str) -> str:
        return status.replace("_", " ")

    @property
    def submitted_at(self) -> float | None:
        """When the worker handed in their code, in seconds since 1970. Prolific's times are UTC."""
        if self.completed_at is None:
            return None
        return self.completed_at.replace(tzinfo=self.completed_at.tzinfo or UTC).timestamp()


class Link(BaseModel):
    href: str | None = None


class Links(BaseModel):
    next: Link | None = None


class SubmissionPage(BaseModel):
    results: list[Submission]
    links: Links | None = Field(None, alias="_links")  # the documented schema lacks it, though real replies have it


class SubmissionDetail(BaseModel):
    id: str
    bonus_payments: list[float] | None = None  # minor units


class Cost(BaseModel):
    total_cost: float  # minor units


class BonusBatch(BaseModel):
    id: str
    amount: float  # minor units
