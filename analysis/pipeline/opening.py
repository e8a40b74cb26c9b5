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
    brains = open_brains(study, cache)
    check_names(study, inputs.sources, brains.region_names)
    return OpenedStudy(inputs, people, brains, open_times(study, inputs.sources, brains.region_names))


def check_names(study: Study, sources: list[Source], region_names: list[str]) -> None:
    """Refuse a setting that names none of the `sources`, their layers, or the regions that are yet to be computed."""
    check_references(study, sources, region_names)
    check_predictions(study, sources, region_names)
