"""The compact layout of an RDM file, which lists the answers instead of holding every participant's every pair.

Beside `stimuli` and `labels` it has `layout`, and three arrays with an entry for each answer: `rater` (an index into
`labels`), `item` and `value`. The `layout` says what an item is.
"""

from collections.abc import Mapping

import numpy as np

from analysis.errors import UserError, listing
from analysis.rdm import AnswerList, ChoiceRDMs, ListedRDMs, PooledScaleRDMs, RDMs, SampledRDMs, ScaleRDMs, pair_count
from analysis.rdm.compact import is_wasteful

PAIRS = "pairs"  # an item is a pair, in SciPy's condensed order
RATINGS = "ratings"  # an item is a stimulus
POOLED_RATINGS = "pooled ratings"  # the same, but the raters are unknown, and so an item comes often
CHOICES = "choices"  # an item is `stimulus * len(options) + option`
LAYOUTS: dict[type[RDMs], str] = {
    SampledRDMs: PAIRS,
    ScaleRDMs: RATINGS,
    PooledScaleRDMs: POOLED_RATINGS,
    ChoiceRDMs: CHOICES,
}
ARRAYS = ("layout", "stimuli", "labels", "rater", "item", "value")


def arrays_of(rdms: RDMs) -> dict[str, np.ndarray]:
    """Return the arrays of an RDM file: with `rdms`, unless that would be large and mostly empty or redundant."""
    names = {"stimuli": np.array(rdms.stimuli, str), "labels": np.array(rdms.labels, str)}
    n_values = len(rdms) * pair_count(len(rdms.stimuli))
    layout = LAYOUTS.get(type(rdms))
    if isinstance(rdms, ListedRDMs) and (layout == POOLED_RATINGS or is_wasteful(n_values, len(rdms.listed))):
        if layout:
            return names | {"layout": np.array(layout)} | rdms.contents()
        return arrays_of(SampledRDMs(rdms.measured_pairs(), rdms.stimuli, rdms.labels))
    if isinstance(rdms, ScaleRDMs):
        return names | {"rdms": rdms.values, "ratings": rdms.ratings}
    return names | {"rdms": rdms.values}


def is_compact(arrays: Mapping[str, np.ndarray]) -> bool:
    """Say whether the `arrays` of an `.npz` file are in the compact layout."""
    names = set(arrays)
    return {"layout", "rater"} <= names and "rdms" not in names


def read_compact(arrays: Mapping[str, np.ndarray]) -> RDMs:
    """Return the RDMs that the `arrays` of a compact file describe, or raise a `UserError` if they are damaged."""
    layout = str(arrays["layout"])
    if layout not in LAYOUTS.values():
        raise UserError(f"Its `layout` is '{layout[:40]}', which this version does not know. Upgrade Facespace.")
    needed = [*ARRAYS, "options"] if layout == CHOICES else ARRAYS
    missing = [name for name in needed if name not in arrays]
    if missing:
        raise UserError(f"It lacks {listing(missing)}, which its layout needs. Write it again with `write_rdms`.")
    stimuli = arrays["stimuli"].ravel().tolist()
    labels = arrays["labels"].ravel().tolist()
    if layout == PAIRS:
        return SampledRDMs(_answers(arrays, len(labels), pair_count(len(stimuli))), stimuli, labels)
    if layout == CHOICES:
        options = arrays["options"].ravel().tolist()
        return ChoiceRDMs(_answers(arrays, len(labels), len(stimuli) * len(options)), stimuli, labels, options)
    if layout == RATINGS:
        return ScaleRDMs(_answers(arrays, len(labels), len(stimuli)), stimuli, labels)
    return PooledScaleRDMs(_answers(arrays, len(labels), len(stimuli), keep_repeats=True), stimuli, labels)


def _answers(arrays: Mapping[str, np.ndarray], n_raters: int, n_items: int, keep_repeats: bool = False) -> AnswerList:
    rater, item, value = arrays["rater"], arrays["item"], arrays["value"]
    if not (value.ndim == 1 and rater.shape == item.shape == value.shape and value.dtype.kind in "fiu"):
        raise UserError("Its `rater`, `item` and `value` must be lists of numbers with one entry for each answer.")
    for name, indices, count in [("rater", rater, n_raters), ("item", item, n_items)]:
        if indices.dtype.kind not in "iu" or ((indices < 0) | (indices >= count)).any():
            raise UserError(f"Its `{name}` must hold whole numbers from 0 to {count - 1:,}. Write the file again.")
    given = ~np.isnan(value)
    listed = AnswerList.in_order if keep_repeats else AnswerList.averaged
    return listed(rater[given].astype(int), item[given].astype(int), value[given].astype(float), (n_raters, n_items))
