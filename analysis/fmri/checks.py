"""Check every run from its headers and tables, so that all faults are listed before the long work."""

from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

from analysis.brain.settings import Brain
from analysis.errors import UserError, listing, suggestion
from analysis.fmri.agreement import check_counts, check_localizer, check_movies, check_spaces, check_stimuli
from analysis.fmri.bids import find_fmriprep_runs
from analysis.fmri.confounds import PAPER_CONFOUNDS, read_confounds
from analysis.fmri.events import read_events, windows
from analysis.fmri.headers import read_header, timing
from analysis.fmri.plain import find_plain_runs
from analysis.fmri.plan import LOCALIZER, MAIN, MOVIE, Plan, Scan
from analysis.fmri.runs import Faults, Run
from analysis.fmri.settings import Localizer, Runs, RunsWithEvents
from analysis.io.stimuli import natural_order
from analysis.progress import progress
from analysis.study import Study

FEWEST_SPARE_VOLUMES = 3  # beyond the regressors


def make_plan(study: Study, brain: Brain, faults: Faults) -> Plan:
    given = {MAIN: brain, MOVIE: brain.hyperalignment, LOCALIZER: brain.localizer}
    sections: dict[str, Runs] = {task: section for task, section in given.items() if section}
    found = {task: _find(study, brain, section, faults.place) for task, section in sections.items()}
    subjects = _subjects([run for runs in found.values() for run in runs], found[MAIN], brain, faults.place)
    plan = Plan(subjects, [], {task: {subject: [] for subject in subjects} for task in sections}, set())
    runs = [(task, run) for task, own in found.items() for run in own if run.subject in subjects]
    known = set(study.stimulus_set.ids)
    for task, run in progress(runs, "Checking the runs"):
        if not _is_excluded(run, task, brain.exclude):
            plan.tasks[task][run.subject].append(_check(run, brain, sections[task], known, faults, plan.notes))
    for task in sections:
        check_counts(plan, task, found[task], brain.uneven_runs and task != MOVIE, faults)
    check_spaces(plan, faults)
    check_stimuli(plan, study.stimulus_set.ids, faults)
    if brain.hyperalignment:
        check_movies(plan, faults)
    if brain.localizer:
        check_localizer(plan, brain.localizer, faults)
    return plan


def _find(study: Study, brain: Brain, section: Runs, place: str) -> list[Run]:
    def resolved(path: Path | None) -> Path | None:
        return path and study.resolve(path)

    if section.runs:
        events = section.events if isinstance(section, RunsWithEvents) else None
        return find_plain_runs(study.resolve(section.runs), resolved(events), resolved(section.confound_tables))
    folder, bids = (
        (section.fmriprep, section.bids) if section.fmriprep else (brain.fmriprep, section.bids or brain.bids)
    )
    assert folder
    others = [other.task for other in (brain.hyperalignment, brain.localizer) if other and other.task]
    return find_fmriprep_runs(study.resolve(folder), resolved(bids), section.task, brain.space, others, place)


def _is_excluded(run: Run, task: str, patterns: Collection[str]) -> bool:
    """A pattern is a subject, or a run of the stimuli such as sub-01_run-02, or of another as movie/sub-01_run-02."""
    names = (run.subject, f"sub-{run.subject}", run.name if task == MAIN else f"{task}/{run.name}")
    return any(fnmatchcase(name, pattern) for name in names for pattern in patterns)


def _subjects(every: list[Run], main: list[Run], brain: Brain, place: str) -> list[str]:
    present = sorted({run.subject for run in every}, key=natural_order)
    chosen = [subject.removeprefix("sub-") for subject in brain.subjects]
    if unknown := [subject for subject in chosen if subject not in present]:
        raise UserError(
            f"{place}.subjects: no runs of {listing(unknown)} were found. {suggestion(unknown[0], present)}"
        )
    for pattern in brain.exclude:
        if not any(_is_excluded(run, task, [pattern]) for run in every for task in (MAIN, MOVIE, LOCALIZER)):
            names = [run.name for run in main]
            raise UserError(f"{place}.exclude: '{pattern}' is no subject or run. {suggestion(pattern, names)}")
    subjects = [
        subject
        for subject in present
        if subject in (chosen or present) and not _is_excluded(Run(subject, "", {}), "", brain.exclude)
    ]
    if not subjects:
        raise UserError(f"{place}: `subjects` and `exclude` leave nobody. Keep at least one subject.")
    return subjects


def _check(run: Run, brain: Brain, section: Runs, known: set[str], faults: Faults, notes: set[str]) -> Scan:
    """Each check has its own turn, so that one fault does not hide the next."""
    scan = Scan(run)
    if brain.hemisphere and (wanted := brain.hemisphere[0].upper()) in run.scans:
        run.scans = {wanted: run.scans[wanted]}
    with faults.of(run.subject):
        scan.headers = {side: read_header(path) for side, path in run.scans.items()}
        if len(lengths := {header.n_volumes for header in scan.headers.values()}) > 1:
            raise UserError(
                f"{run.path}: its hemispheres have {min(lengths)} and {max(lengths)} volumes. Replace them."
            )
    if run.path.is_file():
        with faults.of(run.subject):
            _check_confounds(scan, brain, notes)
    if not isinstance(section, RunsWithEvents):
        return scan
    with faults.of(run.subject):
        if scan.headers:
            scan.tr, scan.start = timing(run, next(iter(scan.headers.values())), section, notes)
    with faults.of(run.subject):
        if isinstance(section, Localizer):
            _check_blocks(scan, section)
        else:
            _check_trials(scan, brain, known)
    return scan


def _check_confounds(scan: Scan, brain: Brain, notes: set[str]) -> None:
    run = scan.run
    wanted = PAPER_CONFOUNDS if brain.confounds is None and run.space else brain.confounds
    scan.confounds = pd.DataFrame(index=range(scan.n_volumes))
    if run.confounds and wanted != []:
        scan.confounds, scan.displacement = read_confounds(run.confounds, wanted, notes)
    elif wanted:
        raise UserError(f"{run.path}: `confounds` names columns, but the run has no table. Set `confound_tables`.")
    if not scan.headers:
        return
    if len(scan.confounds) != scan.n_volumes:
        raise UserError(
            f"{run.confounds}: it has {len(scan.confounds)} rows, and the scan has {scan.n_volumes} volumes. "
            "Give the table of the same run, uncut."
        )
    if scan.n_volumes < (count := scan.confounds.shape[1] + brain.polynomial + 1) + FEWEST_SPARE_VOLUMES:
        raise UserError(
            f"{run.path}: {scan.n_volumes} volumes are too few for {count} regressors. Name fewer `confounds`, "
            "or `exclude` the run."
        )


def _check_trials(scan: Scan, brain: Brain, known: set[str]) -> None:
    path = scan.run.events
    assert path
    events = read_events(path, brain, known)
    strangers = ~events["name"].isin(known or events["name"])
    if strangers.all():
        raise UserError(
            f"{path}: none of its events, such as {listing(events['name'].unique(), 3)}, is a stimulus of the study. "
            "Set `column` to the one that names them, or `exclude` the run."
        )
    scan.events, scan.strangers = events[~strangers], events["name"][strangers].tolist()
    if scan.tr:
        scan.windows = windows(scan.events, brain.delay, scan.tr, scan.start, scan.n_volumes, path)


def _check_blocks(scan: Scan, localizer: Localizer) -> None:
    path = scan.run.events
    assert path
    scan.events = read_events(path, localizer, {name for names in localizer.categories.values() for name in names})
    if scan.tr:
        # A GLM needs only that each block begins before the scan ends.
        beginnings = scan.events.assign(onset=scan.events["onset"].clip(scan.start), duration=0.0)
        windows(beginnings, 0, scan.tr, scan.start, scan.n_volumes, path)
