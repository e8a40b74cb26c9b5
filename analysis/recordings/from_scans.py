"""A brain source that starts from scans: check them now, and turn them into patterns when asked."""

from functools import partial
from pathlib import Path

import numpy as np

from analysis.brain.patterns import Subject, gather_patterns
from analysis.brain.spaces.space import Space, over_all_vertices
from analysis.compute.runner import Runner
from analysis.io.stimuli import natural_order
from analysis.recordings.alignment import aligned_patterns, between_subjects, subject_transforms, write_transforms
from analysis.recordings.averaging import read_patterns, subject_patterns
from analysis.recordings.checks import make_plan
from analysis.recordings.independence import require_values_differ
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.localizer import categories_shown, find_peaks, group_t
from analysis.recordings.opening import laid_out, open_hemispheres, open_space
from analysis.recordings.plan import MAIN, ScanPlan
from analysis.recordings.responses import Loaded, Responses
from analysis.recordings.runs import Faults
from analysis.recordings.settings import Localizer
from analysis.recordings.summary import LocalizerSummary, alignment_summary, cleaning_summary
from analysis.recordings.trial_order import trial_order
from analysis.recordings.workspace import Workspace, open_scan


def open_scans(inputs: RecordingInputs) -> Responses:
    """Check every run of a source, and leave the long work to the result's `load`."""
    settings = inputs.settings
    faults = Faults(inputs.where)
    plan = make_plan(inputs, faults)
    faults.raise_any()

    space, mask = open_space(inputs, open_scan(plan.scans(MAIN)[0], settings))
    brain_masks = [] if settings.mask else _brain_masks(plan)
    for path in brain_masks:
        mask &= laid_out(space, mask, open_hemispheres(path)) > 0
    if not mask.any():
        faults.add("", f"{brain_masks[0]}: the subjects' brain masks share no voxel. Give a `mask` of your own.")
        faults.raise_any()

    return Responses(
        space=space,
        mask=mask,
        subjects=plan.subjects,
        stimuli=plan.stimuli,
        files=[*_files_read(plan), *brain_masks],
        load=partial(_load, inputs, plan, space, mask),
        runs=_stimuli_by_run(plan),
        region_names=_region_names(plan, settings.localizer),
    )


def _brain_masks(plan: ScanPlan) -> list[Path]:
    """Return fMRIPrep's mask of each subject's first run, where it has one."""
    first_runs = [scans[0].run for scans in plan.tasks[MAIN].values()]
    return [run.brain_mask for run in first_runs if run.brain_mask]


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


def _load(inputs: RecordingInputs, plan: ScanPlan, space: Space, mask: np.ndarray, runner: Runner) -> Loaded:
    """Clean, average, align and localize. Each step gives a file for each subject, and skips those that exist."""
    settings = inputs.settings
    work = Workspace(inputs.name, inputs.where, settings, plan, space, mask, runner)
    require_values_differ(work)
    pattern_files = subject_patterns(work)
    summary = cleaning_summary(work, pattern_files)
    transforms = {}
    if settings.hyperalignment:
        transforms = subject_transforms(work, settings.hyperalignment)
        before = between_subjects(work, pattern_files)
        pattern_files = aligned_patterns(work, pattern_files, transforms)
        after = between_subjects(work, pattern_files)
        summary.alignment = alignment_summary(work, settings.hyperalignment, before, after)
    t_maps = group_t(work, settings.localizer, transforms) if settings.localizer else {}

    def read(index: int) -> Subject:
        subject = plan.subjects[index]
        return read_patterns(pattern_files[subject]), plan.stimuli, f"{inputs.where}, sub-{subject}"

    patterns = gather_patterns(read, len(plan.subjects), plan.stimuli, work.n_vertices)
    loaded = Loaded(patterns, scans=summary, order=trial_order(work, patterns))
    if transforms:
        loaded.write_transforms = partial(write_transforms, work, transforms)
    if settings.order_correction:
        patterns.order = loaded.order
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
