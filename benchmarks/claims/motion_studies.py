"""Studies of what motion adds, and of the variance that no model explains."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from analysis.pipeline.results import Results
from benchmarks.claims.rdm_studies import ONE_TASK, drifting_layers, save
from benchmarks.claims.trial import Scenario, passes_shuffles, significant

STILL_COPY = 'still_copy = "net"\n'
WITH_VIDEO = f'{ONE_TASK}[networks.video]\nrdms = "video.npz"\nmotion = true\n{STILL_COPY}[analysis]\nbootstraps = 0\n'
MOTION = {
    "Models that see motion add": significant("motion"),
    "They add for these participants": passes_shuffles("motion"),
}


def moving_faces(folder: Path, rng: np.random.Generator, planted: bool, n_stimuli: int) -> str:
    """People go by two still layers at once, and by motion only if that is planted.

    The video network blends the same two with motion, so it fits people better than any one still layer.
    """
    still = [*drifting_layers(rng, n_stimuli, 10), rng.normal(size=(n_stimuli, 8))]
    looks = np.hstack([still[4], still[-1]])
    motion = drifting_layers(rng, n_stimuli, 4)
    seen = np.hstack([looks, 0.6 * motion[1]]) if planted else np.hstack([looks, 0.6 * rng.normal(size=(n_stimuli, 8))])
    save(folder, "task", [pdist(seen + rng.normal(0, 0.7, seen.shape)) for _ in range(12)], n_stimuli)
    save(folder, "net", [pdist(features) for features in still], n_stimuli)
    save(folder, "video", [pdist(np.hstack([looks, features])) for features in motion], n_stimuli)
    return WITH_VIDEO


def wide_layers(folder: Path, rng: np.random.Generator, planted: bool, frozen: bool) -> str:
    """The same blend, with 1 − r. That distance drops each layer's strength, on which the blend depends.

    So the video network knows something of appearance that the still RDMs lack, unless its `frozen` copy is one.
    """
    *still, motion, unknown = rng.normal(size=(8, 80, 64))
    looks = np.hstack(still[:2])
    seen = np.hstack([looks, 0.6 * (motion if planted else unknown)])
    if frozen:
        still.append(looks)
    save(folder, "task", [pdist(seen + rng.normal(0, 0.7, seen.shape), "correlation") for _ in range(12)], 80)
    save(folder, "net", [pdist(features, "correlation") for features in still], 80)
    save(folder, "video", [pdist(np.hstack([looks, motion]), "correlation")], 80)
    return WITH_VIDEO if frozen else WITH_VIDEO.replace(STILL_COPY, "")


def missing_part(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """People's RDM is a sum of two layers. Planted, a part that no layer has gives half of its reliable variance."""
    layers = [pdist(rng.normal(size=(40, 4))) for _ in range(8)]
    truth = layers[0] + layers[1]
    if planted:
        missing = pdist(rng.normal(size=(40, 4)))
        truth = truth + missing * truth.std() / missing.std()
    save(folder, "task", 20 + truth + rng.normal(0, 2.5 * truth.std(), (12, len(truth))), 40)
    save(folder, "net", layers, 40)
    return f"{ONE_TASK}[analysis]\npermutations = 0\nbootstraps = 0\n"


def unexplained(results: Results) -> float:
    return results.tables["unexplained"]["unexplained"].item()


SCENARIOS = {
    "motion": Scenario(
        "A video network that blends two still layers; 30 stimuli, Euclidean",
        partial(moving_faces, n_stimuli=30),
        MOTION,
    ),
    "motion-frozen": Scenario(
        "The same with 80 stimuli and 1 − r, beside its frozen copy", partial(wide_layers, frozen=True), MOTION, 100
    ),
    "motion-unfrozen": Scenario(
        "The same without that copy, so that it gets no verdict", partial(wide_layers, frozen=False), MOTION, 20
    ),
    "unexplained": Scenario(
        "Eight layers that explain all reliable variance, or half",
        missing_part,
        {"The mean share that no model explains": unexplained},
        100,
    ),
}
