"""Triplet trials as arrays. Under either rule, a trial offers some pairs, and the choice keeps the closest together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from analysis.errors import UserError, suggestion

SHOWN = ("first", "second", "third")
# The pairs that a trial offers, as positions among its three stimuli.
OFFERED_PAIRS = {
    "odd": ((0, 1), (0, 2), (1, 2)),
    "match": ((0, 1), (0, 2)),
}
# For each of those pairs, the position that is chosen to keep it together.
CHOSEN = {"odd": (2, 1, 0), "match": (1, 2)}
MAX_STIMULI = 5000  # the fit holds a few matrices of stimuli × stimuli


@dataclass(frozen=True)
class Layout:
    """The distinct triplets and pairs of some trials, so that each is computed only once."""

    triplet_of_trial: np.ndarray  # (n_trials,): a row of `offered`
    offered: np.ndarray  # (n_triplets, n_offered): rows of `pairs`
    pairs: np.ndarray  # (n_pairs, 2): indices of stimuli


@dataclass(frozen=True)
class Choices:
    """The trials of one set of stimuli.

    Attributes
    ----------
    rule : {"odd", "match"}
    stimuli, participants : list of str
    person : (n_trials,) array of int
        Indices into `participants`.
    shown : (n_trials, 3) array of int
        Indices into `stimuli`. They rise along a row, except that the sample of a `match` trial stays first, so that
        the same triplet always looks the same.
    kept : (n_trials,) array of int
        Which of the rule's `OFFERED_PAIRS` the choice kept together.
    """

    rule: str
    stimuli: list[str]
    participants: list[str]
    person: np.ndarray
    shown: np.ndarray
    kept: np.ndarray

    def __len__(self) -> int:
        return len(self.kept)

    @property
    def chance(self) -> float:
        """The share of choices that guessing predicts."""
        return 1 / len(OFFERED_PAIRS[self.rule])

    def only(self, trials: np.ndarray) -> "Choices":
        """Return the `trials`, given as flags or indices, with the same lists of stimuli and participants."""
        return replace(self, person=self.person[trials], shown=self.shown[trials], kept=self.kept[trials])

    @cached_property
    def layout(self) -> Layout:
        """The distinct triplets, and the pairs that they offer."""
        n_stimuli = len(self.stimuli)
        cube = (n_stimuli,) * 3
        triplet_of_trial, codes = pd.factorize(np.ravel_multi_index(tuple(self.shown.T), cube))
        triplets = np.unravel_index(codes, cube)  # 3 × (n_triplets,)
        cells = [
            np.minimum(triplets[one], triplets[other]) * n_stimuli + np.maximum(triplets[one], triplets[other])
            for one, other in OFFERED_PAIRS[self.rule]
        ]
        offered, distinct_cells = pd.factorize(np.column_stack(cells).ravel(), sort=True)
        pairs = np.column_stack(np.divmod(distinct_cells, n_stimuli))
        return Layout(triplet_of_trial, offered.reshape(len(codes), len(cells)), pairs)

    def linked_groups(self) -> np.ndarray:
        """Return (n_stimuli,): a number that two stimuli share if a chain of trials leads from one to the other."""
        first, second = self.layout.pairs.T
        links = sparse.coo_array((np.ones(len(first), bool), (first, second)), shape=(len(self.stimuli),) * 2)
        return connected_components(links, directed=False)[1]


def require_rule(rule: str) -> None:
    """Raise a `UserError` unless this is the name of a rule."""
    if rule not in OFFERED_PAIRS:
        raise UserError(f"'{rule}' is no `rule` of triplets. {suggestion(str(rule), OFFERED_PAIRS)}")


def choices_of(table: pd.DataFrame, rule: str) -> Choices:
    """Turn a table of trials into arrays. Rows that show a stimulus twice are catch trials, and are left out.

    Parameters
    ----------
    table : DataFrame of shape (n_trials, n_columns)
        Has `first, second, third, choice`, and maybe `participant`. A row with no choice is left out.
    rule : {"odd", "match"}
        Whether `choice` is the odd one out, or that of `second` and `third` which is more like `first`.

    Returns
    -------
    Choices
        With its stimuli and participants in sorted order.
    """
    require_rule(rule)
    absent = [column for column in (*SHOWN, "choice") if column not in table]
    if absent:
        raise UserError(f"The table has no column `{absent[0]}`. It needs `first`, `second`, `third` and `choice`.")
    codes, names = pd.factorize(pd.concat([table[column] for column in (*SHOWN, "choice")], ignore_index=True))
    ids = codes.reshape(4, len(table))  # the three stimuli and the choice, with -1 for an empty cell
    is_catch = (ids[0] == ids[1]) | (ids[0] == ids[2]) | (ids[1] == ids[2])
    counts = (ids[3] >= 0) & ~is_catch
    _require_possible(table, ids, counts, rule)

    ids = ids[:, counts]
    used = np.flatnonzero(np.bincount(ids.ravel()))
    if len(used) > MAX_STIMULI:
        raise UserError(
            f"These triplets have {len(used):,} stimuli, and an embedding can have {MAX_STIMULI:,}. Divide them into "
            "sets with a `set` column."
        )
    stimuli, indices = np.unique([str(name) for name in names[used]], return_inverse=True)
    index_of = np.zeros(len(names), np.intp)
    index_of[used] = indices
    shown = index_of[ids[:3].T]  # (n_trials, 3)
    choice = index_of[ids[3]]

    shown, kept = _in_order(shown, choice, rule)
    names_of_people = table["participant"][counts] if "participant" in table else pd.Series("", range(len(kept)))
    person, participants = pd.factorize(names_of_people.astype(str), sort=True, use_na_sentinel=False)
    return Choices(rule, stimuli.tolist(), participants.tolist(), person, shown, kept)


def joined_choices(parts: Sequence[Choices]) -> Choices:
    """Put together the `parts`, which have one rule and different participants."""
    rule = parts[0].rule
    stimuli = pd.Index(sorted({stimulus for part in parts for stimulus in part.stimuli}))
    participants: list[str] = []
    person, shown, choice = [], [], []
    for part in parts:
        person.append(part.person + len(participants))
        participants += part.participants
        shown.append(stimuli.get_indexer(pd.Index(part.stimuli))[part.shown])
        choice.append(shown[-1][np.arange(len(part)), np.array(CHOSEN[rule])[part.kept]])
    ordered, kept = _in_order(np.concatenate(shown), np.concatenate(choice), rule)
    return Choices(rule, stimuli.tolist(), participants, np.concatenate(person), ordered, kept)


def _in_order(shown: np.ndarray, choice: np.ndarray, rule: str) -> tuple[np.ndarray, np.ndarray]:
    """Return `shown` and `kept` as `Choices` has them, from trials × 3 in any order and each trial's chosen one."""
    first_option = min(CHOSEN[rule])
    ordered = np.hstack([shown[:, :first_option], np.sort(shown[:, first_option:], axis=1)])
    return ordered, (ordered[:, CHOSEN[rule]] == choice[:, None]).argmax(1)


def _require_possible(table: pd.DataFrame, ids: np.ndarray, counts: np.ndarray, rule: str) -> None:
    """Refuse a row that lacks a stimulus, or whose choice was not on offer."""
    options = ids[list(CHOSEN[rule])]
    faulty = counts & ((ids[:3] < 0).any(0) | (options != ids[3]).all(0))
    if faulty.any():
        row = int(faulty.argmax())
        first, second, third, choice = table[[*SHOWN, "choice"]].iloc[row]
        allowed = "one of them" if rule == "odd" else "the second or the third"
        raise UserError(
            f"Row {table.index[row]} shows '{first}', '{second}' and '{third}', and its choice is '{choice}'. With "
            f'`rule="{rule}"`, a row needs three stimuli, and its choice must be the id of {allowed}.'
        )
    if not counts.any():
        raise UserError("No row holds a choice among three different stimuli. Check `choice`.")
