"""Find a task's runs in an fMRIPrep folder of any era, and their events in the BIDS folder."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from analysis.errors import UserError, listing, suggestion
from analysis.io.stimuli import natural_order
from analysis.recordings.runs import Run, unpadded

OF_A_RUN = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")
OF_A_SPACE = ("space", "cohort", "res", "den")
MAGNITUDE = "(_part-mag)?"  # release 20.2 puts it after `desc`
VOLUME = rf"(_desc-preproc{MAGNITUDE}_bold|_(space-[^_]+|bold)_preproc)\.nii(\.gz)?"
SCAN = re.compile(rf"(\.func\.gii|\.dtseries\.nii|{VOLUME})$")
CONFOUNDS = re.compile(rf"_(desc-confounds{MAGNITUDE}_(timeseries|regressors)|bold_confounds)\.tsv$")
BRAIN_MASK = re.compile(rf"_(desc-brain{MAGNITUDE}_mask|brainmask)\.nii(\.gz)?$")
SIDECAR = re.compile(r"_bold(\.\w+)?\.json$")
EVENTS = re.compile(r"_events\.tsv$")
FSAVERAGE = ("fsaverage5", "fsaverage6", "fsaverage")  # each starts with the vertices of the one before
AS_SCANNED = "func"  # fMRIPrep's name for the space of the files that have no `space` entity
NATIVE_SPACES = {"T1w", "T2w", "anat", "individual", "fsnative", AS_SCANNED}  # each subject has another

RunKey = frozenset[tuple[str, str]]  # the entities that tell a run, such as ("sub", "01") and ("run", "2")


@dataclass
class BidsFile:
    """A file whose name says what it holds, in entities such as `sub-01`."""

    path: Path

    @cached_property
    def entities(self) -> dict[str, str]:
        """The keys and values in its name."""
        return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)", self.path.name))

    @cached_property
    def run(self) -> RunKey:
        """The run that it belongs to. A file that many runs share has only some of their entities."""
        return frozenset(
            (key, unpadded(value) if key == "run" else value) for key, value in self.entities.items() if key in OF_A_RUN
        )

    @property
    def space(self) -> str:
        """Its space with any resolution, such as "MNI152NLin6Asym_res-2", or ""."""
        named = self.named(*OF_A_SPACE).removeprefix("space-")
        if not named and ".dtseries" in self.path.suffixes:
            return "cifti"
        if not named and ".nii" in self.path.suffixes and "echo" not in self.entities:  # one echo is no whole run
            return AS_SCANNED
        return named

    @property
    def side(self) -> str:
        """Its hemisphere, "L" or "R", or ""."""
        match = re.search(r"hemi-([LR])|\.([LR])\.func", self.path.name)
        return (match[1] or match[2]) if match else ""

    def named(self, *keys: str) -> str:
        """Return those of the entities that it has, as in "ses-1_run-02"."""
        return "_".join(f"{key}-{self.entities[key]}" for key in keys if key in self.entities)


FilesByRun = dict[RunKey, list[BidsFile]]


def is_native(space: str) -> bool:
    """Tell whether each subject has another `space` of this name, which may go on with a resolution."""
    return space.partition("_")[0] in NATIVE_SPACES


def find_fmriprep_runs(
    folder: Path, bids: Path | None, task: str | None, space: str | None, other_tasks: list[str], where: str
) -> list[Run]:
    """Find all runs of one task.

    Parameters
    ----------
    folder : Path
        fMRIPrep's output.
    bids : Path or None
        The raw dataset, which has the events. By default it is the one whose `derivatives` hold `folder`.
    task : str or None
        By default, the only one beside `other_tasks`.
    space : str or None
        By default the coarsest fsaverage, or else the only template, or else the only space.
    other_tasks : list of str
        The movie and the localizer.
    where : str
        The section of the study file, for messages.

    Returns
    -------
    list of Run
        In natural order. Those that only events or confounds tell of are among them, so that their lack is noticed.
    """
    for root in (folder, bids):
        if root and not root.is_dir():
            raise UserError(f"{root}: there is no such folder. Check its path in {where}.")
    if (folder / "fmriprep").is_dir():  # the layout before release 21
        folder = folder / "fmriprep"
    bids = bids or _dataset_around(folder)
    outputs = _files(folder)
    raw = _files(bids)

    scans = [file for file in outputs if SCAN.search(file.path.name) and file.space and "task" in file.entities]
    if not scans:
        raise UserError(f"{folder}: it holds no preprocessed runs under sub-*/func. Give fMRIPrep's output folder.")
    task = _chosen_task(sorted({file.entities["task"] for file in scans}), task, other_tasks, where)
    scans = [file for file in scans if file.entities["task"] == task]
    space = _chosen_space(scans, space, where)

    in_space = _by_run([file for file in scans if file.space == space], SCAN)
    events = _by_run(raw, EVENTS)
    confounds = _by_run(outputs, CONFOUNDS)
    raw_sidecars = _by_run(raw, SIDECAR)
    sidecars = _by_run(outputs, SIDECAR)
    masks = _by_run([file for file in outputs if file.space == space], BRAIN_MASK)

    runs = []
    for key, file in _a_file_of_each_run(task, confounds | _by_run(scans, SCAN) | in_space, events).items():
        # A file that is not there gets the path where it would be, for the message.
        stem = Path(file.named("sub"), file.named("ses"), "func", file.named(*OF_A_RUN))
        found_scans = {scan.side: scan.path for scan in in_space.get(key, ())}
        found_events = _inherited(key, events)
        run = Run(
            subject=file.entities["sub"],
            label=file.named(*(entity for entity in OF_A_RUN if entity not in {"sub", "task"})),
            scans=found_scans or {"": folder / f"{stem}_*space-{space}*"},
            events=found_events[-1] if found_events else bids / f"{stem}_events.tsv",
            confounds=confounds[key][-1].path if key in confounds else folder / f"{stem}_desc-confounds_*.tsv",
            sidecars=_inherited(key, raw_sidecars) + _inherited(key, sidecars),
            space=space,
            brain_mask=masks[key][0].path if key in masks else None,
        )
        runs.append(run)
    return sorted(runs, key=lambda run: natural_order(run.name))


def _dataset_around(folder: Path) -> Path:
    """Return the folder whose `derivatives` hold this one, or else this one."""
    for parent in folder.resolve().parents[:2]:
        if parent.name == "derivatives":
            # The path as the study spells it comes first, since that is the one that moves with the study.
            spelled = [above for above in folder.parents if above.resolve() == parent.parent]
            return spelled[0] if spelled else parent.parent
    return folder


def _files(root: Path) -> list[BidsFile]:
    """List the folders that can hold a run's files, from the most general to the most specific."""
    folders = ("", "sub-*/", "sub-*/ses-*/", "sub-*/func/", "sub-*/ses-*/func/")
    paths = [path for folder in folders for path in sorted(root.glob(f"{folder}*task-*"))]
    files = [BidsFile(path) for path in paths if not path.name.startswith(".")]
    return [file for file in files if file.entities.get("part", "mag") == "mag"]  # and not the phase


def _by_run(files: list[BidsFile], kind: re.Pattern[str]) -> FilesByRun:
    found = defaultdict(list)
    for file in files:
        if kind.search(file.path.name):
            found[file.run].append(file)
    return dict(found)


def _inherited(run: RunKey, files: FilesByRun) -> list[Path]:
    """Return the files that apply to a run, the most specific last. The run has all of such a file's entities."""
    applying = [file for key, of_key in files.items() if key <= run for file in of_key]
    return [file.path for file in sorted(applying, key=lambda file: (len(file.path.parts), len(file.run)))]


def _a_file_of_each_run(task: str, preprocessed: FilesByRun, events: FilesByRun) -> dict[RunKey, BidsFile]:
    """A subject's events tell of a run that fMRIPrep never saw, unless they are shared by runs that it did."""
    found = {key: files[0] for key, files in preprocessed.items() if ("task", task) in key}
    for key, files in events.items():
        is_shared = any(key <= run for run in found)
        if ("task", task) in key and "sub" in files[0].entities and not is_shared:
            found[key] = files[0]
    return found


def _chosen_task(present: list[str], task: str | None, other_tasks: list[str], where: str) -> str:
    if task:
        if task not in present:
            raise UserError(f"{where}: fMRIPrep has no runs of the task '{task}'. {suggestion(task, present)}")
        return task
    candidates = [name for name in present if name not in other_tasks]
    if len(candidates) != 1:
        raise UserError(f"{where}: fMRIPrep has the tasks {listing(present, 12)}. Set `task` to the stimuli's.")
    return candidates[0]


def _chosen_space(scans: list[BidsFile], space: str | None, where: str) -> str:
    present = sorted({file.space for file in scans})
    if space in present:
        return space
    if space:
        candidates = [name for name in present if name.startswith(f"{space}_")]  # with a resolution
    else:
        fsaverages = [name for name in FSAVERAGE if name in present]
        templates = [name for name in present if not is_native(name)]
        registered = [name for name in present if name != AS_SCANNED]
        candidates = fsaverages[:1] or templates or registered or present
    if len(candidates) != 1:
        task = scans[0].entities["task"]
        raise UserError(f"{where}: the task '{task}' is in the spaces {listing(present, 12)}. Set `space` to one.")
    return candidates[0]
