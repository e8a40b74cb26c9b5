"""How often `disagrees` falls on a careful majority, on a careful minority with another view, and on the careless."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.behavior.quality import flag, group_agreement
from analysis.compute.seeds import generator
from analysis.rdm import RDMs, pair_count


@dataclass(frozen=True)
class Case:
    kind: str
    n_stimuli: int
    majority: int
    minority: int
    careless: int
    noise: float = 0.4  # of each worker's own view, in SDs of the shared one
    share_seen: float = 1  # of the pairs, in a pairwise task


CASES = [
    Case("arrangement", 40, 30, 4, 6),
    Case("arrangement", 20, 10, 2, 3),
    Case("arrangement", 40, 140, 20, 40),
    Case("arrangement", 40, 30, 4, 6, noise=0.8),
    Case("pairwise", 10, 30, 4, 6),
    Case("pairwise", 40, 30, 4, 6, share_seen=0.3),
    Case("rating", 40, 30, 4, 6),
    Case("arrangement", 40, 30, 0, 10),
]


def _rdm(case: Case, points: np.ndarray, is_careless: bool, rng: np.random.Generator) -> np.ndarray:
    if case.kind == "arrangement":
        return pdist(points)
    if case.kind == "rating":  # a scale of seven steps
        return pdist(np.clip(np.round(1.5 * points[:, :1]), -3, 3))
    n_pairs = pair_count(case.n_stimuli)
    ratings = rng.random(n_pairs) if is_careless else pdist(points) + rng.normal(0, case.noise, n_pairs)
    return np.where(rng.random(n_pairs) < case.share_seen, ratings, np.nan)


def disagreeing_shares(case: Case, n_studies: int) -> pd.Series:
    """Return the share of each group that gets `disagrees`. The minority's view is unrelated to the majority's."""
    groups = np.repeat(["majority", "minority", "careless"], [case.majority, case.minority, case.careless])
    flagged = []
    for study in range(n_studies):
        rng = generator("minorities", case, study)
        views = {group: rng.normal(size=(case.n_stimuli, 2)) for group in ("majority", "minority")}
        values = []
        for group in groups:
            personal = rng.normal(size=(case.n_stimuli, 2))
            points = personal if group == "careless" else views[group] + case.noise * personal
            values.append(_rdm(case, points, group == "careless", rng))
        rdms = RDMs(values, range(case.n_stimuli), range(len(groups)))
        flags = flag(group_agreement([rdms]).to_frame("agreement"))
        flagged.append([label in flags for label in rdms.labels])
    return pd.Series(np.mean(flagged, axis=0)).groupby(groups).mean()


def measure(scratch: Path) -> None:
    for case in CASES:
        print(case, disagreeing_shares(case, 200).round(3).to_dict())
