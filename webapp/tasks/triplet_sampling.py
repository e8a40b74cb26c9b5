"""Deal the triplets of a set to its places, so that stimuli and pairs are shown evenly and no triplet is wasted.

The stimuli stand in a circle, in a random order. A shape is two steps (a, b), and its round is the triplets
(i, i + a, i + b) for every i. A round shows each stimulus once in each position, and once each pair that lies a, b
or b - a steps apart. So taking next the shape whose steps were used least covers the pairs evenly.
"""

from functools import lru_cache
from random import Random
from threading import Lock

import numpy as np

from analysis.behavior.triplets.choices import OFFERED_PAIRS

MAX_SHAPES = 40_000  # a larger set draws from a sample of its shapes, which still holds over a million triplets


class _Rounds:
    """One cycle through a set's triplets. Rounds are put in order when they are first needed."""

    def __init__(self, n_stimuli: int, rule: str, seed: str) -> None:
        rng = Random(seed)
        self.seed = seed
        self.lock = Lock()
        self.circle = np.array(rng.sample(range(n_stimuli), n_stimuli))
        self.shapes = _shapes(n_stimuli, rule, rng)  # (n_shapes, 3): steps from the first stimulus
        steps = np.column_stack([self.shapes[:, other] - self.shapes[:, one] for one, other in OFFERED_PAIRS[rule]])
        self.spans = np.minimum(steps, n_stimuli - steps)  # (n_shapes, n_offered): the short way round
        # A shape that has one span twice shows the same pairs twice, and so comes late.
        self.cost = (np.diff(np.sort(self.spans), axis=1) == 0).sum(1).astype(float)
        self.order: list[int] = []

    def __len__(self) -> int:
        return len(self.shapes) * len(self.circle)

    def triplets(self, indices: np.ndarray) -> np.ndarray:
        """Return (n_indices, 3): the triplets at these points of the cycle."""
        n_stimuli = len(self.circle)
        rounds, turns = np.divmod(indices, n_stimuli)
        triplets = np.empty((len(indices), 3), int)
        for number in np.unique(rounds).tolist():
            starts = np.array(Random(f"{self.seed}/{number}").sample(range(n_stimuli), n_stimuli))
            inside = rounds == number
            triplets[inside] = self.circle[(starts[turns[inside], None] + self._shape(number)) % n_stimuli]
        return triplets

    def _shape(self, number: int) -> np.ndarray:
        with self.lock:
            while len(self.order) <= number:
                taken = int(self.cost.argmin())
                self.order.append(taken)
                for span in self.spans[taken]:
                    is_across = 2 * span == len(self.circle)  # then a round meets each of those pairs from both ends
                    self.cost += (self.spans == span).sum(1) * (2 if is_across else 1)
                self.cost[taken] = np.inf
        return self.shapes[self.order[number]]


def _shapes(n_stimuli: int, rule: str, rng: Random) -> np.ndarray:
    """Return (n_shapes, 3), in a random order: the rows (0, a, b) of shapes that share no triplet."""
    codes = np.array(rng.sample(range(n_stimuli**2), min(n_stimuli**2, MAX_SHAPES)))
    a, b = np.divmod(codes, n_stimuli)
    distinct = (a > 0) & (b > a)
    if rule == "odd":
        # No stimulus is the first, so a shape can be read from each of its corners. The least reading stands for it.
        # The triangle with three equal sides has none, and is left out, since its round would repeat itself.
        gaps = [a, b - a, n_stimuli - b]
        readings = [gaps[corner] * n_stimuli + gaps[(corner + 1) % 3] for corner in range(3)]
        distinct &= (readings[0] < readings[1]) & (readings[0] < readings[2])
    return np.column_stack([np.zeros_like(a), a, b])[distinct]


_rounds = lru_cache(maxsize=256)(_Rounds)


def triplet_sample(n_stimuli: int, rule: str, *, count: int, n_shared: int, slot: int, seed: str) -> np.ndarray:
    """Return the triplets of one place: those that all places share, and then a stretch of the others.

    Parameters
    ----------
    n_stimuli : int
        The size of the set, at least 4.
    rule : {"odd", "match"}
    count : int
        How many triplets the place has. A set that has fewer gives each of them once.
    n_shared : int
        How many of them are the same for every place.
    slot : int
        The place's number within its set, from 0.
    seed : str
        The same for all places of a set.

    Returns
    -------
    ndarray of int, shape (n_triplets, 3)
        Indices into the set. With the rule `match`, the sample is in the first column.
    """
    rounds = _rounds(n_stimuli, rule, seed)
    if count >= len(rounds):
        return rounds.triplets(np.arange(len(rounds)))
    n_own = count - n_shared
    own = n_shared + np.arange(slot * n_own, (slot + 1) * n_own) % (len(rounds) - n_shared)
    return rounds.triplets(np.concatenate([np.arange(n_shared), own]))
