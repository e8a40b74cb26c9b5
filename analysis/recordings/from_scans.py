"""A brain source that starts from scans: check them now, and turn them into patterns when asked."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from analysis.brain.patterns import Rows, gather_patterns
from analysis.brain.spaces.space import OwnSpace, over_all_vertices
from analysis.compute.runner import Runner
from analysis.io.stimuli import natural_order
from analysis.recordings.alignment import aligned_patterns, between_subjects, subject_transforms, write_transforms
from analysis.recordings.averaging import read_rows, subject_patterns
from analysis.recordings.checks import make_plan
from analysis.recordings.estimates import fits_separately
from analysis.recordings.independence import require_values_differ
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.localizer import categories_shown, find_peaks, group_t
from analysis.recordings.plan import MAIN, ScanPlan
from analysis.recordings.responses import Loaded, Responses
from analysis.recordings.runs import Faults
from analysis.recordings.scan_spaces import brain_masks, open_spaces
from analysis.recordings.settings import Localizer
from analysis.recordings.summary import LocalizerSummary, alignment_summary, cleaning_summary
from analysis.recordings.trial_order import trial_order
from analysis.recordings.workspace import Workspace
from analysis.recordings.writing import write_patterns


def open_scans(inputs: RecordingInputs) -> Responses:
    """Check every run of a source, and leave the long work to the result's `load`."""
    faults = Faults(inputs.where)
    plan = make_plan(inputs, faults)
    faults.raise_any()

    spaces = open_spaces(inputs, plan)
    first = spaces[plan.subjects[0]]
    return Responses(
        space=first.space,
        mask=first.mask,
        subjects=plan.subjects,
        stimuli=plan.stimuli,
        files=[*_files_read(plan), *brain_masks(inputs, plan).values()],
        load=partial(_load, inputs, plan, spaces),
        runs=_stimuli_by_run(plan),
        region_names=_region_names(plan, inputs.settings.localizer),
        own_spaces=list(spaces.values()) if plan.why_own_spaces else [],
        why_own_spaces=plan.why_own_spaces,
    )


def _files_read(plan: ScanPlan) -> list[Path]:
    paths: list[Path] = []
    for scan in plan.all_scans():
        run = scan.run
        paths += [*run.scans.values(), *run.sidecars]
        if run.events and scan.names:
            paths.append(run.events)
        if run.confounds and scan.confounds.shape[1]:
            paths += [run.confounds, run.confounds.with_suffix(".json")]
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def _stimuli_by_run(plan: ScanPlan) -> dict[str, list[str]]:
    """Return the stimuli that are shown together, if all subjects' runs divide them in the same way."""
    groups = {frozenset(scan.names) for scan in plan.scans(MAIN)}
    if len(groups) < 2 or sum(map(len, groups)) != len(plan.stimuli):
        return {}
    ordered = sorted(groups, key=lambda group: min(map(natural_order, group)))
    return {str(number): sorted(group) for number, group in enumerate(ordered, 1)}


def _region_names(plan: ScanPlan, localizer: Localizer | None) -> list[str]:
    categories = categories_shown(plan, localizer) if localizer else []
    if not categories:
        return []
    return [*categories, "nonface", *(f"{category}_peak" for category in categories)]


def _load(inputs: RecordingInputs, plan: ScanPlan, spaces: dict[str, OwnSpace], runner: Runner) -> Loaded:
    """Clean, estimate, align and localize. Each step gives a file for each subject, and skips those that exist."""
    settings = inputs.settings
    work = Workspace(inputs.name, inputs.where, settings, plan, spaces, runner)
    require_values_differ(work)
    separate = settings.estimate == "glm" and fits_separately(work)
    estimated = subject_patterns(work, separate)
    summary = cleaning_summary(work, estimated, separate)
    pattern_files = estimated
    transforms = {}
    if settings.hyperalignment:
        transforms = subject_transforms(work, settings.hyperalignment)
        before = between_subjects(work, pattern_files)
        pattern_files = aligned_patterns(work, pattern_files, transforms)
        after = between_subjects(work, pattern_files)
        summary.alignment = alignment_summary(work, settings.hyperalignment, before, after)
    t_maps = group_t(work, settings.localizer, transforms) if settings.localizer else {}

    def read(index: int) -> Rows:
        subject = plan.subjects[index]
        return read_rows(work, subject, pattern_files[subject])

    n_subjects = len(plan.subjects)
    patterns = gather_patterns(
        read, n_subjects, plan.stimuli, work.n_vertices, distance=settings.distance, noise=settings.noise
    )
    order = trial_order(work, estimated, patterns)
    if settings.order_correction:
        patterns = replace(patterns, order=order)
    loaded = Loaded(patterns, scans=summary, order=order)
    if settings.write_patterns:
        loaded.write_patterns = partial(write_patterns, work, pattern_files, order)
    if transforms:
        loaded.write_transforms = partial(write_transforms, work, transforms)
    if settings.localizer:
        summary.localizer = _add_regions(loaded, work, settings.localizer.threshold, t_maps)
    work.forget_unused()
    return loaded


def _add_regions(loaded: Loaded, work: Workspace, threshold: float, t_maps: dict[str, np.ndarray]) -> LocalizerSummary:
    peaks = find_peaks(work, t_maps, threshold)
    highest = peaks.drop_duplicates("category")
    for category, vertex in zip(highest["category"], highest["vertex"], strict=True):
        loaded.masks[category] = over_all_vertices(t_maps[category][None], work.mask)[0] > threshold
        loaded.peaks[f"{category}_peak"] = vertex
    if "face" in loaded.masks:
        loaded.masks["nonface"] = work.mask & ~loaded.masks["face"]
        loaded.differences.append(("face", "nonface"))
    return LocalizerSummary(t_maps, peaks.drop(columns="vertex"))
