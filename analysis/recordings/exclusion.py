"""Which subjects and runs the study file's `subjects` and `exclude` leave."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from analysis.errors import UserError, listing, suggestion
from analysis.io.stimuli import natural_order
from analysis.recordings.plan import LOCALIZER, MAIN, MOVIE
from analysis.recordings.runs import Run
from analysis.recordings.settings import Scans


def chosen_subjects(found: Mapping[str, list[Run]], settings: Scans, where: str) -> list[str]:
    """Return the subjects to analyse, and refuse a name or pattern that stands for nothing.

    Parameters
    ----------
    found : mapping
        Each task's runs, by MAIN, MOVIE or LOCALIZER.
    settings : Scans
        The section with `subjects` and `exclude`.
    where : str
        Where that section is, for messages.

    Returns
    -------
    list of str
        The subjects without "sub-", in natural order.
    """
    present = sorted({run.subject for runs in found.values() for run in runs}, key=natural_order)
    chosen = [subject.removeprefix("sub-") for subject in settings.subjects]
    unknown = [subject for subject in chosen if subject not in present]
    if unknown:
        raise UserError(
            f"{where}.subjects: no runs of {listing(unknown)} were found. {suggestion(unknown[0], present)}"
        )
    subjects = [subject for subject in present if subject in (chosen or present)]
    for pattern in settings.exclude:
        if not any(_names_subject(pattern, subject) for subject in present):
            _require_a_run(pattern, found, where)
        subjects = [subject for subject in subjects if not _names_subject(pattern, subject)]
    if not subjects:
        raise UserError(f"{where}: `subjects` and `exclude` leave nobody. Keep at least one subject.")
    return subjects


def is_excluded(run: Run, task: str, patterns: Collection[str]) -> bool:
    """Tell whether a pattern names this run of this task.

    Parameters
    ----------
    run : Run
        The run.
    task : str
        MAIN, MOVIE or LOCALIZER.
    patterns : collection of str
        A pattern is for the stimuli's runs, as "*run-02" is, unless a task leads it, as in "movie/*run-02".

    Returns
    -------
    bool
    """
    name = _full_name(run, task)
    for pattern in patterns:
        is_for_main = "/" not in pattern
        if is_for_main != (task == MAIN):
            continue
        if fnmatchcase(name, pattern) or fnmatchcase(_unpadded(name), _unpadded(pattern)):
            return True
    return False


def _full_name(run: Run, task: str) -> str:
    return run.name if task == MAIN else f"{task}/{run.name}"


def _unpadded(name: str) -> str:
    """Some releases of fMRIPrep write run-02 as run-2, so one study can hold both."""
    return re.sub(r"run-0+(\d+)$", r"run-\1", name)


def _names_subject(pattern: str, subject: str) -> bool:
    return fnmatchcase(subject, pattern) or fnmatchcase(f"sub-{subject}", pattern)


def _require_a_run(pattern: str, found: Mapping[str, list[Run]], where: str) -> None:
    task = pattern.partition("/")[0]
    if task in {MOVIE, LOCALIZER} and task not in found:
        return  # a step may be switched off while its exclusions stay
    if not any(is_excluded(run, task, [pattern]) for task, runs in found.items() for run in runs):
        names = [_full_name(run, task) for task, runs in found.items() for run in runs]
        raise UserError(
            f"{where}.exclude: '{pattern}' is no subject or run. {suggestion(pattern, names)} "
            f"A run that does not show the stimuli needs {MOVIE}/ or {LOCALIZER}/ before it."
        )
