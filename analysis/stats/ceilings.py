"""Noise ceilings: how well participants agree, and so how well any model could do."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analysis.compute.seeds import generator
from analysis.offsets import is_uneven, pool_raters
from analysis.rdm import (
    RDMs,
    Sets,
    absolute_differences,
    as_sets,
    mean_of_present,
    pair_count,
    pairs_of,
    without_offsets,
)
from analysis.stats.correlation import MIN_PAIRS, correlate_rows, mean_of_others
from analysis.stats.metrics import matched_similarities, metric_named, similarities

MAX_SPLITS = 100
MIN_SPLITS = 10
SPLIT_VALUES = 2**24  # a set with many pairs needs few splits, since each one's r is precise
CRONBACH = "cronbach"
WITHIN_PAIR = "within-pair"
SPLIT_HALF = "split-half"


@dataclass(frozen=True)
class Ceiling:
    """`alpha` bounds explained variance, and `r_ceiling` bounds r. `lower` and `upper` bound r_individual."""

    participants: int
    alpha: float
    lower: float
    upper: float
    reliability: str  # how `alpha` was estimated: "cronbach", "within-pair" or "split-half"
    r_ceiling: float


def cronbach_alpha(values: np.ndarray) -> float:
    """Return Cronbach's alpha, with the participants as the items.

    Parameters
    ----------
    values : (n_participants, n_pairs) array
    """
    n_items = len(values)
    variance_of_sum = values.sum(0).var()
    if not variance_of_sum > 0:
        return math.nan
    return float(n_items / (n_items - 1) * (1 - values.var(1).sum() / variance_of_sum))


def _cronbach_reliability(people: RDMs, seed: int) -> float:
    present = ~np.isnan(people.values)
    return cronbach_alpha(people.values[present.any(1)][:, present.any(0)])


def _within_pair_reliability(people: RDMs, seed: int) -> float:
    """The group RDM's noise is the variance between raters of a pair, over how many rated it."""
    pooled = pool_raters(people.values, pairs_of(len(people.stimuli)))
    measured = pooled.counts > 0
    variance = pooled.means[measured].var()
    noise = pooled.within_variance * np.mean(1 / pooled.counts[measured])
    return float(1 - noise / variance) if variance > 0 else math.nan


def _split_half_reliability(people: RDMs, seed: int) -> float:
    """Correlate the RDMs of two halves' mean ratings, and step up by Spearman-Brown."""
    ratings = people.answers  # raters × stimuli
    n_offsets = (~np.isnan(ratings)).any(1).sum() - 1 if is_uneven(ratings) else 0
    ratings = without_offsets(ratings)
    rng = generator(seed, "halves")
    n_splits = int(np.clip(SPLIT_VALUES // pair_count(ratings.shape[1]), MIN_SPLITS, MAX_SPLITS))
    correlations = []
    for _ in range(n_splits):
        shuffled = rng.permutation(ratings)
        # Each stimulus's raters are dealt out in turn, so that both halves have it wherever two people rated it.
        in_first = np.cumsum(~np.isnan(shuffled), axis=0) % 2 == 1
        halves = np.array([mean_of_present(np.where(half, shuffled, np.nan)) for half in (in_first, ~in_first)])
        correlations.append(correlate_rows(*absolute_differences(halves)))
    r = float(mean_of_present(np.array(correlations)))
    raters = (~np.isnan(ratings)).sum(0)
    split = raters[raters > 1]  # of the stimuli that both halves have
    comparisons = (split - 1).sum()
    if math.isnan(r) or comparisons <= n_offsets:
        return math.nan
    # The whole has half the noise of a half, or more than that where some stimuli have only one or three raters.
    gain = np.mean(1 / (split // 2) + 1 / (split - split // 2)) / 2 / np.mean(1 / raters[raters > 0])
    gain *= 1 - n_offsets / comparisons  # each fitted offset hides a little of the raters' disagreement
    return float(gain * r / (1 + (gain - 1) * abs(r)))


# By the name that `RDMs.reliability_method` gives. Each takes one set's RDMs and a seed.
RELIABILITIES: dict[str, Callable[[RDMs, int], float]] = {
    CRONBACH: _cronbach_reliability,
    WITHIN_PAIR: _within_pair_reliability,
    SPLIT_HALF: _split_half_reliability,
}


def reliability_of(people: RDMs, seed: int = 0) -> tuple[float, str]:
    """Return the reliability of one set's group RDM, or NaN, and the name of the method that suits its design."""
    present = ~np.isnan(people.values)
    if present.any(1).sum() < 2 or present.any(0).sum() < MIN_PAIRS:
        return math.nan, CRONBACH
    method = people.reliability_method
    return RELIABILITIES[method](people, seed), method


def agreement_with_others(values: np.ndarray, metric: str = "pearson") -> np.ndarray:
    """Compare each participant with the mean of the others' z-scores, or of their ranks.

    Parameters
    ----------
    values : (n_participants, n_pairs) array
    metric : str

    Returns
    -------
    (n_participants,) array
    """
    scores = metric_named(metric).scores(values)
    return matched_similarities(scores, mean_of_others(scores), metric)


def _agreement_with_all(values: np.ndarray, metric: str) -> np.ndarray:
    scores = metric_named(metric).scores(values)
    return similarities(scores, mean_of_present(scores)[None], metric)[:, 0]


def individual_bounds(sets: Sets, metric: str = "pearson") -> tuple[float, float]:
    """Return the lower and the upper ceiling of Nili et al. (2014) in a metric, averaged over the sets."""
    bounds = []
    for people in as_sets(sets):
        values = people.values[~np.isnan(people.values).all(1)]
        if len(values) > 1:
            each = [agreement_with_others(values, metric), _agreement_with_all(values, metric)]
            bounds.append(mean_of_present(np.array(each), 1))
    lower, upper = mean_of_present(np.array(bounds).reshape(-1, 2)).tolist()
    return lower, upper


def r_ceiling_of(alphas: np.ndarray) -> float:
    """Return the bound on a mean of correlations, given the reliability behind each: the mean of their roots.

    Parameters
    ----------
    alphas : (n_correlations,) array
    """
    return float(mean_of_present(np.sqrt(alphas.clip(0))))


def noise_ceiling(sets: Sets, seed: int = 0) -> Ceiling:
    """Say how well any model could fit a group's RDM, given the noise in it.

    Parameters
    ----------
    sets : RDMs, or a list with one for each set of stimuli
        The participants' RDMs.
    seed : int
        Fixes the split halves of a rating scale.

    Returns
    -------
    Ceiling
        Each value is computed for each set and then averaged. It is NaN with under two participants.
    """
    sets = as_sets(sets)
    estimates = [reliability_of(people, seed) for people in sets]
    alphas = np.array([alpha for alpha, _ in estimates])
    method = next((method for _, method in estimates if method != CRONBACH), CRONBACH)
    participants = len({label for people in sets for label in people.labels})
    lower, upper = individual_bounds(sets)
    return Ceiling(participants, float(mean_of_present(alphas)), lower, upper, method, r_ceiling_of(alphas))


def forecast_participants(people: RDMs, reliability: float, target: float) -> int | None:
    """Forecast how many participants in all would give one set the `target` reliability.

    Parameters
    ----------
    people : RDMs
        The participants so far.
    reliability : float
        Of their group RDM.
    target : float
        The reliability that is wanted.

    Returns
    -------
    int or None
        None if there is no signal to build on.
    """
    if not 0 < reliability <= 1:
        return None
    counts = (~np.isnan(people.answers)).sum(0)  # the raters of each pair, or of each stimulus on a scale
    # Spearman-Brown counts the raters of a pair, and those grow slower than participants who each see only some.
    raters_now = 1 / np.mean(1 / counts[counts > 0])
    raters_needed = raters_now * target * (1 - reliability) / (reliability * (1 - target))
    # Raters who fall on the pairs at random, and not evenly, waste about one rater a pair.
    fraction = counts.mean() % 1
    even_variance = fraction * (1 - fraction)
    raters_needed += np.clip((counts.var() - even_variance) / (counts.mean() - even_variance), 0, 1)
    raters_per_participant = counts.mean() / len(people)
    return max(2, math.ceil(raters_needed / raters_per_participant - 1e-9))
