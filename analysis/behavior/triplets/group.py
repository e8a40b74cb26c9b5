"""The embeddings of one set's participants: of all, of some, and of split halves. Each is fitted when first needed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.spatial.distance import pdist

from analysis.behavior.triplets.choices import Choices
from analysis.behavior.triplets.embedding import FINAL_TOLERANCE, Embedding, fit_embedding
from analysis.behavior.triplets.likelihood import Likelihood, best_coordinates
from analysis.compute.seeds import generator

MAX_SPLITS = 10
MIN_SPLITS = 2
SPLIT_TRIALS = 300_000  # many trials need few splits, since each one's r is precise
MIN_SHARE_FOR_WARM_START = 0.75


class Space:
    """Coordinates of a set's stimuli, which know the distances that no trial speaks of.

    Parameters
    ----------
    coordinates : (n_stimuli, n_dimensions) array
    choices : Choices
        Those that the coordinates were fitted to.
    """

    def __init__(self, coordinates: np.ndarray, choices: Choices) -> None:
        self.coordinates = coordinates
        self.groups = choices.linked_groups()

    def rdm(self, indices: np.ndarray) -> np.ndarray:
        """Return the condensed distances among the stimuli at `indices`, where -1 stands for an absent one."""
        distances = pdist(self.coordinates[indices])
        groups = np.where(indices >= 0, self.groups[indices], np.nan)
        if not (groups == groups[:1]).all():
            is_linked = pdist(groups[:, None]) == 0
            distances[~is_linked] = np.nan
        return distances


class GroupFits:
    """Fits to one set's choices. All have the penalty and the dimensions that were chosen for the whole group.

    Parameters
    ----------
    choices : Choices
    dimensions : int, optional
        By default, they are chosen on held-out trials.
    """

    def __init__(self, choices: Choices, dimensions: int | None = None) -> None:
        self.choices = choices
        self.dimensions = dimensions
        self._spaces: dict[tuple[int, ...], Space] = {}

    @cached_property
    def embedding(self) -> Embedding:
        """The fit to all participants."""
        return fit_embedding(self.choices, dimensions=self.dimensions)

    def space_of(self, people: Sequence[int] | np.ndarray) -> Space:
        """Return the fit to the trials of some `people`, who are indices into the participants."""
        key = tuple(np.unique(people).tolist())
        if key not in self._spaces:
            self._spaces[key] = self._fit(self.choices.only(np.isin(self.choices.person, key)))
        return self._spaces[key]

    def _fit(self, some: Choices) -> Space:
        whole = self.embedding
        if len(some) == len(self.choices):
            return Space(whole.coordinates, self.choices)
        if len(some) >= MIN_SHARE_FOR_WARM_START * len(self.choices):
            return Space(best_coordinates(Likelihood(some), whole.coordinates, whole.penalty, FINAL_TOLERANCE), some)
        # Two halves that both began at the whole's coordinates would agree more than their trials do.
        fitted = fit_embedding(some, dimensions=whole.coordinates.shape[1], penalty=whole.penalty)
        return Space(fitted.coordinates, some)

    def halves(self, seed: int) -> list[tuple[Space, Space]]:
        """Return the fits to both halves of the participants, in each of some random splits."""
        rng = generator(seed, "halves")
        n_people = len(self.choices.participants)
        n_splits = int(np.clip(SPLIT_TRIALS // len(self.choices), MIN_SPLITS, MAX_SPLITS)) if n_people > 1 else 0
        orders = [rng.permutation(n_people) for _ in range(n_splits)]
        return [(self.space_of(order[::2]), self.space_of(order[1::2])) for order in orders]
