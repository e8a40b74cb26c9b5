"""RSA: how well each layer fits a group's RDM, with permutation tests and bootstraps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from analysis.errors import UserError
from analysis.rdm import RDMs, RunningMean, Sets, as_sets, mean_of_present
from analysis.stats.correlation import (
    FEWEST_RESAMPLED,
    FEWEST_STIMULI,
    deviation,
    permutation_p,
    resamples,
    shuffles,
    standardize,
)
from analysis.stats.metrics import concordances, ranks, require_metric, similarities
from analysis.stats.sums import Layers, Sums, resampled, shuffled


@dataclass(frozen=True)
class Plan:
    permutations: int = 1000
    bootstraps: int = 1000
    seed: int = 0
    metric: str = "pearson"

    def __post_init__(self) -> None:
        require_metric(self.metric)
        if min(self.permutations, self.bootstraps) < 0:
            raise UserError("`permutations` and `bootstraps` cannot be negative. Give 0 to turn one off.")


@dataclass
class Fit:
    """Every array has a column for each layer, and is a mean over sets unless its rows are the sets."""

    layers: list[str]
    by_set: np.ndarray
    by_participant: np.ndarray
    individual_by_set: np.ndarray
    shuffles: np.ndarray  # the first row is the order that was observed
    resamples: np.ndarray  # of the stimuli
    both: np.ndarray  # resamples of stimuli and participants
    freedom: int  # the degrees of freedom of `both`

    @property
    def r(self) -> np.ndarray:
        return mean_of_present(self.by_set)

    def part(self, columns: slice, layers: list[str]) -> "Fit":
        arrays = {name: value[:, columns] for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return replace(self, layers=layers, **arrays)  # type: ignore[arg-type]

    def margin(self, se: np.ndarray) -> np.ndarray:
        """Half the width of a 95% interval."""
        return stdtrit(max(self.freedom, 1), 0.975) * se

    def table(self) -> pd.DataFrame:
        r, se = self.r, deviation(self.resamples)
        se_both = np.maximum(se, deviation(self.both))
        p, p_fwe = permutation_p(self.shuffles[0], self.shuffles[1:])
        # On Fisher's scale, so that an interval stays between -1 and 1.
        inside = r.clip(-1 + 1e-9, 1 - 1e-9)
        centre, margin = np.arctanh(inside), self.margin(se_both) / (1 - inside**2)
        columns = {
            "layer": self.layers,
            "r": r,
            "r_individual": mean_of_present(self.individual_by_set),
            "se": se,
            "p": p,
            "p_fwe": p_fwe,
            "sets": (~np.isnan(self.by_set)).sum(0),
            "se_both": se_both,
            "ci_low": np.tanh(centre - margin),
            "ci_high": np.tanh(centre + margin),
            "resamples": (~np.isnan(self.resamples)).sum(0),
        }
        return pd.DataFrame(columns)


def rsa(
    target: Sets, model: Sets, permutations: int = 1000, bootstraps: int = 1000, seed: int = 0, metric: str = "pearson"
) -> pd.DataFrame:
    """Compare participants' RDMs with each layer of a model, matching stimuli by id.

    Either side may be a sequence with one RDMs for each set. Sets are compared one by one and the results
    averaged; stimuli are shuffled and resampled within them. Returns a row for each layer, with the columns of
    `rsa.csv`. `p_fwe` is corrected over these layers.
    """
    return fit_layers(target, model, Plan(permutations, bootstraps, seed, metric)).table().assign(metric=metric)


def overlaps(*sides: Sets) -> Iterator[list[RDMs]]:
    """Yield, for every choice of one set from each side that share enough stimuli, those sets over these."""
    cells: list[tuple[set[str], list[RDMs]]] = [(set(rdms.stimuli), [rdms]) for rdms in as_sets(sides[0])]
    for side in sides[1:]:
        members = [(set(rdms.stimuli), rdms) for rdms in as_sets(side)]
        cells = [
            (shared, [*chosen, rdms])
            for stimuli, chosen in cells
            for others, rdms in members
            if len(shared := stimuli & others) >= FEWEST_STIMULI
        ]
    for stimuli, chosen in cells:
        yield [rdms.over(sorted(stimuli)) for rdms in chosen]


def fit_layers(target: Sets, model: Sets, plan: Plan) -> Fit:
    layers = as_sets(model)[0].labels
    participants = sorted({label for rdms in as_sets(target) for label in rdms.labels})
    place = {label: index for index, label in enumerate(participants)}
    # One draw of the participants serves all sets, because one person may have done several.
    drawn = resamples(participants, plan.bootstraps, plan.seed, "participants") if len(participants) > 1 else None
    own = RunningMean(len(participants), len(layers))
    means = [RunningMean(count, len(layers)) for count in (1 + plan.permutations, plan.bootstraps, plan.bootstraps)]
    by_set, individual_by_set, sizes = [np.empty((0, len(layers)))], [np.empty((0, len(layers)))], [0]
    for people, candidate in overlaps(target, model):
        rows = [place[label] for label in people.labels]
        observed, draws = _fit_set(people, candidate, plan, None if drawn is None else drawn[:, rows])
        undefined = np.where(np.isnan(observed[:1]), np.nan, 0)
        by_set.append(observed[:1])
        individual_by_set.append(mean_of_present(observed[1:] + undefined)[None])
        own.add(observed[1:] + undefined, rows)
        for mean, values in zip(means, draws, strict=True):
            mean.add(values + undefined)
        sizes.append(len(people.stimuli))
    null, stimuli_only, both = (mean.value() for mean in means)
    if max(sizes) < FEWEST_RESAMPLED:
        stimuli_only[:], both[:] = np.nan, np.nan
    freedom = min(sum(sizes), len(participants) if drawn is not None else sum(sizes)) - 1
    return Fit(layers, np.vstack(by_set), own.value(), np.vstack(individual_by_set), null, stimuli_only, both, freedom)


def _fit_set(people: RDMs, model: RDMs, plan: Plan, drawn: np.ndarray | None) -> tuple[np.ndarray, list[np.ndarray]]:
    """Return the fit of the group and of each participant, and the three kinds of draw of `Fit`."""
    group, own, values = people.mean().values, people.values, model.values
    by_rank = plan.metric != "pearson"
    if by_rank:
        observed = similarities(np.vstack([group, own]), values, plan.metric)
        # Draws keep these ranks. Ranking every draw anew would take a sort for each draw and layer.
        group, own, values = ranks(group), ranks(own), ranks(values)
    x, layers = standardize(group)[0], Layers.standardized(values)
    r = layers.observed(x[None]).correlation()
    if not by_rank:
        observed = np.vstack([r, layers.observed(standardize(own)).correlation()])

    null = np.vstack([r, shuffled(x, layers, shuffles(people.stimuli, plan.permutations, plan.seed))])
    counts = resamples(people.stimuli, plan.bootstraps, plan.seed)
    stimuli_only = both = resampled(x, layers, counts)
    if drawn is not None and len(own) > 1:
        # One shift and scale for all participants leaves every mean's correlations as they are.
        both = resampled(standardize(own.reshape(1, -1)).reshape(own.shape), layers, counts, people=drawn)
    if not by_rank:
        return observed, [null, stimuli_only, both]

    scale = np.ones(len(layers))
    if plan.metric != "spearman":
        scale = 12 * _rank_sd(group) * _rank_sd(values)  # ties shrink rho-a and tau-a by this much
        null *= scale
    if plan.metric == "tau-a":
        scale = _tau_spread(group[0], values, counts) / np.maximum(deviation(stimuli_only), 1e-12)
    return observed, [null, *(observed[0] + scale * (draws - mean_of_present(draws)) for draws in (stimuli_only, both))]


def _rank_sd(ranked: np.ndarray) -> np.ndarray:
    return np.sqrt(mean_of_present((ranked - 0.5) ** 2, 1))


def _tau_spread(group: np.ndarray, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    def mean(sums: Sums) -> np.ndarray:
        return sums.y / np.where(sums.count > 0, sums.count, np.nan)

    parts = concordances(group, values)
    return 2 * deviation(resampled(group, Layers(np.nan_to_num(parts), ~np.isnan(parts)), counts, mean))


def side_by_side(models: Sequence[Sequence[RDMs]]) -> list[RDMs]:
    """Join models that have the same stimuli in each set, so that one pass over the draws serves them all."""
    joined = []
    for parts in zip(*models, strict=True):
        stimuli = sorted(parts[0].stimuli)
        each = [rdms.over(stimuli).values for rdms in parts]
        values = np.concatenate(each) if len(each) > 1 else each[0]
        joined.append(RDMs(values, stimuli, range(len(values))))
    return joined
