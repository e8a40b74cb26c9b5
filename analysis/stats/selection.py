"""A cross-validated best layer: chosen on some stimuli, sets or participants, and scored on the others."""

import math

import numpy as np
import pandas as pd

from analysis.rdm import Sets, mean_of_present
from analysis.stats.correlation import mean_of_others
from analysis.stats.fit import DrawSettings, Fit, fit_layers, require_shared_stimuli

SELECTION_COLUMNS = ["layer", "held_out", "folds", "r_cv", "r_in_sample", "agreement"]


def cross_validated_best(target: Sets, model: Sets, metric: str = "pearson", *, seed: int = 0) -> pd.DataFrame:
    """Say how well a model's best layer fits data that did not choose it.

    Parameters
    ----------
    target, model, metric
        As for `rsa`.
    seed : int
        Fixes the folds of stimuli.

    Returns
    -------
    DataFrame
        The rows of `cross_validation.csv`. Report the one whose `held_out` is "stimuli": participants share their
        stimuli, so a layer that fits those by luck fits a held-out participant too.
    """
    require_shared_stimuli(target, model)
    return cross_validate(fit_layers(target, model, DrawSettings(0, 0, seed, metric)))


def cross_validate(fit: Fit) -> pd.DataFrame:
    """Return a fit's rows of `cross_validation.csv`, one for each thing that can be held out.

    `r_cv` scores the layer that each fold chose, and `r_in_sample` the overall best layer in the same way. `agreement`
    is how often a fold chose that one.
    """
    schemes = {
        "stimuli": (fit.outside_fold, fit.inside_fold),
        "sets": (mean_of_others(fit.by_set), fit.by_set),
        "participants": (mean_of_others(fit.by_participant), fit.by_participant),
    }
    rows = []
    for held_out, (choosing, scoring) in schemes.items():  # both are folds × layers
        n_folds = np.count_nonzero(~np.isnan(scoring).all(1))
        usable = ~(np.isnan(choosing).all(1) | np.isnan(scoring).all(1))
        r_cv = r_in_sample = agreement = math.nan
        if usable.any():
            chosen = np.nanargmax(choosing[usable], axis=1)  # each fold's layer
            scores = scoring[usable]
            r_cv = float(mean_of_present(scores[np.arange(len(scores)), chosen]))
            r_in_sample = float(mean_of_present(scores[:, fit.best]))
            agreement = float((chosen == fit.best).mean())
        layer = fit.layers[fit.best] if n_folds else ""
        rows.append([layer, held_out, n_folds, r_cv, r_in_sample, agreement])
    return pd.DataFrame(rows, columns=SELECTION_COLUMNS)
