"""Layer RDMs from Python, for any torch module or anything that a study's `model` may be."""

import copy
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import nn

from analysis.compute.devices import check_device
from analysis.compute.files import sha256_of
from analysis.errors import UserError
from analysis.io.settings import validate
from analysis.io.stimuli import Stimuli, load_stimuli
from analysis.networks.baselines.runs import Viewing, baseline_rdms, check_baseline
from analysis.networks.blocks import default_layers
from analysis.networks.catalog import find_model, require_suitable
from analysis.networks.faces.crops import Crops
from analysis.networks.frames import Sampling
from analysis.networks.layer_rdms import LayerRDMs, distance_of_network, rdms_of_store
from analysis.networks.loading import configured, on_device
from analysis.networks.runs import NetworkJob, model_job, run_jobs
from analysis.networks.settings import Faces, Network
from analysis.networks.store import Store
from analysis.networks.tapped import (
    IMAGENET_MEAN,
    IMAGENET_SIZE,
    IMAGENET_STD,
    Tap,
    TappedNetwork,
    first_tensor,
    tap_module,
)
from analysis.networks.untrained import reset_module, seeded
from analysis.rdm import RDMs

WHERE = "network_rdms"


def network_rdms(
    model: nn.Module | str | Path,
    stimuli: Path | str | Mapping[str, Path | str],
    *,
    layers: Sequence[str] = (),
    faces: Mapping[str, object] | None = None,
    duration: float | None = None,
    device: str = "auto",
    cache: Path | str | None = None,
    **settings: Any,
) -> RDMs:
    """Return an RDM for each layer, of a folder of clips or images, or of files by their ids.

    Parameters
    ----------
    model : torch.nn.Module, str or Path
        A module, which is left as it was, or any network or baseline that a study's `model` may name. A module
        gets 224 px pictures with ImageNet's mean and SD, unless `size`, `mean` and `std` say otherwise.
    stimuli : Path, str, or mapping of str to Path
        The folder, or the files by their ids.
    layers : sequence of str
        Only these. By default all.
    faces : mapping, optional
        The keys of a study's `[faces]`.
    duration : float, optional
        The seconds of each clip that count.
    device : str
        Where the network runs.
    cache : Path or str, optional
        A folder that keeps crops and activations for the next call. A module's activations are never kept, since
        no hash of its weights would notice a change to its code.
    **settings
        The other keys of a study's `[networks.NAME]`, such as `distance` or `change={"rotate": 180}`.

    Returns
    -------
    RDMs
        With values of shape (n_layers, n_pairs). A layer that tells no pairs apart is NaN, with a warning.
    """
    name = type(model).__name__ if isinstance(model, nn.Module) else str(model)
    network = validate(Network, {"model": name, "layers": layers, **settings}, Path(WHERE))
    face_settings = validate(Faces, dict(faces or {}), Path(WHERE))
    check_device(device)
    given = stimuli if isinstance(stimuli, Mapping) else load_stimuli(Path(stimuli), None).files
    files = {stimulus: Path(file) for stimulus, file in given.items()}
    keys = {stimulus: sha256_of(file) for stimulus, file in files.items()}
    found = None if isinstance(model, nn.Module) else find_model(network, Path(), WHERE)
    if not keys or (found and found.is_table):
        raise UserError(f"{WHERE}: give a network and some stimuli. A table of features goes in a study's `model`.")
    if cache:
        Path(cache).mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        folder = Path(cache or scratch)
        if found and found.is_baseline:
            viewing = Viewing(Stimuli(pd.DataFrame(index=list(files)), files), duration, face_settings, Path())
            check_baseline(found, viewing)
            by_name, _crops = baseline_rdms({name: found}, viewing, keys, folder, device)
            return _with_warnings(by_name[name])
        distance = distance_of_network(network.distance, WHERE)
        sampling = Sampling(duration, face_settings.stride, network.change)
        aligned = found.aligned if found else network.align
        crops = Crops(face_settings, sampling, Path(), WHERE, folder, device) if aligned else None
        if isinstance(model, nn.Module):
            load = partial(on_device, partial(_tapped, model, network), device)
            job = NetworkJob(name, load, Store(Path(scratch) / "module"), crops, distance)
        else:
            assert found
            require_suitable(found, files)
            job = model_job(name, found, sampling, crops, folder, device)
        run_jobs([job], {file: keys[stimulus] for stimulus, file in files.items()}, sampling, folder)
        return _with_warnings(rdms_of_store(job.store, keys, distance, name))


def _with_warnings(result: LayerRDMs) -> RDMs:
    for note in result.notes:
        warnings.warn(note, stacklevel=3)
    return result.rdms


def _tapped(original: nn.Module, settings: Network, device: torch.device) -> TappedNetwork:
    module = copy.deepcopy(original)
    if settings.untrained:
        with seeded(settings.seed):
            reset_module(module)
    parts = {name: part for name, part in module.named_modules() if name}

    def call(batch: torch.Tensor, tap: Tap) -> None:
        output = first_tensor(module(batch))
        if output is not None and "output" not in parts:
            tap("output", output)

    layers = parts if settings.layers else default_layers(module)
    network = tap_module(module, layers, device, IMAGENET_SIZE, IMAGENET_MEAN, IMAGENET_STD, call)
    return configured(network, settings, WHERE)
