"""Between-subject decoding for a study: its map, its table and its sentence."""

from functools import partial

import numpy as np
import pandas as pd

from analysis.brain.decoding import SCHEMES, chance_p, decode, half_splits
from analysis.pipeline.brain.cortex import Cortex, file_name
from analysis.rdm import mean_of_present
from analysis.report.findings import Findings, Panel
from analysis.report.plots.brain_charts import region_dots
from analysis.stats.claims import LEVEL


def add_decoding(findings: Findings, cortex: Cortex) -> None:
    """Decode the stimuli between subjects in every searchlight, and add the results."""
    n_subjects = len(cortex.responses.subjects)
    if n_subjects < 2:
        findings.notes.append(f"{cortex.name} has no between-subject decoding: that takes two subjects.")
        return
    halves = half_splits(n_subjects, cortex.seed)
    accuracy = decode(cortex.patterns, cortex.neighborhoods, [halves, np.eye(n_subjects, dtype=bool)], cortex.runner)
    table = pd.DataFrame(
        {"source": cortex.source, "region": region, "scheme": scheme, "accuracy": value}
        for region, centres in cortex.named_regions.items()
        for scheme, value in zip(SCHEMES, mean_of_present(accuracy[:, centres], 1), strict=True)
    )
    table["p_fwe"] = _corrected_p(cortex, table["accuracy"].to_numpy(), len(table))
    findings.tables["decoding.csv"] = table
    findings.writers.append(cortex.writer(accuracy, SCHEMES, file_name(cortex.name, "decoding")))
    findings.panels.append(
        Panel(
            f"decoding.{cortex.name}",
            "Where stimuli can be told apart across subjects",
            "The share of pairs in which a stimulus's pattern in one group of subjects correlates more with its own "
            "pattern in the other group than with the other stimulus's. Chance is 0.5.",
            cortex.drawing(accuracy, SCHEMES, "accuracy", centre=0.5),
            table,
        )
    )
    if cortex.regions:
        draw = partial(region_dots, table, "scheme", "accuracy", 0.5)
        caption = "The mean accuracy of each region's searchlights. The line is chance, and a filled point beats it."
        findings.panels.append(Panel(f"decoding-regions.{cortex.name}", "Decoding by region", caption, draw, table))
    if not np.isnan(accuracy[0]).all():
        findings.sentences.append(_sentence(cortex, accuracy[0]))
    findings.methods.append(
        f"Stimuli were decoded between subjects by correlating two groups' mean patterns, in {len(halves)} split "
        "halves and by leaving out each subject. Accuracy was tested against the variance of ranks that are "
        "equally likely, with Bonferroni's correction over the searchlights, and over the regions."
    )


def _corrected_p(cortex: Cortex, accuracy: np.ndarray, n_tests: int) -> np.ndarray:
    p = chance_p(accuracy, len(cortex.patterns.stimuli), len(cortex.responses.subjects))
    return (p * n_tests * cortex.families.decodings).clip(max=1)


def _sentence(cortex: Cortex, accuracy: np.ndarray) -> str:
    n_searchlights = int(np.count_nonzero(~np.isnan(accuracy)))
    n_passing = np.count_nonzero(_corrected_p(cortex, accuracy, n_searchlights) <= LEVEL)
    if not n_passing:
        return f"In {cortex.name}, decoding between subjects is significant in no searchlight."
    return (
        f"In {cortex.name}, stimuli are told apart between {cortex.these_subjects} in {n_passing:,} of "
        f"{n_searchlights:,} searchlights, corrected over all of them. The highest accuracy is "
        f"{np.nanmax(accuracy):.0%} ({cortex.describe(int(np.nanargmax(accuracy)))}), where chance is 50%."
    )
