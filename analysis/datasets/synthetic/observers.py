"""Simulated observers, who see the stimuli in a planted space plus noise of their own."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform

from analysis.compute.seeds import generator
from analysis.io.stimuli import Stimuli
from analysis.io.tables import column_key
from analysis.stats.mds import mds

FALL_OFF = 0.65  # each attribute matters this much less than the one before it
IDENTITY_DIMENSIONS = 4
LAPSE_RATE = 0.08


def planted_space(stimuli: Stimuli, attributes: Sequence[str], seed: int) -> np.ndarray:
    """Put the stimuli in a space of their attributes, with a few random dimensions for each face's identity.

    Parameters
    ----------
    stimuli : Stimuli
    attributes : sequence of str
        Columns of the stimulus table, in falling order of weight.
    seed : int

    Returns
    -------
    ndarray, shape (n_stimuli, n_dimensions)
    """
    identity = generator(seed, "identity").normal(size=(len(stimuli.ids), IDENTITY_DIMENSIONS))
    parts = [identity * FALL_OFF ** np.arange(IDENTITY_DIMENSIONS) * (0.15 if attributes else 1)]
    for rank, name in enumerate(attributes):
        parts.append(pd.get_dummies(stimuli.table[column_key(name)]).to_numpy(float) * FALL_OFF**rank)
    return np.hstack(parts)


class Observer:
    """One simulated participant, whom a kind of task asks for its answers.

    Parameters
    ----------
    stimuli : Stimuli
    space : ndarray, shape (n_stimuli, n_dimensions)
        From `planted_space`. Each observer weighs its dimensions a little differently, and adds noise.
    rng : Generator
    careless : bool
        Such an observer answers at random or, if `lazy`, always alike.
    """

    def __init__(self, stimuli: Stimuli, space: np.ndarray, rng: np.random.Generator, careless: bool = False) -> None:
        self.stimuli = stimuli
        self.rng = rng
        self.careless = careless
        self.lazy = careless and rng.random() < 0.5
        self.space = space * rng.uniform(0.8, 1.2, space.shape[1])
        self.spread = float(np.sqrt(2 * self.space.var(0).sum())) or 1.0  # the typical distance
        self.space += rng.normal(0, 0.25 * self.spread / np.sqrt(space.shape[1]), space.shape)

    @cached_property
    def _row(self) -> dict[str, int]:
        return {stimulus: row for row, stimulus in enumerate(self.stimuli.ids)}

    def arrange(self, shown: Sequence[str]) -> np.ndarray:
        """Return (n_shown, 2): a position inside the unit circle for each stimulus."""
        if self.careless:
            points = self.rng.normal(size=(len(shown), 2))
        else:
            points = mds(squareform(pdist(self.space[[self._row[stimulus] for stimulus in shown]])))
            points = points / (np.hypot(*points.T).max() or 1) + self.rng.normal(0, 0.05, points.shape)
        return points / np.hypot(*points.T).max() * (0.08 if self.lazy else 0.95)

    def similarity(self, left: str, right: str) -> float:
        """Judge two stimuli, from 0 for nothing alike to 1."""
        if self.careless:
            return 0.5 if self.lazy else self.rng.random()
        distance = np.linalg.norm(self.space[self._row[left]] - self.space[self._row[right]]) / self.spread
        return float(np.clip(1.1 - 0.7 * distance + self.rng.normal(0, 0.08), 0, 1))

    def choose(self, stimulus: str, question: str, options: Sequence[str]) -> int:
        """Pick the stimulus table's value where it has one, and otherwise what every observer would pick."""
        if self.lazy:
            return 0
        if self.careless or self.rng.random() < LAPSE_RATE:
            return int(self.rng.integers(len(options)))
        names = [option.casefold() for option in options]
        column = column_key(question)
        if column in self.stimuli.table:
            truth = str(self.stimuli.table.at[stimulus, column]).casefold()
            if truth in names:
                return names.index(truth)
        return int(generator(stimulus, question).integers(len(options)))
