"""Work out what a `model` stands for, without loading it. A cached run needs no more than this."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from analysis.errors import UserError, suggestion
from analysis.io.files import sha256_of
from analysis.networks.settings import Network
from analysis.networks.weights import PACKS, check_hash, paper_checkpoint

Kind = Literal["mxnet", "onnx", "trained", "torchvision", "timm", "features"]
TORCHVISION = ("alexnet", "vgg16", "vgg16_bn")
FACE_ARCHITECTURES = ("alexnet", "vgg16")
BUILT_IN: dict[str, Kind] = {
    "arcface": "mxnet",
    **dict.fromkeys(["arcface-onnx", *PACKS], "onnx"),
    **dict.fromkeys(TORCHVISION, "torchvision"),
    **{f"face-{name}": "trained" for name in FACE_ARCHITECTURES},
}
SUFFIXES: dict[str, Kind] = {
    ".onnx": "onnx",
    **dict.fromkeys([".json", ".params", ".zip"], "mxnet"),
    ".safetensors": "trained",
    **dict.fromkeys([".csv", ".tsv", ".txt", ".npz"], "features"),
}
TRAINED_FILE = "network.safetensors"


@dataclass(frozen=True)
class Model:
    kind: Kind
    name: str  # a built-in name or timm's, or empty for a file that says what it is
    path: Path | None  # None where the weights download by name
    settings: Network
    place: str  # for messages

    @property
    def aligned(self) -> bool:
        face_trained = self.kind in {"mxnet", "onnx", "trained"}
        return face_trained if self.settings.align is None else self.settings.align

    def files(self) -> list[Path]:
        if not self.path:
            return []
        if self.kind == "mxnet" and self.path.suffix.lower() != ".zip":
            return list(mxnet_files(self.path))
        if self.path.is_dir():
            return sorted(file for file in self.path.iterdir() if file.is_file() and file.name[0] != ".")
        return [self.path]

    def hashes(self) -> dict[str, str]:
        return {file.name: sha256_of(file) for file in self.files()}


def find_model(settings: Network, home: Path, place: str) -> Model:
    """Paths are relative to `home`."""
    text = str(settings.model)
    named = BUILT_IN.get(text) or ("timm" if text.startswith("timm/") else None)
    if named:
        path = _weights_of(text, named, settings.weights and home / settings.weights.expanduser(), place)
        model = Model(named, text, path, settings, place)
    elif settings.weights:
        raise UserError(f"{place}: with `weights`, `model` names the architecture. {suggestion(text, BUILT_IN)}")
    else:
        kind, path = _identify(home / Path(text).expanduser(), text, place)
        model = Model(kind, "", path, settings, place)
    if settings.sha256:
        if not model.path:
            raise UserError(f"{place}: `sha256` checks a file of yours. Name one in `weights`, or remove the key.")
        check_hash(max(model.files(), key=lambda file: file.stat().st_size), settings.sha256)
    return model


def _weights_of(name: str, kind: Kind, path: Path | None, place: str) -> Path | None:
    if path is None and kind == "trained":
        raise UserError(
            f"{place}: the paper's {name} was never published. Make it with `facespace train FACES --architecture "
            f"{name.removeprefix('face-')}`, and name the result in `weights`."
        )
    if path is None:
        return paper_checkpoint(place) if name == "arcface" else None
    if kind == "trained" and path.is_dir():
        path /= TRAINED_FILE
    if not (path.is_file() or (kind == "mxnet" and path.is_dir())):
        raise UserError(f"{place}: there is no file of weights at {path}. Correct `weights`.")
    if name == "arcface" and path.suffix.lower() == ".onnx":
        raise UserError(f'{place}: "arcface" is an MXNet checkpoint. For an ONNX file, give its path as `model`.')
    return path


def _identify(path: Path, text: str, place: str) -> tuple[Kind, Path]:
    if path.is_file() and path.suffix.lower() in SUFFIXES:
        return SUFFIXES[path.suffix.lower()], path
    if path.is_file():
        raise UserError(
            f"{place}: {path} does not say which network it is for. Name it in `weights`, and its architecture "
            'in `model`, such as "vgg16" or "timm/resnet50".'
        )
    if (path / "config.json").is_file():
        return "timm", path
    if (path / TRAINED_FILE).is_file():
        return "trained", path / TRAINED_FILE
    if any(path.glob("*-symbol.json")):
        return "mxnet", path
    for pack in PACKS.values():
        if (path / pack["network"][0]).is_file():
            return "onnx", path / pack["network"][0]
    if path.is_dir():
        raise UserError(
            f"{place}: the folder '{text}' is no known network. It needs a timm config.json, an MXNet "
            f"*-symbol.json, or the {TRAINED_FILE} of a finished `train`. For ONNX, name the file itself."
        )
    raise UserError(
        f"{place}: '{text}' is no known network, and there is no file {path}. {suggestion(text, BUILT_IN)} "
        'A timm name starts with "timm/", as in "timm/resnet18.a1_in1k".'
    )


def mxnet_files(path: Path) -> tuple[Path, Path]:
    """Return the graph and the weights, given either or their folder. Of several epochs the last counts."""
    folder = path if path.is_dir() else path.parent
    prefix = "" if path.is_dir() else path.name.rpartition("-")[0]
    names = mxnet_names([file.name for file in folder.iterdir()], prefix, folder)
    return folder / names[0], path if path.suffix == ".params" else folder / names[1]


def mxnet_names(names: list[str], prefix: str, folder: Path) -> tuple[str, str]:
    graphs = [name for name in names if name.endswith("-symbol.json") and prefix in {"", name.rpartition("-")[0]}]
    epochs = [name for name in names if name.endswith(".params") and f"{name.rpartition('-')[0]}-symbol.json" in graphs]
    if len(graphs) != 1 or not epochs:
        raise UserError(
            f"{folder}: an MXNet checkpoint is one NAME-symbol.json with a NAME-0000.params beside it. "
            f"Found {len(graphs)} and {len(epochs)}. Add what is missing, or name the .params file that you mean."
        )
    return graphs[0], max(epochs)


def fingerprint(*parts: object) -> str:
    """A name for a cached result, from everything that it depends on."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
