"""A brain source's maps of r and alpha: their files, their summary and their figures."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from analysis.brain.cortex import Cortex, file_name
from analysis.brain.scopes import Scope
from analysis.brain.searchlight import SearchlightResult, compute_maps
from analysis.findings import Findings, Panel, layer_name
from analysis.io.rdm_files import ALL
from analysis.rdm import mean_of_present
from analysis.report.brain_charts import map_curves

FDR, FWE = 0.005, 0.05
TOP_SHARE = 0.01  # most of a cortex responds to no model, so layers are ranked by their best searchlights
MAPS_IN_A_FIGURE = 6


@dataclass
class Maps:
    scope: Scope
    alpha: np.ndarray
    r: np.ndarray  # the scope's rows × centres
    summary: pd.DataFrame  # a line for each of those rows
    shown: list[int]  # each model's best and final layer
    tests: SearchlightResult | None  # of those

    @property
    def significant(self) -> np.ndarray | None:
        return None if self.tests is None else (self.tests.q <= FDR) | (self.tests.p_fwe <= FWE)


def within_words(scope: str) -> str:
    return "over all stimuli" if scope == ALL else f"within each {scope}"


def map_scope(cortex: Cortex, scope: Scope, permutations: int) -> Maps:
    sets, title = scope.patterns(cortex.patterns), f"{cortex.name} {within_words(scope.name)}"
    run = partial(compute_maps, sets, cortex.neighborhoods, seed=cortex.seed, runner=cortex.runner)
    plain = run(scope.rdms(), 0, title=f"Maps of {title}")
    summary = _summary(cortex, scope, plain.r)
    wanted = summary["best"] | ~summary["model"].duplicated(keep="last")
    shown = summary.index[wanted & summary["top_r"].notna()].tolist()
    tests = run(scope.rdms(shown), permutations, title=f"Shuffling {title}") if permutations and shown else None
    if tests:
        at_floor = tests.p <= 1 / (1 + permutations)
        counts = {"passing_fdr": (tests.q <= FDR).sum(1), "passing_fwe": (tests.p_fwe <= FWE).sum(1)}
        summary = summary.join(pd.DataFrame({"permutations": permutations, **counts}, shown, dtype="Int64"))
        summary["limited_by_shuffles"] = pd.Series((at_floor & (tests.q > FDR)).any(1), shown, "boolean")
    return Maps(scope, plain.alpha, plain.r, summary, shown, tests)


def _summary(cortex: Cortex, scope: Scope, r: np.ndarray) -> pd.DataFrame:
    defined = (~np.isnan(r)).sum(1)
    falling = -np.sort(-r, axis=1)  # NaN comes last
    top = [
        mean_of_present(row[: max(1, round(TOP_SHARE * count))]) for row, count in zip(falling, defined, strict=True)
    ]
    table = scope.rows.assign(
        searchlights=r.shape[1],
        undefined=r.shape[1] - defined,
        mean_r=mean_of_present(r, 1),
        top_r=np.array(top, float),
        peak_r=falling[:, 0],
        peak=[cortex.describe(int(np.nanargmax(row))) if count else "" for row, count in zip(r, defined, strict=True)],
    )
    table["best"] = table.groupby("model")["top_r"].rank(method="first", ascending=False) == 1
    front = {"source": cortex.source, "radius": cortex.radius, "scope": scope.name, "metric": "pearson"}
    return pd.DataFrame(front, table.index).join(table)


def add_maps(findings: Findings, cortex: Cortex, all_maps: list[Maps]) -> None:
    alphas: dict[str, np.ndarray] = {}
    for maps in all_maps:
        alphas.setdefault(maps.scope.name, maps.alpha)
    _add_alpha(findings, cortex, alphas)
    compared = [maps for maps in all_maps if len(maps.r)]
    for maps in compared:
        _add_files(findings, cortex, maps)
        _add_panels(findings, cortex, maps)
        _add_words(findings, cortex, maps, sum_up=maps is compared[0] and not cortex.suffix)
    if compared:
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
            f" Black lines enclose what passes a false discovery rate of {FDR} or a family-wise error of {FWE} over "
            "that map. Neither corrects for having picked the best layer."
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
                "The mean r of each layer's highest 1% of searchlights, by which the best layer (star) is chosen, and "
                "of all searchlights. The first is above zero even in noise, so compare layers with it and read "
                "significance from the maps.",
                partial(map_curves, layered, cortex.unordered),
                layered,
            )
        )


def _add_words(findings: Findings, cortex: Cortex, maps: Maps, sum_up: bool) -> None:
    shown, significant = maps.summary.loc[maps.shown], maps.significant
    if len(shown) and sum_up:
        index = int(shown["peak_r"].argmax())
        top = shown.iloc[index]
        passing = ""
        if significant is not None:
            passing = f", and is significant in {significant[index].sum():,} of {top['searchlights']:,} searchlights"
        findings.sentences.append(
            f"In {cortex.name}, {within_words(maps.scope.name)}, the map of {layer_name(top['model'], top['layer'])} "
            f"peaks highest, at r = {top['peak_r']:.2f} ({top['peak']}){passing}."
        )
    if maps.tests and len(limited := shown[shown["limited_by_shuffles"].astype(bool)]):
        count = int(limited["permutations"].iloc[0])
        names = "; ".join(layer_name(row.model, row.layer) for row in limited.itertuples())
        findings.notes.append(
            f"{cortex.name}, {within_words(maps.scope.name)} ({names}): some searchlights beat all {count:,} shuffles "
            f"and still miss the false discovery rate of {FDR}, so the number of shuffles limits that test. Raise "
            f"brain.{cortex.source}.permutations, or use the family-wise error, which is not limited."
        )
