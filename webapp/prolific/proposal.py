"""What a step on Prolific reports. Commands and admin pages show the same words, and confirm the same spending."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Outcome:
    """What was done or found, and apart from it whatever needs the researcher's attention."""

    text: str
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join([self.text, *self.warnings])


@dataclass
class Proposal:
    """An action that spends money, described before it is done."""

    description: Outcome
    carry_out: Callable[[], Outcome]
