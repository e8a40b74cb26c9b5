"""Some rows of RDMs over only the pairs that they have. The statistics go through participants in such blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from analysis.rdm.pairs import pair_index

ALL_PAIRS = slice(None)
MAX_BLOCK_VALUES = 2**22
FEW_PAIRS = 2**10  # rows this short cost less to fill with NaN than to handle one by one
MIN_FILLED_SHARE = 0.25  # and so does a row that has this share of its pairs


@dataclass(frozen=True)
class Block:
    """Some RDMs over some pairs. `model[:, block.pairs]` lines a model up with them."""

    pairs: np.ndarray | slice  # rising indices in the condensed order, or `ALL_PAIRS`
    values: np.ndarray  # rows × those pairs; NaN where a row lacks one

    @classmethod
    def of_rdm(cls, rdm: np.ndarray) -> "Block":
        """Keep the measured pairs of one condensed RDM."""
        measured = ~np.isnan(rdm)
        if measured.all():
            return cls(ALL_PAIRS, rdm[None])
        return cls(np.flatnonzero(measured), rdm[measured][None])

    def filled(self, n_pairs: int) -> np.ndarray:
        """Return rows × `n_pairs`, with NaN for the pairs that the block lacks."""
        if self.values.shape[1] == n_pairs:
            return self.values
        values = np.full((len(self.values), n_pairs), np.nan)
        values[:, self.pairs] = self.values
        return values


def batched(rows: Iterable[Block], n_pairs: int) -> Iterator[Block]:
    """Join neighbouring rows that have much of their RDM, since they can share the work on a model.

    Parameters
    ----------
    rows : iterable of Block
        Each of one row.
    n_pairs : int
        Of the whole set.

    Yields
    ------
    Block
        The same rows in the same order.
    """
    waiting: list[np.ndarray] = []
    for row in rows:
        is_joined = n_pairs <= FEW_PAIRS or row.values.size >= MIN_FILLED_SHARE * n_pairs
        if waiting and (not is_joined or (len(waiting) + 1) * n_pairs > MAX_BLOCK_VALUES):
            yield Block(ALL_PAIRS, np.vstack(waiting))
            waiting = []
        if is_joined:
            waiting.append(row.filled(n_pairs))
        else:
            yield row
    if waiting:
        yield Block(ALL_PAIRS, np.vstack(waiting))


def pairs_among(chosen: np.ndarray, n_stimuli: int) -> np.ndarray | slice:
    """Return a block's `pairs` for the `chosen` of `n_stimuli`, which are given in rising order."""
    if len(chosen) == n_stimuli:
        return ALL_PAIRS
    first, second = np.triu_indices(len(chosen), 1)
    return pair_index(chosen[first], chosen[second], n_stimuli)
