"""Forecast the reliability of each RDM that a task will give, and the quota that its `target_reliability` needs."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial

from analysis.behavior.conditions import source_name
from analysis.behavior.forecast import (
    TYPICAL_AGREEMENT,
    Coverage,
    pairs_reliability,
    scale_reliability,
    triplet_reliability,
    with_showings,
)
from analysis.behavior.rating import question_source
from analysis.rdm import pair_count
from webapp.tasks import Task
from webapp.tasks.arrangement import Arrangement
from webapp.tasks.pairwise import Pairwise
from webapp.tasks.rating import Rating
from webapp.tasks.triplet import Triplet

MAX_PER_SET = 10_000  # as `participants_per_set`
AGREEMENT_STEPS = 1000  # an agreement is found to the nearest of these
DEALT_SCATTER = 0.5  # samples of stimuli bring pairs together more evenly than chance does, by about half

# Takes the agreement between two raters, the size of a set and its workers. Returns its reliability, or NaN.
SetModel = Callable[[float, int, int], float]


@dataclass(frozen=True)
class Forecast:
    """What one source of a task will give.

    Attributes
    ----------
    source : str
        Its name in the results.
    agreement : float
        The correlation between two raters that the forecast rests on.
    reliability : float
        The mean over its sets, with all places filled. NaN if no set can give a noise ceiling.
    needed_per_set : int or None
        The least `participants_per_set` that reaches `target_reliability`. None if no allowed number does.
    sets_without_ceiling : int
    is_by_pairs : bool
        Whether its ceiling needs workers to share pairs, and not just stimuli.
    """

    source: str
    agreement: float
    reliability: float
    needed_per_set: int | None
    sets_without_ceiling: int
    is_by_pairs: bool


def _among_sample(task: Task, set_size: int, workers: int) -> Coverage:
    """Return the coverage of the pairs where a worker measures all of those among their stimuli."""
    shown = task.sample_size(set_size)
    n_pairs = pair_count(set_size)
    # No two workers share a stimulus until each stimulus has been dealt once.
    scatter = DEALT_SCATTER if workers * shown > set_size else 0
    return Coverage(workers, n_pairs, pair_count(shown) / max(n_pairs, 1), scatter)


def _arrangement_model(task: Arrangement, clip_seconds: float) -> SetModel:
    assured_share = cache(partial(task.assured_share, clip_seconds=clip_seconds))

    def model(agreement: float, set_size: int, workers: int) -> float:
        coverage = _among_sample(task, set_size, workers)
        if assured_share(set_size) < 1:  # which pairs a worker lacks is a matter of chance
            coverage = Coverage(workers, coverage.n_items, coverage.share * assured_share(set_size), scatter=1)
        return pairs_reliability(agreement, coverage)

    return model


def _pairwise(task: Pairwise, agreement: float, set_size: int, workers: int) -> float:
    if not task.pairs_per_participant:
        return pairs_reliability(agreement, _among_sample(task, set_size, workers))
    n_pairs = pair_count(set_size)
    return pairs_reliability(agreement, Coverage(workers, n_pairs, min(1, task.pairs_per_participant / n_pairs)))


def _showings(task: Rating, set_size: int) -> float:
    return 1 + min(1, task.repeated_stimuli / task.sample_size(set_size))


def _scale(task: Rating, agreement: float, set_size: int, workers: int) -> float:
    coverage = Coverage(workers, set_size, task.sample_size(set_size) / set_size)
    return scale_reliability(with_showings(agreement, _showings(task, set_size)), coverage)


def _choice(task: Rating, agreement: float, set_size: int, workers: int) -> float:
    # A pair takes two choices, so raters agree on the pairs as the square of their agreement on the choices.
    of_pairs = with_showings(math.sqrt(agreement), _showings(task, set_size)) ** 2
    return pairs_reliability(of_pairs, _among_sample(task, set_size, workers))


def _triplet(task: Triplet, has_categories: bool, agreement: float, set_size: int, workers: int) -> float:
    # The repeated triplets tell the embedding little after their first worker.
    n_trials = workers * (task.trials_per_participant - task.n_repeated) + task.n_repeated
    return triplet_reliability(
        agreement,
        n_stimuli=set_size,
        n_raters=workers,
        n_trials=n_trials,
        rule=task.rule,
        has_categories=has_categories,
    )


def _models(task: Task, name: str, clip_seconds: float, has_categories: bool) -> dict[str, SetModel]:
    """Return the model of each source of a task. A kind that gives no RDM, or that has no model, has none."""
    prefixes = [source_name(name, condition) for condition in task.condition_names]
    match task:
        case Arrangement():
            return dict.fromkeys(prefixes, _arrangement_model(task, clip_seconds))
        case Pairwise():
            return dict.fromkeys(prefixes, partial(_pairwise, task))
        case Triplet():
            return dict.fromkeys(prefixes, partial(_triplet, task, has_categories))
        case Rating():
            scale, choice = partial(_scale, task), partial(_choice, task)
            return {
                question_source(prefix, question.name): scale if question.scale else choice
                for prefix in prefixes
                for question in task.questions
            }
    return {}


def source_names(task: Task, name: str) -> list[str]:
    """Return the names of the sources that are forecast for a `task` with this `name`."""
    return list(_models(task, name, clip_seconds=0, has_categories=False))


def _scale_sources(task: Task, name: str) -> set[str]:
    scales = [question.name for question in task.questions if question.scale] if isinstance(task, Rating) else []
    prefixes = [source_name(name, condition) for condition in task.condition_names]
    return {question_source(prefix, question) for prefix in prefixes for question in scales}


def _over_sets(model: SetModel, agreement: float, sets: Mapping[tuple[int, int], int]) -> tuple[float, int]:
    """Return the mean reliability, and how many sets have none. `sets` counts those of each size and workers."""
    total = 0.0
    n_known = 0
    for (set_size, workers), count in sets.items():
        reliability = model(agreement, set_size, workers)
        if not math.isnan(reliability):
            total += count * reliability
            n_known += count
    return total / n_known if n_known else math.nan, sum(sets.values()) - n_known


def forecast_task(
    task: Task,
    set_sizes: Sequence[int],
    *,
    name: str = "task",
    clip_seconds: float = 0,
    has_categories: bool = False,
    agreements: Mapping[str, float] | None = None,
) -> list[Forecast]:
    """Forecast each RDM of a task. It reads no file and no database, and is quick enough to follow a form.

    Parameters
    ----------
    task : Task
    set_sizes : sequence of int, shape (n_sets,)
        The number of stimuli in each set.
    name : str
        The task's, with which its sources' names begin.
    clip_seconds : float
        The mean length of a clip, or 0 for pictures.
    has_categories : bool
        Whether the study lists `attributes`. Stimuli that fall into categories need fewer triplets.
    agreements : mapping of str to float, optional
        By source, as from `implied_agreements`. The others take the task's `agreement`, or else a typical one.

    Returns
    -------
    list of Forecast
        One for each condition and question.
    """
    sizes = Counter(set_sizes)

    def with_quota(model: SetModel, agreement: float, workers: int) -> tuple[float, int]:
        return _over_sets(model, agreement, {(size, workers): count for size, count in sizes.items()})

    @cache  # many sources share their model and their agreement
    def outlook(model: SetModel, agreement: float) -> tuple[float, int | None, int]:
        def is_enough(workers: int) -> bool:
            return with_quota(model, agreement, workers)[0] >= task.target_reliability

        reliability, n_without = with_quota(model, agreement, task.participants_per_set)
        needed = bisect_left(range(MAX_PER_SET + 1), True, lo=2, key=is_enough)
        return reliability, needed if needed <= MAX_PER_SET else None, n_without

    scales = _scale_sources(task, name)
    forecasts = []
    for source, model in _models(task, name, clip_seconds, has_categories).items():
        agreement = (agreements or {}).get(source, task.agreement or TYPICAL_AGREEMENT)
        forecasts.append(Forecast(source, agreement, *outlook(model, agreement), is_by_pairs=source not in scales))
    return forecasts


@dataclass(frozen=True)
class MeasuredSet:
    """The reliability that one set of one source had in a pilot."""

    source: str
    n_stimuli: int
    workers: int
    reliability: float


def implied_agreements(
    task: Task,
    measured: Sequence[MeasuredSet],
    *,
    name: str = "task",
    clip_seconds: float = 0,
    has_categories: bool = False,
) -> dict[str, float]:
    """Find the agreement between two raters for which the forecast of a pilot is what it measured.

    Parameters
    ----------
    task : Task
        As the pilot ran it.
    measured : sequence of MeasuredSet
    name, clip_seconds, has_categories
        As for `forecast_task`.

    Returns
    -------
    dict of str to float
        By source, for those that had a noise ceiling.
    """
    agreements = {}
    for source, model in _models(task, name, clip_seconds, has_categories).items():
        usable = [
            one
            for one in measured
            if one.source == source
            and not math.isnan(one.reliability)
            and not math.isnan(model(TYPICAL_AGREEMENT, one.n_stimuli, one.workers))
        ]
        if usable:
            agreements[source] = _implied_agreement(model, usable)
    return agreements


def _implied_agreement(model: SetModel, measured: Sequence[MeasuredSet]) -> float:
    sets = Counter((one.n_stimuli, one.workers) for one in measured)
    observed = sum(one.reliability for one in measured) / len(measured)

    def reliability_at(step: int) -> float:
        return _over_sets(model, step / AGREEMENT_STEPS, sets)[0]

    step = bisect_left(range(AGREEMENT_STEPS), observed, lo=1, hi=AGREEMENT_STEPS - 1, key=reliability_at)
    return step / AGREEMENT_STEPS
