"""The report's sections. Each runs an analysis on the study's sources, and returns it as `Findings`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from analysis.pipeline.brain.results import BrainResults
from analysis.pipeline.fit_tables import ceiling_table, rsa_table
from analysis.pipeline.fitting import Fitted, fit_targets
from analysis.pipeline.labels import with_numbers
from analysis.pipeline.sources import Inputs, Source
from analysis.report.findings import Findings
from analysis.report.sections.attributes import attribute_findings
from analysis.report.sections.context import Context
from analysis.report.sections.data import data_findings, software_findings
from analysis.report.sections.differences import difference_findings
from analysis.report.sections.exclusions import exclusion_findings
from analysis.report.sections.fits import fit_findings
from analysis.report.sections.geometry import geometry_findings
from analysis.report.sections.labels import label_findings
from analysis.report.sections.model_tests import model_test_findings
from analysis.report.sections.partial import partial_findings
from analysis.report.sections.pictures import picture_findings
from analysis.report.sections.reliability import reliability_findings
from analysis.report.sections.variance import variance_findings
from analysis.study.file import Study


def all_sections(
    study: Study,
    sources: list[Source],
    inputs: Inputs,
    collection: Mapping[str, Any],
    of_inputs: list[Findings],
    brains: BrainResults,
    *,
    pictures: bool = True,
) -> list[Findings]:
    """Return every section in the report's order, which is also the order of the methods paragraph."""
    labels, of_labels = label_findings(study, inputs.ratings)
    # A mask's fits are means over its searchlights, and come with it.
    targets = [source for source in sources if source.kind != "network" and not source.averaged]
    of_rdms = fit_targets(study, targets, sources)
    fitted = _in_order(of_rdms + brains.masks, [source.name for source in sources])
    ceilings = ceiling_table(fitted, study.analysis.metric)
    rsa = rsa_table(fitted.fits, ceilings, study.seed)
    by_name = {source.name: source for source in sources}
    context = Context(study, by_name, labels, with_numbers(study, labels), rsa, ceilings)
    of_data = data_findings(context, collection)
    return [
        # The data are described first in the methods, but their table comes last on the page.
        Findings("", methods=of_data.methods + [sentence for own in of_inputs for sentence in own.methods]),
        fit_findings(context, fitted),
        reliability_findings(context),
        exclusion_findings(context, fitted, inputs.before_exclusions),
        model_test_findings(context, of_rdms),
        difference_findings(context, brains.differences),
        partial_findings(context),
        of_labels,
        attribute_findings(context, inputs.ratings),
        variance_findings(context),
        *brains.findings,
        geometry_findings(context),
        picture_findings(context) if pictures else Findings(""),
        *of_inputs,
        of_data,
        software_findings(study),
    ]


def _in_order(fitted: Fitted, targets: list[str]) -> Fitted:
    fits = sorted(fitted.fits, key=lambda found: targets.index(found.target))
    ceilings = sorted(fitted.ceilings, key=lambda row: targets.index(str(row["target"])))
    return replace(fitted, fits=fits, ceilings=ceilings)
