"""A cross-validated best layer: chosen on some sets or participants, and scored on the others."""

import math

import numpy as np
import pandas as pd

from analysis.rdm import Sets, mean_of_present
from analysis.stats.fit import Fit, Plan, fit_layers
from analysis.stats.paired import best_layer

SELECTION_COLUMNS = ["layer", "held_out", "folds", "r_cv", "r_in_sample", "agreement"]


def cross_validated_best(target: Sets, model: Sets, metric: str = "pearson") -> pd.DataFrame:
    """Return a row that leaves out one set at a time, and one that leaves out one participant at a time."""
    return cross_validate(fit_layers(target, model, Plan(0, 0, metric=metric)))


def cross_validate(fit: Fit) -> pd.DataFrame:
    """`r_in_sample` scores the overall best layer in the same way, and `agreement` is how often a fold chose it."""
    best, rows = best_layer(fit), []
    for unit, scores in (("sets", fit.by_set), ("participants", fit.by_participant)):
        scores = scores[~np.isnan(scores).all(1)]
        found = [math.nan] * 3
        if len(scores) > 1:
            present, filled = ~np.isnan(scores), np.nan_to_num(scores)
            count = present.sum(0) - present
            chosen = np.where(count, (filled.sum(0) - filled) / count.clip(1), -np.inf).argmax(1)
            held_out = scores[np.arange(len(scores)), chosen]
            found = [float(mean_of_present(values)) for values in (held_out, scores[:, best], 1.0 * (chosen == best))]
        rows.append([fit.layers[best] if len(scores) else "", unit, len(scores), *found])
    return pd.DataFrame(rows, columns=SELECTION_COLUMNS)
