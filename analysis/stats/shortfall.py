"""Whether a model falls short of the lower noise ceiling, and so misses something that the participants share."""

import math
from collections.abc import Sequence

import numpy as np

from analysis.rdm import RDMs, RunningMean
from analysis.stats.ceilings import agreement_with_others
from analysis.stats.claims import t_test


def shortfall(sets: Sequence[RDMs], participants: list[str], r: np.ndarray, metric: str) -> tuple[float, float]:
    """Test whether the other participants predict each participant better than a model does.

    Parameters
    ----------
    sets : sequence of RDMs
        The participants' RDMs, over the stimuli that the model has.
    participants : list of str
    r : (n_participants,) array
        Each participant's fit to the model.
    metric : str
        That of `r`.

    Returns
    -------
    shortfall, p : float
        The mean of the lower ceiling less the fit, and its one-tailed p over the participants. Both are NaN with
        under three participants.
    """
    row_of = {label: row for row, label in enumerate(participants)}
    agreement = RunningMean(len(participants))
    for people in sets:
        if len(people) > 1:
            agreement.add(agreement_with_others(people, metric), [row_of[label] for label in people.labels])
    lower = agreement.value()
    known = ~np.isnan(lower + r)
    if known.sum() < 3:
        return math.nan, math.nan
    lower = lower[known]
    gaps = lower - r[known]
    # Someone's noise enters their own ceiling, and the others' too, so it can count up to twice in the mean.
    counted_twice = gaps + lower - lower.mean()
    return float(gaps.mean()), float(t_test(np.column_stack([gaps, counted_twice])).max())
