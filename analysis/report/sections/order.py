"""How much of each model the order of trials explains, and what was done about it."""

import numpy as np
import pandas as pd

from analysis.pipeline.brain.map_tests import within_words
from analysis.pipeline.brain.scopes import Scope
from analysis.rdm import mean_of_present
from analysis.report.findings import Findings, layer_name
from analysis.stats.order import TrialOrder


def order_findings(source: str, order: TrialOrder, scopes: list[Scope], corrected: bool) -> Findings:
    """Return `order.csv` and its sentence for one source of scans. `corrected` is its `order_correction`."""
    findings = Findings(f"From scans to patterns: {source}")
    if corrected:
        findings.methods.append(
            "Neighbouring trials share noise, so each subject's RDMs, and the models, were freed of the mean of each "
            "lag between two trials of a run, and of the correlations that cleaning gives to noise. Shuffled "
            "correlations were widened by the factor that the remaining autocorrelation implies."
        )
        what_was_done = "That part was removed from the models and from the brain's RDMs."
    else:
        findings.methods.append(f"The RDMs of {source} were not corrected for the order of trials.")
        what_was_done = (
            "Nothing was corrected for it, so noise alone can make such a model match and the subjects agree. "
            "Set order_correction = true before relying on these tests."
        )
    tables = [_explained(source, order, scope) for scope in scopes if scope.models]
    if not tables:
        return findings
    table = findings.tables["order.csv"] = pd.concat(tables, ignore_index=True)
    highest = table.dropna(subset="explained").sort_values("explained", ascending=False, kind="stable")
    if highest.empty:
        return findings
    top = highest.iloc[0]
    findings.sentences.append(
        f"In {source}, the order of trials explains up to {top['explained']:.0%} of a model's RDM "
        f"({layer_name(top['model'], top['layer'])}, {within_words(top['scope'])}). {what_was_done}"
    )
    shown = highest.drop_duplicates(["scope", "model"]).sort_index()
    findings.shown[
        "The share of each model's variance that the order of trials explains, in the layer where it is highest. "
        "Chance alone gives a little. Every layer is in order.csv."
    ] = pd.DataFrame(
        {
            "Model": shown["model"],
            "Layer": shown["layer"],
            "Stimuli": shown["scope"].map(within_words),
            "Explained": shown["explained"].map("{:.1%}".format),
        }
    )
    return findings


def _explained(source: str, order: TrialOrder, scope: Scope) -> pd.DataFrame:
    by_set = [order.over(rdms.stimuli).explained_share(rdms.values) for rdms in scope.rdms()]
    table = scope.rows.assign(source=source, scope=scope.name, explained=mean_of_present(np.array(by_set)))
    return table[["source", "scope", "model", "layer", "explained"]]
