"""`analyze` on simulated patterns, from files on disk to maps in the report."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis import RDMs, write_rdms
from analysis.brain.spaces.surface import fsaverage5
from benchmarks.common import MANAGE, run_command
from benchmarks.searchlight import LAYERS, STIMULI, SUBJECTS, cortex_mask


def write_study(folder: Path, n_subjects: int, n_stimuli: int, n_layers: int) -> None:
    """A patch of the right fusiform gyrus follows the middle layer."""
    rng, surface = np.random.default_rng(0), fsaverage5(["L", "R"])
    mask, ids = cortex_mask(surface), [f"clip{number:03}" for number in range(n_stimuli)]
    patch, code = np.linalg.norm(surface.coordinates - (38, -52, -18), axis=1) < 15, rng.normal(size=(n_stimuli, 8))
    signal = 0.1 * patch[mask] * (code @ rng.normal(size=(8, mask.sum())))
    folder.mkdir()
    for subject in range(n_subjects):
        np.save(folder / f"sub-{subject:02}.npy", (signal + rng.normal(size=signal.shape)).astype(np.float32))
    np.save(folder / "mask.npy", mask)
    np.save(folder / "patch.npy", patch)
    noise = 6 * abs(np.arange(n_layers) - n_layers // 2) / n_layers
    layers = [pdist(code + own * rng.normal(size=code.shape), "correlation") for own in noise]
    write_rdms(RDMs(layers, ids, [f"layer{number}" for number in range(n_layers)]), folder / "network.npz")
    pd.DataFrame({"stimulus": ids}).to_csv(folder / "stimuli.csv", index=False)


def timed(folder: Path, title: str, settings: str) -> None:
    (folder / "study.toml").write_text(
        '[networks.net]\nrdms = "network.npz"\n[brain.cortex]\npatterns = "sub-{subject}.npy"\n'
        f'stimuli = "stimuli.csv"\nmask = "mask.npy"\nindividual = false\n{settings}'
    )
    out = folder / title.replace(" ", "-")
    (seconds, memory), (again, _) = (run_command(*MANAGE, "analyze", folder, "--out", out) for _ in range(2))
    best = pd.read_csv(out / "maps.csv").query("best")["layer"].iloc[0]
    print(
        f"{folder.name}, {title}: {seconds:.0f} s, {memory / 1024:.1f} GB; again {again:.1f} s; best is {best}",
        flush=True,
    )


def measure(scratch: Path) -> None:
    tested = 'regions.patch = { mask = "patch.npy" }'
    write_study(scratch / "small", 3, 40, 10)
    timed(scratch / "small", "maps", "permutations = 0")
    timed(scratch / "small", "20 mm maps", "permutations = 0\nradius = 20")
    timed(scratch / "small", "shuffles and a region", tested)
    write_study(scratch / "paper", SUBJECTS, STIMULI, LAYERS)
    timed(scratch / "paper", "maps", "permutations = 0")
    timed(scratch / "paper", "shuffles and a region", tested)
