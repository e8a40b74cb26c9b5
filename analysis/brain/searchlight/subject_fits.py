"""Each subject's r with every layer, in one block of searchlights and one set of stimuli."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from analysis.brain.any_distance import group_rdms_of
from analysis.brain.patterns import Patterns
from analysis.brain.searchlight.kernel import GroupRDMs, group_rdms
from analysis.brain.searchlight.layers import UnitLayers, weighted_moments
from analysis.brain.searchlight.subject_kernel import LayerTiles, layer_tiles
from analysis.brain.subject_rdms import SubjectRDMs, subject_rdms
from analysis.compute.devices import Array, NumpyArrays
from analysis.compute.progress import Tick


def tiles_for(patterns: Patterns, layers: list[UnitLayers]) -> LayerTiles | None:
    """Lay out the `layers` that lack no pair, if there are any and the `patterns` can take the fast path."""
    complete = [group for group in layers if group.present is None]
    if not (complete and patterns.is_plain_correlation):
        return None
    return layer_tiles(complete[0].unit, len(patterns.stimuli), patterns.order)


def fit_subjects(
    arrays: NumpyArrays,
    patterns: Patterns,
    neighborhoods: Sequence[np.ndarray],
    layers: list[UnitLayers],
    tiles: LayerTiles | None,
    r: np.ndarray,
    out: Array,
    tick: Tick,
) -> GroupRDMs:
    """Correlate each subject's RDMs with the layers, and return the group's RDMs from the same pass.

    Parameters
    ----------
    arrays : NumpyArrays
        The device.
    patterns : Patterns
    neighborhoods : sequence of arrays
        The vertices of each searchlight.
    layers : list of UnitLayers
    tiles : LayerTiles or None
        From `tiles_for`.
    r : (n_centres, n_subjects, n_models) array
        The layers' correlations are written into it. NaN where a subject is not usable, or their RDM is constant.
    out : (n_centres, n_pairs) array
        Room that the group's RDMs may take.
    tick : callable
        Is told how many more centres are done.

    Returns
    -------
    GroupRDMs
    """
    if not tiles:
        return group_rdms_of(arrays, patterns, neighborhoods, tick, each=_correlator(arrays, layers, r))
    rdms = group_rdms(arrays, patterns, neighborhoods, tick, out=out, layers=tiles.on(arrays))
    r[..., next(group.rows for group in layers if group.present is None)] = rdms.r_of_subjects
    # A layer with gaps needs each subject's variance over its own pairs, and so their whole RDMs.
    with_gaps = [group for group in layers if group.present is not None]
    if with_gaps:
        correlate = _correlator(arrays, with_gaps, r)
        for batch in subject_rdms(arrays, patterns, neighborhoods):
            batch.values -= batch.values.mean(-1)[..., None]
            correlate(batch)
    return rdms


def _correlator(arrays: NumpyArrays, layers: list[UnitLayers], r: np.ndarray) -> partial[None]:
    on_device = [
        UnitLayers(group.rows, arrays.put(group.unit), None if group.present is None else arrays.put(group.present))
        for group in layers
    ]
    return partial(_correlate, arrays, on_device, r)


def _correlate(arrays: NumpyArrays, layers: list[UnitLayers], r: np.ndarray, batch: SubjectRDMs) -> None:
    """Write the correlations of a batch, whose RDMs are centred, into `r`."""
    xp = arrays.xp
    n_centres, n_subjects, n_pairs = batch.values.shape
    values = xp.swapaxes(batch.values, 0, 1).reshape(-1, n_pairs)  # (subjects · centres) × pairs, as they are held
    squares = None
    for group in layers:
        if group.present is None:
            lengths = xp.sqrt(xp.linalg.vecdot(values, values))[:, None]
        else:
            squares = values**2 if squares is None else squares
            lengths = weighted_moments(arrays, values, squares, group.present[None])[1] * xp.sqrt(group.present.sum())
        # What centring leaves of a constant RDM is constant too, but need not be 0.
        varies = (values != values[:, :1]).any(-1)[:, None] & (lengths > 0)
        found = arrays.get(values @ group.unit.T / xp.where(varies, lengths, xp.nan))
        by_centre = found.reshape(n_subjects, n_centres, -1).swapaxes(0, 1)
        r[np.ix_(batch.centres, np.arange(n_subjects), group.rows)] = by_centre
