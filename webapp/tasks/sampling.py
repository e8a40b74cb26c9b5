"""Give each place of a large set its own sample, so that all places together cover the set evenly.

A sample depends only on its slot. Whoever replaces a drop-out gets the same one, and coverage has no hole.
"""

from functools import lru_cache
from random import Random
from threading import Lock

import numpy as np


class _Dealer:
    """Deals the least-shown stimuli, and among those the ones that have met least often."""

    def __init__(self, n_stimuli: int, count: int, seed: str) -> None:
        self.count, self.rng, self.lock = count, Random(seed), Lock()
        self.shown = np.zeros(n_stimuli)
        self.met = np.zeros((n_stimuli, n_stimuli), np.uint16)
        self.hands: list[list[int]] = []

    def hand(self, slot: int) -> list[int]:
        with self.lock:
            while len(self.hands) <= slot:
                self.hands.append(self._deal())
        return self.hands[slot]

    def _deal(self) -> list[int]:
        cost = self.shown * 2**32 + [self.rng.random() for _ in self.shown]
        hand = []
        for _ in range(self.count):
            hand.append(int(cost.argmin()))
            cost += self.met[hand[-1]]
            cost[hand[-1]] = np.inf
        self.shown[hand] += 1
        self.met[np.ix_(hand, hand)] += 1
        return sorted(hand)


_dealer = lru_cache(maxsize=256)(_Dealer)


def stimulus_sample(n_stimuli: int, count: int, slot: int, seed: str) -> list[int]:
    return list(range(n_stimuli)) if count == n_stimuli else _dealer(n_stimuli, count, seed).hand(slot)


@lru_cache(maxsize=256)
def _pairs_in_rounds(n_stimuli: int, seed: str) -> np.ndarray:
    """Order all pairs as a round-robin tournament does, so that any stretch shows each stimulus about equally."""
    rng = Random(seed)
    players = np.array(rng.sample(range(n_stimuli), n_stimuli) + [-1] * (n_stimuli % 2))  # -1 sits a round out
    circle, step = len(players) - 1, np.arange(1, len(players) // 2)
    rounds = np.array(rng.sample(range(circle), circle))[:, None]
    first = np.hstack([rounds, (rounds + step) % circle])
    second = np.hstack([np.full_like(rounds, circle), (rounds - step) % circle])
    pairs = players[np.stack([first.ravel(), second.ravel()], axis=1)]
    return pairs[(pairs >= 0).all(axis=1)]


def pair_sample(n_stimuli: int, count: int, slot: int, seed: str) -> tuple[np.ndarray, np.ndarray]:
    """Slots take consecutive stretches of one cycle through all pairs."""
    pairs = _pairs_in_rounds(n_stimuli, seed).take(range(slot * count, (slot + 1) * count), axis=0, mode="wrap")
    return pairs[:, 0], pairs[:, 1]
