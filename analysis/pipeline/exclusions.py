"""The fits again, with the excluded participants kept."""

import pandas as pd

from analysis.pipeline.fit_tables import ceiling_table, judged_fits
from analysis.pipeline.fitting import Fitted, fit_targets
from analysis.pipeline.sources import Source
from analysis.study.file import Study

KEYS = ["target", "model", "layer", "scope"]
COMPARED = ["participants", "alpha", "r", "significant"]


def exclusion_table(study: Study, sources: list[Source], fitted: Fitted, with_everyone: list[Source]) -> pd.DataFrame:
    """Set the results before the exclusions beside the study's own, as `exclusions.csv`.

    Parameters
    ----------
    study : Study
    sources : list of Source
        All of the study's.
    fitted : Fitted
        Their fits.
    with_everyone : list of Source
        The targets that excluded someone, as they were before. There is at least one.
    """
    names = [target.name for target in with_everyone]
    refitted = fit_targets(study, with_everyone, sources)
    # The family stays the study's, so that only the exclusions can change a verdict.
    refitted.fits += [found for found in fitted.fits if found.target not in names]
    before, after = (_results(study, either, names) for either in (refitted, fitted))
    table = after.merge(before, on=KEYS, suffixes=("", "_before"))
    return table[[*KEYS, *(name + ending for name in COMPARED for ending in ("_before", ""))]]


def _results(study: Study, fitted: Fitted, targets: list[str]) -> pd.DataFrame:
    """Return a row for each fit of the `targets`. One that met no model has a row without a model."""
    ceilings = ceiling_table(fitted, study.analysis.metric)
    ceilings = ceilings.loc[ceilings["target"].isin(targets), ["target", "scope", "participants", "alpha"]]
    fits = judged_fits(fitted.fits, study.seed)[[*KEYS, "r", "significant"]]
    table = ceilings.merge(fits, how="left", on=["target", "scope"])
    table = table.fillna({"model": "", "layer": ""}).astype({"r": float})
    return table.assign(significant=table["significant"].eq(True))
