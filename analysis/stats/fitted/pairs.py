"""A target's RDMs as a fitted model meets them: one square to train on, and the pairs within folds to score."""

from collections.abc import Collection, Sequence

import numpy as np

from analysis.rdm import RDMs, RunningMean, pair_count, pair_index, pairs_of, to_square
from analysis.rdm.base import indices_in
from analysis.stats.cells import participants_of
from analysis.stats.claims import fisher_z
from analysis.stats.correlation import MIN_PAIRS, standardize
from analysis.stats.fitted.scores import HeldOutScores, Scorer, halves_of
from analysis.stats.fitted.splits import Split
from analysis.stats.metrics import similarities


class PairTarget:
    """One target's pairs, over the stimuli of a split.

    Parameters
    ----------
    sets : sequence of RDMs
        The participants' RDMs of each set. All their stimuli are in the split.
    split : Split
    usable : (n_pairs,) array of bool, optional
        The pairs that the models have. The others are left out.
    """

    def __init__(self, sets: Sequence[RDMs], split: Split, *, usable: np.ndarray | None = None) -> None:
        self.sets = sets
        self.split = split
        self.participants = participants_of(sets)
        n_stimuli = len(split.stimuli)
        self.usable = np.ones(pair_count(n_stimuli), bool) if usable is None else usable
        self.places = []  # for each set: where its pairs stand among all pairs
        self.scored = []  # for each set: which of its pairs are scored
        cells, units, observed = [], [], []
        for index, rdms in enumerate(sets):
            members = indices_in(rdms.stimuli, split.stimuli)[pairs_of(len(rdms.stimuli))]  # pairs × 2
            places = pair_index(members[:, 0], members[:, 1], n_stimuli)
            fold, other_fold = split.fold[members].T
            group = rdms.group_rdm()
            scored = (fold == other_fold) & ~np.isnan(group) & self.usable[places]
            scored &= np.bincount(fold[scored], minlength=split.n_folds)[fold] >= MIN_PAIRS
            self.places.append(places)
            self.scored.append(np.flatnonzero(scored))
            cells.append(index * split.n_folds + fold[scored])
            units.append(split.unit[members[scored]])
            observed.append(group[scored])
        self.observed = np.concatenate(observed)
        self.scorer = Scorer(np.concatenate(cells), np.concatenate(units), split.n_units)

    def group_rdm(self, *, participants: Collection[str] | None = None) -> np.ndarray:
        """Return (n_pairs,): the group RDM of some `participants`, or of all, z-scored in each set."""
        mean = RunningMean(len(self.usable))
        for rdms, places in zip(self.sets, self.places, strict=True):
            rows = [row for row, label in enumerate(rdms.labels) if participants is None or label in participants]
            if rows:
                group = rdms.group_rdm() if participants is None else rdms.group_rdm(rows=rows)
                mean.add(standardize(group[None])[0], places.tolist())
        return np.where(self.usable, mean.value(), np.nan)

    def training_rdms(self, seed: int) -> list[np.ndarray]:
        """Return the group RDM of everyone, and then those of the halves that the `seed` gives."""
        halves = halves_of(self.participants, seed)
        return [self.group_rdm(), *(self.group_rdm(participants=half) for half in halves)]

    def correlations(self, predictions: np.ndarray) -> np.ndarray:
        """Return the r of each of the held-out `predictions`, which have the shape (n_predictions, n_pairs)."""
        return self.scorer.shares(self._scored_pairs(predictions)[0], self.observed[:, None]).sum(0)

    def score(self, fitted: np.ndarray, plain: np.ndarray, seed: int) -> tuple[HeldOutScores, HeldOutScores]:
        """Score a fitted model beside the plain one, on the same pairs.

        Parameters
        ----------
        fitted, plain : (n_training_rdms, n_pairs) arrays
            The held-out predictions after training on each of the `training_rdms`.
        seed : int
            The one that gave those.

        Returns
        -------
        fit, gain : HeldOutScores
            Each of one effect: the fitted model's r, and that less the plain model's.
        """
        predicted, widening = self._scored_pairs(np.vstack([fitted, plain]))
        of_fitted, of_plain = np.split(predicted, 2, axis=1)  # scored pairs × training RDMs
        shares = self.scorer.shares(np.column_stack([of_fitted[:, 0], of_plain[:, 0]]), self.observed[:, None])
        by_participant = np.full((len(self.participants), 2), np.nan)
        for half, other in zip(halves_of(self.participants, seed), [2, 1], strict=False):
            rows = [row for row, label in enumerate(self.participants) if label in half]
            by_participant[rows] = self._individual(np.column_stack([of_fitted[:, other], of_plain[:, other]]))[rows]
        tested = self.scorer.shares(of_fitted[:, :1], self.observed[:, None], at_zero=True)
        gains = -np.diff(shares)
        fit = HeldOutScores(shares[:, :1], tested, self.participants, by_participant[:, :1], widening)
        gain = HeldOutScores(gains, gains, self.participants, -np.diff(by_participant), widening)
        return fit, gain

    def _scored_pairs(self, predictions: np.ndarray) -> tuple[np.ndarray, float]:
        """Return scored pairs × predictions, treated as the target's RDMs were, and the widening that goes with it."""
        parts, widening = [], 1.0
        for rdms, places, scored in zip(self.sets, self.places, self.scored, strict=True):
            values = np.full((len(predictions), len(places)), np.nan)
            values[:, scored] = predictions[:, places[scored]]
            corrected, widenings = rdms.correct_models(RDMs(values, rdms.stimuli, range(len(values))))
            parts.append(np.nan_to_num(corrected.values[:, scored]).T)
            widening = max(widening, *widenings)
        return np.concatenate(parts), widening

    def _individual(self, predicted: np.ndarray) -> np.ndarray:
        """Return participants × predictions: each one's Fisher's z on the scored pairs, averaged over their sets."""
        ends = np.cumsum([len(scored) for scored in self.scored])[:-1]
        mean = RunningMean(len(self.participants), predicted.shape[1])
        parts = np.split(self.scorer.standardized(predicted), ends)
        for rdms, places, scored, part in zip(self.sets, self.places, self.scored, parts, strict=True):
            models = np.full((part.shape[1], len(places)), np.nan)
            models[:, scored] = part.T
            r = []
            for block in rdms.blocks():
                of_block = models[:, block.pairs]
                kept = ~np.isnan(of_block[0])
                r.append(_correlations(block.values[:, kept], of_block[:, kept]))
            mean.add(fisher_z(np.concatenate(r)), indices_in(rdms.labels, self.participants).tolist())
        return mean.value()


def _correlations(people: np.ndarray, models: np.ndarray) -> np.ndarray:
    if people.shape[1] < MIN_PAIRS:
        return np.full((len(people), len(models)), np.nan)
    return similarities(people, models)


def square_of(condensed: np.ndarray, split: Split) -> np.ndarray:
    """Turn (n_pairs,) `condensed` values over the stimuli of a `split` into a square, with NaN on the diagonal."""
    square = to_square(condensed, len(split.stimuli))
    np.fill_diagonal(square, np.nan)
    return square
