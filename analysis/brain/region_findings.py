"""A brain source's regions: their RDMs, their rows of the results, and the differences between them."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pandas as pd

from analysis.brain.cortex import Cortex, file_name
from analysis.brain.map_findings import Maps, within_words
from analysis.brain.regions import region_draws, region_rdms
from analysis.findings import Findings, Panel, layer_name
from analysis.io.rdm_files import ALL
from analysis.rdm import mean_of_present
from analysis.report.brain_charts import difference_curves
from analysis.sources import Source
from analysis.stats.ceilings import noise_ceiling
from analysis.stats.correlation import deviation, permutation_p
from analysis.stats.metrics import similarities
from analysis.study import Analysis

MOST_MASKS_DRAWN = 6


def region_sources(cortex: Cortex, groupings: list[str]) -> dict[str, Source]:
    subjects = cortex.responses.subjects
    all_rdms = region_rdms(cortex.patterns, cortex.neighborhoods, cortex.regions, subjects, cortex.runner)
    sources = {}
    for region, rdms in all_rdms.items():
        centres, averaged = np.flatnonzero(cortex.regions[region]), region not in cortex.peaks
        description = (
            f"The mean of {len(centres):,} searchlights of {cortex.radius:g} mm."
            if averaged
            else f"The {cortex.radius:g} mm searchlight at {cortex.describe(centres[0])}."
        )
        sources[region] = Source(cortex.region_name(region), "brain", {ALL: rdms}, description=description)
        sources[region].groupings, sources[region].averaged = groupings, averaged
    return sources


def mask_ceilings(cortex: Cortex, sources: dict[str, Source], all_maps: list[Maps]) -> pd.DataFrame:
    """Alpha is the mean of the searchlights', as r is. The bounds are of the region's RDM, as r_individual is."""
    rows = {}
    for region, source in sources.items():
        for maps in all_maps if source.averaged else ():
            if (source.name, maps.scope.name) not in rows:
                ceiling = noise_ceiling([source.sets[ALL].over(stimuli) for stimuli in maps.scope.sets], cortex.seed)
                alpha = float(mean_of_present(maps.alpha[cortex.regions[region]]))
                rows[source.name, maps.scope.name] = asdict(replace(ceiling, alpha=alpha))
    return pd.DataFrame([{"target": target, "scope": scope, **row} for (target, scope), row in rows.items()])


def compare_regions(
    cortex: Cortex, sources: dict[str, Source], maps: Maps, pairs: list[tuple[str, str]], settings: Analysis
) -> tuple[list[pd.DataFrame], list[pd.DataFrame]]:
    """Return, for one scope, the masks' rows of `rsa.csv` and the pairs' rows of `differences.csv`."""
    masks = [region for region, source in sources.items() if source.averaged]
    regions = {region: cortex.regions[region] for region in [*masks, *(region for pair in pairs for region in pair)]}
    if not regions or not len(maps.r):
        return [], []
    scope, models, counts = maps.scope, maps.scope.rdms(), (settings.permutations, settings.bootstraps)
    sets = scope.patterns(cortex.patterns)
    draws = region_draws(sets, cortex.neighborhoods, regions, models, *counts, cortex.seed, cortex.runner)
    rows = scope.rows.assign(scope=scope.name, metric="pearson")

    def tested(values: np.ndarray) -> pd.DataFrame:
        (r,), null, resampled = np.split(values, [1, 1 + settings.permutations])
        p = np.empty((2, len(r)))
        for own in rows.groupby("model").indices.values():
            p[:, own] = permutation_p(r[own], null[:, own])
        return rows.assign(r=r, se=deviation(resampled), p=p[0], p_fwe=p[1])

    fits = []
    for region in masks:
        table, subjects = tested(draws[region]), sources[region].sets[ALL]
        own = [mean_of_present(similarities(subjects.over(rdms.stimuli).values, rdms.values)) for rdms in models]
        best = table.groupby("model")["r"].rank(method="first", ascending=False) == 1
        fits.append(
            table.assign(
                target=sources[region].name,
                r_individual=mean_of_present(np.array(own)),
                sets=(~np.isnan(own)).sum(0),
                best=best,
            )
        )
    differences = []
    for first, second in pairs:
        sides = {"first": sources[first].name, "second": sources[second].name}
        values = {"r_first": draws[first][0], "r_second": draws[second][0]}
        errors = {
            f"se_{side}": tested(draws[region])["se"] for side, region in zip(sides, (first, second), strict=True)
        }
        table = tested(draws[first] - draws[second]).rename(columns={"r": "difference"})
        differences.append(pd.DataFrame(sides, table.index).join(table.assign(**values, **errors)))
    return fits, differences


def add_differences(findings: Findings, cortex: Cortex, differences: list[pd.DataFrame]) -> None:
    findings.tables["differences.csv"] = pd.concat(differences)
    sentences: dict[tuple[str, str], str] = {}  # one for each pair of regions
    for table in (table for table in differences if table["difference"].notna().any()):
        top = table.iloc[int(table["difference"].argmax())]
        first, second, scope = top["first"], top["second"], top["scope"]
        findings.panels.append(
            Panel(
                f"difference.{first}.{second}.{file_name(scope, table['model'].iloc[0])}",
                f"{first} against {second}, {within_words(scope)}",
                "The mean r of each region's searchlights, with one bootstrap standard error. A dot above a layer "
                f"marks {first} as the higher, at a one-tailed p under 0.05 that is corrected over the model's layers.",
                partial(difference_curves, table, cortex.unordered),
                table,
            )
        )
        p = "" if np.isnan(top["p_fwe"]) else f", corrected p = {top['p_fwe']:.2g}"
        sentences.setdefault(
            (first, second),
            f"{within_words(scope).capitalize()}, the model that most favours {first} over {second} is "
            f"{layer_name(top['model'], top['layer'])}: r = {top['r_first']:.2f} against {top['r_second']:.2f}{p}.",
        )
    findings.sentences += sentences.values()


def add_region_map(findings: Findings, cortex: Cortex) -> None:
    masks = [region for region in cortex.regions if region not in cortex.peaks]
    drawn = {region: cortex.regions[region] for region in masks[:MOST_MASKS_DRAWN]}
    if peaks := [region for region in cortex.regions if region in cortex.peaks]:
        members = np.concatenate([cortex.neighborhoods[cortex.regions[region].argmax()] for region in peaks])
        title = ", ".join(peaks) if len(peaks) < 6 else f"the searchlights at {len(peaks)} peaks"
        drawn[title] = np.isin(np.arange(len(cortex.neighborhoods)), members)
    flags = np.array(list(drawn.values()))
    table = pd.DataFrame(
        {
            "region": cortex.region_name(region),
            "searchlights": centres.sum(),
            "peak": cortex.describe(int(centres.argmax())) if region in cortex.peaks else "",
        }
        for region, centres in cortex.regions.items()
    )
    findings.panels.append(
        Panel(
            f"regions.{cortex.name}",
            "Where the regions lie",
            "Each region is in red. Dark grey was not measured.",
            cortex.drawing(flags, list(drawn), ""),
            table,
        )
    )
