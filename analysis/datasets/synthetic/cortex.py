"""Simulated response patterns on fsaverage5, with a patch in which a known code is planted."""

from pathlib import Path

import numpy as np

from analysis.brain.paper_regions import PAPER_REGIONS
from analysis.brain.spaces.surface import fsaverage5
from analysis.compute.seeds import generator

LOBE_MM = 26
PATCH_MM = 12


def write_cortex(folder: Path, stimuli: list[str], code: np.ndarray, n_subjects: int, seed: int) -> None:
    """Write `patterns.npz`, `mask.npy` and `patch.npy` for part of the right temporal lobe.

    Parameters
    ----------
    folder : Path
    stimuli : list of str
        The n_stimuli ids.
    code : ndarray, shape (n_stimuli, n_dimensions)
        In the patch, all subjects share one random projection of it.
    n_subjects : int
    seed : int
    """
    side, fusiform = PAPER_REGIONS["rpFFA"]
    rng = generator(seed, "cortex")
    points = fsaverage5([side]).coordinates
    distances = np.linalg.norm(points - points[fusiform], axis=1)
    mask = distances < LOBE_MM
    patch = distances < PATCH_MM
    signal = (code - code.mean(0)) @ rng.normal(size=(code.shape[1], mask.sum()))  # (n_stimuli, n_vertices)
    patterns = 0.6 * patch[mask] * signal / signal.std() + rng.normal(size=(n_subjects, *signal.shape))
    folder.mkdir(parents=True, exist_ok=True)
    subjects = [f"sub-{number:02}" for number in range(1, n_subjects + 1)]
    np.savez(folder / "patterns.npz", patterns=patterns.astype(np.float32), stimuli=stimuli, labels=subjects)
    np.save(folder / "mask.npy", mask)
    np.save(folder / "patch.npy", patch)
