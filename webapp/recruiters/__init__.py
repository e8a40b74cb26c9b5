"""Where workers come from, and how they go back. A new recruiter is one entry in `KINDS`."""

from typing import Any

from analysis.errors import suggestion
from webapp.recruiters.base import Recruiter
from webapp.recruiters.link import Link
from webapp.recruiters.mturk import MTurk
from webapp.recruiters.prolific import Prolific

KINDS: dict[str, type[Recruiter]] = {"prolific": Prolific, "mturk": MTurk, "link": Link}
BUILT_IN = {name: kind(kind=name) for name, kind in KINDS.items()}


def parse_recruiter(table: Any) -> Recruiter:
    kind = table.get("kind") if isinstance(table, dict) else None
    if not isinstance(kind, str) or kind not in KINDS:
        problem = f"unknown kind '{kind}'" if kind else "a recruiter needs a `kind`"
        raise ValueError(f"{problem}. {suggestion(str(kind), KINDS)}")
    return KINDS[kind].model_validate(table)
