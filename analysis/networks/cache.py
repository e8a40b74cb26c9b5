"""Run a study's network only when its stimuli, weights or settings have changed."""

import hashlib
import json
from importlib.metadata import version
from pathlib import Path

from analysis.errors import UserError
from analysis.io.files import replacing, sha256_of
from analysis.io.rdm_files import ALL, read_rdms, write_rdms
from analysis.sources import Source
from analysis.study import Study

RECIPE = 1  # raise this when a change to the code changes the RDMs


def model_folder(study: Study, name: str) -> Path | None:
    """Return the folder of a network that is saved locally, or None for one that downloads by name."""
    model = study.networks[name].model
    assert model
    if model.startswith("timm/"):
        return None
    if not (study.resolve(model) / "config.json").is_file():
        raise UserError(
            f"{study.path}: networks.{name}.model: '{model}' is no known network. Give a timm name such as "
            '"timm/resnet18.a1_in1k", or a folder with a timm config.json and its weights.'
        )
    return study.resolve(model)


def network_source(study: Study, name: str, stimulus_hashes: dict[str, str], cache: Path, device: str) -> Source:
    network, folder = study.networks[name], model_folder(study, name)
    weights = {file.name: sha256_of(file) for file in sorted(folder.iterdir()) if file.is_file()} if folder else None
    inputs = [RECIPE, version("timm"), network.model, weights, study.stimuli.duration, stimulus_hashes]
    stem = cache / "networks" / hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]
    rdm_file, details_file = stem.with_suffix(".npz"), stem.with_suffix(".json")
    if not (rdm_file.exists() and details_file.exists()):
        # Importing torch takes seconds, which a cached run should not pay.
        from analysis.networks.layer_rdms import layer_rdms
        from analysis.networks.timm_models import load_timm

        loaded = load_timm(folder or str(network.model), device, f"{study.path}: networks.{name}.model")
        stem.parent.mkdir(parents=True, exist_ok=True)
        write_rdms(layer_rdms(loaded, study.stimulus_set.files, study.stimuli.duration, stem.parent, name), rdm_file)
        with replacing(details_file) as draft:
            draft.write_text(json.dumps({"model": network.model, **loaded.details()}))
    description = network.description or str(network.model)
    details = json.loads(details_file.read_text())
    return Source(name, "network", {ALL: read_rdms(rdm_file)}, description=description, details=details)
