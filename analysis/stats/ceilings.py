"""Noise ceilings: how well participants agree, and so how well any model could do."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analysis.compute.seeds import generator
from analysis.rdm import AnswerList, RDMs, ScaleRDMs, Sets, absolute_differences, as_sets, mean_of_present, pair_count
from analysis.rdm.base import pool_pairs
from analysis.stats.correlation import FLAT, MIN_PAIRS
from analysis.stats.cosines import ends_of
from analysis.stats.metrics import matched_similarities, scores_of, similarities

MAX_SPLITS = 100
MIN_SPLITS = 10
TIE_DECIMALS = 12  # of scores, which are about 1 in size
SPLIT_VALUES = 2**24  # a set with many pairs needs few splits, since each one's r is precise
CRONBACH = "cronbach"
WITHIN_PAIR = "within-pair"
SPLIT_HALF = "split-half"
SPLIT_RATINGS = "split-ratings"


@dataclass(frozen=True)
class Ceiling:
    """`alpha` bounds explained variance, and `r_ceiling` bounds r. `lower` and `upper` bound r_individual."""

    participants: int
    alpha: float
    lower: float
    upper: float
    reliability: str  # how `alpha` was estimated: a key of `RELIABILITIES`, or a subclass's own
    r_ceiling: float


def _alpha(variances: np.ndarray, total: np.ndarray) -> float:
    """Return Cronbach's alpha from each participant's variance, and from the sum of their RDMs."""
    n_items = len(variances)
    variance_of_sum = total.var()
    if not variance_of_sum > 0:
        return math.nan
    return float(n_items / (n_items - 1) * (1 - variances.sum() / variance_of_sum))


def _cronbach_reliability(people: RDMs, seed: int) -> float:
    total = np.zeros(pair_count(len(people.stimuli)))
    measured = np.zeros(len(total), bool)
    variances = []
    for block in people.blocks():
        present = ~np.isnan(block.values)
        total[block.pairs] += np.nansum(block.values, axis=0)
        measured[block.pairs] |= present.any(0)
        if present.any():
            variances.append(block.values[present.any(1)][:, present.any(0)].var(1))
    return _alpha(np.concatenate(variances), total[measured])


def _within_pair_reliability(people: RDMs, seed: int) -> float:
    """The group RDM's noise is the variance between raters of a pair, over how many rated it."""
    pooled = pool_pairs(people.measured_pairs(), len(people.stimuli))
    measured = pooled.counts > 0
    variance = pooled.means[measured].var()
    noise = pooled.within_variance * np.mean(1 / pooled.counts[measured])
    return float(1 - noise / variance) if variance > 0 else math.nan


def _split_half_reliability(people: RDMs, seed: int) -> float:
    ratings = _as_scale(people).without_offsets()
    n_offsets = ratings.n_answering - 1 if ratings.is_uneven else 0
    return _from_halves(ratings, n_offsets, seed)


def _split_ratings_reliability(people: RDMs, seed: int) -> float:
    """Where raters are unknown, each rating counts as another rater's."""
    ratings = _as_scale(people).listed
    each_alone = AnswerList(np.arange(len(ratings)), ratings.item, ratings.value, (len(ratings), ratings.shape[1]))
    return _from_halves(each_alone, 0, seed)


def _as_scale(people: RDMs) -> ScaleRDMs:
    return people if isinstance(people, ScaleRDMs) else ScaleRDMs(people.answers, people.stimuli, people.labels)


def _split_correlation(ratings: AnswerList, order: np.ndarray) -> float:
    """Correlate the RDMs of two halves' mean ratings, after putting the raters in this `order`."""
    n_raters, n_stimuli = ratings.shape
    place = np.empty(n_raters, int)
    place[order] = np.arange(n_raters)
    # Each stimulus's raters are dealt out in turn, so that both halves have it wherever two people rated it.
    dealt = np.argsort(ratings.item * n_raters + place[ratings.rater])
    stimulus = ratings.item[dealt]
    counts = ratings.counts()
    half = (np.arange(len(dealt)) - (counts.cumsum() - counts)[stimulus]) % 2
    totals = np.bincount(half * n_stimuli + stimulus, ratings.value[dealt], 2 * n_stimuli).reshape(2, n_stimuli)
    sizes = np.array([counts - counts // 2, counts // 2])
    in_both = counts > 1
    halves = absolute_differences(totals[:, in_both] / sizes[:, in_both])  # 2 × pairs
    if halves.shape[1] < MIN_PAIRS:
        return math.nan
    means = halves.mean(1)
    halves -= means[:, None]
    variances = np.array([row @ row for row in halves]) / halves.shape[1]
    if (variances <= FLAT**2 * (variances + means**2)).any():
        return math.nan
    return float(halves[0] @ halves[1] / halves.shape[1] / np.sqrt(variances.prod()))


def _from_halves(ratings: AnswerList, n_offsets: int, seed: int) -> float:
    """Step the correlation between split halves up by Spearman-Brown. `n_offsets` were fitted to the ratings."""
    n_raters, n_stimuli = ratings.shape
    rng = generator(seed, "halves")
    n_splits = int(np.clip(SPLIT_VALUES // pair_count(n_stimuli), MIN_SPLITS, MAX_SPLITS))
    correlations = [_split_correlation(ratings, rng.permutation(n_raters)) for _ in range(n_splits)]
    r = float(mean_of_present(np.array(correlations)))
    raters = ratings.counts()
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
    SPLIT_RATINGS: _split_ratings_reliability,
}


def reliability_of(people: RDMs, seed: int = 0) -> tuple[float, str]:
    """Return the reliability of one set's group RDM, or NaN, and the name of the method that suits its design."""
    method = people.reliability_method
    own = people.own_reliability(seed)
    if own is not None:
        return own, method
    min_participants = 1 if method == SPLIT_RATINGS else 2
    if not _has_enough(people, min_participants):
        return math.nan, CRONBACH
    return RELIABILITIES[method](people, seed), method


def _has_enough(people: RDMs, min_participants: int) -> bool:
    """Say whether so many participants have a pair, and whether all together have enough for a correlation."""
    n_participants = 0
    measured = np.zeros(pair_count(len(people.stimuli)), bool)
    for block in people.blocks():
        present = ~np.isnan(block.values)
        n_participants += int(present.any(1).sum())
        measured[block.pairs] |= present.any(0)
        if n_participants >= min_participants and np.count_nonzero(measured) >= MIN_PAIRS:
            return True
    return False


def agreement_with_others(people: RDMs, metric: str = "pearson") -> np.ndarray:
    """Compare each participant with the mean of the others' scores in the metric, such as z-scores or ranks.

    Parameters
    ----------
    people : RDMs
    metric : str

    Returns
    -------
    (n_participants,) array
    """
    return _agreement(people, _summed_scores(people, metric), metric, with_own=False)


def _summed_scores(people: RDMs, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the sum of everyone's scores on each pair, and how many have one."""
    total = np.zeros(pair_count(len(people.stimuli)))
    count = np.zeros(len(total), int)
    for block in people.blocks():
        scores = scores_of(block.values, metric, ends=ends_of(block, len(people.stimuli)))
        present = ~np.isnan(scores)
        total[block.pairs] += scores.sum(0, where=present)
        count[block.pairs] += present.sum(0)
    return total, count


def _agreement(people: RDMs, summed: tuple[np.ndarray, np.ndarray], metric: str, *, with_own: bool) -> np.ndarray:
    """Compare each participant with the mean of the `summed` scores, with or without their own."""
    parts = [np.empty(0)]
    for block in people.blocks():
        ends = ends_of(block, len(people.stimuli))
        scores = scores_of(block.values, metric, ends=ends)
        total, count = (of_pairs[block.pairs] for of_pairs in summed)
        if with_own:
            everyone = total / np.where(count, count, np.nan)
            parts.append(similarities(scores, everyone[None].round(TIE_DECIMALS), metric, ends=ends)[:, 0])
        else:
            others = (total - scores) / np.where(count > 1, count - 1, np.nan)  # NaN where the participant has none
            # Rounding errors would break the ties between mean ranks.
            parts.append(matched_similarities(scores, others.round(TIE_DECIMALS), metric, ends=ends))
    return np.concatenate(parts)


def individual_bounds(sets: Sets, metric: str = "pearson") -> tuple[float, float]:
    """Return the lower and the upper ceiling of Nili et al. (2014) in a metric, averaged over the sets."""
    bounds = []
    for people in as_sets(sets):
        if _has_enough(people, 2):
            summed = _summed_scores(people, metric)
            each = [_agreement(people, summed, metric, with_own=with_own) for with_own in (False, True)]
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
    if people.reliability_method not in RELIABILITIES:  # a group RDM of its own, which is no mean over raters
        return max(2, math.ceil(len(people) * target * (1 - reliability) / (reliability * (1 - target)) - 1e-9))
    counts = people.raters_per_item()  # the raters of each pair, or of each stimulus on a scale
    # Spearman-Brown counts the raters of a pair, and those grow slower than participants who each see only some.
    raters_now = 1 / np.mean(1 / counts[counts > 0])
    raters_needed = raters_now * target * (1 - reliability) / (reliability * (1 - target))
    # Raters who fall on the pairs at random, and not evenly, waste about one rater a pair.
    fraction = counts.mean() % 1
    even_variance = fraction * (1 - fraction)
    raters_needed += np.clip((counts.var() - even_variance) / (counts.mean() - even_variance), 0, 1)
    raters_per_participant = counts.mean() / len(people)
    return max(2, math.ceil(raters_needed / raters_per_participant - 1e-9))
