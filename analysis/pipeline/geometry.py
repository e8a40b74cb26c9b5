"""How the sources relate to each other: layer by layer, and region by region."""

from itertools import combinations

import numpy as np
import pandas as pd

from analysis.pipeline.comparisons import in_portions
from analysis.pipeline.outputs import Outputs
from analysis.pipeline.sources import Source
from analysis.rdm import RDMs
from analysis.stats.mds import mds_positions
from analysis.stats.second_order import second_order_rsa

MIN_MAPPED_REGIONS = 3


def add_correlations(outputs: Outputs, sources: list[Source]) -> pd.DataFrame | None:
    """Add `correlations.csv`: first between all layers, then between all tasks and regions.

    Returns
    -------
    DataFrame or None
        The regions' MDS positions, if there are enough regions.
    """
    networks = [source for source in sources if not source.role.is_target]
    if sum(len(network.labels) for network in networks) > 1:
        outputs.add_table("correlations", _correlate(networks))
    targets = [source for source in sources if source.role.is_target]
    if len(targets) < 2:
        return None
    table = _correlate(targets)
    outputs.add_table("correlations", table)
    return _region_positions(table, [source for source in targets if source.kind == "brain"])


def _correlate(sources: list[Source]) -> pd.DataFrame:
    """Many large group RDMs are made two portions at a time, and never all at once."""

    def among(some: list[Source]) -> pd.DataFrame:
        return second_order_rsa({source.name: source.layers() for source in some})

    portions = in_portions(sources)
    if len(portions) < 3 or any(source.role.has_layers for source in sources):
        return among(sources)
    tables = [among(first + second) for first, second in combinations(portions, 2)]
    table = pd.concat(tables).drop_duplicates(["source", "other_source"])
    place = {source.name: index for index, source in enumerate(sources)}
    return table.sort_values(["source", "other_source"], key=lambda names: names.map(place), ignore_index=True)


def _region_positions(correlations: pd.DataFrame, regions: list[Source]) -> pd.DataFrame | None:
    # A mask overlaps the named regions, so those are mapped by themselves where there are enough.
    names = [region.name for region in regions if not region.averaged]
    if len(names) < MIN_MAPPED_REGIONS:
        names = [region.name for region in regions]
    if len(names) < MIN_MAPPED_REGIONS:
        return None
    square = correlations.pivot(index="source", columns="other_source", values="r").loc[names, names].to_numpy()
    return mds_positions(RDMs(1 - square[np.triu_indices(len(names), 1)], names, [""]))
