"""Ratings whose raters are not identified: false matches, and whether the ceiling is what the true model reaches."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis import RDMs, write_rdms
from benchmarks.claims.trial import Scenario, significant

N_STIMULI, RATINGS_PER_STIMULUS = 60, 10
STUDY = """
[stimuli]
table = "stimuli.csv"
[behavior.rate]
kind = "rating"
file = "ratings.csv"
raters = "unknown"
[networks.net]
rdms = "net.npz"
"""


def _write(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """With the effect, the model is the very trait that was rated."""
    ids = np.array([f"s{number:02}" for number in range(N_STIMULI)])
    trait, unrelated = rng.normal(size=(2, N_STIMULI))
    answers = trait.repeat(RATINGS_PER_STIMULUS) + rng.normal(0, 1.5, N_STIMULI * RATINGS_PER_STIMULUS)
    ratings = pd.DataFrame({"stimulus": ids.repeat(RATINGS_PER_STIMULUS), "question": "trust", "answer": answers})
    ratings.to_csv(folder / "ratings.csv", index=False)
    pd.DataFrame({"stimulus": ids}).to_csv(folder / "stimuli.csv", index=False)
    write_rdms(RDMs([pdist((trait if planted else unrelated)[:, None])], ids, ["layer"]), folder / "net.npz")
    return STUDY


SCENARIOS = {
    "pooled-ratings": Scenario(
        f"{N_STIMULI} stimuli with {RATINGS_PER_STIMULUS} ratings each by unknown raters, and the true model",
        _write,
        {
            "A match": significant("rsa"),
            "The mean r": lambda results: results.rsa["r"].item(),
            "The mean ceiling of r": lambda results: results.ceilings["r_ceiling"].item(),
        },
    )
}
