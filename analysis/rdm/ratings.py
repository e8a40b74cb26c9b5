"""The RDMs that follow from ratings of single stimuli on a scale."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from analysis.rdm.answer_list import AnswerList
from analysis.rdm.blocks import Block, pairs_among
from analysis.rdm.compact import ListedRDMs
from analysis.rdm.offsets import pool_raters
from analysis.rdm.pairs import absolute_differences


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
        return Block(pairs_among(rated, len(self.stimuli)), absolute_differences(ratings[None]))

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
        offsets = pool_raters(ratings, [ratings.item]).offsets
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
