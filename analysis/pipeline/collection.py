"""What a server says of the answers that it hands over, for the provenance and the report."""

from typing import TypedDict


class LeftOut(TypedDict):
    """Someone whose answers do not count. A researcher's exclusion has a `reason` that starts with "excluded".

    Any other reason is a status, such as "expired", or else "screened_out" or "failed_comprehension".
    """

    participant: str
    reason: str


class CollectedTask(TypedDict):
    """One task's wave."""

    wave: int
    included: int
    left_out: list[LeftOut]
    settings: dict[str, object]
    table_sha256: str | None


class CollectedSession(TypedDict):
    """One wave of a session, whose participants have the same pseudonym in each of its tasks."""

    wave: int
    orders: list[list[str]]  # each order in which the steps were given, by their names
    settings: dict[str, object]


class Collection(TypedDict, total=False):
    """Empty, for a study without a server's answers."""

    pool: str
    tasks: dict[str, CollectedTask]
    sessions: dict[str, CollectedSession]


def excluded_from(collection: Collection, task: str) -> set[str]:
    """Return those whom a researcher excluded from a task, as opposed to those who never finished it."""
    tasks = collection.get("tasks", {})
    left_out = tasks[task]["left_out"] if task in tasks else []
    return {person["participant"] for person in left_out if person["reason"].startswith("excluded")}
