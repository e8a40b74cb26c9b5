"""The report's sections. Each runs an analysis on the study's sources, and returns it as `Findings`."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from analysis.behavior.answers import Ratings
from analysis.brain.results import BrainResults
from analysis.comparisons import compare_sources
from analysis.findings import Findings
from analysis.sections.attributes import attribute_findings
from analysis.sections.context import Context
from analysis.sections.data import data_findings, software_findings
from analysis.sections.fits import fit_findings
from analysis.sections.geometry import geometry_findings
from analysis.sections.labels import label_findings
from analysis.sections.model_tests import model_test_findings
from analysis.sections.partial import partial_findings
from analysis.sections.pictures import picture_findings
from analysis.sections.reliability import reliability_findings
from analysis.sections.variance import variance_findings
from analysis.sources import Source
from analysis.study import Study


def all_sections(
    study: Study,
    sources: list[Source],
    ratings: Mapping[str, Ratings],
    collection: Mapping[str, Any],
    of_inputs: list[Findings],
    brains: BrainResults,
) -> list[Findings]:
    """Return every section in the report's order, which is also the order of the methods paragraph."""
    labels, of_labels = label_findings(study, ratings)
    compared = compare_sources(study, sources)
    by_name = {source.name: source for source in sources}
    rsa = _joined([compared.rsa, *brains.rsa], list(by_name)).astype({"best": bool})
    context = Context(study, by_name, labels, rsa, _joined([compared.ceilings, *brains.ceilings], list(by_name)))
    of_data = data_findings(context, collection)
    return [
        # The data are described first in the methods, but their table comes last on the page.
        Findings("", methods=of_data.methods + [sentence for own in of_inputs for sentence in own.methods]),
        fit_findings(context, compared.notes),
        reliability_findings(context),
        model_test_findings(context, compared),
        partial_findings(context),
        of_labels,
        attribute_findings(context),
        variance_findings(context),
        *brains.findings,
        geometry_findings(context),
        picture_findings(context),
        *of_inputs,
        of_data,
        software_findings(study),
    ]


def _joined(tables: list[pd.DataFrame], targets: list[str]) -> pd.DataFrame:
    """Keep the first table's columns, and put the rows in the order of the targets."""
    columns = list(dict.fromkeys(column for table in tables for column in table))
    table = pd.concat([table for table in tables if len(table)] or tables, ignore_index=True).reindex(columns=columns)
    return table.sort_values("target", key=lambda names: names.map(targets.index), kind="stable", ignore_index=True)
