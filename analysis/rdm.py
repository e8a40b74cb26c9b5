"""Representational dissimilarity matrices, with the ids of their stimuli."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from analysis.errors import UserError, listing, suggestion
from analysis.offsets import is_uneven, pool_raters
from analysis.similarities import require_dissimilarities, to_dissimilarities


def pair_count(n_stimuli: int) -> int:
    """Return how many pairs of different stimuli there are."""
    return n_stimuli * (n_stimuli - 1) // 2


def pair_index(first: np.ndarray, second: np.ndarray, n_stimuli: int) -> np.ndarray:
    """Return the index in SciPy's condensed order of each pair of different stimuli.

    Parameters
    ----------
    first, second : arrays of int
        The two stimuli of each pair, in either order.
    n_stimuli : int

    Returns
    -------
    array of int
        Of the same shape.
    """
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * n_stimuli - low - 3) // 2 + high - 1


def pairs_of(n_stimuli: int) -> np.ndarray:
    """Return pairs × 2: the two stimuli of each pair, in SciPy's condensed order."""
    return np.column_stack(np.triu_indices(n_stimuli, 1))


def to_square(condensed: np.ndarray, n_stimuli: int) -> np.ndarray:
    """Turn one condensed RDM into stimuli × stimuli, with zeros on the diagonal.

    Parameters
    ----------
    condensed : (n_pairs,) array
    n_stimuli : int

    Returns
    -------
    (n_stimuli, n_stimuli) array
    """
    square = np.zeros((n_stimuli, n_stimuli), condensed.dtype)
    square[np.triu_indices(n_stimuli, 1)] = condensed
    return square + square.T


def mean_of_present(values: np.ndarray, axis: int = 0) -> np.ndarray:
    """Average what is not NaN. Where nothing is, give NaN and no warning.

    Parameters
    ----------
    values : array
    axis : int

    Returns
    -------
    array
        Without that axis.
    """
    with np.errstate(invalid="ignore"):
        total = values.sum(axis)
        if not np.isnan(total).any():  # most RDMs are complete, and then one pass is enough
            return total / values.shape[axis]
        return np.nansum(values, axis) / (~np.isnan(values)).sum(axis)


class RunningMean:
    """The mean of the arrays that are added, cell by cell, of what is not NaN."""

    def __init__(self, *shape: int) -> None:
        self.total = np.zeros(shape)
        self.count = np.zeros(shape)

    def add(self, values: np.ndarray, rows: Sequence[int] | slice = slice(None)) -> None:
        """Add an array, which covers all of the mean's `rows` or only some."""
        present = ~np.isnan(values)
        self.total[rows] += np.where(present, values, 0)
        self.count[rows] += present

    def value(self) -> np.ndarray:
        """Return the mean so far, with NaN in a cell that has had no value."""
        return self.total / np.where(self.count, self.count, np.nan)


class RDMs:
    """k RDMs over the same n stimuli.

    Parameters
    ----------
    values : array of shape (k, n, n), or (k, n(n-1)/2) in SciPy's condensed order
        They are held condensed. NaN marks a pair that was not measured.
    stimuli : iterable
        The n ids.
    labels : iterable
        The names of the k participants or layers.
    similarities : bool, optional
        True says that high values mean alike, and reverses them. False takes them as they are. By default, square
        matrices that can be told to hold similarities are refused.

    Notes
    -----
    A subclass can bring its own group RDM and reliability, since the statistics reach those only through `group_rdm`,
    `answers`, `reliability_method` and `correct_models`. It must also override `over`, which cuts out each set.
    """

    def __init__(
        self,
        values: ArrayLike,
        stimuli: Iterable[object],
        labels: Iterable[object],
        *,
        similarities: bool | None = None,
    ) -> None:
        given = np.asarray(values, dtype=float)
        self.stimuli = _distinct(stimuli, "stimuli")
        self.labels = _distinct(labels, "labels")
        self.values = _condensed(given, len(self.labels), len(self.stimuli))
        if similarities:
            self.values = to_dissimilarities(self.values)
        elif similarities is None and given.size > self.values.size:  # they came square
            require_dissimilarities(given.reshape(len(self.labels), len(self.stimuli), len(self.stimuli)))

    def __len__(self) -> int:
        return len(self.labels)

    def __repr__(self) -> str:
        return f"<RDMs: {len(self)} × {len(self.stimuli)} stimuli>"

    def over(self, stimuli: Sequence[str]) -> "RDMs":
        """Return the RDMs of these stimuli in this order. Pairs with an absent stimulus are NaN."""
        if list(stimuli) == self.stimuli:
            return self
        index_of = {stimulus: index for index, stimulus in enumerate(self.stimuli)}
        indices = np.array([index_of.get(stimulus, -1) for stimulus in stimuli], dtype=np.intp)
        first, second = (indices[side] for side in np.triu_indices(len(indices), 1))
        known = (first >= 0) & (second >= 0)
        values = self.values.take(pair_index(first[known], second[known], len(self.stimuli)), 1)
        if known.all():
            return RDMs(values, stimuli, self.labels)
        with_gaps = np.full((len(self), len(first)), np.nan)
        with_gaps[:, known] = values
        return RDMs(with_gaps, stimuli, self.labels)

    def renamed(self, stimuli: Sequence[str]) -> "RDMs":
        """Return the same RDMs with other ids for their stimuli, in the same order."""
        return RDMs(self.values, stimuli, self.labels)

    def mean(self, label: str = "mean") -> "RDMs":
        """Return the group RDM: pair by pair, the mean of the RDMs that have the pair.

        Where they have different pairs, each one's offset is taken out first.
        """
        return RDMs(self.group_rdm()[None], self.stimuli, [label])

    def group_rdm(self, *, rows: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """Return the condensed group RDM of some `rows`, or of all. `mean` and the jackknife both come from here."""
        values = self.values[rows]
        if len(values) > 1 and is_uneven(values):
            return pool_raters(values, pairs_of(len(self.stimuli))).means
        return mean_of_present(values)

    @property
    def answers(self) -> np.ndarray:
        """What the participants judged, as participants × items, with NaN for no answer. The items are the pairs."""
        return self.values

    @property
    def reliability_method(self) -> str:
        """The name of the estimate of reliability that suits the design: a key of `stats.ceilings.RELIABILITIES`."""
        return "within-pair" if is_uneven(self.values) else "cronbach"

    def correct_models(self, models: "RDMs") -> tuple["RDMs", np.ndarray]:
        """Remove from models whatever was removed from these RDMs, which is usually nothing.

        Returns the models, and for each one what its shuffled correlations must be multiplied by.
        """
        return models, np.ones(len(models))

    def pick(self, *labels: str) -> "RDMs":
        """Return the RDMs of these participants or layers."""
        return RDMs(self.values[self.rows_of(labels)], self.stimuli, labels)

    def rows_of(self, labels: Sequence[str]) -> list[int]:
        """Return the row of each of these participants or layers."""
        row_of = {label: row for row, label in enumerate(self.labels)}
        for label in labels:
            if label not in row_of:
                raise UserError(f"No RDM is labelled '{label}'. {suggestion(label, self.labels)}")
        return [row_of[label] for label in labels]

    def square(self, index: int = 0) -> np.ndarray:
        """Return the RDM in one row as stimuli × stimuli."""
        return to_square(self.values[index], len(self.stimuli))


class ScaleRDMs(RDMs):
    """Raters' RDMs of one rating scale: the absolute differences between each rater's ratings.

    `ratings` is raters × stimuli, with NaN for no rating. The group RDM is the distance between the stimuli's mean
    ratings, because the mean of the raters' own distances would also count their disagreement.
    """

    def __init__(self, ratings: ArrayLike, stimuli: Iterable[object], labels: Iterable[object]) -> None:
        self.ratings = np.asarray(ratings, dtype=float)
        super().__init__(absolute_differences(self.ratings), stimuli, labels)

    def over(self, stimuli: Sequence[str]) -> "ScaleRDMs":
        """Return the RDMs of these stimuli in this order. An absent stimulus has no ratings."""
        if list(stimuli) == self.stimuli:
            return self
        column_of = {stimulus: column for column, stimulus in enumerate(self.stimuli)}
        with_absent = np.column_stack([self.ratings, np.full(len(self), np.nan)])
        return ScaleRDMs(with_absent[:, [column_of.get(stimulus, -1) for stimulus in stimuli]], stimuli, self.labels)

    def renamed(self, stimuli: Sequence[str]) -> "ScaleRDMs":
        """Return the same ratings with other ids for their stimuli, in the same order."""
        return ScaleRDMs(self.ratings, stimuli, self.labels)

    def group_rdm(self, *, rows: Sequence[int] | slice = slice(None)) -> np.ndarray:
        """Return the distances between the stimuli's mean ratings, by the raters in `rows`."""
        mean_ratings = mean_of_present(without_offsets(self.ratings[rows]))
        return absolute_differences(mean_ratings[None])[0]

    @property
    def answers(self) -> np.ndarray:
        """The ratings, as raters × stimuli."""
        return self.ratings

    @property
    def reliability_method(self) -> str:
        """Split halves, because the group RDM is no mean of the raters' RDMs."""
        return "split-half"

    def pick(self, *labels: str) -> "ScaleRDMs":
        """Return the RDMs of these raters."""
        return ScaleRDMs(self.ratings[self.rows_of(labels)], self.stimuli, labels)


def absolute_differences(ratings: np.ndarray) -> np.ndarray:
    """Return how far apart the ratings of each pair lie.

    Parameters
    ----------
    ratings : (n_rows, n_stimuli) array

    Returns
    -------
    (n_rows, n_pairs) array
    """
    first, second = np.triu_indices(ratings.shape[1], 1)
    return abs(ratings[:, first] - ratings[:, second])


def without_offsets(ratings: np.ndarray) -> np.ndarray:
    """Remove each rater's offset. Where all raters saw the same stimuli, their offsets do no harm and stay.

    Parameters
    ----------
    ratings : (n_raters, n_stimuli) array
        NaN where a rater did not see a stimulus.

    Returns
    -------
    (n_raters, n_stimuli) array
    """
    if not is_uneven(ratings):
        return ratings
    return ratings - pool_raters(ratings, np.arange(ratings.shape[1])[:, None]).offsets[:, None]


Sets = RDMs | Sequence[RDMs]  # one set of stimuli, or several that are analysed one by one


def as_sets(sets: Sets) -> list[RDMs]:
    """Return a list with the RDMs of each set, also where there is only one."""
    return [sets] if isinstance(sets, RDMs) else list(sets)


def stack(parts: Sequence[RDMs]) -> RDMs:
    """Put RDMs with different labels together, over all the stimuli that any of them has."""
    stimuli = sorted({stimulus for part in parts for stimulus in part.stimuli})
    labels = [label for part in parts for label in part.labels]
    scales = [part.over(stimuli).ratings for part in parts if isinstance(part, ScaleRDMs)]
    if len(scales) == len(parts):
        return ScaleRDMs(np.concatenate(scales), stimuli, labels)
    return RDMs(np.concatenate([part.over(stimuli).values for part in parts]), stimuli, labels)


def _distinct(names: Iterable[object], what: str) -> list[str]:
    texts = [name.decode() if isinstance(name, bytes) else str(name) for name in names]
    repeated = [name for name, count in Counter(texts).items() if count > 1]
    if repeated:
        raise UserError(f"`{what}` repeats {listing(repeated)}. Give each one its own name.")
    return texts


def _condensed(values: np.ndarray, k: int, n: int) -> np.ndarray:
    """Check k RDMs over n stimuli, square or condensed, and return them as k × pairs."""
    if k == 1 and values.shape in {(n, n), (pair_count(n),)}:
        values = values[None]
    if values.shape == (k, n, n):
        rows, columns = np.triu_indices(n, 1)
        upper, lower = values[:, rows, columns], values[:, columns, rows]
        if not np.allclose(upper, lower, rtol=1e-4, atol=1e-6 * np.nanmax(abs(upper), initial=0), equal_nan=True):
            raise UserError("The RDMs are not symmetric. Fill in both triangles, or give them condensed.")
        values = upper
    if values.shape != (k, pair_count(n)):
        raise UserError(
            f"The RDMs are {' × '.join(map(str, values.shape))}, but {k} labels and {n} stimuli need "
            f"{k} × {n} × {n} or {k} × {pair_count(n)}. Check that the three belong together."
        )
    if np.isinf(values).any():
        raise UserError("The RDMs hold infinite values. Mark a pair that was not measured with NaN.")
    return values
