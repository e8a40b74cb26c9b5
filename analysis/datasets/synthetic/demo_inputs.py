"""Write the demo's stimuli and the RDMs of what was planted in them."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.compute.progress import progress
from analysis.compute.seeds import generator
from analysis.datasets.synthetic.cortex import write_cortex
from analysis.datasets.synthetic.faces import ATTRIBUTES, balanced_faces, clip
from analysis.datasets.synthetic.observers import planted_space
from analysis.datasets.synthetic.scans import write_scans
from analysis.io.clips import write_clip
from analysis.io.rdm_files import write_rdms
from analysis.io.stimuli import load_stimuli
from analysis.io.tables import write_table
from analysis.rdm import RDMs

N_FACES = 48
N_BLOCKS = 3
N_SUBJECTS = 10
N_VOXELS = 120
PIXELS = 256
SECONDS = 1.5
SEEN_BY_WORKERS = ["hair", "tone", "age", "expression"]
SEEN_BY_REGION = ["expression", "direction", "hair"]


def write_demo_inputs(folder: Path, seed: int) -> None:
    """Write `stimuli/`, `stimuli.csv`, `planted.npz`, and brain data: `region.npz`, `cortex/` and `scans/`."""
    rng = generator(seed, "demo")
    faces = balanced_faces(N_FACES, rng)
    ids = [f"face{number:02}" for number in range(1, N_FACES + 1)]
    (folder / "stimuli").mkdir(parents=True, exist_ok=True)
    for stimulus, face in progress(zip(ids, faces, strict=True), "Drawing faces", N_FACES):
        write_clip(clip(face, PIXELS, SECONDS), folder / "stimuli" / f"{stimulus}.mp4", PIXELS)
    table = pd.DataFrame([{"stimulus": stimulus, **face.labels} for stimulus, face in zip(ids, faces, strict=True)])
    table["block"] = np.arange(N_FACES) % N_BLOCKS + 1
    table["group"] = np.resize(["A"] * 8 + ["B"] * 8 + [""] * (N_FACES - 16), N_FACES)
    write_table(table, folder / "stimuli.csv")

    stimuli = load_stimuli(None, folder / "stimuli.csv")
    differs = [pdist([[face.level(name)] for face in faces], "hamming") for name in ATTRIBUTES]
    space = pdist(planted_space(stimuli, SEEN_BY_WORKERS, seed))
    write_rdms(RDMs([*differs, space], ids, [*ATTRIBUTES, "workers' space"]), folder / "planted.npz")

    code = planted_space(stimuli, SEEN_BY_REGION, seed)
    write_rdms(_region_rdms(ids, code, rng), folder / "region.npz")
    write_cortex(folder / "cortex", ids, code, N_SUBJECTS, seed)
    write_scans(folder / "scans", rng, ids, code, table["block"].to_numpy() - 1, n_subjects=4, n_vertices=160)


def _region_rdms(ids: list[str], code: np.ndarray, rng: np.random.Generator) -> RDMs:
    """Each subject's voxels are another random projection of `code`, which is (n_faces, n_dimensions), plus noise."""
    values = []
    for _ in range(N_SUBJECTS):
        signal = code @ rng.normal(size=(code.shape[1], N_VOXELS))  # (n_faces, n_voxels)
        values.append(pdist(signal + rng.normal(0, 2.5, signal.shape), "correlation"))
    return RDMs(values, ids, [f"sub-{number:02}" for number in range(1, N_SUBJECTS + 1)])
