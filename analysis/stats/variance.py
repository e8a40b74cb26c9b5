"""Variance partitioning: what each predictor explains alone, and what it shares with the others."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

from analysis.errors import UserError
from analysis.rdm import RDMs, Sets, mean_of_present
from analysis.stats.cells import overlaps
from analysis.stats.correlation import standardize
from analysis.stats.drawn_sums import shuffled
from analysis.stats.fit import DrawSettings
from analysis.stats.resampling import shuffles
from analysis.stats.sums import ScoredLayers

MAX_PREDICTORS = 8
COLLINEAR = 1e-9  # the smallest eigenvalue of the predictors' correlations
TOTAL = "total"


def check_predictor_names(names: list[str]) -> None:
    """Refuse too few or too many predictors, and names that could be taken for a component's."""
    if not 1 <= len(names) <= MAX_PREDICTORS:
        raise UserError(f"give 1 to {MAX_PREDICTORS} predictors. A list of several RDMs counts as one")
    if any("&" in name or name in {TOTAL, ""} for name in names):
        raise UserError(f"a predictor's name cannot hold & or be '{TOTAL}', which name the components. Rename it")


@dataclass
class Partition:
    """The table that `partition_variance` returns, and the shuffles that test its total."""

    table: pd.DataFrame
    shuffles: np.ndarray  # (1 + shuffles): the total R², first as observed and then with the target's stimuli shuffled


@dataclass
class _SetOutcome:
    adjusted_r2: np.ndarray  # of each subset of the predictors
    shuffles: np.ndarray


def partition_variance(target: Sets, predictors: Mapping[str, Sets]) -> pd.DataFrame:
    """Split the adjusted R² of a group's RDM into unique and shared parts, set by set, and average them.

    Parameters
    ----------
    target : RDMs, or a list with one for each set of stimuli
        The participants.
    predictors : mapping of name to RDMs, or to a list with one for each set
        A predictor that holds several RDMs is their mean.

    Returns
    -------
    DataFrame
        `component, adjusted_r2, share`, with `together` (the adjusted R² of the component's predictors without the
        others), the number of `sets`, and a `reason` for any set that was left out. Negative parts are kept.
    """
    return partition_cells(list(overlaps(target, *predictors.values())), list(predictors), DrawSettings(0, 0)).table


def partition_cells(cells: Sequence[list[RDMs]], names: list[str], settings: DrawSettings) -> Partition:
    """Partition the variance of sets that have been lined up, and shuffle the total.

    Parameters
    ----------
    cells : sequence of list of RDMs
        For each set, the target and then the predictors, over the same stimuli.
    names : list of str
        Of the predictors.
    settings : DrawSettings

    Returns
    -------
    Partition
    """
    check_predictor_names(names)
    subsets = [subset for size in range(len(names)) for subset in combinations(range(len(names)), size + 1)]
    outcomes = [_explain_set(cell, names, subsets, settings) for cell in cells]
    usable = [outcome for outcome in outcomes if not isinstance(outcome, str)]
    together = np.full(len(subsets), np.nan)
    null = np.full(1 + settings.permutations, np.nan)
    if usable:
        together = np.mean([outcome.adjusted_r2 for outcome in usable], axis=0)
        null = mean_of_present(np.array([outcome.shuffles for outcome in usable]))
    # A subset explains every part that any of its predictors has a share in.
    covers = np.array([[bool(set(subset) & set(part)) for part in subsets] for subset in subsets], float)
    parts = np.append(np.linalg.inv(covers) @ together, together[-1])
    reason = _reason(outcomes, total=parts[-1])
    columns = {
        "component": ["&".join(names[index] for index in subset) for subset in subsets] + [TOTAL],
        "adjusted_r2": parts,
        "share": parts / (parts[-1] if parts[-1] > 0 else np.nan),
        "together": np.append(together, together[-1]),
    }
    return Partition(pd.DataFrame(columns).assign(sets=len(usable), reason=reason), null)


def _reason(outcomes: Sequence[_SetOutcome | str], total: float) -> str:
    """Say why sets were left out or there are no shares. Where all is well, that is nothing."""
    if not outcomes:
        return "the target and the predictors share under three stimuli"
    reasons = []
    for text, count in Counter(outcome for outcome in outcomes if isinstance(outcome, str)).items():
        reasons.append(f"{text} in {count} of {len(outcomes)} sets" if len(outcomes) > 1 else text)
    if total <= 0:
        reasons.append("the predictors explain nothing, so there are no shares")
    return "; ".join(reasons)


def _explain_set(
    cell: list[RDMs], names: list[str], subsets: list[tuple[int, ...]], settings: DrawSettings
) -> _SetOutcome | str:
    """Return what each subset of the predictors explains in one set, or why there is no answer."""
    people, *predictors = cell
    means = RDMs(np.vstack([rdms.mean().values for rdms in predictors]), people.stimuli, range(len(predictors)))
    corrected, widening = people.correct_models(means)
    values = np.vstack([people.mean().values, corrected.values])  # (1 + predictors) × pairs
    shared = ~np.isnan(values).any(0)
    n_pairs = int(shared.sum())
    if n_pairs < len(names) + 2:
        return f"there are too few shared pairs for {len(names)} predictors"
    scores = standardize(values[:, shared])
    for name, row in zip(["the target", *names], scores, strict=True):
        if np.isnan(row[0]):
            return f"{name} is constant"
    correlations = scores @ scores.T / n_pairs
    with_target = correlations[0, 1:]  # predictors
    among = correlations[1:, 1:]  # predictors × predictors
    strengths, mixtures = np.linalg.eigh(among)
    if strengths[0] < COLLINEAR:
        involved = [name for name, weight in zip(names, mixtures[:, 0], strict=True) if abs(weight) > 1e-4]
        return f"the predictors {' and '.join(involved)} are collinear"
    explained = np.empty(len(subsets))  # each subset's R²
    for index, subset in enumerate(subsets):
        r = with_target[list(subset)]
        explained[index] = r @ np.linalg.solve(among[np.ix_(subset, subset)], r)
    adjusted_r2 = 1 - (1 - explained) * (n_pairs - 1) / (n_pairs - 1 - np.array([len(subset) for subset in subsets]))

    orders = shuffles(people.stimuli, settings.permutations, settings.seed)
    layers = ScoredLayers.standardized(np.where(shared, values[1:], np.nan))
    shuffled_r = shuffled(standardize(values[0]), layers, orders) * widening.max()  # shuffles × predictors
    by_chance = np.einsum("sp,ps->s", shuffled_r, np.linalg.solve(among, shuffled_r.T))
    return _SetOutcome(adjusted_r2, np.append(explained[-1], by_chance))
