"""Find where a source's scans lie: in one space for all subjects, or in each one's own."""

from pathlib import Path

import nibabel
import numpy as np

from analysis.brain.spaces.space import OwnSpace
from analysis.compute.cache import Cache, Result, cache_key
from analysis.compute.digests import settled_signature
from analysis.errors import UserError
from analysis.io.brain_files import BrainFile, open_brain_file
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.opening import Opened, laid_out, open_hemispheres, open_own_space, open_space
from analysis.recordings.plan import MAIN, Scan, ScanPlan
from analysis.recordings.workspace import open_scan


def open_spaces(inputs: RecordingInputs, plan: ScanPlan) -> dict[str, OwnSpace]:
    """Return each subject's space and mask. In a common space, all have the same object.

    Parameters
    ----------
    inputs : RecordingInputs
    plan : ScanPlan
        Without faults.

    Returns
    -------
    dict
        By subject.
    """
    cache = Cache(inputs.cache / "scans" / "extents") if inputs.cache else None
    first_scans = {subject: scans[0] for subject, scans in plan.tasks[MAIN].items()}
    masks = brain_masks(inputs, plan)
    if plan.why_own_spaces:
        spaces = {
            subject: open_own_space(inputs, _outline(inputs, scan, cache), subject)
            for subject, scan in first_scans.items()
        }
    else:
        files = _outline(inputs, first_scans[plan.subjects[0]], cache)
        spaces = dict.fromkeys(plan.subjects, OwnSpace(*open_space(inputs, files, plan.subjects)))
    for subject, path in masks.items():
        own = spaces[subject]
        own.mask &= laid_out(own.space, own.mask, open_hemispheres(path)) > 0
        if not own.mask.any():
            raise UserError(f"{path}: the brain masks leave no voxel to analyse. Give a `mask` of your own.")
    if cache:
        cache.forget_unused()
    return spaces


def brain_masks(inputs: RecordingInputs, plan: ScanPlan) -> dict[str, Path]:
    """Return fMRIPrep's mask of each subject's first run in the `plan`, unless the `inputs` give a mask."""
    if inputs.settings.mask:
        return {}
    first_runs = [scans[0].run for scans in plan.tasks[MAIN].values()]
    return {run.subject: run.brain_mask for run in first_runs if run.brain_mask}


def _outline(inputs: RecordingInputs, scan: Scan, cache: Cache | None) -> Opened:
    """Open a run for its space. Of a compressed volume, which takes seconds, each voxel's range is all that counts."""
    path = scan.run.path
    signature = settled_signature(path)
    if not (cache and signature and path.name.endswith(".nii.gz")):
        return open_scan(scan, inputs.settings)

    def ranges() -> Result:
        values = open_brain_file(path).values
        return {"ranges": np.array([np.fmin.reduce(values), np.fmax.reduce(values)])}

    values = cache.remembered(cache_key(__name__, signature), ranges)["ranges"]
    return dict.fromkeys(scan.run.scans, BrainFile(path, values, grid=nibabel.load(path)))
