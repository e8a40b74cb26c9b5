"""Crossnobis searchlights of one subject in a volume, beside rsatoolbox."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from analysis import RDMs, searchlight_rsa, sphere_neighborhoods
from benchmarks.common import seconds_of

STIMULI, RUNS, MODELS, VOLUMES, CORES = 92, 8, 16, 1200, 2
SIDE, RADIUS = 22, 2.5  # in voxels; a searchlight has 81
PEER_SAMPLE = 40
IDS = [f"{number:02}" for number in range(STIMULI)] * RUNS
RUN_OF_ROW = np.repeat(np.arange(RUNS), STIMULI)


def inputs(side: int, with_residuals: bool) -> tuple[np.ndarray, np.ndarray | None, list[np.ndarray], RDMs]:
    """Return rows × voxels, volumes × voxels, the searchlights and the models. All searchlights are whole."""
    rng = np.random.default_rng(0)
    spheres = sphere_neighborhoods(np.ones((side + 4,) * 3, bool), np.eye(4), RADIUS)
    rows = rng.standard_normal((len(IDS), len(spheres)), np.float32)
    residuals = None
    if with_residuals:
        residuals = rng.standard_normal((VOLUMES, len(spheres)), np.float32)
        residuals += np.roll(residuals, 1, axis=1)  # neighbours share noise
    models = RDMs([pdist(rng.normal(size=(STIMULI, 5))) for _ in range(MODELS)], IDS[:STIMULI], range(MODELS))
    return rows, residuals, [sphere for sphere in spheres if len(sphere) == 81], models


def ours(rows: np.ndarray, residuals: np.ndarray | None, spheres: list[np.ndarray], models: RDMs) -> np.ndarray:
    noise = {} if residuals is None else {"noise": "full", "residuals": [residuals]}
    return searchlight_rsa(
        rows[None], IDS, spheres, models, device="cpu", runs=RUN_OF_ROW, distance="crossnobis", **noise
    ).r


def peer(rows: np.ndarray, residuals: np.ndarray | None, spheres: list[np.ndarray], models: RDMs) -> np.ndarray:
    from rsatoolbox import data, rdm

    rdms = []
    for sphere in spheres:
        dataset = data.Dataset(rows[:, sphere], obs_descriptors={"stimulus": np.array(IDS), "run": RUN_OF_ROW})
        precision = None if residuals is None else data.prec_from_residuals(residuals[:, sphere])
        rdms.append(rdm.calc_rdm(dataset, "crossnobis", "stimulus", precision, cv_descriptor="run").dissimilarities[0])
    return rdm.compare(rdm.RDMs(models.values), rdm.RDMs(np.array(rdms)), "corr")


def measure(scratch: Path) -> None:
    from threadpoolctl import threadpool_limits

    for title, with_residuals, target in ("No noise matrix", False, 80), ("Full noise", True, 40):
        rows, residuals, spheres, models = inputs(SIDE, with_residuals)
        sample = rows, residuals, spheres[:: len(spheres) // PEER_SAMPLE], models
        error = abs(ours(*sample) - peer(*sample)).max()
        with threadpool_limits(1):  # and then it is credited with every core
            of_peer = seconds_of(partial(peer, *sample), 3) / len(sample[2]) / CORES
        each = seconds_of(partial(ours, rows, residuals, spheres, models), 3) / len(spheres)
        print(
            f"{title}, {len(spheres):,} searchlights: {each * 1e3:.3f} ms each; rsatoolbox {of_peer * 1e3:.1f} ms on "
            f"{CORES} cores; {of_peer / each:.0f} times (target {target}); r differs by up to {error:.0e}",
            flush=True,
        )
    larger = inputs(round(SIDE * 10 ** (1 / 3)), False)
    each = seconds_of(partial(ours, *larger)) / len(larger[2])
    print(f"No noise matrix, {len(larger[2]):,} searchlights: {each * 1e3:.3f} ms each")
