"""Names such as `vgg16/best`, by which the study file points at one RDM of a source."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from analysis.behavior.kinds import has_questions
from analysis.errors import UserError, suggestion
from analysis.networks.layer_names import BEST, named_layer, require_layer
from analysis.pipeline.sources import RUN, Source
from analysis.rdm import RDMs
from analysis.study.file import Study


class UnavailableError(Exception):
    """The RDM does not exist in this run, for the reason given. That skips one analysis and stops no other."""


def _references(study: Study) -> Iterator[tuple[str, str]]:
    """Yield the key and the value of each reference in the study file."""
    for reference in study.analysis.controls:
        yield "analysis.controls", reference
    for name, partition in study.variance.items():
        yield f"variance.{name}.target", partition.target
        for predictor, references in partition.predictors.items():
            yield from ((f"variance.{name}.predictors.{predictor}", reference) for reference in references)


def check_references(study: Study, sources: Sequence[Source], coming: Sequence[str] = ()) -> None:
    """Refuse a name or a grouping that can never be found.

    Parameters
    ----------
    study : Study
    sources : sequence of Source
        Those that have been loaded so far.
    coming : sequence of str
        The names of the regions that are yet to be computed.
    """
    loaded = {source.name: source for source in sources}
    # These sections give sources, but none under their own name.
    with_questions = [name for name, behavior in study.behavior.items() if has_questions(behavior.kind)]
    searchlights = [name for name, brain in study.brain.items() if not brain.rdms and name not in coming]
    known = {*study.source_names(), *study.task_names, *loaded, *coming} - {*with_questions, *searchlights}
    for key, reference in _references(study):
        where = f"{study.path}: {key}"
        name, _, layer = reference.partition("/")
        if name not in known and not any(name.startswith(f"{task}_") for task in study.task_names):
            raise UserError(f"{where}: there is no source '{name}'. {suggestion(name, sorted(known))}")
        if layer and name not in study.networks:
            raise UserError(f"{where}: '{name}' is no network, and has no layers. Write just '{name}'.")
        if layer == BEST and key.endswith(".target"):
            raise UserError(f"{where}: `best` means best for the target. Name one of the target's layers.")
        if name in study.networks and name in loaded:
            _check_layer(layer, loaded[name], where)
    _check_groupings(study, coming)


def _check_layer(layer: str, network: Source, where: str) -> None:
    name = network.name
    layers = network.labels
    if not layer and len(layers) > 1:
        raise UserError(f"{where}: say which layer, as in '{name}/best', '{name}/final' or '{name}/{layers[0]}'.")
    require_layer(layer, layers, name, where)


def _check_groupings(study: Study, coming: Sequence[str]) -> None:
    for grouping in study.analysis.sets:
        study.stimulus_set.groups(grouping, f"{study.path}: analysis.sets")
    for name, partition in study.variance.items():
        scans_have_it = partition.sets == RUN and partition.target in coming
        if partition.sets and not scans_have_it:
            study.stimulus_set.groups(partition.sets, f"{study.path}: variance.{name}.sets")


def chooses_a_layer(reference: str, sources: Mapping[str, Source]) -> bool:
    """Say whether a reference asks for the best of several layers."""
    name, _, layer = reference.partition("/")
    labels = sources[name].labels if name in sources else []
    return layer == BEST and len(labels) > 1 and named_layer(layer, labels) is None


def resolve(reference: str, sources: Mapping[str, Source], fits: pd.DataFrame | None = None) -> tuple[str, list[RDMs]]:
    """Find the RDM that a reference names, or raise an `UnavailableError`.

    Parameters
    ----------
    reference : str
        One that `check_references` accepted.
    sources : mapping of str to Source
        By name.
    fits : DataFrame, optional
        The target's rows of `rsa.csv`, which define `best`. Needed only if `chooses_a_layer`.

    Returns
    -------
    name : str
        The reference with its layer's real name.
    rdms : list of RDMs
        The one RDM of each set.
    """
    name, _, layer = reference.partition("/")
    if name not in sources:
        raise UnavailableError(f"{name} has no data in this run")
    source = sources[name]
    if not source.role.has_layers:
        return name, source.layers()
    if chooses_a_layer(reference, sources):
        assert fits is not None
        best = fits.loc[(fits["model"] == name) & fits["best"], "layer"]
        if best.empty:
            raise UnavailableError(f"no layer of {name} has a correlation with the target, so none is the best")
        layer = best.iloc[0]
    else:
        layer = named_layer(layer, source.labels) or source.labels[-1]
    return f"{name}/{layer}", [rdms.pick(layer) for rdms in source.sets.values()]
