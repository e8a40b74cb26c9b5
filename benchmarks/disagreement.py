"""How many workers tell two models apart, on the stimuli that `groups --disagree` picks and on random ones."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import t, zscore

from analysis import RDMs
from analysis.compute.seeds import generator
from analysis.stats.disagreement import disagreeing_groups

GROUP_SIZE = 15
MAX_WORKERS = 150
POWER = 0.8
NOISE = 2  # of one rating, in SDs of the true dissimilarities


def like_models(rng: np.random.Generator, n_stimuli: int, shared: float) -> list[RDMs]:
    """Return two models whose features have this share of their variance in common."""
    common = np.sqrt(shared) * rng.normal(size=(n_stimuli, 8))
    features = [common + np.sqrt(1 - shared) * rng.normal(size=common.shape) for _ in range(2)]
    return [RDMs(zscore(pdist(own)), range(n_stimuli), ["model"]) for own in features]


def verdicts(rng: np.random.Generator, true: RDMs, other: RDMs, stimuli: list[str]) -> np.ndarray:
    """Run one experiment, and say for 2 to MAX_WORKERS workers whether a t test over them prefers the true model.

    Each worker rates every pair from 1 to 10, with a gain and an offset of their own.
    """
    models = np.vstack([true.over(stimuli).values, other.over(stimuli).values])  # 2 × pairs
    gains, offsets = rng.uniform(0.5, 1.5, (MAX_WORKERS, 1)), rng.normal(5.5, 0.7, (MAX_WORKERS, 1))
    ratings = rng.normal(offsets + gains * models[0], NOISE).round().clip(1, 10)  # workers × pairs
    z = np.arctanh(zscore(ratings, axis=1) @ zscore(models, axis=1).T / models.shape[1])  # workers × 2
    leads = z[:, 0] - z[:, 1]
    counts = np.arange(2, MAX_WORKERS + 1)
    means = leads.cumsum()[1:] / counts
    variances = ((leads**2).cumsum()[1:] - counts * means**2) / (counts - 1)
    return means / np.sqrt(variances / counts) > t.ppf(0.975, counts - 1)


def workers_needed(n_stimuli: int, shared: float, n_models: int = 20, n_experiments: int = 20) -> dict[str, float]:
    """Return the fewest workers who reach `POWER` with chosen and with random stimuli. Either model may be true."""
    rng = generator("disagreement", n_stimuli, shared)
    found: dict[str, list[np.ndarray]] = {"chosen": [], "random": []}
    for _ in range(n_models):
        models = like_models(rng, n_stimuli, shared)
        chosen = disagreeing_groups(*models, smallest=GROUP_SIZE, largest=GROUP_SIZE)["stimulus"].tolist()
        for experiment in range(n_experiments):
            true, other = models if experiment % 2 else models[::-1]
            at_random = rng.choice(true.stimuli, GROUP_SIZE, replace=False).tolist()
            found["chosen"].append(verdicts(rng, true, other, chosen))
            found["random"].append(verdicts(rng, true, other, at_random))
    enough = {name: np.mean(rows, axis=0) >= POWER for name, rows in found.items()}
    return {name: 2 + flags.argmax() if flags.any() else np.inf for name, flags in enough.items()}


def measure(scratch: Path) -> None:
    print("| Stimuli | Shared variance | Workers, chosen | Workers, random | Ratio |\n|---|---|---|---|---|")
    for n_stimuli, shared in [(48, 0.99), (100, 0.99), (707, 0.99), (707, 0.98), (48, 0.95), (707, 0.9)]:
        needed = workers_needed(n_stimuli, shared)
        ratio = needed["chosen"] / needed["random"]
        print(f"| {n_stimuli} | {shared:.0%} | {needed['chosen']} | {needed['random']} | {ratio:.2f} |", flush=True)
