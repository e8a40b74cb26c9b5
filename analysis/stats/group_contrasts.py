"""Test whether groups of participants treat an attribute of the stimuli differently, as in the own-race effect.

A difference must pass three tests.

1. Welch's t over the participants asks whether other people would show it.
2. A group that is noisier, or uses less of a scale, shows less of every effect. So the same test is repeated on values
   that are divided by the strength of all that the group's members agree on.
3. Groups may differ on single stimuli, so a jackknife over the stimuli asks whether others of the same categories
   would show it. Shuffled labels would not do: they take the categories to be alike, and where everyone sets them
   apart, that gives too many false claims.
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
from analysis.stats.resampling import sample_sd

MIN_GROUP_SIZE = 3
MAX_JACKKNIFE_DRAWS = 200  # with more stimuli, each draw leaves out several
SEPARATION = "separation"  # how much further apart stimuli are between the categories than within them
SPREAD = "spread"  # how far apart the stimuli of one category are
RATING = "rating"  # how much higher the stimuli of one category are rated than the others
TESTS = ["p_participants", "p_rescaled", "p_stimuli"]
COLUMNS = [
    *("attribute", "measure", "category", "group", "other", "participants", "participants_other", "mean"),
    *("mean_other", "difference", "ci_low", "ci_high", *TESTS),
]


@dataclass(frozen=True)
class _Judgements:
    """Stimuli × stimuli: the count, sum and sum of squares of each pair's values. Ratings lie on the diagonal."""

    counts: csr_array
    totals: csr_array
    squares: csr_array

    def __add__(self, other: "_Judgements") -> "_Judgements":
        return _Judgements(self.counts + other.counts, self.totals + other.totals, self.squares + other.squares)

    def among(self, members: np.ndarray) -> np.ndarray:
        """Return 2 × draws: the sum and the count among the stimuli that each row of `members` flags."""
        return np.array([_sum_among(self.totals, members), _sum_among(self.counts, members)])

    def mean_and_sd(self, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and the SD of the values among each row of `members`."""
        totals, counts = self.among(members)
        mean = _mean(np.array([totals, counts]))
        variance = _mean(np.array([_sum_among(self.squares, members), counts])) - mean**2
        return mean, np.sqrt(np.where(variance > 1e-9, variance, np.nan))

    def products(self) -> np.ndarray:
        """Return the sum and the count of the products of two different people's values for one pair."""
        counts = self.counts.data
        return np.array([(self.totals.data**2).sum() - self.squares.sum(), (counts * (counts - 1)).sum()])


def _sum_among(matrix: csr_array, members: np.ndarray) -> np.ndarray:
    flags = np.ascontiguousarray(members.T, dtype=float)  # stimuli × draws
    return ((matrix @ flags) * flags).sum(0)


class _Tally:
    """One attribute's measures, averaged over the sets so far: each participant's, and each two groups' difference."""

    def __init__(self, labels: pd.Series, groups: pd.Series, is_rated: bool) -> None:
        """`labels` has every stimulus of every set, with an empty text for no label."""
        self.groups = groups
        self.is_rated = is_rated
        sizes = labels[labels != ""].value_counts().sort_index()
        self.n_categories = len(sizes)
        self.codes = pd.Series(sizes.index.get_indexer(pd.Index(labels)), labels.index)  # -1 for no label
        self.measures = _measures(sizes, is_rated)
        # Dealing the stimuli out by category gives each draw its share of each.
        self.n_draws = min(len(labels), MAX_JACKKNIFE_DRAWS)
        self.left_out_in = pd.Series(np.arange(len(labels)) % self.n_draws, labels.sort_values(kind="stable").index)
        self.individual = RunningMean(len(groups), len(self.measures))
        pairs = combinations(groups.unique(), 2)
        self.differences = {pair: RunningMean(1 + self.n_draws, len(self.measures)) for pair in pairs}

    def add_participant(self, row: int, own: _Judgements, codes: np.ndarray) -> None:
        self.individual.add(self._measure(own, codes[None]), [row])

    def add_groups(self, pooled: dict[str, _Judgements], stimuli: list[str]) -> None:
        """Add one set's differences: with all its stimuli, and then in each draw of the jackknife."""
        kept = self.left_out_in[stimuli].to_numpy() != np.arange(-1, self.n_draws)[:, None]  # (1 + draws) × stimuli
        codes = np.where(kept, self.codes[stimuli].to_numpy(), -1)
        of_group = {}
        for group, judgements in pooled.items():
            values = self._measure(judgements, codes)  # (1 + draws) × measures
            if not self.is_rated:  # each draw is z-scored anew
                mean, sd = judgements.mean_and_sd(kept)
                values[:, 1:] -= mean[:, None]  # the first, separation, is a difference
                values /= sd[:, None]
            of_group[group] = values
        for (first, second), differences in self.differences.items():
            if first in pooled and second in pooled:
                differences.add(of_group[first] - of_group[second])

    def _measure(self, judgements: _Judgements, codes: np.ndarray) -> np.ndarray:
        """Return draws × measures, for `codes` of shape draws × stimuli."""
        overall = judgements.among(codes >= 0)
        inside = [judgements.among(codes == code) for code in range(self.n_categories)]
        if self.is_rated:
            higher = [_mean(sums) - _mean(overall - sums) for sums in inside]
            return np.column_stack(higher[: len(self.measures)])
        within = np.sum(inside, axis=0)
        return np.column_stack([_mean(overall - within) - _mean(within), *map(_mean, inside)])

    def compare(self, strengths: dict[str, float]) -> Iterator[pd.DataFrame]:
        """Yield a table for each two groups, with a row for each measure."""
        everyone = self.individual.value()  # participants × measures
        values = {group: everyone[(self.groups == group).to_numpy()] for group in strengths}
        dof = np.minimum(self.measures["n_stimuli"].to_numpy(), self.n_draws) - 1
        for (first, second), differences in self.differences.items():
            table = _welch_test(values[first], values[second])
            rescaled = _welch_test(values[first] / strengths[first], values[second] / strengths[second])
            has_same_sign = rescaled["difference"] * table["difference"] > 0
            table["p_rescaled"] = rescaled["p_participants"].where(has_same_sign).fillna(1)
            table["p_stimuli"] = _jackknife_test(differences.value(), dof)
            yield table.join(self.measures).assign(group=first, other=second)


def _measures(sizes: pd.Series, is_rated: bool) -> pd.DataFrame:
    """List what is measured of categories with these numbers of stimuli, and on how many stimuli each measure rests."""
    if is_rated:
        rows = [(RATING, category, min(size, sizes.sum() - size)) for category, size in sizes.items()]
        if len(rows) == 2:  # the second would only repeat the first, with the other sign
            rows.pop()
    else:
        rows = [(SEPARATION, "", sizes.sum()), *((SPREAD, category, size) for category, size in sizes.items())]
    return pd.DataFrame(rows, columns=["measure", "category", "n_stimuli"])


def group_contrasts(sets: Sequence[RDMs], labels: pd.DataFrame, groups: pd.Series) -> pd.DataFrame:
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

    Returns
    -------
    DataFrame
        The `COLUMNS`, with a row for each attribute, measure and two groups that could be compared. Its p values are
        two-tailed and uncorrected: `judge_group_contrasts` corrects them.
    """
    stimuli = sorted({stimulus for people in sets for stimulus in people.stimuli})
    labels = labels.reindex(stimuli).fillna("")
    groups = groups[groups.index.isin(participants_of(sets))]
    row_of = {label: row for row, label in enumerate(groups.index)}
    is_rated = isinstance(sets[0], ScaleRDMs)
    tallies = {
        str(name): _Tally(cells, groups, is_rated) for name, cells in labels.items() if len(set(cells) - {""}) > 1
    }
    products = {group: np.zeros(2) for group in groups.unique()}
    for people in sets:
        codes = {name: tally.codes[people.stimuli].to_numpy() for name, tally in tallies.items()}
        varied = [name for name in tallies if len(set(codes[name]) - {-1}) > 1]
        pooled: dict[str, _Judgements] = {}
        for label, own in _own_judgements(people):
            if label not in row_of:
                continue
            group = groups[label]
            pooled[group] = pooled[group] + own if group in pooled else own
            for name in varied:
                tallies[name].add_participant(row_of[label], own, codes[name])
        for name in varied:
            tallies[name].add_groups(pooled, people.stimuli)
        for group, judgements in pooled.items():
            products[group] += judgements.products()

    # The SD of what a group's members share, which is unknown where they agree on nothing.
    strengths = {group: np.sqrt(total / n) if total > 1e-9 else np.nan for group, (total, n) in products.items()}
    tables = [table.assign(attribute=name) for name, tally in tallies.items() for table in tally.compare(strengths)]
    if not tables:
        return pd.DataFrame(columns=COLUMNS)
    return pd.concat(tables).dropna(subset="p_participants")[COLUMNS].reset_index(drop=True)


def _own_judgements(people: RDMs) -> Iterator[tuple[str, _Judgements]]:
    """Yield each participant's ratings less their mean, or their distances as z scores."""
    is_rated = isinstance(people, ScaleRDMs)
    shape = (len(people.stimuli), len(people.stimuli))
    for label, (ends, values) in zip(people.labels, _own_answers(people), strict=True):
        if not len(values) or (not is_rated and np.ptp(values) == 0):
            continue
        scores = (values - values.mean()) / (1 if is_rated else values.std())
        matrices = [csr_array((cells, tuple(ends.T)), shape) for cells in (np.ones(len(scores)), scores, scores**2)]
        yield label, _Judgements(*matrices)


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


def _mean(sums: np.ndarray) -> np.ndarray:
    totals, counts = sums
    return totals / np.where(counts > 0, counts, np.nan)


def _welch_test(first: np.ndarray, second: np.ndarray) -> pd.DataFrame:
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


def _jackknife_test(draws: np.ndarray, dof: np.ndarray) -> np.ndarray:
    """Return each measure's two-tailed p, from (1 + draws) × measures: its value, and then that of each draw.

    It is 1 where a measure rests on so few stimuli that some draw has none.
    """
    observed, left_out = draws[0], draws[1:]
    se = np.sqrt((len(left_out) - 1) * left_out.var(0))
    p = 2 * stdtr(np.where(dof > 0, dof, np.nan), -abs(observed) / se.clip(1e-9))
    return np.nan_to_num(p, nan=1)


def judge_group_contrasts(table: pd.DataFrame) -> pd.DataFrame:
    """Add `p_family` and `significant` to a `table` with all rows of `group_contrasts` that were looked at.

    Each row counts with the weakest of its three tests, corrected by Holm's method.
    """
    p_family = holm(table[TESTS].max(axis=1).to_numpy(float))
    return table.assign(p_family=p_family, significant=p_family <= LEVEL)
