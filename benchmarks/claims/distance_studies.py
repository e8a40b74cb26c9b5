"""Studies of run-wise betas, of an atlas's parcels, and of RDMs that are compared by a cosine."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.pipeline.results import Results
from benchmarks.claims.brain_studies import ALONG, N_VOXELS, save_volume
from benchmarks.claims.rdm_studies import FIT, ONE_TASK, drifting_layers, ids_of, observers, save
from benchmarks.claims.trial import Scenario, passes_shuffles, significant

N_STIMULI, N_LAYERS = 16, 6
NETWORK = '[networks.net]\nrdms = "net.npz"\n'
NO_INTERVALS = "[analysis]\nbootstraps = 0\n"  # the claims do not use them
PARCEL = {"A model fits a parcel": significant("parcels"), "A parcel's fit holds for these": passes_shuffles("parcels")}
DIFFERENCE = {"A model fits one region better": significant("differences")}


def passes_over_participants(results: Results) -> bool:
    return (results.rsa["p_participants_family"] <= 0.05).any()


def layers_of(folder: Path, rng: np.random.Generator) -> list[np.ndarray]:
    layers = drifting_layers(rng, N_STIMULI, N_LAYERS)
    save(folder, "net", [pdist(features) for features in layers], N_STIMULI)
    return layers


def cosines(folder: Path, rng: np.random.Generator, planted: bool, *, metric: str) -> str:
    """Without the effect, everyone has a space of their own, so that neither test should pass."""
    space = layers_of(folder, rng)[2]
    spaces = [space if planted else rng.normal(size=space.shape) for _ in range(12)]
    save(folder, "task", [observers(rng, seen, 1, 1.5)[0] for seen in spaces], N_STIMULI)
    return f'{ONE_TASK}{NO_INTERVALS}metric = "{metric}"\n'


def run_betas(folder: Path, rng: np.random.Generator, planted: bool, *, settings: str, gaps: bool = False) -> str:
    """In every run, neighbouring stimuli share noise, and the model says that they are alike.

    With `gaps`, each subject's runs lack the same patterns, and the model says that those stimuli stand apart.
    """
    lacking = np.arange(N_STIMULI) < (6 if gaps else 0)
    space = np.column_stack([np.linspace(-2, 2, N_STIMULI), 2 * lacking * rng.normal(size=N_STIMULI)])
    save(folder, "net", [pdist(space, "sqeuclidean")], N_STIMULI)
    rows = pd.DataFrame({"stimulus": ids_of(N_STIMULI) * 5, "run": np.repeat(np.arange(5), N_STIMULI)})
    kept = ~(np.tile(lacking, 5) & (rows["run"] < 2))
    rows[kept].to_csv(folder / "rows.csv", index=False)
    for subject in range(8):
        n_voxels = rng.integers(40, 80)
        noise = rng.normal(size=(5, N_STIMULI, n_voxels)) + 0.3 * rng.normal(size=(5, N_STIMULI, n_voxels)).cumsum(1)
        noise += np.roll(noise, 1, axis=2) + 3 * rng.normal(size=(5, 1, n_voxels))
        signal = 0.2 * planted * space @ rng.normal(size=(2, n_voxels))
        np.save(folder / f"sub-{subject}.npy", (100 + signal + noise).reshape(-1, n_voxels)[kept])
    brain = '[brain.roi]\npatterns = "sub-{subject}.npy"\nstimuli = "rows.csv"\nsearchlights = false\n'
    return f'{NETWORK}{brain}distance = "crossnobis"\n{settings}\n{NO_INTERVALS}'


def write_volumes(folder: Path, patterns: np.ndarray) -> str:
    pd.DataFrame({"stimulus": ids_of(N_STIMULI)}).to_csv(folder / "rows.csv", index=False)
    for subject, rows in enumerate(patterns):
        save_volume(folder / f"sub-{subject}.nii", rows)
    return f'{NETWORK}{NO_INTERVALS}[brain.scan]\npatterns = "sub-{{subject}}.nii"\nstimuli = "rows.csv"\n'


def parcels(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """The subjects share each parcel's geometry, but only a planted parcel's follows the model."""
    space = layers_of(folder, rng)[2]
    parcel_of = np.arange(N_VOXELS) // 8
    shared = rng.normal(size=(N_STIMULI, N_VOXELS))
    patterns = shared + rng.normal(size=(8, N_STIMULI, N_VOXELS))
    if planted:
        patterns += 0.4 * (parcel_of == 0) * (space @ rng.normal(size=(8, 8, N_VOXELS)))
    save_volume(folder / "atlas.nii", 1 + parcel_of[None])
    return write_volumes(folder, patterns) + 'searchlights = false\nregions.all = { atlas = "atlas.nii" }\n'


def two_patterns(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """Both regions follow the model equally well, unless the first is planted to follow it better."""
    space = layers_of(folder, rng)[2]
    gain = np.where(planted & (ALONG < 4), 0.4, 0.15)
    patterns = gain * (space @ rng.normal(size=(8, 8, N_VOXELS))) + rng.normal(size=(8, N_STIMULI, N_VOXELS))
    save_volume(folder / "front.nii", ALONG[None] < 4)
    save_volume(folder / "back.nii", ALONG[None] >= 4)
    regions = "".join(f'regions.{name} = {{ mask = "{name}.nii", pattern = true }}\n' for name in ("front", "back"))
    return write_volumes(folder, patterns) + f'searchlights = false\n{regions}differences = [["front", "back"]]\n'


BOTH_TESTS = FIT | {"The test over participants passes": passes_over_participants}
SCENARIOS = {
    **{
        metric: Scenario(f"The metric {metric}; 12 participants, 6 layers", partial(cosines, metric=metric), BOTH_TESTS)
        for metric in ("cosine", "whitened-cosine", "whitened-pearson")
    },
    "crossnobis": Scenario(
        "Crossnobis with full noise; 8 subjects, 5 runs in one order, which the model follows",
        partial(run_betas, settings='noise = "full"'),
        BOTH_TESTS,
    ),
    "crossnobis-gaps": Scenario(
        "Crossnobis where runs lack stimuli, which the model sets apart",
        partial(run_betas, settings="", gaps=True),
        BOTH_TESTS,
    ),
    "parcels": Scenario("An atlas of 12 parcels; 8 subjects, 6 layers", parcels, PARCEL),
    "two-patterns": Scenario("Two regions that are each one pattern; 8 subjects", two_patterns, DIFFERENCE),
}
