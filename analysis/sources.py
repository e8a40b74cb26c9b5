"""Load every source that a study names as RDMs, set by set."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from analysis.behavior.answers import Collected, answer_rdms, read_answers
from analysis.errors import UserError
from analysis.io.rdm_files import ALL, read_rdms, set_files
from analysis.rdm import RDMs
from analysis.study import Behavior, Study

Kind = Literal["behavior", "network", "brain"]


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
    grams: dict[str, np.ndarray] = field(default_factory=dict)  # a network's stimuli × stimuli products, by layer

    @property
    def scope(self) -> str:
        return ALL if list(self.sets) == [ALL] else self.grouping

    def layers(self) -> list[RDMs]:
        """Return the source as a model, set by set: a network's layers, or the group RDM with no label."""
        return [rdms if self.kind == "network" else rdms.mean("") for rdms in self.sets.values()]


def read_source(study: Study, name: str, kind: Kind, path: Path, description: str = "") -> Source:
    files = set_files(study.resolve(path))
    sets = {}
    for set_name, file in files.items():
        rdms = read_rdms(file)
        if not len(rdms):
            raise UserError(f"{file}: it holds no RDM. Save at least one in `rdms`, with its label.")
        ids = study.stimulus_set.match(rdms.stimuli, f"{file}, array `stimuli`")
        sets[set_name] = RDMs(rdms.values, ids, rdms.labels)
    if kind == "network" and len({tuple(rdms.labels) for rdms in sets.values()}) > 1:
        raise UserError(f"{study.resolve(path)}: its files list different layers. Give each the same `labels`.")
    return Source(name, kind, sets, description=description)


def behavior_sources(study: Study, name: str, behavior: Behavior) -> list[Source]:
    if behavior.rdms:
        return [read_source(study, name, "behavior", behavior.rdms)]
    assert behavior.file
    file = study.resolve(behavior.file)
    sources = answer_rdms(name, read_answers(file, behavior, study.stimulus_set), behavior)
    if not any(sources.values()):
        raise UserError(f"{file}: no row holds an answer that counts. Check its last column and `included`.")
    return [
        Source(source, "behavior", _one_or_several(sets), task=behavior.kind)
        for source, sets in sources.items()
        if sets
    ]


def _one_or_several(sets: dict[str, RDMs]) -> dict[str, RDMs]:
    return sets if len(sets) > 1 else {ALL: next(iter(sets.values()))}


def finished_sources(study: Study, collected: Mapping[str, Collected]) -> list[Source]:
    """Load all but the networks that have to be run, so that a fault in any file shows before the long work."""
    sources = []
    for name, task in collected.items():
        for source in behavior_sources(study, name, task.behavior):
            source.grouping, source.simulated = task.grouping, task.simulated
            sources.append(source)
    for name, behavior in study.behavior.items():
        sources += behavior_sources(study, name, behavior)
    for name, network in study.networks.items():
        if network.rdms:
            sources.append(read_source(study, name, "network", network.rdms, network.description))
    for name, region in study.brain.items():
        if region.rdms:
            sources.append(read_source(study, name, "brain", region.rdms))
            sources[-1].groupings = region.sets
        for grouping in region.sets:
            study.stimulus_set.groups(grouping, f"{study.path}: brain.{name}.sets")
    study.require_distinct([s.name for s in sources] + [name for name, net in study.networks.items() if not net.rdms])
    return sources
