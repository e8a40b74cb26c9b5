"""Regions and parcels whose vertices form one pattern. Each is computed as one large searchlight."""

from collections.abc import Mapping, Sequence
from itertools import compress

import numpy as np

from analysis.brain.blocks import Neighborhoods, SearchlightInputs
from analysis.brain.distances import pattern_distance
from analysis.brain.patterns import Patterns
from analysis.brain.subject_rdms import subject_rdms
from analysis.brain.whitening import require_whitenable
from analysis.compute.cache import Result
from analysis.compute.devices import NumpyArrays
from analysis.compute.progress import Tick
from analysis.compute.runner import Runner
from analysis.rdm import RDMs, pair_count
from analysis.stats.order import ScannedRDMs
from analysis.stats.uneven_noise import CrossValidatedRDMs

BLOCK_VALUES = 2**24  # of the RDMs that one block returns

Membership = Mapping[str, Sequence[np.ndarray]]  # by region: each subject's vertices, as indices into the patterns


class WholeJob:
    """One subject's RDM in each of some regions."""

    digest = "whole regions"

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        """Return the `values`, as regions × pairs, and whether each region is `usable`."""
        values = np.empty((len(neighborhoods), pair_count(len(sets[0].stimuli))), np.float32)
        usable = np.empty(len(neighborhoods), bool)
        for row, vertices in enumerate(neighborhoods):  # one by one, since their sizes differ too much to pad
            (rdms,) = subject_rdms(arrays, sets[0], [vertices])
            values[row] = arrays.get(rdms.values[0, 0])
            usable[row] = arrays.get(rdms.usable[0, 0])
            tick(1)
        return {"values": values, "usable": usable}


def whole_rdms(patterns: Patterns, regions: Membership, subjects: Sequence[str], runner: Runner) -> dict[str, RDMs]:
    """Compute each subject's RDM in each region, taken as one pattern.

    Parameters
    ----------
    patterns : Patterns
        They name the distance. If they have an order of trials, its effect is removed.
    regions : mapping of name to a sequence of arrays of int
        For each subject, their own vertices of the region. They may have none.
    subjects : sequence of str
        The labels of the RDMs.
    runner : Runner

    Returns
    -------
    dict of RDMs, by region
        Each has the subjects with enough usable vertices there.
    """
    names = list(regions)
    if patterns.noise == "full":
        require_whitenable({f"The region {name}": max(map(len, regions[name])) for name in names})
    n_pairs = pair_count(len(patterns.stimuli))
    step = max(1, BLOCK_VALUES // n_pairs)
    job = WholeJob()
    places, blocks = [], []
    for subject in range(len(subjects)):
        of_subject = patterns.of_subject(subject)
        for start in range(0, len(names), step):
            members = [np.asarray(regions[name][subject], np.intp) for name in names[start : start + step]]
            places.append((slice(start, start + step), subject))
            blocks.append((job, SearchlightInputs([of_subject], members)))

    values = np.empty((len(names), len(subjects), n_pairs))
    usable = np.empty((len(names), len(subjects)), bool)
    for place, block in zip(places, runner.results_of(blocks, "Regions"), strict=True):
        values[place] = block["values"]
        usable[place] = block["usable"]
    values *= patterns.unit ** pattern_distance(patterns.distance).power
    return {
        name: labelled_rdms(patterns, of_region[kept], list(compress(subjects, kept)))
        for name, of_region, kept in zip(names, values, usable, strict=True)
    }


def labelled_rdms(patterns: Patterns, values: np.ndarray, subjects: Sequence[str]) -> RDMs:
    """Return subjects × pairs from these `patterns` as RDMs, which allow for their order of trials or their noise."""
    if patterns.repeats:
        return CrossValidatedRDMs(values, patterns.stimuli, subjects, patterns.stimulus_noise)
    if patterns.order:
        return ScannedRDMs(values, patterns.stimuli, subjects, patterns.order)
    return RDMs(values, patterns.stimuli, subjects)
