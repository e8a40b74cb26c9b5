"""A brain source that starts from scans: check them now, and turn them into patterns when asked."""

from functools import partial
from pathlib import Path

import numpy as np

from analysis.brain.patterns import gather_patterns
from analysis.brain.spaces.space import Space, over_all_vertices
from analysis.compute.runner import Runner
from analysis.io.stimuli import natural_order
from analysis.recordings.alignment import aligned_patterns, between_subjects, subject_transforms, write_transforms
from analysis.recordings.averaging import read_patterns, subject_patterns
from analysis.recordings.checks import make_plan
from analysis.recordings.independence import require_values_differ
from analysis.recordings.localizer import categories_shown, find_peaks, group_t
from analysis.recordings.opening import laid_out, open_hemispheres, open_space
from analysis.recordings.plan import MAIN, ScanPlan
from analysis.recordings.responses import Loaded, Responses
from analysis.recordings.runs import Faults
from analysis.recordings.settings import Localizer
from analysis.recordings.summary import LocalizerSummary, alignment_summary, cleaning_summary
from analysis.recordings.trial_order import trial_order
from analysis.recordings.workspace import Workspace, open_scan
from analysis.study.brain import Brain
from analysis.study.file import Study


def open_scans(study: Study, name: str, brain: Brain) -> Responses:
    faults = Faults(f"{study.path}: brain.{name}")
    plan = make_plan(study, brain, faults)
    faults.raise_any()
    space, mask = open_space(study, brain, open_scan(plan.scans(MAIN)[0], brain))
    brain_masks = [] if brain.mask else [own[0].run.brain_mask for own in plan.tasks[MAIN].values()]
    for path in filter(None, brain_masks):
        mask &= laid_out(space, mask, open_hemispheres(path)) > 0
    if not mask.any():
        faults.add("", f"{brain_masks[0]}: the subjects' brain masks share no voxel. Give a `mask` of your own.")
        faults.raise_any()
    categories = categories_shown(plan, brain.localizer) if brain.localizer else []
    regions = [*categories, "nonface", *(f"{category}_peak" for category in categories)] if categories else []
    load = partial(_load, name, faults.place, brain, plan, space, mask)
    files = [*_files(plan), *filter(None, brain_masks)]
    return Responses(space, mask, plan.subjects, plan.stimuli, files, load, _blocks(plan), regions)


def _files(plan: ScanPlan) -> list[Path]:
    paths: list[Path | None] = []
    for scan in (scan for task in plan.tasks for scan in plan.scans(task)):
        run = scan.run
        paths += [*run.scans.values(), *run.sidecars, run.events if scan.names else None]
        if run.confounds and scan.confounds.shape[1]:
            paths += [run.confounds, run.confounds.with_suffix(".json")]
    return [path for path in dict.fromkeys(paths) if path and path.is_file()]


def _blocks(plan: ScanPlan) -> dict[str, list[str]]:
    """Return the stimuli that are shown together, if all subjects' runs divide them in the same way."""
    blocks = {frozenset(scan.names) for scan in plan.scans(MAIN)}
    if len(blocks) < 2 or sum(map(len, blocks)) != len(plan.stimuli):
        return {}
    ordered = sorted(blocks, key=lambda block: min(map(natural_order, block)))
    return {str(number): sorted(block) for number, block in enumerate(ordered, 1)}


def _load(
    name: str, place: str, brain: Brain, plan: ScanPlan, space: Space, mask: np.ndarray, runner: Runner
) -> Loaded:
    work = Workspace(name, place, brain, plan, space, mask, runner)
    require_values_differ(work)
    patterns, transforms = subject_patterns(work), {}
    summary = cleaning_summary(work, patterns)
    if brain.hyperalignment:
        transforms = subject_transforms(work, brain.hyperalignment)
        before = between_subjects(work, patterns)
        patterns = aligned_patterns(work, patterns, transforms)
        after = between_subjects(work, patterns)
        summary.alignment = alignment_summary(work, brain.hyperalignment, before, after)
    maps = group_t(work, brain.localizer, transforms) if brain.localizer else {}

    def read(index: int) -> tuple[np.ndarray, list[str], str]:
        return read_patterns(patterns[plan.subjects[index]]), plan.stimuli, f"{place}, sub-{plan.subjects[index]}"

    gathered = gather_patterns(read, len(plan.subjects), plan.stimuli, int(mask.sum()))
    loaded = Loaded(gathered, scans=summary, order=trial_order(work, gathered))
    if transforms:
        loaded.write_transforms = partial(write_transforms, work, transforms)
    if brain.order_correction:
        gathered.order = loaded.order
    if brain.localizer:
        summary.localizer = _add_regions(loaded, work, brain.localizer, maps)
    work.forget_unused()
    return loaded


def _add_regions(loaded: Loaded, work: Workspace, settings: Localizer, maps: dict[str, np.ndarray]) -> LocalizerSummary:
    peaks = find_peaks(work, maps, settings.threshold)
    for category, place in peaks.drop_duplicates("category")[["category", "place"]].to_numpy():
        loaded.masks[category] = over_all_vertices(maps[category][None], work.mask)[0] > settings.threshold
        loaded.peaks[f"{category}_peak"] = place
    if "face" in loaded.masks:
        loaded.masks["nonface"] = work.mask & ~loaded.masks["face"]
        loaded.differences.append(("face", "nonface"))
    return LocalizerSummary(maps, peaks.drop(columns="place"))
