"""Paired tests of whether one layer fits better than another. Both are scored on the same resamples."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtr

from analysis.errors import UserError, suggestion
from analysis.rdm import Sets, as_sets, mean_of_present
from analysis.stats.correlation import deviation
from analysis.stats.fit import Fit, Plan, fit_layers

PAIRED_COLUMNS = ["layer", "other_layer", "difference", "se", "ci_low", "ci_high", "p", "p_fwe"]


def paired_tests(
    target: Sets,
    model: Sets,
    other: Sets | None = None,
    layer: str | None = None,
    bootstraps: int = 1000,
    seed: int = 0,
    metric: str = "pearson",
) -> pd.DataFrame:
    """Test one layer of a model, by default its best, against each of its other layers, or each layer of `other`."""
    plan = Plan(0, bootstraps, seed, metric)
    first, second = fit_both(target, model, other, plan) if other is not None else [fit_layers(target, model, plan)] * 2
    if layer is not None and layer not in first.layers:
        raise UserError(f"The model has no layer '{layer}'. {suggestion(layer, first.layers)}")
    chosen = best_layer(first) if layer is None else first.layers.index(layer)
    others = [index for index in range(len(second.layers)) if other is not None or index != chosen]
    return differences(first, second, chosen, others)


def fit_both(target: Sets, model: Sets, other: Sets, plan: Plan) -> tuple[Fit, Fit]:
    """Fit two models on the stimuli that both have, so that they get the same resamples."""
    shared = set.intersection(*({s for rdms in as_sets(side) for s in rdms.stimuli} for side in (model, other)))
    cut = [rdms.over(sorted(shared & set(rdms.stimuli))) for rdms in as_sets(target)]
    return fit_layers(cut, model, plan), fit_layers(cut, other, plan)


def best_layer(fit: Fit) -> int:
    return int(np.nan_to_num(fit.r, nan=-np.inf).argmax())


def differences(first: Fit, second: Fit, layer: int, others: Sequence[int]) -> pd.DataFrame:
    """Return two-tailed tests of one layer of `first` against some of `second`.

    `p_fwe` is corrected over every pair of their layers, and so allows for having picked the best ones.
    """
    difference = first.r[layer] - second.r[others]
    spreads = [
        deviation(a[:, [layer]] - b[:, others])
        for a, b in [(first.both, second.both), (first.resamples, second.resamples)]
    ]
    se = np.maximum(*spreads)
    se[se < 1e-9] = np.nan  # the two are the same RDM
    p = 2 * stdtr(max(min(first.freedom, second.freedom), 1), -abs(difference) / se)
    p_fwe = p
    if len(first.layers) + len(second.layers) > (4 if first is second else 2):  # there is more than one pair
        peaks = _largest_deviations(first.both, second.both)
        reached = (1 + (peaks[:, None] >= -ndtri(p / 2)).sum(0)) / (1 + len(peaks))
        p_fwe = np.maximum(p, reached)
    margin = first.margin(se)
    names = [first.layers[layer]] * len(others), [second.layers[index] for index in others]
    columns = [*names, difference, se, difference - margin, difference + margin, p, p_fwe]
    return pd.DataFrame(dict(zip(PAIRED_COLUMNS, columns, strict=True)))


def _largest_deviations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return, for each resample, the most SDs by which any difference between two layers strays from its mean."""
    usable = ~(np.isnan(first).all(1) | np.isnan(second).all(1))
    first, second = (np.nan_to_num(draws[usable] - mean_of_present(draws[usable])).T for draws in (first, second))
    peaks = np.zeros(usable.sum())
    for row in first:
        gaps = abs(row - second)
        spread = np.sqrt(np.einsum("ij,ij->i", gaps, gaps) / max(len(peaks) - 1, 1))
        gaps /= np.where(spread > 1e-9, spread, np.inf)[:, None]
        peaks = np.maximum(peaks, gaps.max(0))
    return peaks
