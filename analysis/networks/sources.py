"""Turn the study's networks into sources. Those given as `rdms` are read with the other finished sources."""

from pathlib import Path

from analysis.errors import UserError
from analysis.findings import Findings
from analysis.io.rdm_files import ALL
from analysis.networks.catalog import Model, find_model
from analysis.networks.faces.crops import Crops, detector_file
from analysis.networks.faces.report import face_findings
from analysis.networks.features import read_features
from analysis.networks.frames import Sampling
from analysis.networks.runs import model_job, run_jobs
from analysis.networks.store import Products
from analysis.sources import Source
from analysis.study import Study


def _models(study: Study) -> dict[str, Model]:
    models = {
        name: find_model(network, study.path.parent, f"{study.path}: networks.{name}")
        for name, network in study.networks.items()
        if network.model
    }
    for name, model in models.items():
        if model.kind != "features" and not study.stimulus_set.files:
            raise UserError(f"{study.path}: networks.{name} has no stimuli to look at. Set `stimuli.folder`.")
    return models


def check_networks(study: Study) -> None:
    """Refuse what would fail later, without downloading anything or running the stimuli."""
    for name, model in _models(study).items():
        if model.kind == "features":
            _table_source(study, name, model)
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
    models = _models(study)
    sources = {name: _table_source(study, name, model) for name, model in models.items() if model.kind == "features"}
    to_run = {name: model for name, model in models.items() if name not in sources}
    if not to_run:
        return list(sources.values()), []
    sampling, crops = Sampling(study.stimuli.duration, study.faces.stride), None
    if any(model.aligned for model in to_run.values()):
        crops = Crops(study.faces, sampling, study.path.parent, f"{study.path}: faces.detector", cache, device)
    jobs = [
        model_job(name, model, sampling, crops if model.aligned else None, cache, device)
        for name, model in to_run.items()
    ]
    keys = {stimulus: stimulus_hashes[stimulus] for stimulus in study.stimulus_set.files}
    run_jobs(jobs, {file: keys[stimulus] for stimulus, file in study.stimulus_set.files.items()}, sampling, cache)
    for job in jobs:
        details = job.store.details | {"aligned": bool(job.crops), "stride": sampling.stride}
        products = job.store.products(list(keys.values()), job.name)
        sources[job.name] = _source(job.name, models[job.name], list(keys), products, details)
        if not models[job.name].settings.keep_activations:
            job.store.drop_activations()
    findings = [face_findings(crops, keys)] if crops else []
    if sampling.stride > 1:
        findings.append(Findings("Faces", methods=[f"The networks saw one frame in every {sampling.stride}."]))
    return [sources[name] for name in models], findings


def _table_source(study: Study, name: str, model: Model) -> Source:
    assert model.path
    stimuli, products = read_features(model.path, study.stimulus_set, model.settings.layers)
    return _source(name, model, stimuli, products, {"files": model.hashes()})


def _source(name: str, model: Model, stimuli: list[str], products: Products, details: dict[str, object]) -> Source:
    return Source(
        name,
        "network",
        {ALL: products.rdms(stimuli)},
        description=model.settings.description or str(model.settings.model),
        details={"model": model.settings.model, **details},
        grams=products.grams(),
    )
