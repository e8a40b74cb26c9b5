"""Check every run from its headers and tables, so that all faults are listed before the long work."""

from fnmatch import fnmatchcase
from pathlib import Path

import pandas as pd

from analysis.compute.progress import progress
from analysis.errors import UserError, listing
from analysis.io.tables import column_key
from analysis.recordings.agreement import check_counts, check_localizer, check_movies, check_spaces, check_stimuli
from analysis.recordings.bids import find_fmriprep_runs
from analysis.recordings.confounds import PAPER_CONFOUNDS, count_unsteady, read_confounds
from analysis.recordings.events import read_events, windows
from analysis.recordings.exclusion import chosen_subjects, is_excluded
from analysis.recordings.headers import read_header, timing
from analysis.recordings.independence import check_files_differ
from analysis.recordings.plain import find_plain_runs
from analysis.recordings.plan import LOCALIZER, MAIN, MOVIE, Scan, ScanPlan
from analysis.recordings.runs import Faults, Run
from analysis.recordings.settings import Localizer, Runs, RunsWithEvents
from analysis.study.brain import Brain
from analysis.study.file import Study

FEWEST_SPARE_VOLUMES = 3  # beyond the regressors


def make_plan(study: Study, brain: Brain, faults: Faults) -> ScanPlan:
    """Find and check the runs of a brain source.

    Parameters
    ----------
    study : Study
        For its folder and its stimuli.
    brain : Brain
        The source's section of the study file.
    faults : Faults
        Gets all that is wrong with the runs.

    Returns
    -------
    ScanPlan
        Fit for use only if no fault was found.
    """
    given = {MAIN: brain, MOVIE: brain.hyperalignment, LOCALIZER: brain.localizer}
    sections: dict[str, Runs] = {task: section for task, section in given.items() if section}
    found = {task: _find(study, brain, section, faults.place) for task, section in sections.items()}
    subjects = chosen_subjects(found, brain, faults.place)
    plan = ScanPlan(subjects, [], {task: {subject: [] for subject in subjects} for task in sections}, set())
    runs = [(task, run) for task in found for run in found[task] if run.subject in subjects]
    known = set(study.stimulus_set.ids)
    for task, run in progress(runs, "Checking the runs"):
        if not is_excluded(run, task, brain.exclude):
            plan.tasks[task][run.subject].append(_check(run, brain, sections[task], known, faults, plan.notes))
    for task in sections:
        check_counts(plan, task, found[task], brain.uneven_runs and task != MOVIE, faults)
    check_files_differ(plan, faults)
    _check_early_events(plan, faults)
    _note_idle_patterns(plan, brain.confounds or [])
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
        scan.confounds, scan.displacement = read_confounds(run.confounds, wanted, notes, exact=brain.exact_confounds)
        scan.n_unsteady = 0 if brain.exact_confounds else count_unsteady(scan.confounds)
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
        _keep_steady_volumes(scan)


def _keep_steady_volumes(scan: Scan) -> None:
    """Cleaning leaves nothing of an unsteady volume, so it would only shrink the pattern that averaged it."""
    steady = [range(max(window.start, scan.n_unsteady), window.stop) for window in scan.windows]
    scan.too_early = [name for name, window in zip(scan.names, steady, strict=True) if not window]
    scan.events = scan.events[[bool(window) for window in steady]]
    scan.windows = [window for window in steady if window]


def _check_early_events(plan: ScanPlan, faults: Faults) -> None:
    for subject, scans in plan.tasks[MAIN].items():
        measured = {name for scan in scans for name in scan.names}
        for scan in scans:
            lost = [name for name in scan.too_early if name not in measured]
            if lost:
                faults.add(
                    subject,
                    f"{scan.run.events}: {listing(lost)} has no response but in the first {scan.n_unsteady} volumes, "
                    "which fMRIPrep marks as not steady. Check the onsets and `delay`, or leave it out with `ignore`.",
                )
            elif scan.too_early:
                plan.notes.add("Showings whose windows hold only non-steady-state volumes were left out.")


def _note_idle_patterns(plan: ScanPlan, wanted: list[str]) -> None:
    """A run may well lack "motion_outlier*", but a pattern that no run has may be a slip."""
    used = {name for task in plan.tasks for scan in plan.scans(task) for name in scan.confounds.columns}
    for pattern in wanted:
        if "*" in pattern and not any(fnmatchcase(name, column_key(pattern)) for name in used):
            plan.notes.add(f"No run has a confound like '{pattern}'.")


def _check_blocks(scan: Scan, localizer: Localizer) -> None:
    path = scan.run.events
    assert path
    scan.events = read_events(path, localizer, {name for names in localizer.categories.values() for name in names})
    if scan.tr:
        # A GLM needs only that each block begins before the scan ends.
        beginnings = scan.events.assign(onset=scan.events["onset"].clip(scan.start), duration=0.0)
        windows(beginnings, 0, scan.tr, scan.start, scan.n_volumes, path)
