"""What the readers of all RDM formats share: what the user said of a file, and the checks of what it holds."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.errors import UserError
from analysis.rdm import RDMs, mean_of_present, pair_count, to_square
from analysis.similarities import judged_stimuli, require_dissimilarities

MAX_VALUES = 2**30
TOO_LARGE = "It unpacks to over 8 GiB. Split it into sets or into several sources."


class NoIdsError(UserError):
    """The file does not say which stimulus each row is."""


@dataclass(frozen=True)
class Reading:
    """The options of `read_rdms`."""

    stimuli: Sequence[str] | None = None
    similarities: bool | None = None
    encoding: str = "utf-8"
    variable: str | None = None
    sheet: str | int | None = None

    def listed_ids(self, n_pairs: int, remedy: str) -> list[str]:
        """Return the ids for a file of `n_pairs` that has none. `remedy` says how its format could hold them."""
        if not self.stimuli:
            raise NoIdsError(
                f"It does not name its stimuli. List them in the file's order in a stimulus table, or {remedy}."
            )
        if pair_count(len(self.stimuli)) != n_pairs:
            raise UserError(
                f"It does not name its stimuli, and has {stimulus_count(n_pairs)} of them where "
                f"{len(self.stimuli)} are listed. List exactly its stimuli, in its order, or {remedy}."
            )
        return list(self.stimuli)

    def rdms(self, values: np.ndarray, stimuli: Iterable[object], labels: Iterable[object]) -> RDMs:
        """Take the arguments of `RDMs`, and refuse similarities unless the user has said what the values are."""
        stimuli = list(stimuli)
        values = np.asarray(values, dtype=float)
        if values.shape[-2:] == (len(stimuli), len(stimuli)):
            values = _with_both_triangles(values)
        if self.similarities is not None:
            return RDMs(values, stimuli, labels, similarities=False)  # `as_dissimilarities` reverses them later
        rdms = RDMs(values, stimuli, labels)
        if values.size == rdms.values.size > 0:  # `RDMs` judges only squares, as the statistics build condensed ones
            sample = rdms.over(rdms.stimuli[judged_stimuli(len(rdms.stimuli))])
            require_dissimilarities(to_square(mean_of_present(sample.values), len(sample.stimuli))[None])
        return rdms

    def as_dissimilarities(self, rdms: RDMs) -> RDMs:
        """Reverse all of a source's `rdms` at once, if they are similarities, so that they keep one scale."""
        return RDMs(rdms.values, rdms.stimuli, rdms.labels, similarities=True) if self.similarities else rdms


def _with_both_triangles(squares: np.ndarray) -> np.ndarray:
    """Mirror each of the (..., n, n) matrices that has one triangle filled in, and only zeros or NaN in the other."""
    below = np.tri(squares.shape[-1], k=-1, dtype=bool)
    is_filled = (squares != 0) & ~np.isnan(squares)
    has_lower = (is_filled & below).any(axis=(-2, -1), keepdims=True)
    has_upper = (is_filled & below.T).any(axis=(-2, -1), keepdims=True)
    if (has_lower == has_upper).all():
        return squares
    is_padding = (below & has_upper & ~has_lower) | (below.T & has_lower & ~has_upper)
    return np.where(is_padding, squares.swapaxes(-2, -1), squares)


def stimulus_count(n_pairs: int) -> int:
    """Return the number of stimuli that have `n_pairs` pairs."""
    return round((1 + (1 + 8 * n_pairs) ** 0.5) / 2)


def numbered(labels: Sequence[object]) -> list[str]:
    """Number the `labels` that repeat, as other programs let them for one subject's sessions."""
    texts = pd.Series([label.decode() if isinstance(label, bytes) else str(label) for label in labels])
    count = texts.groupby(texts).cumcount() + 1
    return texts.mask(texts.duplicated(keep=False), texts + " " + count.astype(str)).tolist()
