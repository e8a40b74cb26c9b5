"""The RDMs of triplet choices: each participant's own votes, and the group's embedding."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.behavior.triplets.choices import Choices
from analysis.behavior.triplets.group import GroupFits
from analysis.rdm import RDMs, mean_of_present, pair_count, pair_index
from analysis.stats.correlation import correlate_rows


class TripletRDMs(RDMs):
    """Participants' RDMs from their choices in the triplets of one set.

    A participant's value for a pair is the share of their trials with that pair in which they did not keep it
    together. It comes from their own choices alone, so a test over participants has independent values. The group
    RDM is no mean of these, but the distances in an embedding of everyone's choices.

    Parameters
    ----------
    fits : GroupFits
        The choices. RDMs over some of the stimuli share the embedding of all.
    stimuli : sequence of str
    indices : (n_stimuli,) array of int
        Where each of the `stimuli` is among those of the choices, or -1.
    """

    def __init__(self, fits: GroupFits, stimuli: Sequence[str], indices: np.ndarray) -> None:
        self.fits = fits
        self.indices = indices
        person, pair, was_split = _votes(fits.choices, indices)
        shape = (len(fits.choices.participants), pair_count(len(stimuli)))
        values = np.full(shape, np.nan)
        cells, cell = np.unique(person * shape[1] + pair, return_inverse=True)
        values.flat[cells] = np.bincount(cell, was_split) / np.bincount(cell)
        super().__init__(values, stimuli, fits.choices.participants)

    @classmethod
    def of(cls, choices: Choices, dimensions: int | None = None) -> "TripletRDMs":
        """Return the RDMs of some `choices`. By default, their embedding's `dimensions` are chosen."""
        return cls(GroupFits(choices, dimensions), choices.stimuli, np.arange(len(choices.stimuli)))

    def over(self, stimuli: Sequence[str]) -> "TripletRDMs":
        """Return the RDMs of these stimuli in this order. Pairs with an absent stimulus are NaN."""
        if list(stimuli) == self.stimuli:
            return self
        with_absent = np.append(self.indices, -1)
        return TripletRDMs(self.fits, stimuli, with_absent[pd.Index(self.stimuli).get_indexer(pd.Index(stimuli))])

    def renamed(self, stimuli: Sequence[str]) -> "TripletRDMs":
        """Return the same RDMs with other ids for their stimuli, in the same order."""
        return TripletRDMs(self.fits, stimuli, self.indices)

    def pick(self, *labels: str) -> RDMs:
        """Return the RDMs of these participants, with an embedding of their choices alone."""
        if list(labels) == self.labels:
            return self
        if not labels:
            return RDMs(np.empty((0, pair_count(len(self.stimuli)))), self.stimuli, [])
        new_row = np.full(len(self), -1)
        new_row[self.rows_of(labels)] = np.arange(len(labels))
        choices = self.fits.choices
        theirs = choices.only(new_row[choices.person] >= 0)
        theirs = replace(theirs, participants=list(labels), person=new_row[theirs.person])
        return TripletRDMs(GroupFits(theirs, self.fits.dimensions), self.stimuli, self.indices)

    def group_rdm(self, *, rows: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """Return the condensed distances in the embedding of the participants in `rows`."""
        return self.fits.space_of(np.arange(len(self))[rows]).rdm(self.indices)

    def own_reliability(self, seed: int) -> float:
        """Correlate the distances in embeddings of split halves of the participants, and step up by Spearman-Brown."""
        halves = self.fits.halves(seed)
        correlations = [correlate_rows(one.rdm(self.indices), other.rdm(self.indices)) for one, other in halves]
        r = float(mean_of_present(np.array(correlations)))
        return 2 * r / (1 + abs(r))


def _votes(choices: Choices, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return, for each offer of a pair of the stimuli at `indices`: to whom, the pair, and 1 if it was not kept."""
    layout = choices.layout
    position = np.full(len(choices.stimuli), -1)
    position[indices[indices >= 0]] = np.flatnonzero(indices >= 0)
    first, second = position[layout.pairs.T]
    condensed = np.where((first >= 0) & (second >= 0), pair_index(first, second, len(indices)), -1)
    pair = condensed[layout.offered[layout.triplet_of_trial]]  # trials × offered pairs
    was_split = np.arange(pair.shape[1]) != choices.kept[:, None]
    person = np.broadcast_to(choices.person[:, None], pair.shape)
    wanted = pair >= 0
    return person[wanted], pair[wanted], was_split[wanted].astype(float)
