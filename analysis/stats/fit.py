"""RSA: how well each layer fits a group's RDM, with permutation tests and bootstraps."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.errors import UserError, listing
from analysis.rdm import RunningMean, Sets, as_sets, mean_of_present
from analysis.stats.cells import Cell, cell_of, overlaps, participants_of
from analysis.stats.claims import Evidence, fisher_z, judge
from analysis.stats.correlation import FEWEST_RESAMPLED, FEWEST_STIMULI, deviation, resamples, shuffles, standardize
from analysis.stats.draws import Draws
from analysis.stats.folds import HELD_OUT_FOLDS, held_out_stimuli
from analysis.stats.intervals import correlation_interval, jackknife_groups
from analysis.stats.metrics import concordances, ranks, require_metric, similarities
from analysis.stats.sums import ScoredLayers, Sums, resampled, shuffled


@dataclass(frozen=True)
class DrawSettings:
    permutations: int = 1000
    bootstraps: int = 1000
    seed: int = 0
    metric: str = "pearson"

    def __post_init__(self) -> None:
        require_metric(self.metric)
        if min(self.permutations, self.bootstraps) < 0:
            raise UserError("`permutations` and `bootstraps` cannot be negative. Give 0 to turn one off.")

    def jackknife_groups(self, participants: Sequence[str]) -> list[set[str]]:
        """Without resamples there is no interval, and so nobody needs leaving out."""
        return jackknife_groups(participants) if self.bootstraps else []


@dataclass
class Fit(Draws):
    """Correlations. Each array is a mean over the sets, unless its rows are the sets."""

    by_set: np.ndarray  # sets × layers
    individual_by_set: np.ndarray  # sets × layers: the mean of the participants' own r
    outside_fold: np.ndarray  # folds × layers: r over the stimuli that a fold does not hold
    inside_fold: np.ndarray  # folds × layers: r over those that it holds

    @property
    def r(self) -> np.ndarray:
        return mean_of_present(self.by_set)

    @property
    def r_individual(self) -> np.ndarray:
        return mean_of_present(self.individual_by_set)

    @property
    def best(self) -> int:
        """The column of the layer with the highest r."""
        return int(np.nan_to_num(self.r, nan=-np.inf).argmax())

    def evidence(self) -> Evidence:
        return replace(super().evidence(), values=fisher_z(self.by_participant))

    def table(self) -> pd.DataFrame:
        """Return a row for each layer, with all that does not depend on what else was compared."""
        r, uncertainty = self.r, self.uncertainty()
        p, p_fwe = self.shuffle_p()
        ci_low, ci_high = correlation_interval(r, uncertainty.margin)
        columns = {
            "layer": self.layers,
            "r": r,
            "r_individual": self.r_individual,
            "se": uncertainty.se_stimuli,
            "p": p,
            "p_fwe": p_fwe,
            "sets": (~np.isnan(self.by_set)).sum(0),
            "se_both": uncertainty.se,
            "ci_low": ci_low,
            "ci_high": ci_high,
            "resamples": (~np.isnan(self.resamples)).sum(0),
        }
        return pd.DataFrame(columns)


def rsa(
    target: Sets, model: Sets, permutations: int = 1000, bootstraps: int = 1000, seed: int = 0, metric: str = "pearson"
) -> pd.DataFrame:
    """Compare participants' RDMs with each layer of a model, matching stimuli by id.

    Parameters
    ----------
    target, model : RDMs, or a list with one for each set of stimuli
        The participants, and the layers. Sets are compared one by one and the results averaged.
    permutations, bootstraps : int
        How often the stimuli are shuffled, and resampled, within their sets. 0 turns either off.
    seed : int
        Fixes all draws.
    metric : {"pearson", "spearman", "rho-a", "tau-a"}

    Returns
    -------
    DataFrame
        A row for each layer, with the columns of `rsa.csv`. These layers are the family that tests are corrected over.
    """
    require_shared_stimuli(target, model)
    fit = fit_layers(target, model, DrawSettings(permutations, bootstraps, seed, metric))
    return fit.table().join(judge([fit.evidence()], seed)).assign(metric=metric)


def require_shared_stimuli(*sides: Sets) -> None:
    """Raise a `UserError` unless all sides have enough stimuli in common to be compared."""
    ids = [sorted({stimulus for rdms in as_sets(side) for stimulus in rdms.stimuli}) for side in sides]
    if len(set(ids[0]).intersection(*ids)) < FEWEST_STIMULI:
        examples = "; ".join(listing(stimuli, 3) for stimuli in ids)
        raise UserError(
            f"These RDMs have under {FEWEST_STIMULI} stimuli in common. Their ids are {examples}. Stimuli are matched "
            "by id, so give each side the same ones."
        )


def fit_layers(target: Sets, model: Sets, plan: DrawSettings) -> Fit:
    """Fit each layer of a model to a target, in every set that the two share."""
    participants = participants_of(target)
    groups = plan.jackknife_groups(participants)
    cells = (cell_of(people, layers, groups) for people, layers in overlaps(target, model))
    return fit_cells(cells, target, as_sets(model)[0].labels, plan)


def fit_cells(cells: Iterable[Cell], target: Sets, layers: list[str], plan: DrawSettings) -> Fit:
    """Fit the cells that were prepared from a target, and average them."""
    participants = participants_of(target)
    row_of = {label: row for row, label in enumerate(participants)}
    held_out = held_out_stimuli([rdms.stimuli for rdms in as_sets(target)], plan.seed)
    sizes = (1 + plan.permutations, plan.bootstraps, len(plan.jackknife_groups(participants)), 2 * HELD_OUT_FOLDS)
    means = [RunningMean(size, len(layers)) for size in sizes]
    by_participant = RunningMean(len(participants), len(layers))
    by_set, individual_by_set, set_sizes = [np.empty((0, len(layers)))], [np.empty((0, len(layers)))], [0]
    for cell in cells:
        r, individual, draws = _fit_set(cell, plan, held_out[cell.stimuli].to_numpy())
        for values in (individual, *draws):
            values[:, np.isnan(r[0])] = np.nan  # a layer with no r in this set has no draws in it
        by_set.append(r)
        individual_by_set.append(mean_of_present(individual)[None])
        by_participant.add(individual, [row_of[label] for label in cell.participants])
        for mean, values in zip(means, draws, strict=True):
            mean.add(values)
        set_sizes.append(len(cell.stimuli))
    null, resampled_r, left_out, folds = (mean.value() for mean in means)
    if max(set_sizes) < FEWEST_RESAMPLED:
        resampled_r[:] = np.nan
    return Fit(
        layers=layers,
        participants=participants,
        by_participant=by_participant.value(),
        shuffles=null,
        resamples=resampled_r,
        left_out=left_out,
        n_stimuli=sum(set_sizes),
        by_set=np.vstack(by_set),
        individual_by_set=np.vstack(individual_by_set),
        outside_fold=folds[:HELD_OUT_FOLDS],
        inside_fold=folds[HELD_OUT_FOLDS:],
    )


def _fit_set(cell: Cell, plan: DrawSettings, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Return the group's r, each participant's, and then the shuffles, resamples, jackknife and folds."""
    by_rank = plan.metric != "pearson"
    # Draws keep these ranks. Ranking every draw anew would take a sort for each draw and layer.
    group, values = (ranks(cell.group), ranks(cell.layers)) if by_rank else (cell.group, cell.layers)
    x, layers = standardize(group)[0], ScoredLayers.standardized(values)

    def compared(rdms: np.ndarray) -> np.ndarray:
        if not len(rdms):
            return np.empty((0, len(layers)))
        if by_rank:
            return similarities(rdms, cell.layers, plan.metric)
        return layers.observed(standardize(rdms)).correlation()

    r = compared(cell.group)
    shuffled_r = shuffled(x, layers, shuffles(cell.stimuli, plan.permutations, plan.seed)) * cell.widening
    null = np.vstack([layers.observed(x[None]).correlation() if by_rank else r, shuffled_r])
    # A fold is a resample that draws each of its stimuli once.
    counts = resamples(cell.stimuli, plan.bootstraps, plan.seed)
    resampled_r, folds = np.split(resampled(x, layers, np.vstack([counts, ~held_out, held_out])), [len(counts)])

    if by_rank:
        scale = np.ones(len(layers))
        if plan.metric != "spearman":
            scale = 12 * _rank_sd(group) * _rank_sd(values)  # ties shrink rho-a and tau-a by this much
            null *= scale
        if plan.metric == "tau-a":
            scale = _tau_spread(group[0], values, counts) / np.maximum(deviation(resampled_r), 1e-12)
        resampled_r = r + scale * (resampled_r - mean_of_present(resampled_r))
    return r, compared(cell.individual), [null, resampled_r, compared(cell.left_out), folds]


def _rank_sd(ranked: np.ndarray) -> np.ndarray:
    return np.sqrt(mean_of_present((ranked - 0.5) ** 2, 1))


def _tau_spread(group: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    def mean(sums: Sums) -> np.ndarray:
        return sums.y / np.where(sums.count > 0, sums.count, np.nan)

    parts = concordances(group, values)
    return 2 * deviation(resampled(group, ScoredLayers(np.nan_to_num(parts), ~np.isnan(parts)), counts, mean))
