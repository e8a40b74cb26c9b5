"""A brain source's maps of r and alpha: their files, their sentences and their figures."""

from functools import partial

import numpy as np
import pandas as pd

from analysis.pipeline.brain.cortex import Cortex, file_name
from analysis.pipeline.brain.map_tests import FDR, FWE, Maps, within_words
from analysis.rdm import mean_of_present
from analysis.report.findings import Findings, Panel, layer_name
from analysis.report.plots.brain_charts import map_curves

MAPS_IN_A_FIGURE = 6


def add_maps(findings: Findings, cortex: Cortex, all_maps: list[Maps]) -> None:
    alphas: dict[str, np.ndarray] = {}
    for maps in all_maps:
        alphas.setdefault(maps.scope.name, maps.alpha)
    _add_alpha(findings, cortex, alphas)
    compared = [maps for maps in all_maps if len(maps.r)]
    for maps in compared:
        _add_files(findings, cortex, maps)
        _add_panels(findings, cortex, maps)
        _add_notes(findings, cortex, maps)
    if compared:
        findings.sentences += [] if cortex.suffix else _sentence(cortex, compared)
        findings.methods += _methods(cortex, compared)
        findings.tables["maps.csv"] = pd.concat([maps.summary for maps in compared])
    if undefined := int((~cortex.enough_vertices).sum()):
        findings.notes.append(
            f"{cortex.name}: {undefined:,} of {len(cortex.neighborhoods):,} searchlights have under three usable "
            "vertices or voxels in every subject, and are NaN in the maps."
        )


def _add_alpha(findings: Findings, cortex: Cortex, alphas: dict[str, np.ndarray]) -> None:
    values = np.array(list(alphas.values()))
    for scope, alpha in alphas.items():
        findings.writers.append(cortex.writer(alpha[None], ["alpha"], file_name(cortex.name, scope, "alpha")))
    if np.isnan(values).all():
        findings.notes.append(f"{cortex.name} has no map of reliability: that takes two subjects.")
        return
    findings.panels.append(
        Panel(
            f"alpha.{cortex.name}",
            "Where the subjects agree",
            "Cronbach's alpha of the subjects' RDMs in each searchlight. It is the share of the mean RDM's variance "
            "that any model could explain; its square root bounds r. Grey was not measured, and values under 0 are "
            "drawn as 0.",
            cortex.drawing(values.clip(0), [within_words(scope) for scope in alphas], "Cronbach's α", centre=None),
            pd.DataFrame(
                {"scope": list(alphas), "mean": mean_of_present(values, 1), "peak": np.fmax.reduce(values, 1)}
            ),
        )
    )


def _add_files(findings: Findings, cortex: Cortex, maps: Maps) -> None:
    """A model's layers share a file, and `maps.csv` gives the place of each in it."""
    summary, tested = maps.summary, maps.summary.loc[maps.shown].reset_index(drop=True)
    summary["stem"] = [file_name(cortex.name, maps.scope.name, model) for model in summary["model"]]
    summary["index"] = summary.groupby("model").cumcount()
    if maps.tests:
        summary["test_index"] = pd.Series(tested.groupby("model").cumcount().tolist(), maps.shown, "Int64")
    for model, stem in dict(zip(summary["model"], summary["stem"], strict=True)).items():
        stacks = {"r": (maps.r, summary)}
        stacks |= {name: (getattr(maps.tests, name), tested) for name in ("p", "q", "p_fwe") if maps.tests}
        for name, (values, table) in stacks.items():
            if len(own := table[table["model"] == model]):
                layers = [layer or model for layer in own["layer"]]
                findings.writers.append(cortex.writer(values[own.index], layers, f"{stem}_{name}"))


def _add_panels(findings: Findings, cortex: Cortex, maps: Maps) -> None:
    shown, scope, significant = maps.summary.loc[maps.shown], maps.scope.name, maps.significant
    titles = [
        layer_name(row.model, row.layer) + (" (best)" if row.best else " (final)") * bool(row.layer)
        for row in shown.itertuples()
    ]
    caption = (
        "Pearson's r between the subjects' mean RDM in each searchlight and the model's RDM. Grey was not measured."
    )
    if maps.tests:
        caption += (
            f" Black lines enclose what passes a family-wise error of {FWE} over all the study's maps, and, in a map "
            f"where something does, what passes a false discovery rate of {FDR}."
        )
    for start in range(0, len(shown), MAPS_IN_A_FIGURE):
        part = slice(start, start + MAPS_IN_A_FIGURE)
        outlined = None if significant is None else significant[part]
        findings.panels.append(
            Panel(
                f"maps.{cortex.name}.{file_name(scope, shown['model'].iloc[start], shown['layer'].iloc[start])}",
                f"Where each model fits, {within_words(scope)}",
                caption,
                cortex.drawing(maps.r[maps.shown][part], titles[part], "Pearson's r", outlined),
                shown.iloc[part],
            )
        )
    layered = maps.summary[maps.summary["model"].duplicated(keep=False)]
    if len(layered):
        findings.panels.append(
            Panel(
                f"map-layers.{cortex.name}.{file_name(scope, layered['model'].iloc[0])}",
                f"Every layer's map, {within_words(scope)}",
                "The mean r of each layer's highest 1% of searchlights, by which the best layer (ring) is chosen, and "
                "of all searchlights. The first is above zero even in noise, so compare layers with it and read "
                "significance from the maps.",
                partial(map_curves, layered, cortex.unordered),
                layered,
            )
        )


def _sentence(cortex: Cortex, compared: list[Maps]) -> list[str]:
    """Name the map that peaks highest among those with an effect, or say that there is none."""
    shown = pd.concat([maps.summary.loc[maps.shown] for maps in compared], ignore_index=True)
    if shown.empty:
        return []
    passing = shown[shown["passing_fwe"].fillna(0) > 0] if "passing_fwe" in shown else shown.iloc[:0]
    rows = passing if len(passing) else shown
    top = rows[rows["scope"] == rows["scope"].iloc[0]].sort_values("peak_r").iloc[-1]
    name, peak = layer_name(top["model"], top["layer"]), f"r = {top['peak_r']:.2f} ({top['peak']})"
    where = f"{cortex.name}, {within_words(top['scope'])}"
    if "passing_fwe" not in shown:
        return [f"In {where}, the map of {name} peaks highest, at {peak}. The maps were not tested."]
    if passing.empty:
        return [f"In {cortex.name}, no searchlight of any map is significant after correction."]
    return [
        f"In {where}, the map of {name} is significant in {top['passing_fwe']:,} of {top['searchlights']:,} "
        f"searchlights, corrected over all centres and maps, and peaks at {peak}. A map is tested for "
        f"{cortex.these_subjects} only, and its peak is an overestimate."
    ]


def _methods(cortex: Cortex, compared: list[Maps]) -> list[str]:
    sentences = []
    for maps in compared:
        if maps.tests:
            how = "by the maximum statistic over centres and layers"
            if not maps.tests.every_layer:
                how = "by the maximum statistic over centres, with an exponential tail, and by the number of layers"
            if cortex.families.maps > 1:
                how += f", and multiplied by the study's {cortex.families.maps} sets of maps"
            sentences.append(
                f"The maps of each model's best and final layer were tested against "
                f"{maps.summary['permutations'].max():,} shuffles of the stimulus labels. Their p was corrected {how}. "
                f"In a map where some centre passed, the extent was also given at a false discovery rate of {FDR}."
            )
    return sentences


def _add_notes(findings: Findings, cortex: Cortex, maps: Maps) -> None:
    shown = maps.summary.loc[maps.shown]
    if maps.tests and len(limited := shown[shown["limited_by_shuffles"].astype(bool)]):
        count = int(limited["permutations"].iloc[0])
        names = "; ".join(layer_name(row.model, row.layer) for row in limited.itertuples())
        findings.notes.append(
            f"{cortex.name}, {within_words(maps.scope.name)} ({names}): some searchlights beat all {count:,} shuffles "
            f"and still miss the false discovery rate of {FDR}, so the number of shuffles limits that test. Raise "
            f"brain.{cortex.source}.permutations, or use the family-wise error, which is not limited."
        )
