"""The kinds of task. Each module here that defines `TASK` is one, with its browser half in static/tasks/."""

import pkgutil
from functools import cache
from importlib import import_module
from typing import Any

from analysis.errors import suggestion
from webapp.tasks.base import Task


@cache
def task_kinds() -> dict[str, type[Task]]:
    """Return each kind's class by its name, which is that of its module and of its script."""
    modules = {found.name: import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)}
    return {name: module.TASK for name, module in modules.items() if hasattr(module, "TASK")}


def parse_task(table: Any) -> Task:
    """Return the task that a `[tasks.NAME]` table describes. An unknown `kind` is a ValueError."""
    kind = table.get("kind") if isinstance(table, dict) else None
    if not isinstance(kind, str) or kind not in task_kinds():
        problem = f"unknown kind '{kind}'" if kind else "a task needs a `kind`"
        raise ValueError(f"{problem}. {suggestion(str(kind), task_kinds())}")
    return task_kinds()[kind].model_validate(table)
