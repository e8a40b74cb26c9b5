"""Cartoon faces that nod at different paces, and observers who may or may not go by that."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import zscore

from analysis.compute.seeds import generator
from analysis.datasets.synthetic.faces import balanced_faces, clip
from analysis.io.clips import write_clip
from analysis.io.rdm_files import write_rdms
from analysis.rdm import RDMs

NOD = 0.03
PACES = (1, 2, 3)  # whole nods, so that a clip's frames are the same poses at any pace
SECONDS = 1.2
SEEN = ["hair", "tone"]
N_OBSERVERS = 12


def write_moving_faces(folder: Path | str, *, n_faces: int = 36, pixels: int = 128, seed: int = 0) -> None:
    """Write clips in `stimuli/`, and the RDMs of two groups of observers.

    Those in `looks.npz` go by hair and skin tone. Those in `moves.npz` also go by the pace of the nodding, which no
    single frame shows.

    Parameters
    ----------
    folder : Path or str
    n_faces : int
    pixels : int
        The side of each clip.
    seed : int
    """
    rng = generator(seed, "moving faces")
    paces = rng.permutation(np.resize(PACES, n_faces))
    faces = [replace(face, nod=NOD, pace=pace) for face, pace in zip(balanced_faces(n_faces, rng), paces, strict=True)]
    ids = [f"face{number:02}" for number in range(1, n_faces + 1)]
    clips = Path(folder) / "stimuli"
    clips.mkdir(parents=True, exist_ok=True)
    for stimulus, face in zip(ids, faces, strict=True):
        write_clip(clip(face, pixels, SECONDS), clips / f"{stimulus}.mp4", pixels)

    looks = zscore([[face.level(name) for name in SEEN] for face in faces])  # n_faces × n_attributes
    for name, space in {"looks": looks, "moves": np.column_stack([looks, 1.3 * zscore(paces)])}.items():
        rdms = [pdist(space + rng.normal(0, 0.5, space.shape)) for _ in range(N_OBSERVERS)]
        observers = [f"{name}{number:02}" for number in range(1, N_OBSERVERS + 1)]
        write_rdms(RDMs(rdms, ids, observers), Path(folder) / f"{name}.npz")
