"""The parts of Prolific's replies that Facespace reads. The rest, such as addresses and demographics, is dropped."""

from datetime import UTC, datetime

from pydantic import BaseModel, Field, field_validator

SCREEN_OUT_ACTION = "FIXED_SCREEN_OUT_PAYMENT"


class CodeAction(BaseModel):
    """What Prolific does when a code is submitted."""

    action: str
    # Only of the action that pays those who are screened out: what each gets, and after how many the study pauses.
    fixed_screen_out_reward: float | None = None  # minor units
    slots: int | None = None


class CompletionCode(BaseModel):
    """One of the codes that a study accepts."""

    code: str | None = None
    code_type: str = ""
    actions: list[CodeAction] = []


class StudySummary(BaseModel):
    """A study, as lists give it."""

    id: str
    internal_name: str | None = None


class ProlificStudy(StudySummary):
    """A study on Prolific, which recruits for one wave of one task or session."""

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
        """The completion codes that it accepts."""
        return {entry.code for entry in self.completion_codes or []}

    @property
    def screen_out_payment(self) -> CodeAction | None:
        """The action that pays those who are screened out, if one of its codes has it."""
        actions = [action for entry in self.completion_codes or [] for action in entry.actions]
        return next((action for action in actions if action.action == SCREEN_OUT_ACTION), None)


class Studies(BaseModel):
    """A list of studies."""

    results: list[StudySummary]


class Project(BaseModel):
    """A folder of studies in a workspace."""

    id: str
    workspace: str | None = None


class Projects(BaseModel):
    """A workspace's projects."""

    results: list[Project]


class ProlificSubmission(BaseModel):
    """One worker's attempt at a study."""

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


class PageLink(BaseModel):
    """The address of another page of a list."""

    href: str | None = None


class PageLinks(BaseModel):
    """The way on from one page of a list."""

    next: PageLink | None = None


class SubmissionPage(BaseModel):
    """One page of a study's submissions."""

    results: list[ProlificSubmission]
    links: PageLinks | None = Field(None, alias="_links")  # the documented schema lacks it, though real replies have it


class SubmissionDetail(BaseModel):
    """A submission, with the bonuses that it has been paid."""

    id: str
    bonus_payments: list[float] | None = None  # minor units


class Cost(BaseModel):
    """The price of some places, with fees and VAT."""

    total_cost: float  # minor units


class BonusBatch(BaseModel):
    """Bonuses that have been prepared, and can be paid by this id."""

    id: str
    amount: float  # minor units
