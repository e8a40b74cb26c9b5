"""Second-order RSA: the correlations between the RDMs of layers, regions or tasks."""

from collections.abc import Mapping
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from analysis.rdm import RunningMean, Sets, as_sets
from analysis.stats.cells import overlaps, side_by_side
from analysis.stats.metrics import metric_named, similarities


def alike_in_stimuli(sources: Mapping[str, Sets]) -> list[list[str]]:
    """Group the names of the sources whose sets have the same stimuli."""
    groups: dict[object, list[str]] = {}
    for name, sets in sources.items():
        groups.setdefault(tuple(frozenset(rdms.stimuli) for rdms in as_sets(sets)), []).append(name)
    return list(groups.values())


def second_order_rsa(sources: Mapping[str, Sets], metric: str = "pearson") -> pd.DataFrame:
    """Correlate every RDM of every source with every other, over the pairs that the two have, set by set.

    Returns the square's cells in order, as `source, layer, other_source, other_layer, r`.
    """
    metric_named(metric)
    rows = pd.DataFrame(
        [(name, label) for name, sets in sources.items() for label in as_sets(sets)[0].labels],
        columns=["source", "layer"],
    )
    groups = [
        (np.flatnonzero(rows["source"].isin(names)), side_by_side([as_sets(sources[name]) for name in names]))
        for names in alike_in_stimuli(sources)
    ]
    square = np.full((len(rows), len(rows)), np.nan)
    for (here, first), (there, second) in combinations_with_replacement(groups, 2):
        mean = RunningMean(len(here), len(there))
        for one, other in zip(first, first, strict=True) if first is second else overlaps(first, second):
            mean.add(similarities(one.values, other.values, metric))
        square[np.ix_(here, there)], square[np.ix_(there, here)] = mean.value(), mean.value().T
    return rows.merge(rows.add_prefix("other_"), how="cross").assign(r=square.ravel())
