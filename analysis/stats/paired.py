"""Paired tests of whether one layer fits better than another. Both are scored on the same resamples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from analysis.errors import UserError, suggestion
from analysis.rdm import Sets, as_sets, mean_of_present
from analysis.stats.claims import LEVEL
from analysis.stats.fit import DrawSettings, Fit, fit_layers, require_shared_stimuli
from analysis.stats.intervals import Uncertainty, jackknife_se, stimulus_dof
from analysis.stats.p_values import family_wise_p
from analysis.stats.resampling import sample_sd

PAIRED_COLUMNS = [
    "layer",
    "other_layer",
    "difference",
    "se",
    "ci_low",
    "ci_high",
    "p",
    "p_fwe",
    "p_family",
    "significant",
]


@dataclass
class Differences:
    """One layer against some others."""

    table: pd.DataFrame
    peaks: np.ndarray  # resamples: the most SDs by which any difference between the two models strays from its mean


def paired_tests(
    target: Sets,
    model: Sets,
    other: Sets | None = None,
    layer: str | None = None,
    bootstraps: int = 1000,
    seed: int = 0,
    metric: str = "pearson",
) -> pd.DataFrame:
    """Test whether one layer of a model fits a target better than other layers do.

    Parameters
    ----------
    target, model, bootstraps, seed, metric
        As for `rsa`.
    other : RDMs, or a list with one for each set, optional
        The layers to test against. By default, they are the model's own other layers.
    layer : str, optional
        The layer that is tested. By default, it is the model's best.

    Returns
    -------
    DataFrame
        A row for each other layer, with the columns of `paired.csv`.
    """
    settings = DrawSettings(0, bootstraps, seed, metric)
    if other is None:
        require_shared_stimuli(target, model)
        first = second = fit_layers(target, model, settings)
    else:
        require_shared_stimuli(target, model, other)
        first, second = fit_both(target, model, other, settings)
    if layer is not None and layer not in first.layers:
        raise UserError(f"The model has no layer '{layer}'. {suggestion(layer, first.layers)}")
    chosen = first.best if layer is None else first.layers.index(layer)
    others = [index for index in range(len(second.layers)) if other is not None or index != chosen]
    return judge_differences([differences(first, second, chosen, others)])


def fit_both(target: Sets, model: Sets, other: Sets, settings: DrawSettings) -> tuple[Fit, Fit]:
    """Fit two models on the stimuli that both have, so that they get the same resamples.

    Parameters
    ----------
    target, model, other : RDMs for each set
    settings : DrawSettings

    Returns
    -------
    Fit, Fit
        Of `model` and of `other`.
    """
    of_model, of_other = ({stimulus for rdms in as_sets(side) for stimulus in rdms.stimuli} for side in (model, other))
    shared = of_model & of_other
    cut = [rdms.over(sorted(shared & set(rdms.stimuli))) for rdms in as_sets(target)]
    return fit_layers(cut, model, settings), fit_layers(cut, other, settings)


def differences(first: Fit, second: Fit, layer: int, others: Sequence[int]) -> Differences:
    """Test one layer against some others, two-tailed.

    Parameters
    ----------
    first, second : Fit
        Of one target, on the same resamples. They may be the same.
    layer : int
        A column of `first`.
    others : sequence of int
        Columns of `second`.

    Returns
    -------
    Differences
        `p_fwe` is corrected over every pair of the two fits' layers, and so allows for having picked the best ones.
    """
    difference = first.r[layer] - second.r[others]
    uncertainty = Uncertainty(
        se_stimuli=sample_sd(first.resamples[:, [layer]] - second.resamples[:, others]),
        se_participants=jackknife_se(first.left_out[:, [layer]] - second.left_out[:, others]),
        dof_stimuli=stimulus_dof(min(first.n_stimuli, second.n_stimuli)),
        dof_participants=len(first.left_out) - 1,
    )
    p = uncertainty.two_tailed_p(difference)
    margin = np.where(np.isnan(p), np.nan, uncertainty.margin)
    peaks = _peaks_of_differences(first.resamples, second.resamples)
    # Two layers of one model, or one layer of each of two, leave nothing to correct over.
    one_pair = len(first.layers) + len(second.layers) <= (4 if first is second else 2)
    columns = {
        "layer": [first.layers[layer]] * len(others),
        "other_layer": [second.layers[index] for index in others],
        "difference": difference,
        "se": np.where(np.isnan(p), np.nan, uncertainty.se),
        "ci_low": difference - margin,
        "ci_high": difference + margin,
        "p": p,
        "p_fwe": p if one_pair else _corrected(p, peaks),
    }
    return Differences(pd.DataFrame(columns), peaks)


def judge_differences(family: Sequence[Differences]) -> pd.DataFrame:
    """Join the tables, and add `p_family`, which is corrected over all of them, and `significant`."""
    table = pd.concat([part.table for part in family], ignore_index=True)
    p_family = table["p_fwe"].to_numpy(float)
    if len(family) > 1:
        peaks = np.max([part.peaks for part in family], axis=0)
        p_family = np.maximum(p_family, _corrected(table["p"].to_numpy(float), peaks))
    return table.assign(p_family=p_family, significant=p_family <= LEVEL)


def _corrected(p: np.ndarray, peaks: np.ndarray) -> np.ndarray:
    z = -ndtri(p / 2)  # the normal score that has this two-tailed p
    return family_wise_p(p, z, peaks)


def _peaks_of_differences(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return the `peaks` of `Differences`, from two arrays of resamples × layers."""
    usable = ~(np.isnan(first).all(1) | np.isnan(second).all(1))
    first, second = (np.nan_to_num(draws[usable] - mean_of_present(draws[usable])).T for draws in (first, second))
    peaks = np.zeros(len(usable))
    for row in first:
        gaps = abs(row - second)  # the other's layers × resamples
        spread = np.sqrt(np.einsum("ij,ij->i", gaps, gaps) / max(usable.sum() - 1, 1))
        gaps /= np.where(spread > 1e-9, spread, np.inf)[:, None]
        peaks[usable] = np.maximum(peaks[usable], gaps.max(0))
    return peaks
