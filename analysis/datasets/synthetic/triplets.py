"""Triplet choices with a planted truth."""

import numpy as np
import pandas as pd

from analysis.behavior.triplets.choices import OFFERED_PAIRS, SHOWN


def random_triplets(n_stimuli: int, n_trials: int, rng: np.random.Generator) -> np.ndarray:
    """Return (`n_trials`, 3): indices of three different stimuli out of `n_stimuli`, drawn with `rng`."""
    first = rng.integers(n_stimuli, size=n_trials)
    step = rng.integers(1, n_stimuli, n_trials)
    other_step = rng.integers(1, n_stimuli - 1, n_trials)
    other_step += other_step >= step
    return np.column_stack([first, first + step, first + other_step]) % n_stimuli


def simulated_choices(space: pd.DataFrame, triplets: np.ndarray, rule: str, rng: np.random.Generator) -> pd.DataFrame:
    """Choose as the embedding's model says: keep a pair with the probability softmax(-distance).

    Parameters
    ----------
    space : DataFrame of shape (n_stimuli, n_dimensions)
        Indexed by stimulus.
    triplets : (n_trials, 3) array of int
        Rows of `space`.
    rule : {"odd", "match"}
    rng : Generator

    Returns
    -------
    DataFrame of shape (n_trials, 4)
        Has `first, second, third, choice`.
    """
    points = space.to_numpy(np.float32)
    pairs = np.array(OFFERED_PAIRS[rule])
    gaps = (points[triplets[:, one]] - points[triplets[:, other]] for one, other in pairs)
    distances = np.column_stack([np.linalg.norm(gap, axis=1) for gap in gaps])
    kept = pairs[(distances - rng.gumbel(size=distances.shape)).argmin(1)]  # trials × 2 positions
    chosen = 3 - kept.sum(1) if rule == "odd" else kept[:, 1]
    shown = space.index.to_numpy()[triplets]
    return pd.DataFrame(shown, columns=list(SHOWN)).assign(choice=shown[np.arange(len(shown)), chosen])
