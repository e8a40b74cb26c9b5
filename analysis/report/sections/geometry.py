"""How the sources relate to each other: layer by layer, and region by region."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.pipeline.sources import Source
from analysis.rdm import RDMs
from analysis.report.findings import Findings, Panel, layer_name
from analysis.report.plots.figures import blank, figure_of
from analysis.report.plots.matrices import mds_panels, plot_correlations
from analysis.report.sections.context import Context
from analysis.report.sections.words import number
from analysis.stats.mds import mds_positions
from analysis.stats.second_order import second_order_rsa

FEWEST_REGIONS = 3
HOW_TO_READ = (
    "Each cell is Pearson's r between two RDMs, over the pairs that both have. Red is alike, and grey is undefined."
)


def geometry_findings(context: Context) -> Findings:
    findings, tables = Findings("How the sources relate"), []
    networks, regions = context.of_kind("network"), context.of_kind("brain")
    if sum(len(network.labels) for network in networks) > 1:
        tables.append(layers := _correlate(networks))
        findings.sentences += _closest_networks(layers, networks)
        caption = f"{HOW_TO_READ} Blocks on the diagonal compare the layers of one model."
        findings.panels.append(Panel("correlations.layers", "Layer by layer", caption, partial(_draw, layers), layers))
    if len(targets := context.of_kind("behavior") + regions) > 1:
        tables.append(table := _correlate(targets))
        title = "Regions and tasks against each other" if regions else "Tasks against each other"
        findings.panels.append(Panel("correlations.sources", title, HOW_TO_READ, partial(_draw, table), table))
        _add_region_map(findings, table, regions)
    if 0 < len(regions) < FEWEST_REGIONS:
        findings.notes.append("There is no MDS of the brain regions: that takes three. Add regions under [brain.*].")
    if tables:
        findings.tables["correlations.csv"] = pd.concat(tables, ignore_index=True)
        findings.methods.append("Second-order similarity was Pearson's r between two RDMs, averaged over their sets.")
    return findings


def _correlate(sources: list[Source]) -> pd.DataFrame:
    return second_order_rsa({source.name: source.layers() for source in sources})


def _draw(table: pd.DataFrame) -> Figure:
    side = float(np.clip(2.9 + 0.13 * len(table) ** 0.5, 3.6, 7.6))
    return figure_of(plot_correlations(table, blank(side + 0.9, side)))


def _closest_networks(table: pd.DataFrame, networks: list[Source]) -> list[str]:
    # Every network's input is the same pixels.
    table = table[(table["layer"] != "input") & (table["other_layer"] != "input")].dropna(subset="r")
    pairs = set(combinations([network.name for network in networks], 2))
    table = table[[pair in pairs for pair in zip(table["source"], table["other_source"], strict=True)]]
    if table.empty:
        return []
    top = table.iloc[int(table["r"].argmax())]
    return [
        f"Between models, the most alike are {layer_name(top['source'], top['layer'])} and "
        f"{layer_name(top['other_source'], top['other_layer'])} (r = {number(top['r'])})."
    ]


def _add_region_map(findings: Findings, table: pd.DataFrame, regions: list[Source]) -> None:
    # A mask overlaps the named regions, so those are mapped by themselves where there are enough.
    singles = [region.name for region in regions if not region.averaged]
    names = singles if len(singles) >= FEWEST_REGIONS else [region.name for region in regions]
    if len(names) < FEWEST_REGIONS:
        return
    square = table.pivot(index="source", columns="other_source", values="r").loc[names, names].to_numpy()
    positions = mds_positions(RDMs(1 - square[np.triu_indices(len(names), 1)], names, [""]))
    findings.panels.append(
        Panel(
            "mds.regions",
            "A map of the regions",
            "Regions that lie close together have similar RDMs (metric MDS of 1 − r). The directions mean nothing.",
            partial(mds_panels, {"": positions}),
            positions.rename(columns={"stimulus": "region"}),
        )
    )
