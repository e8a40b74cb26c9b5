"""Read and check all that a study names, so that a fault shows before any long work. `check` and `analyze` both do."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from analysis.behavior.answers import Collected
from analysis.pipeline.brain.sources import BrainInputs, open_brains
from analysis.pipeline.collection import Collection
from analysis.pipeline.groups import add_groups
from analysis.pipeline.participants import People, read_people
from analysis.pipeline.predictions.plan import check_predictions
from analysis.pipeline.references import check_references
from analysis.pipeline.sources import Inputs, Source, load_inputs
from analysis.pipeline.time.run import TimeInputs, open_times
from analysis.study.file import Study
from analysis.study.report import Report
from analysis.study.report_checks import check_report


@dataclass
class OpenedStudy:
    """A study's inputs, but for the networks that have to be run."""

    inputs: Inputs  # tables of answers, and finished RDMs
    people: People
    brains: BrainInputs
    times: TimeInputs


def open_study(
    study: Study,
    collected: Mapping[str, Collected],
    *,
    collection: Collection | None = None,
    cache: Path | None = None,
) -> OpenedStudy:
    """Read and check a study's files, and the names that its sections use for each other.

    Parameters
    ----------
    study : Study
    collected : mapping of Collected
        A server's answers, by task.
    collection : Collection, optional
        What the server says of them.
    cache : Path, optional
        The folder that remembers the checks of scans that have not changed.
    """
    inputs = load_inputs(study, collected, collection)
    people = read_people(study, collected, inputs)
    add_groups(study, people, inputs)
    if study.report != Report():
        check_report(study, [source.name for source in inputs.sources], _words_in(study, inputs, people))
    brains = open_brains(study, cache)
    check_names(study, inputs.sources, brains.region_names)
    return OpenedStudy(inputs, people, brains, open_times(study, inputs.sources, brains.region_names))


def _words_in(study: Study, inputs: Inputs, people: People) -> set[str]:
    """Return the layers, categories, questions and answers that `[report]` could name before anything has run."""
    table = study.stimulus_set.table
    words = {*table.columns, *table.to_numpy().ravel(), *people.answers, *study.variance, *study.prediction}
    for source in inputs.sources:
        words.update(source.labels)
    for ratings in inputs.ratings.values():
        words.update(ratings.table["question"].unique(), ratings.table["answer"].unique())
    for partition in study.variance.values():
        words.update(partition.predictors)
    for network in study.networks.values():
        words.update(network.layers)
    return words


def check_names(study: Study, sources: list[Source], region_names: list[str]) -> None:
    """Refuse a setting that names none of the `sources`, their layers, or the regions that are yet to be computed."""
    check_references(study, sources, region_names)
    check_predictions(study, sources, region_names)
