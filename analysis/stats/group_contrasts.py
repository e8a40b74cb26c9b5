"""Test whether groups of participants treat an attribute of the stimuli differently, as in the own-race effect.

A difference must pass two tests. Welch's t over the participants asks whether other people would show it. Shuffling
the labels among the stimuli asks whether it is about the attribute, since groups may differ on single stimuli too.

A group that is noisier, or uses less of a scale, shows less of every effect. So the t test must also pass on values
that are rescaled by the strength of all that the group's members agree on.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import stdtr, stdtrit

from analysis.rdm import RDMs, RunningMean, ScaleRDMs, mean_of_present, pairs_of
from analysis.stats.cells import participants_of
from analysis.stats.claims import LEVEL, holm
from analysis.stats.p_values import permutation_p
from analysis.stats.resampling import observed_and_shuffles, sample_sd

MIN_GROUP_SIZE = 3
SHUFFLES_AT_ONCE = 500
SEPARATION = "separation"  # how much further apart stimuli are between the categories than within them
SPREAD = "spread"  # how far apart the stimuli of one category are
RATING = "rating"  # how much higher the stimuli of one category are rated than the others
COLUMNS = [
    *("attribute", "measure", "category", "group", "other", "participants", "participants_other", "mean"),
    *("mean_other", "difference", "ci_low", "ci_high", "p_participants", "p_rescaled"),
]
VERDICT_COLUMNS = ["p", "p_family", "p_participants_family", "significant"]


@dataclass(frozen=True)
class GroupContrasts:
    """How two groups differ in the measures of one attribute."""

    table: pd.DataFrame  # a row for each measure, with the `COLUMNS`
    shuffles: np.ndarray  # (1 + shuffles) × measures: the difference, and then the same under shuffled labels


@dataclass(frozen=True)
class _Judgements:
    """Stimuli × stimuli: the sum and the count of the values given to each pair. Ratings lie on the diagonal."""

    totals: csr_array
    counts: csr_array
    squares: float  # the sum of all squared values

    def __add__(self, other: "_Judgements") -> "_Judgements":
        return _Judgements(self.totals + other.totals, self.counts + other.counts, self.squares + other.squares)

    def products(self) -> np.ndarray:
        """Return the sum and the count of the products of two different people's values for one pair."""
        counts = self.counts.data
        return np.array([(self.totals.data**2).sum() - self.squares, (counts * (counts - 1)).sum()])

    def among(self, members: np.ndarray) -> np.ndarray:
        """Return 2 × draws: the sum and the count among the stimuli that each row of `members` flags."""
        flags = np.ascontiguousarray(members.T, dtype=float)  # stimuli × draws
        return np.array([((matrix @ flags) * flags).sum(0) for matrix in (self.totals, self.counts)])


@dataclass(frozen=True)
class _Attribute:
    """The categories of one attribute, and what is measured of them."""

    labels: pd.Series  # by stimulus, without the unlabelled
    is_rated: bool

    @cached_property
    def categories(self) -> list[str]:
        return sorted(self.labels.unique())

    @property
    def measures(self) -> list[tuple[str, str]]:
        """Each measure's name and category."""
        if not self.is_rated:
            return [(SEPARATION, ""), *((SPREAD, category) for category in self.categories)]
        # Of two categories, the second would only repeat the first with the other sign.
        n_measures = 1 if len(self.categories) == 2 else len(self.categories)
        return [(RATING, category) for category in self.categories[:n_measures]]

    def codes(self, stimuli: Sequence[str], permutations: int, seed: int) -> np.ndarray:
        """Return (1 + permutations) × stimuli: the index of each one's category, or -1, and then shuffles of that."""
        observed = pd.Index(self.categories).get_indexer(pd.Index(self.labels.reindex(stimuli)))
        labelled = observed >= 0
        orders = observed_and_shuffles(np.compress(labelled, stimuli).tolist(), permutations, seed)
        codes = np.tile(observed, (1 + permutations, 1))
        codes[:, labelled] = observed[labelled][orders]
        return codes


def group_contrasts(
    sets: Sequence[RDMs], labels: pd.DataFrame, groups: pd.Series, *, permutations: int, seed: int
) -> list[GroupContrasts]:
    """Measure how each participant treats each attribute, and compare every two groups in that.

    Distances count in SDs of the participant's own RDM of a set, and ratings in points of their scale. Sets are
    averaged, over those that hold at least two categories.

    Parameters
    ----------
    sets : sequence of RDMs
        The participants' RDMs in each set.
    labels : DataFrame of shape (n_stimuli, n_attributes)
        Categories as text, indexed by stimulus. An empty cell is no label.
    groups : Series of str
        The group of each participant who is in one. Groups are compared in the order in which they first appear.
    permutations : int
        How often to shuffle the labels.
    seed : int

    Returns
    -------
    list of GroupContrasts
        For each attribute and each two groups, where anything could be compared. `judge_group_contrasts` tests them.
    """
    is_rated = isinstance(sets[0], ScaleRDMs)
    attributes = {name: _Attribute(cells[cells != ""].dropna(), is_rated) for name, cells in labels.items()}
    groups = groups[groups.index.isin(participants_of(sets))]
    tallies = {name: _Tally(attribute, groups, permutations) for name, attribute in attributes.items()}
    products = {group: np.zeros(2) for group in groups.unique()}
    for people in sets:
        codes = {name: attribute.codes(people.stimuli, permutations, seed) for name, attribute in attributes.items()}
        varied = [name for name in attributes if len(set(codes[name][0]) - {-1}) > 1]
        pooled: dict[str, _Judgements] = {}
        for label, own in _own_judgements(people):
            if label not in groups.index:
                continue
            group = groups[label]
            pooled[group] = pooled[group] + own if group in pooled else own
            for name in varied:
                tallies[name].add_participant(label, own, codes[name])
        for name in varied:
            tallies[name].add_groups(pooled, codes[name])
        for group, judgements in pooled.items():
            products[group] += judgements.products()

    # The SD of what a group's members share, which is unknown where they agree on nothing.
    strengths = {
        group: np.sqrt(total / count) if total > 1e-9 else np.nan for group, (total, count) in products.items()
    }
    return [contrasts for name, tally in tallies.items() for contrasts in tally.compare(str(name), strengths)]


class _Tally:
    """One attribute's measures, averaged over the sets so far: each participant's, and each two groups' difference."""

    def __init__(self, attribute: _Attribute, groups: pd.Series, permutations: int) -> None:
        self.attribute = attribute
        self.groups = groups
        n_measures = len(attribute.measures)
        self.individual = RunningMean(len(groups), n_measures)
        pairs = combinations(groups.unique(), 2)
        self.differences = {pair: RunningMean(1 + permutations, n_measures) for pair in pairs}

    def add_participant(self, label: str, own: _Judgements, codes: np.ndarray) -> None:
        rows = self.groups.index.get_indexer(pd.Index([label])).tolist()
        self.individual.add(_measure(own, self.attribute, codes[:1]), rows)

    def add_groups(self, pooled: dict[str, _Judgements], codes: np.ndarray) -> None:
        of_group = {group: _in_batches(judgements, self.attribute, codes) for group, judgements in pooled.items()}
        for (first, second), differences in self.differences.items():
            if first in pooled and second in pooled:
                differences.add(of_group[first] - of_group[second])

    def compare(self, name: str, strengths: dict[str, float]) -> Iterator[GroupContrasts]:
        everyone = self.individual.value()  # participants × measures
        values = {group: everyone[(self.groups == group).to_numpy()] for group in strengths}
        for (first, second), differences in self.differences.items():
            table = welch_test(values[first], values[second])
            rescaled = welch_test(values[first] / strengths[first], values[second] / strengths[second])
            has_same_sign = rescaled["difference"] * table["difference"] > 0
            table["p_rescaled"] = rescaled["p_participants"].where(has_same_sign).fillna(1)
            table = table.join(pd.DataFrame(self.attribute.measures, columns=["measure", "category"]))
            table = table.assign(attribute=name, group=first, other=second)
            tested = table["p_participants"].notna().to_numpy()
            if tested.any():
                yield GroupContrasts(table.loc[tested, COLUMNS], differences.value()[:, tested])


def _own_judgements(people: RDMs) -> Iterator[tuple[str, _Judgements]]:
    """Yield each participant's ratings less their mean, or their distances as z scores."""
    is_rated = isinstance(people, ScaleRDMs)
    shape = (len(people.stimuli), len(people.stimuli))
    for label, (ends, values) in zip(people.labels, _own_answers(people), strict=True):
        if not len(values) or (not is_rated and np.ptp(values) == 0):
            continue
        scores = (values - values.mean()) / (1 if is_rated else values.std())
        counts = csr_array((np.ones(len(scores)), tuple(ends.T)), shape)
        yield label, _Judgements(csr_array((scores, tuple(ends.T)), shape), counts, scores @ scores)


def _own_answers(people: RDMs) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each participant, answers × 2: the stimuli of each answer, and then the answers' values."""
    if isinstance(people, ScaleRDMs):
        for row in range(len(people)):
            rated, ratings = people.listed.of_rater(row)
            yield np.column_stack([rated, rated]), ratings
        return
    pairs = pairs_of(len(people.stimuli))
    for block in people.blocks():
        for values in block.values:
            measured = ~np.isnan(values)
            yield pairs[block.pairs][measured], values[measured]


def _in_batches(judgements: _Judgements, attribute: _Attribute, codes: np.ndarray) -> np.ndarray:
    starts = range(0, len(codes), SHUFFLES_AT_ONCE)
    return np.vstack([_measure(judgements, attribute, codes[start : start + SHUFFLES_AT_ONCE]) for start in starts])


def _measure(judgements: _Judgements, attribute: _Attribute, codes: np.ndarray) -> np.ndarray:
    """Return draws × measures, for `codes` of shape draws × stimuli."""
    overall = judgements.among(codes >= 0)
    inside = [judgements.among(codes == code) for code in range(len(attribute.categories))]
    if attribute.is_rated:
        higher = [_mean(sums) - _mean(overall - sums) for sums in inside]
        return np.column_stack(higher[: len(attribute.measures)])
    within = np.sum(inside, axis=0)
    return np.column_stack([_mean(overall - within) - _mean(within), *map(_mean, inside)])


def _mean(sums: np.ndarray) -> np.ndarray:
    totals, counts = sums
    return totals / np.where(counts > 0, counts, np.nan)


def welch_test(first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
    """Compare the means of two groups, which may differ in size and variance.

    Parameters
    ----------
    first, second : arrays of shape (n_participants, n_measures)
        Each group's values, with NaN where someone has none.

    Returns
    -------
    DataFrame with a row for each measure
        The groups' sizes and means, their `difference` with its 95% interval, and the two-tailed `p_participants`.
        That is NaN where a group has under `MIN_GROUP_SIZE` values, or nobody differs from the rest of their group.
    """
    sizes = np.array([(~np.isnan(values)).sum(0) for values in (first, second)])  # 2 × measures
    usable = np.where(sizes >= MIN_GROUP_SIZE, sizes, np.nan)
    variances = np.array([sample_sd(first), sample_sd(second)]) ** 2 / usable  # of the two means
    se = np.sqrt(variances.sum(0))
    se[se < 1e-9] = np.nan
    dof = se**4 / (variances**2 / (usable - 1)).sum(0)
    difference = mean_of_present(first) - mean_of_present(second)
    margin = stdtrit(dof, 1 - LEVEL / 2) * se
    columns = {
        "participants": sizes[0],
        "participants_other": sizes[1],
        "mean": mean_of_present(first),
        "mean_other": mean_of_present(second),
        "difference": difference,
        "ci_low": difference - margin,
        "ci_high": difference + margin,
        "p_participants": 2 * stdtr(dof, -abs(difference) / se),
    }
    return pd.DataFrame(columns)


def judge_group_contrasts(family: Sequence[GroupContrasts]) -> pd.DataFrame:
    """Decide which differences are significant. Both tests are two-tailed, and corrected over the whole family.

    Parameters
    ----------
    family : sequence of GroupContrasts
        All that were looked at, and at least one. They have the same number of shuffles.

    Returns
    -------
    DataFrame
        The rows of their tables in order, with the `VERDICT_COLUMNS` added.
    """
    table = pd.concat([contrasts.table for contrasts in family], ignore_index=True)
    sizes = abs(np.hstack([contrasts.shuffles for contrasts in family]))  # (1 + shuffles) × rows
    table["p"], table["p_family"] = permutation_p(sizes[0], sizes[1:])
    table["p_participants_family"] = holm(table[["p_participants", "p_rescaled"]].max(axis=1).to_numpy())
    table["significant"] = (table["p_family"] <= LEVEL) & (table["p_participants_family"] <= LEVEL)
    return table
