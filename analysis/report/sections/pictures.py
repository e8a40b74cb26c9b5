"""The RDMs themselves, as heat maps and as maps of the stimuli."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.compute.progress import progress
from analysis.compute.seeds import generator
from analysis.io.media import first_frame, thumbnail
from analysis.io.rdm_files import ALL
from analysis.io.stimuli import natural_order
from analysis.pipeline.labels import in_ranges
from analysis.pipeline.sources import Source
from analysis.rdm import RDMs
from analysis.report.findings import Findings, Panel
from analysis.report.plots.matrices import heat_maps, mds_grid, mds_panels, similar_first
from analysis.report.sections.context import FEW_REGIONS, Context
from analysis.report.sections.words import chunks, series
from analysis.stats.mds import mds_positions

MOST_HEAT_MAPS, MOST_MAPS, MOST_VIEWS, MOST_ATTRIBUTES = 30, 3, 4, 5
MOST_STIMULI = 1000  # a larger set is drawn from a sample
MOST_TABLE_VALUES = 100_000
THUMBNAIL_PIXELS = 104
HEAT_MAP = "Each cell is a pair of stimuli: dark is alike, yellow is different, and grey was not measured."
MAP = "Stimuli that lie close together are alike (metric MDS). The directions mean nothing."


def picture_findings(context: Context) -> Findings:
    findings, regions = Findings("The RDMs and their maps"), context.of_kind("brain")
    labels = in_ranges(context.attributes)
    labels = labels.loc[:, labels.mask(labels == "").nunique() > 1]
    many = len(regions) > FEW_REGIONS
    for source in progress(context.tasks + ([] if many else regions), "Mapping stimuli", delay=2):
        several = len(source.sets) > 1
        groups = {f"{source.grouping} {name}" * several: rdms.mean() for name, rdms in source.sets.items()}
        findings.panels += _heat_panel(labels, source.name, f"The group RDM of {source.name}", groups, True)
        findings.panels += _stimulus_map(context, source, groups)
    for name, sources in (("ratings", context.questions), ("regions", regions if many else [])):
        groups = {source.name: next(iter(source.sets.values())).mean() for source in sources}
        first = ", in their first set" * any(len(source.sets) > 1 for source in sources)
        findings.panels += _heat_panel(labels, name, f"The group RDMs of the {name}{first}", groups, False)
    for network in context.of_kind("network"):
        rdms = next(iter(network.sets.values()))
        wanted = {rdms.labels[0], context.best_layer(network), rdms.labels[-1]}
        listed = network.name in context.unordered or len(rdms) <= len(wanted)
        layers = {layer: rdms.pick(layer) for layer in rdms.labels if listed or layer in wanted}
        title = f"The RDM{'s' * (len(layers) > 1)} of {network.name}" + ": first, best and final layer" * (not listed)
        findings.panels += _heat_panel(labels, network.name, title, layers, False)
    if labels.shape[1]:
        findings.panels += _attribute_maps(context, labels)
    if any(panel.name.startswith("mds") for panel in findings.panels):
        findings.methods.append("Maps were metric multidimensional scaling (SMACOF), started from classical scaling.")
    return findings


def _sampled(rdm: RDMs) -> RDMs:
    if len(rdm.stimuli) <= MOST_STIMULI:
        return rdm
    return rdm.over(sorted(generator("figure").choice(sorted(rdm.stimuli), MOST_STIMULI, replace=False).tolist()))


def _heat_panel(labels: pd.DataFrame, name: str, title: str, rdms: Mapping[str, RDMs], one_scale: bool) -> list[Panel]:
    usable = [(key, rdm) for key, rdm in rdms.items() if len(rdm.stimuli) > 1]
    shown = {key: _sampled(rdm) for key, rdm in usable[:MOST_HEAT_MAPS]}
    if not shown:
        return []
    orders: dict[frozenset[str], list[str]] = {}  # panels of the same stimuli share one order
    for key, rdm in reversed(shown.items()):
        if (members := frozenset(rdm.stimuli)) not in orders:
            cells = labels.reindex(rdm.stimuli).fillna("")
            keys = {
                stimulus: list(map(natural_order, row))
                for stimulus, row in zip(cells.index, cells.to_numpy(), strict=True)
            }
            orders[members] = sorted(similar_first(rdm), key=keys.__getitem__)
        shown[key] = rdm.over(orders[members])
    order = f"by {', then '.join(map(str, labels.columns))}" if labels.shape[1] else "by clustering"
    caption = f"{HEAT_MAP} They are ordered {order}."
    caption += f" The first {len(shown)} of {len(usable)} are shown." * (len(shown) < len(usable))
    caption += f" Each shows a sample of {MOST_STIMULI:,} stimuli." * any(
        len(r.stimuli) > MOST_STIMULI for _, r in usable
    )
    if sum(rdm.values.size for rdm in shown.values()) <= MOST_TABLE_VALUES:
        tables = [_pairs(rdm).assign(panel=key) for key, rdm in shown.items()]
    else:
        tables = [pd.DataFrame({"stimulus": rdm.stimuli, "panel": key}) for key, rdm in shown.items()]
        caption += " The table gives that order, and the values are in rdms/."
    drawing = partial(heat_maps, shown, one_scale, labels.iloc[:, 0] if labels.shape[1] else None)
    return [Panel(f"rdm.{name}", title, caption, drawing, pd.concat(tables))]


def _pairs(rdm: RDMs) -> pd.DataFrame:
    first, second = (np.array(rdm.stimuli, object)[side] for side in np.triu_indices(len(rdm.stimuli), 1))
    return pd.DataFrame({"first": first, "second": second, "dissimilarity": rdm.values[0]})


def _positions(views: Mapping[str, RDMs]) -> dict[str, pd.DataFrame]:
    """A constant RDM, or one of two stimuli, has no shape to show."""
    return {
        title: mds_positions(_sampled(rdm))
        for title, rdm in progress(views.items(), "Scaling RDMs", delay=2)
        if len(np.unique(rdm.values[~np.isnan(rdm.values)])) > 1
    }


def _table(views: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([positions.assign(panel=title.replace("\n", " ")) for title, positions in views.items()])


def _stimulus_map(context: Context, source: Source, groups: Mapping[str, RDMs]) -> list[Panel]:
    views, files = _positions(dict(list(groups.items())[:MOST_MAPS])), context.study.stimulus_set.files

    def draw() -> Figure:
        ids = [stimulus for own in views.values() for stimulus in own["stimulus"] if stimulus in files]
        return mds_panels(views, pictures={s: thumbnail(first_frame(files[s]), THUMBNAIL_PIXELS) for s in ids})

    title = f"A map of the stimuli in {source.name}" + f", first {MOST_MAPS} sets" * (len(groups) > MOST_MAPS)
    return [Panel(f"mds.{source.name}", title, MAP, draw, _table(views))] if views else []


def _example_set(context: Context) -> tuple[str, list[str]]:
    """Return the name and the stimuli of one set, so that all sources can be mapped on the same stimuli."""
    study = context.study
    regions = context.of_kind("brain")
    scanned = {grouping: groups for region in regions for grouping, groups in region.scanned_groups.items()}
    for grouping in [*study.analysis.sets, *(name for region in regions for name in region.groupings)][:1]:
        groups = scanned.get(grouping) or study.stimulus_set.groups(grouping, str(study.path))
        name, stimuli = next(iter(groups.items()))
        return f"{grouping} {name}", stimuli
    for task in (task for task in context.tasks if task.task != "pairwise" and task.scope != ALL):
        name, rdms = next(iter(task.sets.items()))
        return f"{task.grouping} {name}", rdms.stimuli
    return "", []


def _attribute_maps(context: Context, labels: pd.DataFrame) -> list[Panel]:
    set_name, example = _example_set(context)

    def view(source: Source, layer: str = "") -> tuple[str, RDMs]:
        key, rdms = next(iter(source.sets.items()))
        rdm, shared = rdms.pick(layer) if layer else rdms.mean(), sorted(set(example) & set(rdms.stimuli))
        if key == ALL and len(shared) > 2:
            return f"{source.name}\n{layer + ', ' * bool(layer)}{set_name}", rdm.over(shared)
        detail = [layer, f"{source.grouping} {key}" * (key != ALL)]
        return f"{source.name}\n{', '.join(filter(None, detail))}".strip(), rdm

    regions = context.of_kind("brain")
    many = len(regions) > FEW_REGIONS
    layers = [
        (network, layer)
        for network in context.of_kind("network")
        if network.name not in context.unordered
        for layer in (context.best_layer(network), network.labels[-1])
    ]
    groups = {
        "people": _positions(dict(view(source) for source in context.tasks + ([] if many else regions))),
        "layers": _positions(dict(view(*own) for own in layers)),
    }
    caption, panels = f"{MAP} An attribute that matters shows as clusters of one colour.", []
    for name, views in groups.items():
        what = "the best and final layers" if name == "layers" else "each task and region" if regions else "each task"
        for titles in chunks(list(views), MOST_VIEWS):
            own = {title: views[title] for title in titles}
            for attributes in chunks(list(labels), MOST_ATTRIBUTES):
                table = _table(own).join(labels[attributes].add_prefix("label: "), on="stimulus")
                title = f"The stimuli in {what}, coloured by {series(attributes)}"
                panels.append(
                    Panel(f"mds.attributes.{name}", title, caption, partial(mds_grid, own, labels[attributes]), table)
                )
    if many and (views := _positions({region.name: view(region)[1] for region in regions[:MOST_HEAT_MAPS]})):
        title = f"The stimuli{f' of {set_name}' * bool(set_name)} in each region, coloured by {labels.columns[0]}"
        table = _table(views).join(labels.add_prefix("label: "), on="stimulus")
        panels.append(
            Panel("mds.attributes.regions", title, caption, partial(mds_panels, views, labels.iloc[:, 0]), table)
        )
    return panels
