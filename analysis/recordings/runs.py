"""A run's files, and the list of everything that is wrong with a study's runs."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from analysis.errors import UserError

MOST_ALIKE = 12


@dataclass
class Run:
    """The paths are where its files should be. Whether they are is checked later."""

    subject: str  # without "sub-"
    label: str  # among the subject's runs of this task, such as "ses-1_run-02"
    scans: dict[str, Path]  # by hemisphere, "L" and "R", or under ""
    events: Path | None = None
    confounds: Path | None = None
    sidecars: list[Path] = field(default_factory=list)  # the most specific last
    space: str = ""
    brain_mask: Path | None = None

    @property
    def path(self) -> Path:
        return next(iter(self.scans.values()))

    @property
    def name(self) -> str:
        return f"sub-{self.subject}_{self.label}".rstrip("_")


class Faults:
    """Gathers faults, so that a user learns of them all at once."""

    def __init__(self, place: str) -> None:
        self.place = place
        self.found: dict[tuple[str, str], None] = {}

    def add(self, subject: str, message: str) -> None:
        self.found[subject, message] = None

    @contextmanager
    def of(self, subject: str) -> Iterator[None]:
        try:
            yield
        except UserError as error:
            self.add(subject, str(error))

    def raise_any(self) -> None:
        if not self.found:
            return
        alike = defaultdict(list)
        for subject, message in sorted(self.found):
            alike[message.partition(": ")[2]].append(f"- sub-{subject}: {message}" if subject else f"- {message}")
        lines = [f"{self.place}: {len(self.found)} fault{'s' * (len(self.found) > 1)} to put right."]
        for group in alike.values():
            lines += group[:MOST_ALIKE]
            if len(group) > MOST_ALIKE:
                lines.append(f"  The same goes for {len(group) - MOST_ALIKE} more files.")
        raise UserError("\n".join(lines))


def unpadded(part: str) -> str:
    """Run 01 is run 1: some releases of fMRIPrep drop the zero."""
    return str(int(part)) if part.isdecimal() else part
