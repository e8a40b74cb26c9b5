"""The files and the rows of `maps.csv` of one radius's maps."""

import pandas as pd

from analysis.pipeline.brain.cortex import Cortex, file_stem
from analysis.pipeline.brain.map_tests import Maps
from analysis.pipeline.details import ScopeMaps


def add_map_files(cortex: Cortex, all_maps: list[Maps]) -> list[ScopeMaps]:
    """Have every scope's maps written, and return those that a report shows."""
    # Models with other stimuli make further scopes of the same name. The first has the source's own stimuli.
    alphas = {maps.scope.name: maps.alpha for maps in reversed(all_maps)}
    for scope, alpha in alphas.items():
        cortex.add_maps(alpha[None], ["alpha"], file_stem(cortex.name, scope, "alpha"))
    shown = []
    for maps in all_maps:
        rows = maps.summary
        if len(rows):
            rows = _add_models(cortex, maps)
            cortex.outputs.add_table("maps", rows)
        every_layer = bool(maps.tests and maps.tests.every_layer)
        shown.append(
            ScopeMaps(maps.scope.name, maps.alpha, rows, maps.shown, maps.r[maps.shown], maps.significant, every_layer)
        )
    return shown


def _add_models(cortex: Cortex, maps: Maps) -> pd.DataFrame:
    """A model's layers share a file. Return the summary, with each layer's file and its index there."""
    rows = maps.summary.assign(
        stem=[file_stem(cortex.name, maps.scope.name, model) for model in maps.summary["model"]],
        index=maps.summary.groupby("model").cumcount(),
    )
    stacks = {"r": (maps.r, rows)}
    if maps.tests:
        tested = rows.loc[maps.shown].reset_index(drop=True)
        rows["test_index"] = pd.Series(tested.groupby("model").cumcount().tolist(), maps.shown, "Int64")
        stacks |= {"p": (maps.tests.p, tested), "q": (maps.tests.q, tested), "p_fwe": (maps.tests.p_fwe, tested)}
    for statistic, (values, table) in stacks.items():
        for (model, stem), layers in table.groupby(["model", "stem"], sort=False)["layer"]:
            cortex.add_maps(values[layers.index], [layer or str(model) for layer in layers], f"{stem}_{statistic}")
    return rows
