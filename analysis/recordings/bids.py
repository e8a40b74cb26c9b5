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
SCAN = re.compile(r"(\.func\.gii|\.dtseries\.nii|(_desc-preproc_bold|_space-[^_]+_preproc)\.nii(\.gz)?)$")
CONFOUNDS = re.compile(r"_(desc-confounds_(timeseries|regressors)|bold_confounds)\.tsv$")
BRAIN_MASK = re.compile(r"_(desc-brain_mask|brainmask)\.nii(\.gz)?$")
SIDECAR = re.compile(r"_bold(\.\w+)?\.json$")
EVENTS = re.compile(r"_events\.tsv$")
FSAVERAGE = ("fsaverage5", "fsaverage6", "fsaverage")  # each starts with the vertices of the one before
OWN_SPACES = {"T1w", "T2w", "anat", "fsnative"}


@dataclass
class File:
    path: Path

    @cached_property
    def entities(self) -> dict[str, str]:
        return dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9+]+)", self.path.name))

    @cached_property
    def run(self) -> frozenset[tuple[str, str]]:
        return frozenset(
            (key, unpadded(value) if key == "run" else value) for key, value in self.entities.items() if key in OF_A_RUN
        )

    @property
    def space(self) -> str:
        named = "_".join(f"{key}-{self.entities[key]}" for key in OF_A_SPACE if key in self.entities)
        return named.removeprefix("space-") or ("cifti" if ".dtseries" in self.path.suffixes else "")

    @property
    def side(self) -> str:
        match = re.search(r"hemi-([LR])|\.([LR])\.func", self.path.name)
        return match[1] or match[2] if match else ""

    def named(self, *keys: str) -> str:
        return "_".join(f"{key}-{self.entities[key]}" for key in keys if key in self.entities)


def _files(root: Path) -> list[File]:
    """List the folders that can hold a run's files, from the most general to the most specific."""
    folders = ("", "sub-*/", "sub-*/ses-*/", "sub-*/func/", "sub-*/ses-*/func/")
    paths = [path for folder in folders for path in sorted(root.glob(f"{folder}*task-*"))]
    return [File(path) for path in paths if not path.name.startswith(".")]


def _by_run(files: list[File], kind: re.Pattern[str]) -> dict[frozenset[tuple[str, str]], list[File]]:
    found = defaultdict(list)
    for file in files:
        if kind.search(file.path.name):
            found[file.run].append(file)
    return dict(found)


def _inherited(run: frozenset[tuple[str, str]], files: dict[frozenset[tuple[str, str]], list[File]]) -> list[Path]:
    """A file applies to every run that has all of its entities."""
    applying = [file for key, own in files.items() if key <= run for file in own]
    return [file.path for file in sorted(applying, key=lambda file: (len(file.path.parts), len(file.run)))]


def find_fmriprep_runs(
    folder: Path, bids: Path | None, task: str | None, space: str | None, others: list[str], place: str
) -> list[Run]:
    """Return the task's runs, with those that only events or confounds tell of. `others` are not the main task."""
    for root in filter(None, (folder, bids)):
        if not root.is_dir():
            raise UserError(f"{root}: there is no such folder. Check its path in {place}.")
    folder = folder / "fmriprep" if (folder / "fmriprep").is_dir() else folder  # the layout before release 21
    above = [parent.parent for parent in folder.resolve().parents[:2] if parent.name == "derivatives"]
    bids = bids or (above[0] if above else folder)
    outputs, raw = _files(folder), _files(bids)
    scans = [file for file in outputs if SCAN.search(file.path.name) and file.space and "task" in file.entities]
    if not scans:
        raise UserError(f"{folder}: it holds no preprocessed runs under sub-*/func. Give fMRIPrep's output folder.")
    task = _task(sorted({file.entities["task"] for file in scans}), task, others, place)
    scans = [file for file in scans if file.entities["task"] == task]
    space = _space(scans, space, place)

    chosen = _by_run([file for file in scans if file.space == space], SCAN)
    events, confounds = _by_run(raw, EVENTS), _by_run(outputs, CONFOUNDS)
    raw_sidecars, sidecars, masks = _by_run(raw, SIDECAR), _by_run(outputs, SIDECAR), _by_run(outputs, BRAIN_MASK)
    told = {key: own[0] for key, own in (confounds | _by_run(scans, SCAN) | chosen).items() if ("task", task) in key}
    for key, (file, *_) in events.items():
        # Events of a run that fMRIPrep never saw, unless they are shared by runs that it did.
        if ("task", task) in key and "sub" in file.entities and not any(key <= other for other in told):
            told[key] = file
    runs = []
    for key, file in told.items():
        stem, inner = file.named(*OF_A_RUN), Path(file.named("sub"), file.named("ses"), "func")
        missing = folder / inner / f"{stem}_*space-{space}*"
        runs.append(
            Run(
                file.entities["sub"],
                file.named(*(entity for entity in OF_A_RUN if entity not in {"sub", "task"})),
                {own.side: own.path for own in chosen.get(key, ())} or {"": missing},
                [bids / inner / f"{stem}_events.tsv", *_inherited(key, events)][-1],
                confounds[key][-1].path if key in confounds else folder / inner / f"{stem}_desc-confounds_*.tsv",
                _inherited(key, raw_sidecars) + _inherited(key, sidecars),
                space,
                next((mask.path for mask in masks.get(key, ()) if mask.space == space), None),
            )
        )
    return sorted(runs, key=lambda run: natural_order(run.name))


def _task(present: list[str], task: str | None, others: list[str], place: str) -> str:
    if task and task not in present:
        raise UserError(f"{place}: fMRIPrep has no runs of the task '{task}'. {suggestion(task, present)}")
    left = [name for name in present if name not in others]
    if not task and len(left) != 1:
        raise UserError(f"{place}: fMRIPrep has the tasks {listing(present, 12)}. Set `task` to the stimuli's.")
    return task or left[0]


def _space(scans: list[File], space: str | None, place: str) -> str:
    present = sorted({file.space for file in scans})
    if not space:
        shared = [name for name in present if name not in OWN_SPACES]
        fitting = [name for name in FSAVERAGE if name in present][:1] or shared or present
    else:
        fitting = [space] if space in present else [name for name in present if name.startswith(f"{space}_")]
    if len(fitting) != 1:
        tasks = scans[0].entities["task"]
        raise UserError(f"{place}: the task '{tasks}' is in the spaces {listing(present, 12)}. Set `space` to one.")
    return fitting[0]
