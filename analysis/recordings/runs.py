"""A run's files, and the list of everything that is wrong with a study's runs."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from analysis.errors import UserError

MAX_ALIKE = 12  # faults that differ only in their file


@dataclass
class Run:
    """One subject's run. The paths are where its files should be. Whether they are is checked later."""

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
        """Its first file, which stands for it in messages."""
        return next(iter(self.scans.values()))

    @property
    def name(self) -> str:
        """Its subject and label, as `exclude` matches them."""
        return f"sub-{self.subject}_{self.label}".rstrip("_")


class Faults:
    """Gathers faults, so that a user learns of them all at once."""

    def __init__(self, where: str) -> None:
        self.where = where
        self.found: set[tuple[str, str]] = set()  # subjects and messages

    def add(self, subject: str, message: str) -> None:
        """Note a fault, with "" for the subject if it is nobody's. Its message begins with a file and a colon."""
        self.found.add((subject, message))

    @contextmanager
    def of(self, subject: str) -> Iterator[None]:
        """Note a UserError within this context as the subject's fault, and go on."""
        try:
            yield
        except UserError as error:
            self.add(subject, str(error))

    def raise_any(self) -> None:
        """Raise one UserError that lists all faults, if there are any."""
        if not self.found:
            return
        alike = defaultdict(list)
        for subject, message in sorted(self.found):
            _, _, without_file = message.partition(": ")
            alike[without_file].append(f"- sub-{subject}: {message}" if subject else f"- {message}")
        count = "1 fault" if len(self.found) == 1 else f"{len(self.found)} faults"
        lines = [f"{self.where}: {count} to put right."]
        for group in alike.values():
            lines += group[:MAX_ALIKE]
            if len(group) > MAX_ALIKE:
                lines.append(f"  The same goes for {len(group) - MAX_ALIKE} more files.")
        raise UserError("\n".join(lines))


def unpadded(part: str) -> str:
    """Drop a number's leading zeros. Run 01 is run 1: some releases of fMRIPrep drop the zero."""
    return str(int(part)) if part.isdecimal() else part
