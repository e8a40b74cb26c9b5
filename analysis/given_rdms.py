"""Read the finished RDMs that a section of the study file names with `rdms`."""

from dataclasses import dataclass, field

from analysis.errors import UserError
from analysis.io.rdm_files import read_rdms, set_files
from analysis.io.tables import read_table
from analysis.io.toolboxes import NoIdsError
from analysis.rdm import RDMs
from analysis.study import Study

MOST_UNORDERED = 10  # a short file of finished RDMs is more likely a list of models than a network's layers


@dataclass
class GivenRDMs:
    sets: dict[str, RDMs] = field(default_factory=dict)
    unordered: bool = False  # unrelated models, and not the layers of one network
    notes: list[str] = field(default_factory=list)


def read_given_rdms(study: Study, name: str, kind: str) -> GivenRDMs:
    """Read the RDMs of the source `name`, whose `kind` is behavior, network or brain."""
    path = (study.networks if kind == "network" else study.behavior if kind == "behavior" else study.brain)[name].rdms
    assert path
    given = GivenRDMs()
    for set_name, file in set_files(study.resolve(path)).items():
        try:
            rdms = read_rdms(file)
        except NoIdsError:
            rdms = read_rdms(file, listed_stimuli(study))
            order = "the stimulus table's rows" if study.stimuli.table else "the stimulus files' names"
            given.notes.append(f"{file.name} names no stimuli, so its rows were taken in the order of {order}.")
        if not len(rdms):
            raise UserError(f"{file}: it holds no RDM. Save at least one in `rdms`, with its label.")
        ids = study.stimulus_set.match(rdms.stimuli, f"{file}, array `stimuli`")
        given.sets[set_name] = RDMs(rdms.values, ids, rdms.labels)
    if kind == "network":
        layers = {tuple(rdms.labels) for rdms in given.sets.values()}
        if len(layers) > 1:
            raise UserError(f"{study.resolve(path)}: its files list different layers. Give each the same `labels`.")
        ordered = study.networks[name].ordered
        given.unordered = len(layers.pop()) <= MOST_UNORDERED if ordered is None else not ordered
    return given


def listed_stimuli(study: Study) -> list[str]:
    """Return the ids in the order of the stimulus table's rows, and then the files that it lacks."""
    stimuli, table = study.stimulus_set, study.stimuli.table
    rows = read_table(study.resolve(table), ["stimulus"], encoding=study.stimuli.encoding)["stimulus"] if table else []
    return list(dict.fromkeys([*stimuli.match(rows, str(table)), *stimuli.ids]))
