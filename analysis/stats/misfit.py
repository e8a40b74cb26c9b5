"""The pairs on which a group and a model disagree, with each gap shrunk by its own noise."""

import numpy as np
import pandas as pd

from analysis.rdm import RDMs, mean_of_present, stimuli_of_pairs
from analysis.stats.correlation import standardize

DEGREE = 3  # of the curve from the model to the group, since people's scales bend
MIN_PAIRS_FOR_CURVE = 28  # eight stimuli; a curve through fewer would follow the outliers
MIN_PAIRS_FOR_MISFIT = 10
MAX_GROUPS = 8  # of participants, left out in turn
PRIOR_DOF = 6  # the weight of all pairs' noise in the estimate of one pair's
MISFIT_COLUMNS = ["first", "second", "observed", "predicted", "gap", "se", "reliable_gap"]


def misfit_pairs(people: RDMs, layer: RDMs, count: int) -> pd.DataFrame:
    """List the pairs whose dissimilarity a layer gets most wrong.

    The largest raw gaps belong to the pairs with the fewest or most divided raters. So each gap is shrunk towards 0
    by the share of its variance that is noise (empirical Bayes), and the pairs are ranked by what remains.

    Parameters
    ----------
    people : RDMs of shape (n_participants, n_pairs)
    layer : RDMs of shape (1, n_pairs)
        Over the same stimuli.
    count : int
        The most pairs to list.

    Returns
    -------
    DataFrame
        The `MISFIT_COLUMNS`, in SDs of the group RDM, with the largest `reliable_gap` first. A positive `gap` means
        that people find the pair more different than predicted. With one participant, `se` is NaN and nothing is
        shrunk. It has no rows if there are too few pairs, or if noise accounts for all the gaps.
    """
    group = people.group_rdm()
    model = people.correct_models(layer)[0].values[0]
    pairs = np.flatnonzero(~np.isnan(group) & ~np.isnan(model))
    observed, scores = standardize(np.array([group[pairs], model[pairs]]))
    if len(pairs) < MIN_PAIRS_FOR_MISFIT or np.isnan(observed + scores).any():
        return pd.DataFrame(columns=MISFIT_COLUMNS)
    terms = np.vander(scores, 1 + (DEGREE if len(pairs) >= MIN_PAIRS_FOR_CURVE else 1))  # pairs × terms
    predicted = terms @ np.linalg.lstsq(terms, observed, rcond=None)[0]
    gaps = observed - predicted

    noise = _noise_variances(people, pairs, observed)
    reliable = gaps
    if not np.isnan(noise).any():
        # Precise pairs say most about how large true gaps are.
        true_variance = np.average(gaps**2 - noise, weights=1 / (gaps.var() + noise + 1e-12) ** 2)
        reliable = gaps * true_variance / (true_variance + noise) if true_variance > 0 else np.zeros_like(gaps)
    top = np.argsort(-abs(reliable), kind="stable")[:count]
    top = top[abs(reliable[top]) > 1e-6]
    first, second = (np.array(people.stimuli)[side] for side in stimuli_of_pairs(pairs[top], len(people.stimuli)))
    columns = [first, second, observed[top], predicted[top], gaps[top], np.sqrt(noise[top]), reliable[top]]
    return pd.DataFrame(dict(zip(MISFIT_COLUMNS, columns, strict=True)))


def _noise_variances(people: RDMs, pairs: np.ndarray, observed: np.ndarray) -> np.ndarray:
    """Return the variance over participants of the standardised group RDM in these pairs, or NaN if it is unknown."""
    n_groups = min(len(people), MAX_GROUPS)
    if n_groups < 2:
        return np.full(len(pairs), np.nan)
    # A jackknife works for any group RDM, also one that is no mean of the participants' RDMs.
    group_of = np.arange(len(people)) % n_groups
    squares = np.zeros(len(pairs))
    for group in range(n_groups):
        without = people.group_rdm(rows=np.flatnonzero(group_of != group).tolist())[pairs]
        squares += (standardize(without) - observed) ** 2
    own = squares * (n_groups - 1) / n_groups  # NaN for a pair that only one group rated

    # A pair's few raters may agree by luck, so its variance is drawn towards what is usual for that many raters.
    n_raters = _raters_per_pair(people)[pairs].clip(1)
    usual = mean_of_present(own * n_raters) / n_raters
    dof = np.where(np.isnan(own), 0, np.minimum(n_raters, n_groups) - 1)
    return (dof * np.nan_to_num(own) + PRIOR_DOF * usual) / (dof + PRIOR_DOF)


def _raters_per_pair(people: RDMs) -> np.ndarray:
    n_stimuli = len(people.stimuli)
    counts = people.raters_per_item()
    if len(counts) != n_stimuli:
        return counts
    # The items are stimuli, and the error of a pair is that of both.
    first, second = np.triu_indices(n_stimuli, 1)
    return 2 / (1 / counts[first].clip(1) + 1 / counts[second].clip(1))
