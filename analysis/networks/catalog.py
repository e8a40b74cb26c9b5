"""Work out what a `model` stands for, without loading it."""

from pathlib import Path

from analysis.errors import UserError, suggestion
from analysis.networks.families import FAMILIES
from analysis.networks.model import Family, Model
from analysis.networks.settings import Network
from analysis.networks.weights import TRAINED_FILE, check_hash


def find_model(settings: Network, home: Path, where: str) -> Model:
    """Find the family and the files of the `model` in a network's settings.

    Parameters
    ----------
    settings : Network
    home : Path
        The folder that relative paths start from.
    where : str
        Where the settings are, for messages.

    Returns
    -------
    Model
    """
    text = str(settings.model)
    family = _family_of_name(text)
    if family:
        weights = home / settings.weights.expanduser() if settings.weights else None
        model = Model(family, text, family.find_weights(text, weights, where), settings, where)
    elif settings.weights:
        raise UserError(f"{where}: with `weights`, `model` names the architecture. {suggestion(text, _names())}")
    else:
        family, path = _identify(home / Path(text).expanduser(), text, where)
        model = Model(family, "", path, settings, where)
    if settings.sha256:
        if not model.path:
            raise UserError(f"{where}: `sha256` checks a file of yours. Name one in `weights`, or remove the key.")
        largest = max(model.files(), key=lambda file: file.stat().st_size)
        check_hash(largest, settings.sha256)
    return model


def _names() -> list[str]:
    return sorted(name for family in FAMILIES.values() for name in family.names)


def _family_of_name(text: str) -> Family | None:
    for family in FAMILIES.values():
        if text in family.names or text.startswith(family.prefixes):
            return family
    return None


def _identify(path: Path, text: str, where: str) -> tuple[Family, Path]:
    if path.is_file():
        for family in FAMILIES.values():
            if path.suffix.lower() in family.suffixes:
                return family, path
        raise UserError(
            f"{where}: {path} does not say which network it is for. Name it in `weights`, and its architecture "
            'in `model`, such as "vgg16" or "timm/resnet50".'
        )
    if path.is_dir():
        for family in FAMILIES.values():
            found = family.in_folder(path) if family.in_folder else None
            if found:
                return family, found
        raise UserError(
            f"{where}: the folder '{text}' is no known network. It needs a timm config.json, an MXNet "
            f"*-symbol.json, or the {TRAINED_FILE} of a finished `train`. For ONNX, name the file itself."
        )
    raise UserError(
        f"{where}: '{text}' is no known network, and there is no file {path}. {suggestion(text, _names())} "
        'A timm name starts with "timm/", as in "timm/resnet18.a1_in1k".'
    )
