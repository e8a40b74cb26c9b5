"""The RDMs that follow from answers about single stimuli: ratings on a scale, and choices."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.distance import squareform

from analysis.rdm.answer_list import AnswerList
from analysis.rdm.base import RDMs, pool_pairs
from analysis.rdm.blocks import ALL_PAIRS, Block
from analysis.rdm.compact import ListedRDMs
from analysis.rdm.offsets import pool_raters
from analysis.rdm.pairs import absolute_differences, pair_index


class ScaleRDMs(ListedRDMs):
    """Raters' RDMs of one rating scale: the absolute differences between each rater's ratings.

    The group RDM is the distance between the stimuli's mean ratings, because the mean of the raters' own distances
    would also count their disagreement.

    Parameters
    ----------
    ratings : (n_raters, n_stimuli) array with NaN for no rating, or an AnswerList of that shape
    stimuli, labels : iterables
        As for `RDMs`.
    """

    def __init__(self, ratings: ArrayLike | AnswerList, stimuli: Iterable[object], labels: Iterable[object]) -> None:
        if not isinstance(ratings, AnswerList):
            ratings = AnswerList.of_array(np.asarray(ratings, dtype=float))
        super().__init__(ratings, stimuli, labels)

    def count_items(self, n_stimuli: int) -> int:
        """Return `n_stimuli`, since each is an item."""
        return n_stimuli

    def items_over(self, moved_to: np.ndarray, n_stimuli: int) -> np.ndarray:
        """Return the place that each rating's stimulus has moved to."""
        return moved_to[self.listed.item]

    def own(self, row: int) -> Block:
        """Return the differences between one rater's ratings."""
        rated, ratings = self._by_rater().of_rater(row)
        return Block(_pairs_among(rated, len(self.stimuli)), absolute_differences(ratings[None]))

    @property
    def ratings(self) -> np.ndarray:
        """Raters × stimuli, with NaN for no rating."""
        return self._by_rater().to_array()

    @property
    def answers(self) -> np.ndarray:
        """The `ratings`."""
        return self.ratings

    def raters_per_item(self) -> np.ndarray:
        """Count each stimulus's ratings."""
        return self.listed.counts()

    def without_offsets(self, *, rows: Sequence[int] | slice = slice(None)) -> AnswerList:
        """List the ratings of `rows` less each rater's offset. Where all saw the same stimuli, offsets do no harm."""
        ratings = self.listed.of_raters(rows)
        if not ratings.is_uneven:
            return ratings
        offsets = pool_raters(ratings, ratings.item[:, None]).offsets
        return replace(ratings, value=ratings.value - offsets[ratings.rater])

    def mean_ratings(self, *, rows: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """Return each stimulus's mean rating by the raters in `rows`, without their offsets. NaN if none rated it."""
        return self.without_offsets(rows=rows).means()

    def group_rdm(self, *, rows: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """Return the distances between the stimuli's mean ratings, by the raters in `rows`."""
        return absolute_differences(self.mean_ratings(rows=rows)[None])[0]

    @property
    def reliability_method(self) -> str:
        """Split halves, because the group RDM is no mean of the raters' RDMs."""
        return "split-half"

    def _by_rater(self) -> AnswerList:
        """Return one rating for each rater and stimulus."""
        return self.listed


class PooledScaleRDMs(ScaleRDMs):
    """One RDM from ratings whose raters are unknown. Its list keeps every rating, so a stimulus may be in it often."""

    def without_offsets(self, *, rows: Sequence[int] | slice = slice(None)) -> AnswerList:
        """List the ratings as they are, since nobody's offset can be known."""
        return self.listed.of_raters(rows)

    @property
    def reliability_method(self) -> str:
        """Split halves of each stimulus's ratings."""
        return "split-ratings"

    def _by_rater(self) -> AnswerList:
        listed = self.listed
        return AnswerList.averaged(listed.rater, listed.item, listed.value, listed.shape)


class ChoiceRDMs(ListedRDMs):
    """Raters' RDMs of one question with categories: how often their choices for two stimuli differ.

    Parameters
    ----------
    shares : AnswerList
        An item is `stimulus * n_options + option`, and its value the share of a rater's answers about that stimulus
        that chose that option.
    stimuli, labels : iterables
        As for `RDMs`.
    options : sequence of str
    """

    def __init__(
        self, shares: AnswerList, stimuli: Iterable[object], labels: Iterable[object], options: Sequence[str]
    ) -> None:
        self.options = list(options)
        super().__init__(shares, stimuli, labels)

    def count_items(self, n_stimuli: int) -> int:
        """Return the number of stimuli times that of the options."""
        return n_stimuli * len(self.options)

    def items_over(self, moved_to: np.ndarray, n_stimuli: int) -> np.ndarray:
        """Return each choice's item among the moved stimuli. It is negative where the stimulus is dropped."""
        stimulus, option = np.divmod(self.listed.item, len(self.options))
        return moved_to[stimulus] * len(self.options) + option

    def own(self, row: int) -> Block:
        """Return how often one rater's choices differ, for each pair of the stimuli that they saw."""
        items, values = self.listed.of_rater(row)
        rated, stimulus = np.unique(items // len(self.options), return_inverse=True)
        shares = np.zeros((len(rated), len(self.options)))
        shares[stimulus, items % len(self.options)] = values
        return Block(_pairs_among(rated, len(self.stimuli)), 1 - squareform(shares @ shares.T, checks=False)[None])

    def group_rdm(self, *, rows: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """Return how often the choices of the raters in `rows` differ, without offsets if they saw other stimuli."""
        chosen = self.pick(*np.array(self.labels, object)[rows if isinstance(rows, slice) else list(rows)])
        rated = chosen._rated()
        if rated.is_uneven:
            return pool_pairs(chosen.measured_pairs(), len(self.stimuli)).means
        # Everyone has the same pairs, so one product of stimuli × (raters · options) adds up their agreements.
        shares = chosen.listed.of_raters(np.flatnonzero(np.diff(rated.starts)))
        stimulus, option = np.divmod(shares.item, len(self.options))
        cells = (stimulus, shares.rater * len(self.options) + option)
        table = sparse.csr_array((shares.value, cells), (len(self.stimuli), shares.shape[0] * len(self.options)))
        agreement = (table @ table.T).toarray() / max(rated.n_answering, 1)
        unrated = rated.counts() == 0
        agreement[unrated] = np.nan
        agreement[:, unrated] = np.nan
        return 1 - squareform(agreement, checks=False)

    @property
    def reliability_method(self) -> str:
        """As for any RDMs, this depends on whether everyone has the same pairs."""
        return "within-pair" if self._rated().is_uneven else "cronbach"

    def contents(self) -> dict[str, np.ndarray]:
        """Return the list of choices, and the options."""
        return super().contents() | {"options": np.array(self.options, str)}

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> RDMs:
        """Do what `stack` does. The parts may have met different options."""
        options = sorted({option for part in parts for option in part.options})
        return super().stacked([part._with_options(options) for part in parts])

    def _with_options(self, options: list[str]) -> Self:
        stimulus, option = np.divmod(self.listed.item, len(self.options))
        moved_to = np.array([options.index(name) for name in self.options])
        shares = self.listed.with_items(stimulus * len(options) + moved_to[option], len(self.stimuli) * len(options))
        return type(self)(shares, self.stimuli, self.labels, options)

    def _rated(self) -> AnswerList:
        """List the stimuli that each rater saw, but none of a rater who saw only one and so has no pair."""
        listed = self.listed
        shape = (len(self), len(self.stimuli))
        seen = AnswerList.averaged(listed.rater, listed.item // len(self.options), listed.value, shape)
        has_pairs = np.diff(seen.starts) > 1
        return seen.with_items(np.where(has_pairs[seen.rater], seen.item, -1), len(self.stimuli))


def _pairs_among(chosen: np.ndarray, n_stimuli: int) -> np.ndarray | slice:
    """Return the pairs of some stimuli, which are given in rising order."""
    if len(chosen) == n_stimuli:
        return ALL_PAIRS
    first, second = np.triu_indices(len(chosen), 1)
    return pair_index(chosen[first], chosen[second], n_stimuli)
