"""Get two of a study's models, without analysing anything, so that the next experiment can be chosen by them."""

from collections.abc import Sequence
from pathlib import Path

from analysis.compute.digests import file_digests
from analysis.errors import UserError, suggestion
from analysis.networks.layer_names import BEST, named_layer, require_layer
from analysis.pipeline.given_rdms import read_given_rdms
from analysis.pipeline.networks import run_networks
from analysis.pipeline.predictions.mixes import one_rdm
from analysis.pipeline.sources import Source
from analysis.rdm import RDMs
from analysis.study.file import Study


def model_rdms(study: Study, references: Sequence[str], cache: Path, device: str, where: str) -> list[RDMs]:
    """Run or read only the networks that some references name.

    Parameters
    ----------
    study : Study
    references : sequence of str
        Such as "vgg16/fc7". A network's name alone means its last layer.
    cache : Path
        The analysis's cache, so that neither repeats the other's work.
    device : str
    where : str
        Where the references were given, for messages.

    Returns
    -------
    list of RDMs
        One RDM for each reference, labelled with its network and layer.
    """
    names_and_layers = [reference.partition("/")[::2] for reference in references]
    for name, layer in names_and_layers:
        if name not in study.networks:
            raise UserError(f"{where}: the study has no [networks.{name}]. {suggestion(name, study.networks)}")
        if layer == BEST:
            raise UserError(f"{where}: the best layer depends on a target. Name a layer, as rsa.csv does.")
    sources = _sources(study, {name for name, _ in names_and_layers}, cache, device)
    found = []
    for name, layer in names_and_layers:
        source = sources[name]
        require_layer(layer, source.labels, name, where)
        label = named_layer(layer, source.labels) or source.labels[-1]
        found.append(RDMs(one_rdm(source.layers(), label, source.stimuli), source.stimuli, [f"{name}/{label}"]))
    return found


def _sources(study: Study, names: set[str], cache: Path, device: str) -> dict[str, Source]:
    sources = {
        name: Source(name, "network", read_given_rdms(study, name, "network").sets)
        for name in names
        if study.networks[name].rdms
    }
    to_run = {name: network for name, network in study.networks.items() if name in names and network.model}
    if to_run:
        files = study.stimulus_set.files
        digests = file_digests(files.values(), cache / "input_hashes.json")
        hashes = {stimulus: digests[file] for stimulus, file in files.items()}
        computed, _ = run_networks(study.model_copy(update={"networks": to_run}), hashes, cache, device)
        sources |= {source.name: source for source in computed}
    return sources
