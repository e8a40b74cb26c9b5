"""What a design needs in workers, minutes and money, and how much of the RDM it measures."""

import math
from dataclasses import dataclass
from decimal import Decimal
from random import Random

import numpy as np

from analysis.rdm import pair_count, pair_index
from webapp.study.designs import Design
from webapp.tasks import Task
from webapp.tasks.base import Place

HOURLY_PAY = 12  # for an estimate, until a task has a `reward`


def workers_for(task: Task, open_places: list[int]) -> int:
    """Return how many workers fill `open_places`, a count for each set. Each fills at most one place of a set."""
    return max(*open_places, math.ceil(sum(open_places) / task.sets_per_participant))


def longest_minutes(design: Design) -> float:
    """Estimate the time of a worker who gets the largest sets."""
    task = design.task
    largest = sorted(design.sets, key=lambda name: -len(design.sets[name]))[: task.sets_per_participant]
    trials = task.plan([Place(name, 0) for name in largest], design.sets, design.seed, Random(0))
    added = sum(task.follow_up_seconds(len(design.sets[name]), design.clip_seconds) for name in largest)
    return (task.total_seconds(trials, design.clip_seconds) + added) / 60


@dataclass
class Budget:
    """How many workers a design needs, and the time and pay of each."""

    workers: int
    minutes: int
    reward: Decimal

    @property
    def cost(self) -> Decimal:
        """The pay of all workers, before the recruiter's fees."""
        return self.workers * self.reward


def budget(design: Design) -> Budget:
    """Return a design's budget, from the task's `minutes` and `reward` or else from estimates."""
    task = design.task
    minutes = task.minutes or math.ceil(longest_minutes(design))
    workers = workers_for(task, [task.participants_per_set] * len(design.sets))
    return Budget(workers, minutes, task.reward or Decimal(minutes * HOURLY_PAY) / 60)


def workers_per_pair(design: Design) -> np.ndarray:
    """Return how many workers measure each pair within the sets, once all places are filled.

    Parameters
    ----------
    design : Design

    Returns
    -------
    ndarray of int, shape (n_pairs,)
        The pairs of one set after another.
    """
    task = design.task
    parts = []
    for name, members in design.sets.items():
        counts = np.zeros(pair_count(len(members)), int)
        # Without samples all places are alike, so the first stands for them all.
        for slot in range(task.participants_per_set if task.sampled else 1):
            first, second = task.pairs_of(Place(name, slot), len(members), design.seed)
            counts[pair_index(first, second, len(members))] += 1
        parts.append(counts if task.sampled else counts * task.participants_per_set)
    return np.concatenate(parts)


def assured_share(design: Design) -> float:
    """Return the share of the pairs in `workers_per_pair` that even a slow worker measures.

    Parameters
    ----------
    design : Design

    Returns
    -------
    float
        The least over its sets. It is under 1 only where an adaptive task's budget cannot cover a set.
    """
    sizes = {len(members) for members in design.sets.values()}
    return min(design.task.assured_share(size, design.clip_seconds) for size in sizes)
