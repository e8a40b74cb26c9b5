"""Split stimuli into folds, so that a choice made on some can be scored on the others."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.compute.seeds import generator

HELD_OUT_FOLDS = 12  # in all, over repeated splits
STIMULI_PER_FOLD = 10
MAX_FOLDS = 4


def split_stimuli(sets: Sequence[Sequence[str]], n_folds: int, seed: int, repeat: int = 0) -> pd.Series:
    """Return each stimulus's fold. Each set is dealt out evenly, and a stimulus of several sets has one fold.

    Parameters
    ----------
    sets : sequence of sequences of str
        The stimuli of each set.
    n_folds, seed : int
    repeat : int
        Each number gives another split.

    Returns
    -------
    Series of int
        By stimulus.
    """
    rng = generator(seed, "folds", repeat)
    shuffled = [stimulus for stimuli in sets for stimulus in rng.permutation(sorted(stimuli)).tolist()]
    dealt = list(dict.fromkeys(shuffled))  # each stimulus once
    return pd.Series(np.arange(len(dealt)) % n_folds, dealt)


def held_out_stimuli(sets: Sequence[Sequence[str]], seed: int) -> pd.DataFrame:
    """Return `HELD_OUT_FOLDS` × stimuli, true where a fold holds a stimulus out."""
    n_folds = int(np.clip(max(map(len, sets), default=0) // STIMULI_PER_FOLD, 2, MAX_FOLDS))
    splits = [split_stimuli(sets, n_folds, seed, repeat) for repeat in range(HELD_OUT_FOLDS // n_folds)]
    return pd.DataFrame([split == fold for split in splits for fold in range(n_folds)])
