"""The study file's `[brain.*]` sections."""

from pathlib import Path

from analysis.settings import Section


class Brain(Section):
    rdms: Path | None = None
    sets: list[str] = []
