"""Test whether groups of participants treat an attribute of the stimuli differently, as in the own-race effect.

A difference must pass two tests. Welch's t over the participants asks whether other people would show it. Shuffling
the labels among the stimuli asks whether it is about the attribute, since groups may differ on single stimuli too.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
    *("mean_other", "difference", "ci_low", "ci_high", "p_participants"),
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

    def __add__(self, other: "_Judgements") -> "_Judgements":
        return _Judgements(self.totals + other.totals, self.counts + other.counts)

    def among(self, members: np.ndarray) -> np.ndarray:
        """Return 2 × draws: the sum and the count among the stimuli that each row of `members` flags."""
        flags = np.ascontiguousarray(members.T, dtype=float)  # stimuli × draws
        return np.array([((matrix @ flags) * flags).sum(0) for matrix in (self.totals, self.counts)])


@dataclass(frozen=True)
class _Attribute:
    """The categories of one attribute, and what is measured of them."""

    labels: pd.Series  # by stimulus, without the unlabelled
    is_rated: bool

    @property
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
    participants = [label for label in participants_of(sets) if label in groups.index]
    row_of = {label: row for row, label in enumerate(participants)}
    pairs = list(combinations(groups.unique(), 2))
    n_measures = {name: len(attribute.measures) for name, attribute in attributes.items()}
    individual = {name: RunningMean(len(participants), n_measures[name]) for name in attributes}
    shuffled = {(name, pair): RunningMean(1 + permutations, n_measures[name]) for name in attributes for pair in pairs}

    for people in sets:
        codes = {name: attribute.codes(people.stimuli, permutations, seed) for name, attribute in attributes.items()}
        varied = [name for name in attributes if len(set(codes[name][0]) - {-1}) > 1]
        pooled: dict[str, _Judgements] = {}
        for label, own in _own_judgements(people):
            if label not in row_of:
                continue
            group = groups[label]
            pooled[group] = pooled[group] + own if group in pooled else own
            for name in varied:
                individual[name].add(_measure(own, attributes[name], codes[name][:1]), [row_of[label]])
        for name in varied:
            of_group = {group: _in_batches(pool, attributes[name], codes[name]) for group, pool in pooled.items()}
            for first, second in pairs:
                if first in of_group and second in of_group:
                    shuffled[name, (first, second)].add(of_group[first] - of_group[second])

    found = []
    membership = groups[participants].to_numpy()
    for (name, (first, second)), differences in shuffled.items():
        values = individual[name].value()  # participants × measures
        table = pd.DataFrame(attributes[name].measures, columns=["measure", "category"])
        table = table.join(welch_test(values[membership == first], values[membership == second]))
        table = table.assign(attribute=name, group=first, other=second)
        tested = table["p_participants"].notna().to_numpy()
        if tested.any():
            found.append(GroupContrasts(table.loc[tested, COLUMNS], differences.value()[:, tested]))
    return found


def _own_judgements(people: RDMs) -> Iterator[tuple[str, _Judgements]]:
    """Yield each participant's ratings less their mean, or their distances as z scores."""
    n_stimuli = len(people.stimuli)
    is_rated = isinstance(people, ScaleRDMs)
    ends = np.column_stack([np.arange(n_stimuli)] * 2) if is_rated else pairs_of(n_stimuli)
    for label, answers in zip(people.labels, people.answers, strict=True):
        given = ~np.isnan(answers)
        values = answers[given]
        if not len(values) or (not is_rated and np.ptp(values) == 0):
            continue
        scores = (values - values.mean()) / (1 if is_rated else values.std())
        cells = tuple(ends[given].T)
        shape = (n_stimuli, n_stimuli)
        yield label, _Judgements(csr_array((scores, cells), shape), csr_array((np.ones(len(scores)), cells), shape))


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
    table["p_participants_family"] = holm(table["p_participants"].to_numpy())
    table["significant"] = (table["p_family"] <= LEVEL) & (table["p_participants_family"] <= LEVEL)
    return table
