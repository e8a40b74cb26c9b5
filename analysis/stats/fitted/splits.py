"""Deal stimuli into folds, and keep together those that belong together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.stats.folds import STIMULI_PER_FOLD, split_stimuli

MIN_FOLDS = 3  # one to score on, one to choose the penalty on, and one to train on
MIN_UNITS_PER_FOLD = 4
MIN_UNITS = MIN_FOLDS * MIN_UNITS_PER_FOLD
TRAIT_FOLDS = 10
RDM_FOLDS = 5  # only the pairs within a fold are scored, so more folds would score fewer


@dataclass(frozen=True)
class Split:
    """Each stimulus's fold. A unit is what the folds never divide: one stimulus, or all those of a person, say."""

    stimuli: list[str]
    fold: np.ndarray  # n_stimuli
    unit: np.ndarray  # n_stimuli, numbered from 0

    @property
    def n_folds(self) -> int:
        """The number of folds."""
        return int(self.fold.max()) + 1

    @property
    def n_units(self) -> int:
        """The number of units."""
        return int(self.unit.max()) + 1

    def members(self) -> list[np.ndarray]:
        """Return the indices of each fold's stimuli."""
        return [np.flatnonzero(self.fold == fold) for fold in range(self.n_folds)]


def split_into_folds(
    sets: Sequence[Sequence[str]], max_folds: int, seed: int, *, groups: Mapping[str, str], n_folds: int | None = None
) -> Split | None:
    """Split stimuli into folds that have nearly the same number of units from each set.

    Parameters
    ----------
    sets : sequence of sequences of str
        The stimuli of each set.
    max_folds : int
        The number of folds where stimuli are plenty.
    seed : int
    groups : mapping of str to str
        By stimulus. Those of one group share a fold, and one with no group or an empty one stands alone.
    n_folds : int, optional
        Asks for this number. It is lowered if a fold would have under `MIN_UNITS_PER_FOLD` units.

    Returns
    -------
    Split or None
        Over the sorted stimuli. None if there are under `MIN_UNITS` units.
    """
    stimuli = sorted({stimulus for members in sets for stimulus in members})
    unit_of = {name: f"group {groups[name]}" if groups.get(name) else f"stimulus {name}" for name in stimuli}
    unit, names = pd.factorize(pd.Series(list(unit_of.values()), dtype=str))
    if len(names) < MIN_UNITS:
        return None
    usual = int(np.clip(len(names) // STIMULI_PER_FOLD, MIN_FOLDS, max_folds))
    n_folds = min(n_folds or usual, len(names) // MIN_UNITS_PER_FOLD)
    units_of_sets = [list({unit_of[stimulus] for stimulus in members}) for members in sets]
    fold_of_unit = split_stimuli(units_of_sets, n_folds, seed)
    return Split(stimuli, fold_of_unit[list(unit_of.values())].to_numpy(), unit)
