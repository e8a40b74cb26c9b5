"""Run a study's baselines."""

from collections.abc import Mapping
from pathlib import Path

from analysis.compute.files import sha256_of
from analysis.io.landmark_files import landmark_files
from analysis.networks.baselines import runs
from analysis.networks.baselines.catalog import BASELINES
from analysis.networks.faces.crops import Crops
from analysis.networks.layer_rdms import LayerRDMs
from analysis.networks.model import Model
from analysis.study.file import Study


def _viewing(study: Study) -> runs.Viewing:
    return runs.Viewing(study.stimulus_set, study.stimuli.duration, study.faces, study.path.parent)


def check_baseline(study: Study, model: Model) -> None:
    """Refuse a baseline `model` that could not run on the stimuli of a `study`, without decoding any."""
    runs.check_baseline(model, _viewing(study))


def run_baselines(
    study: Study, models: Mapping[str, Model], stimulus_hashes: Mapping[str, str], cache: Path, device: str
) -> tuple[dict[str, LayerRDMs], dict[str, dict[str, object]], list[Crops]]:
    """Compute the RDMs of some baselines that `check_baseline` has accepted.

    Parameters
    ----------
    study : Study
    models : mapping of str to Model
        By their names in the study.
    stimulus_hashes : mapping of str to str
        The SHA-256 of each stimulus's file, by its id.
    cache : Path
    device : str
        Where the face detector runs, for those that need it.

    Returns
    -------
    layers : dict of str to LayerRDMs
    details : dict of str to dict
        What the provenance records of each.
    crops : list of Crops
        The faces that were found on the way.
    """
    layers, crops = runs.baseline_rdms(models, _viewing(study), stimulus_hashes, cache, device)
    details: dict[str, dict[str, object]] = {}
    for name, model in models.items():
        baseline = BASELINES[model.name]
        details[name] = {"baseline": baseline.words, "sees_motion": baseline.sees_motion, "aligned": model.aligned}
        if model.settings.landmarks:
            files = landmark_files(study.resolve(model.settings.landmarks))
            details[name]["files"] = {file.name: sha256_of(file) for file in files}
    return layers, details, list(crops.values())
