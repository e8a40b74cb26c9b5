"""The families of networks. A new one is a record in `FAMILIES`.

Each loader imports its module only when it is called, since torch, timm, transformers and onnx take seconds to import.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from analysis.errors import UserError
from analysis.io.landmark_files import landmark_files
from analysis.io.table_files import WORKBOOK_SUFFIXES
from analysis.networks import hub_files
from analysis.networks.baselines.catalog import BASELINES
from analysis.networks.graphs.mxnet_checkpoints import checkpoint_files
from analysis.networks.model import Family, Model, given_weights
from analysis.networks.weights import FACE_ARCHITECTURES, PACKS, TRAINED_FILE, paper_checkpoint

if TYPE_CHECKING:
    import torch

    from analysis.networks.tapped import TappedNetwork


VIDEO_NAMES = ("r3d_18", "mc3_18", "r2plus1d_18", "s3d", "mvit_v1_b", "mvit_v2_s", "swin3d_t", "swin3d_s", "swin3d_b")


def _load_hub_model(model: Model, device: torch.device) -> TappedNetwork:
    from analysis.networks.hub_models import load_hub_model

    return load_hub_model(model, device)


def _load_video_model(model: Model, device: torch.device) -> TappedNetwork:
    from analysis.networks.video_models import load_video_model

    return load_video_model(model, device)


def _load_timm(model: Model, device: torch.device) -> TappedNetwork:
    from analysis.networks.timm_models import load_timm

    return load_timm(model, device)


def _check_timm_name(model: Model) -> None:
    from analysis.networks.timm_models import require_known

    require_known(model)


def _timm_in(folder: Path) -> Path | None:
    return folder if (folder / "config.json").is_file() else None


def _load_trained(model: Model, device: torch.device) -> TappedNetwork:
    from analysis.networks.classic import load_trained

    return load_trained(model, device)


def _trained_in(folder: Path) -> Path | None:
    file = folder / TRAINED_FILE
    return file if file.is_file() else None


def _trained_weights(name: str, path: Path | None, where: str) -> Path | None:
    if path is None:
        raise UserError(
            f"{where}: the paper's {name} was never published. Make it with `facespace train FACES --architecture "
            f"{name.removeprefix('face-')}`, and name the result in `weights`."
        )
    return given_weights(name, path / TRAINED_FILE if path.is_dir() else path, where)


def _load_mxnet(model: Model, device: torch.device) -> TappedNetwork:
    from analysis.networks.graphs.arcface import load_mxnet

    return load_mxnet(model, device)


def _mxnet_in(folder: Path) -> Path | None:
    return folder if any(folder.glob("*-symbol.json")) else None


def _mxnet_weights(name: str, path: Path | None, where: str) -> Path | None:
    if path is None:
        return paper_checkpoint(where)
    if path.is_file() and path.suffix.lower() == ".onnx":
        raise UserError(f'{where}: "{name}" is an MXNet checkpoint. For an ONNX file, give its path as `model`.')
    return path if path.is_dir() else given_weights(name, path, where)


def _mxnet_files(path: Path) -> list[Path]:
    return [path] if path.suffix.lower() == ".zip" else list(checkpoint_files(path))


def _load_onnx(model: Model, device: torch.device) -> TappedNetwork:
    from analysis.networks.graphs.arcface import load_onnx

    return load_onnx(model, device)


def _pack_in(folder: Path) -> Path | None:
    for pack in PACKS.values():
        name, _sha256 = pack["network"]
        if (folder / name).is_file():
            return folder / name
    return None


def _load_torchvision(model: Model, device: torch.device) -> TappedNetwork:
    from analysis.networks.classic import load_torchvision

    return load_torchvision(model, device)


def _landmarks_in(folder: Path) -> Path | None:
    return folder if landmark_files(folder) else None


# A folder goes to the first family that recognises it.
FAMILIES = {
    "huggingface": Family(
        _load_hub_model,
        prefixes=(hub_files.PREFIX,),
        in_folder=hub_files.transformers_in,
        find_weights=hub_files.refuse_weights,
        files=hub_files.model_files,
        check_name=hub_files.settings_folder,
        is_video=hub_files.is_video_model,
        library="transformers",
    ),
    "timm": Family(_load_timm, prefixes=("timm/",), in_folder=_timm_in, check_name=_check_timm_name, library="timm"),
    "trained": Family(
        _load_trained,
        names=tuple(f"face-{architecture}" for architecture in FACE_ARCHITECTURES),
        suffixes=(".safetensors",),
        in_folder=_trained_in,
        find_weights=_trained_weights,
        trained_on_faces=True,
    ),
    "mxnet": Family(
        _load_mxnet,
        names=("arcface",),
        suffixes=(".json", ".params", ".zip"),
        in_folder=_mxnet_in,
        find_weights=_mxnet_weights,
        files=_mxnet_files,
        untrained_needs_weights=True,
        trained_on_faces=True,
    ),
    "onnx": Family(
        _load_onnx,
        names=("arcface-onnx", *PACKS),
        suffixes=(".onnx",),
        in_folder=_pack_in,
        untrained_needs_weights=True,
        trained_on_faces=True,
    ),
    "torchvision": Family(_load_torchvision, names=("alexnet", "vgg16", "vgg16_bn")),
    "video": Family(_load_video_model, names=VIDEO_NAMES, is_video=lambda _: True, library="torchvision"),
    "baseline": Family(None, names=tuple(BASELINES), is_baseline=True),
    "features": Family(
        None, suffixes=(".csv", ".tsv", ".txt", ".gz", *WORKBOOK_SUFFIXES, ".npz"), in_folder=_landmarks_in
    ),
}
