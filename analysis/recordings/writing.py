"""Write a source's patterns for use elsewhere, in the form that `patterns` reads back."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from nibabel.openers import Opener

from analysis.brain.spaces.space import OwnSpace, over_all_vertices
from analysis.brain.spaces.volume import Volume
from analysis.compute.progress import progress
from analysis.io.tables import write_table
from analysis.recordings.averaging import read_rows, residuals_file
from analysis.recordings.trial_order import write_showings
from analysis.recordings.workspace import SubjectFiles, Workspace
from analysis.stats.order import TrialOrder


def write_patterns(work: Workspace, files: SubjectFiles, order: TrialOrder, results: Path) -> None:
    """Write each subject's patterns, the table of their rows, the mask, the order of trials and any residuals.

    Parameters
    ----------
    work : Workspace
    files : dict
        Each subject's cached patterns, after any hyperalignment.
    order : TrialOrder
    results : Path
        The folder of results.
    """
    folder = results / "patterns" / work.name
    folder.mkdir(parents=True)
    for subject, file in progress(files.items(), "Writing the patterns", delay=2):
        own = work.spaces[subject]
        rows = read_rows(work, subject, file)
        table = pd.DataFrame({"stimulus": rows.stimuli})
        if rows.runs is not None:
            table["run"] = np.asarray(rows.runs)
        write_table(table, folder / f"sub-{subject}_rows.csv")
        _write_maps(own, rows.values, list(rows.stimuli), folder / f"sub-{subject}_patterns")
        own.space.write(own.mask[None].astype(np.float32), ["mask"], folder / f"sub-{subject}_mask")
        write_showings(order.runs[subject], folder / f"sub-{subject}_order.npz")
        if rows.residuals is not None:
            shutil.copyfile(residuals_file(file), folder / f"sub-{subject}_residuals.npy")


def _write_maps(own: OwnSpace, maps: np.ndarray, names: list[str], stem: Path) -> None:
    if not isinstance(own.space, Volume):
        own.space.write(over_all_vertices(maps, own.mask), names, stem)
        return
    # One at a time, since hundreds of whole volumes would take gigabytes.
    header = own.space.image(np.zeros((1, own.space.size))).header
    header.set_data_shape((*own.space.shape, len(maps)))
    header.set_slope_inter(1, 0)
    with Opener(f"{stem}.nii.gz", "wb") as file:
        header.write_to(file)
        for values in maps:
            file.write(over_all_vertices(values[None], own.mask).tobytes())
