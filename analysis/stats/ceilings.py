"""Noise ceilings: how well participants agree, and so how well any model could do."""

import math
from dataclasses import dataclass

import numpy as np

from analysis.rdm import Sets, as_sets, mean_of_present
from analysis.seeds import generator
from analysis.stats.correlation import FEWEST_PAIRS, correlate_rows, standardize
from analysis.stats.metrics import ranks, similarities

SPLITS = 100


@dataclass(frozen=True)
class Ceiling:
    """`alpha` bounds explained variance, and its root bounds r. `lower` and `upper` bound r_individual."""

    participants: int
    alpha: float
    lower: float
    upper: float
    reliability: str  # what `alpha` holds: "cronbach", or "split-half" where people saw different pairs


def cronbach_alpha(values: np.ndarray) -> float:
    """Participants (rows) are the items, and pairs the cases."""
    k, total = len(values), values.sum(0).var()
    return float(k / (k - 1) * (1 - values.var(1).sum() / total)) if total > 0 else math.nan


def split_half_reliability(values: np.ndarray, seed: int) -> float:
    """Correlate the mean RDMs of random halves of the participants, and step up by Spearman-Brown."""
    halves = generator(seed, "halves").permuted(np.tile(np.arange(len(values)) % 2.0, (SPLITS, 1)), axis=1)
    filled, present = np.nan_to_num(values), ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        first, second = (half @ filled / (half @ present) for half in (halves, 1 - halves))
    r = float(mean_of_present(correlate_rows(first, second)))
    return 2 * r / (1 + r) if r > -1 else math.nan


def agreement_with_others(values: np.ndarray) -> np.ndarray:
    """Correlate each participant with the mean of the others' z-scored RDMs."""
    scores = standardize(values)
    return correlate_rows(scores, _mean_of_others(scores))


def _mean_of_others(values: np.ndarray) -> np.ndarray:
    filled, present = np.nan_to_num(values), ~np.isnan(values)
    others = present.sum(0) - present
    return (filled.sum(0) - filled) / np.where(others, others, np.nan)


def _set_ceiling(values: np.ndarray, seed: int) -> tuple[float, float, float, bool]:
    present = ~np.isnan(values)
    values = values[present.any(1)][:, present.any(0)]
    if len(values) < 2 or values.shape[1] < FEWEST_PAIRS:
        return math.nan, math.nan, math.nan, False
    uneven = bool(np.isnan(values).any())
    scores = standardize(values)
    return (
        split_half_reliability(values, seed) if uneven else cronbach_alpha(values),
        float(mean_of_present(agreement_with_others(values))),
        float(mean_of_present(correlate_rows(scores, mean_of_present(scores)[None]))),
        uneven,
    )


def noise_ceiling(sets: Sets, seed: int = 0) -> Ceiling:
    """Return the ceilings of participants' RDMs, computed for each set and then averaged."""
    sets = as_sets(sets)
    rows = np.array([_set_ceiling(rdms.values, seed) for rdms in sets])
    alpha, lower, upper = mean_of_present(rows[:, :3]).tolist()
    participants = len({label for rdms in sets for label in rdms.labels})
    return Ceiling(participants, alpha, lower, upper, "split-half" if rows[:, 3].any() else "cronbach")


def rank_ceiling(sets: Sets, metric: str) -> tuple[float, float]:
    """Return `lower` and `upper` for a rank metric, in which participants are pooled by their ranks."""
    bounds = []
    for rdms in as_sets(sets):
        ranked = ranks(rdms.values[~np.isnan(rdms.values).all(1)])
        if len(ranked) > 1:
            pooled = mean_of_present(ranked)
            each = [
                similarities(own[None], np.array([others, pooled]), metric)[0]
                for own, others in zip(ranked, _mean_of_others(ranked), strict=True)
            ]
            bounds.append(mean_of_present(np.array(each)))
    lower, upper = mean_of_present(np.array(bounds).reshape(-1, 2)).tolist()
    return lower, upper


def participants_needed(reliability: float, participants: int, target: float) -> int | None:
    """Forecast by Spearman-Brown how many participants in all reach `target`. None if there is no signal."""
    if not 0 < reliability <= 1:
        return None
    return max(2, math.ceil(participants * target * (1 - reliability) / (reliability * (1 - target)) - 1e-9))
