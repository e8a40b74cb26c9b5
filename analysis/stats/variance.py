"""Variance partitioning: what each predictor explains alone, and what it shares with the others."""

from collections import Counter
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from analysis.errors import UserError
from analysis.rdm import RDMs, Sets
from analysis.stats.correlation import standardize
from analysis.stats.fit import overlaps

MOST_PREDICTORS = 8
COLLINEAR = 1e-9  # the smallest eigenvalue of the predictors' correlations
TOTAL = "total"


def check_predictor_names(names: list[str]) -> None:
    if not 1 <= len(names) <= MOST_PREDICTORS:
        raise UserError(f"give 1 to {MOST_PREDICTORS} predictors. A list of several RDMs counts as one")
    if any("&" in name or name in {TOTAL, ""} for name in names):
        raise UserError(f"a predictor's name cannot hold & or be '{TOTAL}', which name the components. Rename it")


def partition_variance(target: Sets, predictors: Mapping[str, Sets]) -> pd.DataFrame:
    """Split the adjusted R² of the target's mean RDM into unique and shared parts, set by set, and average them.

    A predictor that holds several RDMs is their mean. Returns `component, adjusted_r2, share`, with `together` (the
    adjusted R² of the component's predictors without the others), the number of `sets`, and a `reason` for any set
    that was left out. Negative parts are kept.
    """
    names = list(predictors)
    check_predictor_names(names)
    subsets = [subset for size in range(len(names)) for subset in combinations(range(len(names)), size + 1)]
    outcomes = [_adjusted_r2(cell, names, subsets) for cell in overlaps(target, *predictors.values())]
    usable = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    reasons = Counter(outcome for outcome in outcomes if isinstance(outcome, str))
    together = np.mean(usable, axis=0) if usable else np.full(len(subsets), np.nan)
    # A subset explains every part that any of its predictors has a share in.
    covers = np.array([[bool(set(subset) & set(part)) for part in subsets] for subset in subsets], float)
    parts = np.append(np.linalg.inv(covers) @ together, together[-1])
    reason = "; ".join(
        text + (f" in {count} of {len(outcomes)} sets" if len(outcomes) > 1 else "") for text, count in reasons.items()
    )
    if not outcomes:
        reason = "the target and the predictors share under three stimuli"
    elif usable and parts[-1] <= 0:
        reason = "; ".join(filter(None, [reason, "the predictors explain nothing, so there are no shares"]))
    columns = {
        "component": ["&".join(names[index] for index in subset) for subset in subsets] + [TOTAL],
        "adjusted_r2": parts,
        "share": parts / (parts[-1] if parts[-1] > 0 else np.nan),
        "together": np.append(together, together[-1]),
    }
    return pd.DataFrame(columns).assign(sets=len(usable), reason=reason)


def _adjusted_r2(cell: list[RDMs], names: list[str], subsets: list[tuple[int, ...]]) -> np.ndarray | str:
    """Return the adjusted R² of each subset of the predictors in one set, or why there is none."""
    values = np.vstack([rdms.mean().values for rdms in cell])
    values = values[:, ~np.isnan(values).any(0)]
    n = values.shape[1]
    if n < len(names) + 2:
        return f"there are too few shared pairs for {len(names)} predictors"
    scores = standardize(values)
    for name, row in zip(["the target", *names], scores, strict=True):
        if np.isnan(row[0]):
            return f"{name} is constant"
    correlations = scores @ scores.T / n
    with_target, among = correlations[0, 1:], correlations[1:, 1:]
    strengths, mixtures = np.linalg.eigh(among)
    if strengths[0] < COLLINEAR:
        involved = [name for name, weight in zip(names, mixtures[:, 0], strict=True) if abs(weight) > 1e-4]
        return f"the predictors {' and '.join(involved)} are collinear"
    explained = np.array(
        [with_target[s] @ np.linalg.solve(among[np.ix_(s, s)], with_target[s]) for s in map(list, subsets)]
    )
    return 1 - (1 - explained) * (n - 1) / (n - 1 - np.array([len(subset) for subset in subsets]))
