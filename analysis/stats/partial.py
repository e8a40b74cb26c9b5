"""Partial correlation: RSA that holds other RDMs fixed."""

import numpy as np
import pandas as pd

from analysis.rdm import RDMs, Sets, as_sets
from analysis.stats.correlation import FEWEST_PAIRS
from analysis.stats.fit import Fit, Plan, fit_layers, overlaps
from analysis.stats.metrics import ranks

EXPLAINED = 1e-10  # with less than this share of its variance left, an RDM is a mixture of the controls


def partial_metric(metric: str) -> str:
    """Rho-a and tau-a have no usual partial form, so every rank metric takes Spearman's."""
    return "pearson" if metric == "pearson" else "spearman"


def partial_rsa(
    target: Sets,
    model: Sets,
    *controls: Sets,
    permutations: int = 1000,
    bootstraps: int = 1000,
    seed: int = 0,
    metric: str = "pearson",
) -> pd.DataFrame:
    """Return `rsa`'s table for what is left of the group's RDM and of each layer, once the controls are regressed out.

    Every RDM in each of the `controls` is held fixed. The residuals are what is shuffled and resampled.
    """
    fit = fit_partially(target, model, list(controls), Plan(permutations, bootstraps, seed, metric))
    return fit.table().drop(columns="r_individual").assign(metric=partial_metric(metric))


def fit_partially(target: Sets, model: Sets, controls: list[Sets], plan: Plan) -> Fit:
    cells = [_residuals(*cell, by_rank=plan.metric != "pearson") for cell in overlaps(target, model, *controls)]
    layers = [layers for _, layers in cells] or [as_sets(model)[0].over([])]
    return fit_layers([people for people, _ in cells], layers, Plan(plan.permutations, plan.bootstraps, plan.seed))


def _residuals(people: RDMs, model: RDMs, *controls: RDMs, by_rank: bool) -> tuple[RDMs, RDMs]:
    group = people.mean().values
    values = np.vstack([group, model.values, *(rdms.values for rdms in controls)])
    empty = np.isnan(values).all(1)
    empty[1 + len(model) :] = False  # an empty layer costs the others no pairs, but an empty control does
    shared = ~np.isnan(values[~empty]).any(0)
    left, spread = np.full((1 + len(model), len(shared)), np.nan), 1.0
    if shared.sum() >= FEWEST_PAIRS + len(values) - len(left):
        kept = ranks(values[:, shared]) if by_rank else values[:, shared]
        kept, fixed = np.split(kept - kept.mean(1, keepdims=True), [len(left)])
        fixed /= np.linalg.norm(fixed, axis=1, keepdims=True).clip(1e-300)
        rest = kept - kept @ np.linalg.pinv(fixed, rcond=1e-10) @ fixed
        left[:, shared] = np.where((rest.var(1) > EXPLAINED * kept.var(1))[:, None], rest, np.nan)
        spread = kept[0].std() / max(group[0, shared].std(), 1e-300)
    # Each participant keeps their distance from the group, so that resampling them still shows their noise.
    own = left[0] + spread * (people.values - group)
    return RDMs(own, people.stimuli, people.labels), RDMs(left[1:], model.stimuli, model.labels)
