"""Studies whose true correlation is known exactly, for the coverage of intervals.

Squared distances add up over independent features, and each feature adds the same variance. So the correlation of
two such RDMs over all possible stimuli follows from counting the features that they share.
"""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from analysis.pipeline.results import Results
from benchmarks.claims.rdm_studies import ONE_TASK, save
from benchmarks.claims.trial import Scenario

SHARED, UNSHARED, NOISE = 2, 2, 6  # features: of both sides, of each side alone, and of each participant alone
WEIGHT_SD = 0.5  # between participants, of the shared features
NOISE_FREE_R = SHARED / (SHARED + UNSHARED)


def _squared(features: np.ndarray) -> np.ndarray:
    return pdist(features, "sqeuclidean")


def _write(folder: Path, rng: np.random.Generator, planted: bool, n_stimuli: int, n_people: int) -> str:
    shared, of_people, of_model = (_squared(rng.normal(size=(n_stimuli, n))) for n in (SHARED, UNSHARED, UNSHARED))
    weights = rng.normal(1, WEIGHT_SD if n_people > 1 else 0, n_people)
    people = [weight * shared + of_people + _squared(rng.normal(size=(n_stimuli, NOISE))) for weight in weights]
    save(folder, "task", np.array(people) - np.min(people), n_stimuli)
    save(folder, "net", [shared + of_model], n_stimuli)
    return ONE_TASK


def _covers_group_r(results: Results, n_people: int) -> bool:
    true_r = NOISE_FREE_R * np.sqrt((SHARED + UNSHARED) / (SHARED + UNSHARED + NOISE / n_people))
    return results.rsa["ci_low"].item() <= true_r <= results.rsa["ci_high"].item()


def _covers_noise_free_r(results: Results) -> bool:
    """A study whose ceiling is too low gives no such interval, and so no wrong one."""
    return not (
        results.rsa["noise_free_low"].item() > NOISE_FREE_R or results.rsa["noise_free_high"].item() < NOISE_FREE_R
    )


def _scenario(n_stimuli: int, n_people: int) -> Scenario:
    claims = {"The interval covers the true r": partial(_covers_group_r, n_people=n_people)}
    if n_people > 1:
        claims["The noise-free interval covers its truth"] = _covers_noise_free_r
    write = partial(_write, n_stimuli=n_stimuli, n_people=n_people)
    people = "1 participant" if n_people == 1 else f"{n_people} participants"
    return Scenario(f"{n_stimuli} stimuli, {people}", write, claims, can_plant=False)


SCENARIOS = {f"interval-{n}-{k}": _scenario(n, k) for n, k in [(15, 5), (40, 1), (40, 12), (92, 2), (92, 5), (200, 20)]}
