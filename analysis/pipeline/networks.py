"""Turn the study's networks into sources. Those given as `rdms` are read with the other finished sources."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from analysis.errors import UserError, listing
from analysis.io.rdm_files import ALL
from analysis.networks.catalog import Model, find_model
from analysis.networks.faces.crops import Crops, detector_file
from analysis.networks.features import read_features
from analysis.networks.frames import Sampling
from analysis.networks.runs import model_job, run_jobs
from analysis.pipeline.sources import Source
from analysis.report.findings import Findings
from analysis.report.sections.faces import face_findings
from analysis.stats.distances import DISTANCES, LayerRDMs, distance_of_network, rdms_of_products
from analysis.study.file import Study


def _models(study: Study) -> dict[str, Model]:
    models = {
        name: find_model(network, study.path.parent, f"{study.path}: networks.{name}")
        for name, network in study.networks.items()
        if network.model
    }
    for name, model in models.items():
        if model.kind == "features":
            continue
        distance_of_network(model.settings.distance, model.place)  # refuses one that is for tables
        if not study.stimulus_set.files:
            raise UserError(f"{study.path}: networks.{name} has no stimuli to look at. Set `stimuli.folder`.")
    return models


def check_networks(study: Study) -> None:
    """Refuse what would fail later, without downloading anything or running the stimuli."""
    for model in _models(study).values():
        if model.kind == "features":
            _table_layers(study, model)
            continue
        if model.aligned:
            detector_file(study.faces, study.path.parent, f"{study.path}: faces.detector")
        if model.path:
            from analysis.networks.loading import load_network

            load_network(model, "cpu")
        elif model.kind == "timm":
            from analysis.networks.timm_models import require_known

            require_known(model)


def run_networks(
    study: Study, stimulus_hashes: dict[str, str], cache: Path, device: str
) -> tuple[list[Source], list[Findings]]:
    """Compute the RDMs of every network and table of features that a study names in `model`.

    Parameters
    ----------
    study : Study
        The study.
    stimulus_hashes : dict of str to str
        The SHA-256 of each stimulus's file, by its id.
    cache : Path
        The folder that keeps crops and activations.
    device : str
        Where the networks run.

    Returns
    -------
    sources : list of Source
        In the study file's order.
    findings : list of Findings
        What the report says of the faces and the distances.
    """
    models = _models(study)
    tables = {name: model for name, model in models.items() if model.kind == "features"}
    layers = {name: _table_layers(study, model) for name, model in tables.items()}
    details: dict[str, dict[str, object]] = {name: {"files": model.hashes()} for name, model in tables.items()}
    findings: list[Findings] = []
    if to_run := {name: model for name, model in models.items() if name not in tables}:
        ran = _run(study, to_run, stimulus_hashes, cache, device)
        layers |= ran.layers
        details |= ran.details
        findings += ran.findings
    layers = {name: layers[name] for name in models}
    if layers:
        notes = [note for found in layers.values() for note in found.notes]
        findings.append(Findings("", methods=_distance_sentences(layers), notes=notes))
    return [_source(name, model, layers[name], details[name]) for name, model in models.items()], findings


@dataclass
class _Run:
    layers: dict[str, LayerRDMs] = field(default_factory=dict)
    details: dict[str, dict[str, object]] = field(default_factory=dict)  # for the provenance
    findings: list[Findings] = field(default_factory=list)


def _run(study: Study, models: dict[str, Model], stimulus_hashes: dict[str, str], cache: Path, device: str) -> _Run:
    sampling, crops = Sampling(study.stimuli.duration, study.faces.stride), None
    if any(model.aligned for model in models.values()):
        crops = Crops(study.faces, sampling, study.path.parent, f"{study.path}: faces.detector", cache, device)
    jobs = [
        model_job(name, model, sampling, crops if model.aligned else None, cache, device)
        for name, model in models.items()
    ]
    keys = {stimulus: stimulus_hashes[stimulus] for stimulus in study.stimulus_set.files}
    run_jobs(jobs, {file: keys[stimulus] for stimulus, file in study.stimulus_set.files.items()}, sampling, cache)
    run = _Run()
    for job in jobs:
        model = models[job.name]
        products = job.store.products(list(keys.values()), job.name)
        distance = distance_of_network(model.settings.distance, model.place)
        run.layers[job.name] = rdms_of_products(products, list(keys), distance, job.name)
        run.details[job.name] = job.store.details | {"aligned": bool(job.crops), "stride": sampling.stride}
    # Networks with the same weights and options share a store.
    kept = {job.store.folder for job in jobs if models[job.name].settings.keep_activations}
    for job in jobs:
        if job.store.folder not in kept:
            job.store.drop_activations()
    if crops:
        run.findings.append(face_findings(crops, keys))
    if sampling.stride > 1:
        run.findings.append(Findings("Faces", methods=[f"The networks saw one frame in every {sampling.stride}."]))
    return run


def _table_layers(study: Study, model: Model) -> LayerRDMs:
    assert model.path
    return read_features(model.path, study.stimulus_set, model.settings)


def _source(name: str, model: Model, layers: LayerRDMs, details: dict[str, object]) -> Source:
    used = set(layers.distances.values())
    distance = used.pop() if len(used) == 1 else layers.distances
    return Source(
        name,
        "network",
        {ALL: layers.rdms},
        description=model.settings.description or str(model.settings.model),
        details={"model": model.settings.model, "distance": distance, **details},
        unordered=model.settings.ordered is False,
        grams=layers.grams,
    )


def _distance_sentences(networks: dict[str, LayerRDMs]) -> list[str]:
    users = defaultdict(list)
    for name, layers in networks.items():
        used = dict.fromkeys(layers.distances.values())
        for distance in used:
            which = listing(layer for layer, other in layers.distances.items() if other == distance)
            users[distance].append(name if len(used) == 1 else f"{name} ({which})")
    return [
        f"In {', '.join(names)}, the dissimilarity of two stimuli was {DISTANCES[distance].words}."
        for distance, names in users.items()
    ]
