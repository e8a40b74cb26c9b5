"""Check that the subjects' runs agree: in number, space, stimuli and length."""

from collections import Counter
from pathlib import Path

from analysis.brain.patterns import FEWEST_STIMULI
from analysis.brain.spaces.surface import SIDES
from analysis.errors import listing
from analysis.io.stimuli import natural_order
from analysis.recordings.bids import OWN_SPACES
from analysis.recordings.plan import LOCALIZER, MAIN, MOVIE, Scan, ScanPlan
from analysis.recordings.runs import Faults, Run
from analysis.recordings.settings import Localizer


def _for_subject(run: Run, subject: str) -> Path:
    """Guess where another subject's file of the same run would be."""
    for prefix in ("sub-", "sub", ""):
        if prefix + run.subject in str(run.path):
            return Path(str(run.path).replace(prefix + run.subject, prefix + subject))
    return run.path


def check_counts(plan: ScanPlan, task: str, found: list[Run], may_differ: bool, faults: Faults) -> None:
    """`found` includes the runs that were excluded on purpose."""
    runs = {subject: [run for run in found if run.subject == subject] for subject in plan.subjects}
    fullest = max(runs.values(), key=len) or found
    for subject, own in runs.items():
        if own and not plan.tasks[task][subject]:
            faults.add(subject, f"{own[0].path}: `exclude` leaves no run of this task. Exclude the subject instead.")
        elif len(own) < len(fullest) and not (own and may_differ):
            lacking = [run for run in fullest if run.label not in {other.label for other in own}] or fullest
            remedy = "" if task == MOVIE or not own else ", set `uneven_runs = true`"
            faults.add(
                subject,
                f"{_for_subject(lacking[0], subject)}: this run is missing. The subject has {len(own)} of the "
                f"{len(fullest)} {task} runs. Add it{remedy}, or leave the subject out with `exclude`.",
            )


def check_spaces(plan: ScanPlan, faults: Faults) -> None:
    """The commonest layout is taken to be the right one."""
    scans = [scan for task in plan.tasks for scan in plan.scans(task) if scan.headers]
    if not scans:
        return

    def layout(scan: Scan) -> str:
        return repr([(side, own.layout, own.affine.round(1).tolist()) for side, own in sorted(scan.headers.items())])

    counts = Counter(map(layout, scans))
    usual = max(scans, key=lambda scan: (len(scan.headers), counts[layout(scan)]))
    for scan in scans:
        run = scan.run
        for side, header in usual.headers.items():
            own = scan.headers.get(side)
            if not own and side and "" not in scan.headers:
                faults.add(run.subject, f"{run.path}: the {SIDES[side]} hemisphere of this run is missing. Add it.")
            elif not (own and own.lies_on(header)) or len({run.space, usual.run.space} - {""}) > 1:
                own = own or next(iter(scan.headers.values()))
                moved = " elsewhere" * (own.layout == header.layout and run.space == usual.run.space)
                faults.add(
                    run.subject,
                    f"{run.scans.get(side, run.path)}: the spaces are mixed. It has {own.layout}{moved}"
                    f"{_within(run)}, and {usual.run.scans[side].name} has {header.layout}{_within(usual.run)}. "
                    "Give all runs in one space.",
                )
    if usual.run.space in OWN_SPACES and len(plan.subjects) > 1:
        faults.add(
            "",
            f"{usual.run.path}: the space {usual.run.space} is each subject's own, so places do not match between "
            "them. Run fMRIPrep with a template such as fsaverage5, or choose one subject in `subjects`.",
        )


def _within(run: Run) -> str:
    return f" in {run.space}" if run.space else ""


def check_stimuli(plan: ScanPlan, known: list[str], faults: Faults) -> None:
    """Set the plan's stimuli, which every subject must have seen."""
    scans = plan.scans(MAIN)
    plan.stimuli = sorted({name for scan in scans for name in scan.names})
    for subject, own in plan.tasks[MAIN].items():
        lacking = set(plan.stimuli).difference(*(scan.names for scan in own))
        if not own or not all(scan.names for scan in own):
            continue  # that fault is listed already
        while lacking:
            # Another subject's run tells which of this one's should have shown them.
            shown = set(next(scan for scan in scans if min(lacking) in scan.names).names)
            nearest = max(own, key=lambda scan: len(shown.intersection(scan.names)))
            path = nearest.run.events
            assert path
            faults.add(
                subject,
                f"{path if shown.intersection(nearest.names) else path.parent}: no event shows "
                f"{listing(sorted(lacking & shown, key=natural_order))}, which other subjects saw. Add the events, "
                "or leave those stimuli out with `ignore` or the subject with `exclude`.",
            )
            lacking -= shown
    if 0 < len(plan.stimuli) < FEWEST_STIMULI:
        faults.add(
            "",
            f"{scans[0].run.events}: the events name only {listing(plan.stimuli)}, and an RDM needs {FEWEST_STIMULI} "
            "stimuli. Set `column` to the one that names each stimulus.",
        )
    if strangers := sorted({name for scan in scans for name in scan.strangers}, key=natural_order):
        plan.notes.add(f"The events {listing(strangers)} are no stimuli of the study, and were left out.")
    if unseen := sorted(set(known) - set(plan.stimuli), key=natural_order):
        plan.notes.add(f"No run shows the stimuli {listing(unseen)}.")


def check_movies(plan: ScanPlan, faults: Faults) -> None:
    """Each subject's first run is matched with the others' first, and so on."""
    movies = plan.tasks[MOVIE]
    if len(movies) < 2:
        faults.add("", f"{faults.place}: hyperalignment needs two or more subjects. Remove `hyperalignment`.")
    whole = [own for own in movies.values() if len(own) == max(map(len, movies.values()))]
    for subject, own in movies.items():
        if 0 < len(own) < len(whole[0]) and not any(who == subject and "missing" in why for who, why in faults.found):
            faults.add(
                subject,
                f"{own[0].run.path}: the movie has {len(own)} runs here, and {len(whole[0])} in other subjects. "
                "Exclude the same runs for all, as in movie/*run-02.",
            )
    for part in zip(*whole, strict=True):
        lengths = Counter(scan.n_volumes for scan in part if scan.headers)
        for scan in part:
            if scan.headers and scan.n_volumes != (usual := lengths.most_common(1)[0][0]):
                faults.add(
                    scan.run.subject,
                    f"{scan.run.path}: this part of the movie has {scan.n_volumes} volumes, and other subjects' has "
                    f"{usual}. Cut all to the same volumes, or leave the subject out with `exclude`.",
                )


def check_localizer(plan: ScanPlan, localizer: Localizer, faults: Faults) -> None:
    scans = [scan for scan in plan.scans(LOCALIZER) if scan.names]
    shown = {localizer.category_of(name) for scan in scans for name in scan.names}
    if scans and not {"face", "object"} <= shown:
        names = sorted({name for scan in scans for name in scan.names})
        faults.add(
            "",
            f"{scans[0].run.events}: the localizer needs faces and objects, and its events are {listing(names, 8)}. "
            "Name them in `localizer.face` and `localizer.object`, or set `localizer.column`.",
        )
    for scan in scans:
        if lacking := sorted((shown & set(localizer.categories)) - set(map(localizer.category_of, scan.names))):
            faults.add(
                scan.run.subject,
                f"{scan.run.events}: no event shows the category {listing(lacking)}, as other localizer runs do. "
                f"Add the events, or exclude localizer/{scan.run.name}.",
            )
