"""The share of triplet choices that an RDM predicts, and the share that anything could."""

import numpy as np
import pandas as pd

from analysis.behavior.triplets.choices import Choices
from analysis.rdm import pair_index

MIN_PEOPLE_FOR_CEILING = 5  # the majority of fewer is mostly chance, and the two bounds then lie far apart
TIE = 1e-9  # of a value's size


def model_credit(choices: Choices, rdm: np.ndarray, stimuli: list[str]) -> np.ndarray:
    """Say in which trials the choice kept the pair that a model calls closest.

    Parameters
    ----------
    choices : Choices
    rdm : (n_pairs,) array
        The model's, condensed.
    stimuli : list of str
        The model's, in the order of its RDM.

    Returns
    -------
    (n_trials,) array
        1 or 0, a share where the model ties, and NaN where it lacks one of the trial's pairs.
    """
    layout = choices.layout
    first, second = pd.Index(stimuli).get_indexer(pd.Index(choices.stimuli))[layout.pairs.T]
    known = (first >= 0) & (second >= 0)
    distances = np.full(len(layout.pairs), np.nan)
    distances[known] = rdm[pair_index(first[known], second[known], len(stimuli))]
    return _share_of_highest(-distances[layout.offered])[layout.triplet_of_trial, choices.kept]


def ceiling_credit(choices: Choices) -> tuple[np.ndarray, np.ndarray]:
    """Say in which trials the choice followed the majority. No RDM predicts a triplet better than its majority does.

    Parameters
    ----------
    choices : Choices

    Returns
    -------
    lower, upper : (n_trials,) arrays
        As for `model_credit`, with NaN for a triplet that too few people answered. The lower bound goes by the
        majority of the other participants, which is noisy. The upper counts the participant too, which flatters.
    """
    triplet = choices.layout.triplet_of_trial
    n_triplets, n_offered = choices.layout.offered.shape
    # A visit is all of one person's trials of one triplet.
    visit, codes = pd.factorize(triplet * len(choices.participants) + choices.person)
    n_people = np.bincount(codes // len(choices.participants), minlength=n_triplets)

    def votes(group: np.ndarray, n_groups: int) -> np.ndarray:
        """Return trials × offered pairs: how often each was kept in the trials of the same group."""
        counts = np.bincount(group * n_offered + choices.kept, minlength=n_groups * n_offered)
        return counts.reshape(n_groups, n_offered)[group].astype(float)

    of_all = votes(triplet, n_triplets)
    of_all[n_people[triplet] < MIN_PEOPLE_FOR_CEILING] = np.nan
    of_others = of_all - votes(visit, len(codes))
    made = (np.arange(len(choices)), choices.kept)
    return _share_of_highest(of_others)[made], _share_of_highest(of_all)[made]


def _share_of_highest(scores: np.ndarray) -> np.ndarray:
    """Share 1 among the highest of each row. A row with a NaN is all NaN."""
    highest = scores.max(1, keepdims=True)
    is_highest = scores >= highest - TIE * abs(highest)
    return is_highest / np.where(np.isnan(highest), np.nan, is_highest.sum(1, keepdims=True))
