"""Load every source that a study names as RDMs, set by set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from analysis.behavior.answers import Collected, Ratings, answer_rdms, read_answers
from analysis.behavior.size import require_room
from analysis.errors import UserError
from analysis.io.rdm_files import ALL, read_rdms, set_files
from analysis.io.tables import read_table
from analysis.io.toolboxes import NoIdsError
from analysis.rdm import RDMs
from analysis.study import Study

Kind = Literal["behavior", "network", "brain"]
MOST_RATING_VALUES = 100_000_000
MOST_UNORDERED = 10  # a short file of finished RDMs is more likely a list of models than a network's layers


@dataclass
class Source:
    """The RDMs of one task, network or brain region. Their labels are participants, or a network's layers."""

    name: str
    kind: Kind
    sets: dict[str, RDMs]
    grouping: str = "set"
    description: str = ""
    task: str | None = None  # the kind of task, where the RDMs were made from answers
    simulated: bool = False
    details: dict[str, object] = field(default_factory=dict)  # for the provenance
    groupings: list[str] = field(default_factory=list)  # a brain source is also compared within these
    averaged: bool = False  # a mask, whose r is the mean of its searchlights' r and so comes with it
    unordered: bool = False  # a network whose "layers" are unrelated models, which no line should join
    grams: dict[str, np.ndarray] = field(default_factory=dict)  # a network's stimuli × stimuli products, by layer

    @property
    def scope(self) -> str:
        return ALL if list(self.sets) == [ALL] else self.grouping

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(label for rdms in self.sets.values() for label in rdms.labels))

    @property
    def stimuli(self) -> list[str]:
        return list(dict.fromkeys(stimulus for rdms in self.sets.values() for stimulus in rdms.stimuli))

    def layers(self) -> list[RDMs]:
        """Return the source as a model, set by set: a network's layers, or the group RDM with no label."""
        return [rdms if self.kind == "network" else rdms.mean("") for rdms in self.sets.values()]


@dataclass
class Inputs:
    sources: list[Source] = field(default_factory=list)
    ratings: dict[str, Ratings] = field(default_factory=dict)  # by task
    notes: list[str] = field(default_factory=list)


def _add_rdms(inputs: Inputs, study: Study, name: str, kind: Kind, path: Path) -> Source:
    sets = {}
    for set_name, file in set_files(study.resolve(path)).items():
        try:
            rdms = read_rdms(file)
        except NoIdsError:
            rdms = read_rdms(file, listed_stimuli(study))
            order = "the stimulus table's rows" if study.stimuli.table else "the stimulus files' names"
            inputs.notes.append(f"{file.name} names no stimuli, so its rows were taken in the order of {order}.")
        if not len(rdms):
            raise UserError(f"{file}: it holds no RDM. Save at least one in `rdms`, with its label.")
        ids = study.stimulus_set.match(rdms.stimuli, f"{file}, array `stimuli`")
        sets[set_name] = RDMs(rdms.values, ids, rdms.labels)
    if kind == "network" and len({tuple(rdms.labels) for rdms in sets.values()}) > 1:
        raise UserError(f"{study.resolve(path)}: its files list different layers. Give each the same `labels`.")
    inputs.sources.append(Source(name, kind, sets))
    return inputs.sources[-1]


def listed_stimuli(study: Study) -> list[str]:
    """Return the ids in the order of the stimulus table's rows, and then the files that it lacks."""
    stimuli, table = study.stimulus_set, study.stimuli.table
    rows = read_table(study.resolve(table), ["stimulus"])["stimulus"].tolist() if table else []
    return list(dict.fromkeys([*stimuli.match(rows, str(table)), *stimuli.ids]))


def _add_answers(inputs: Inputs, study: Study, name: str, task: Collected) -> None:
    behavior = task.behavior
    assert behavior.file
    file = study.resolve(behavior.file)
    table = read_answers(file, behavior, study.stimulus_set)
    if behavior.kind == "rating" and len(table):
        inputs.ratings[name] = Ratings(table, behavior.choices)
        try:
            require_room(table, ["stimulus"], Path(file.name), MOST_RATING_VALUES)
        except UserError as error:  # labels need no RDMs
            inputs.notes.append(f"{name} gives labels but no RDMs. {error}")
            return
    sources = answer_rdms(name, table, behavior)
    if not any(sources.values()):
        raise UserError(f"{file}: no row holds an answer that counts. Check its last column and `included`.")
    for source, sets in sources.items():
        sets = sets if len(sets) > 1 else {ALL: next(iter(sets.values()))}
        inputs.sources.append(
            Source(source, "behavior", sets, task.grouping, task=behavior.kind, simulated=task.simulated)
        )


def load_inputs(study: Study, collected: Mapping[str, Collected]) -> Inputs:
    """Load all but the networks that have to be run, so that a fault in any file shows before the long work."""
    inputs = Inputs()
    for name, task in collected.items():
        _add_answers(inputs, study, name, task)
    for name, behavior in study.behavior.items():
        if behavior.rdms:
            _add_rdms(inputs, study, name, "behavior", behavior.rdms)
        else:
            _add_answers(inputs, study, name, Collected(behavior))
    for name, network in study.networks.items():
        if network.rdms:
            source = _add_rdms(inputs, study, name, "network", network.rdms)
            source.description, source.unordered = network.description, len(source.labels) <= MOST_UNORDERED
    for name, region in study.brain.items():
        if region.rdms:
            _add_rdms(inputs, study, name, "brain", region.rdms).groupings = region.sets
        for grouping in region.sets:
            study.stimulus_set.groups(grouping, f"{study.path}: brain.{name}.sets")
    to_run = [name for name, network in study.networks.items() if not network.rdms]
    study.require_distinct([source.name for source in inputs.sources] + to_run)
    return inputs


def finished_sources(study: Study, collected: Mapping[str, Collected]) -> list[Source]:
    return load_inputs(study, collected).sources
