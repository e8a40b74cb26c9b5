"""What a study's `model` stands for, and the family that knows how to find and load it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from analysis.compute.files import sha256_of
from analysis.errors import UserError
from analysis.networks.settings import Network

if TYPE_CHECKING:  # torch takes seconds to import, which a cached run should not pay
    import torch

    from analysis.networks.tapped import TappedNetwork


def given_weights(_name: str, path: Path | None, where: str) -> Path | None:
    """Return the file that `weights` names, which must exist, or None if it names none."""
    if path and not path.is_file():
        raise UserError(f"{where}: there is no file of weights at {path}. Correct `weights`.")
    return path


def files_at(path: Path) -> list[Path]:
    """Return a file itself, or the visible files of a folder."""
    if path.is_dir():
        return sorted(file for file in path.iterdir() if file.is_file() and not file.name.startswith("."))
    return [path]


@dataclass(frozen=True)
class Family:
    """Networks that are found and loaded in one way. It needs only `load`, and a name, prefix or suffix.

    Attributes
    ----------
    load : callable or None
        Takes a `Model` and a torch device, and returns the `TappedNetwork`. None where no network is run.
    names, prefixes, suffixes : tuple of str
        What `model` may be: one of these names, a name that begins so, or a file that ends so.
    in_folder : callable, optional
        Takes a folder that `model` names. Returns the `Model.path` if it holds such a network, and else None.
    find_weights : callable
        For a model that is given by name. Takes the name, the path in `weights` or None, and where those are set.
        Returns the `Model.path`.
    files : callable
        Takes the `Model.path`, and returns every file whose contents matter.
    check_name : callable, optional
        Takes a `Model` with no path, and refuses a name that does not exist, without downloading any weights.
    is_video : callable
        Takes a `Model`, and says whether it takes a whole clip at once, without loading it.
    untrained_needs_weights : bool
        Whether the architecture is read from the file of weights, so that even an untrained copy needs that file.
    trained_on_faces : bool
        Whether its networks see aligned faces by default.
    is_baseline : bool
        Whether its models are fixed descriptions of the stimuli, which `baselines/` computes with no network.
    library : str, optional
        A package whose version can change the network, and so belongs in the cache's key.
    """

    load: Callable[[Model, torch.device], TappedNetwork] | None
    names: tuple[str, ...] = ()
    prefixes: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
    in_folder: Callable[[Path], Path | None] | None = None
    find_weights: Callable[[str, Path | None, str], Path | None] = given_weights
    files: Callable[[Path], list[Path]] = files_at
    check_name: Callable[[Model], object] | None = None
    is_video: Callable[[Model], bool] = lambda _: False
    untrained_needs_weights: bool = False
    trained_on_faces: bool = False
    is_baseline: bool = False
    library: str | None = None


@dataclass(frozen=True)
class Model:
    """A network or a table of features that was found, but not yet loaded. A cached run needs no more."""

    family: Family
    name: str  # a built-in name, timm's or Hugging Face's, or empty for a file that says what it is
    path: Path | None  # None where the weights download by name
    settings: Network
    where: str  # for messages

    @property
    def is_table(self) -> bool:
        """Whether it holds features that were computed elsewhere."""
        return self.family.load is None and not self.is_baseline

    @property
    def is_baseline(self) -> bool:
        """Whether it is a fixed description of the stimuli, such as their pixels."""
        return self.family.is_baseline

    @property
    def is_video(self) -> bool:
        """Whether it takes a clip's frames together and in order, not one by one."""
        return self.family.is_video(self)

    @property
    def aligned(self) -> bool:
        """Whether it sees aligned faces, not whole frames."""
        return self.family.trained_on_faces if self.settings.align is None else self.settings.align

    def files(self) -> list[Path]:
        """Return the user's files that make it up. Weights that download by name are not among them."""
        return self.family.files(self.path) if self.path else []

    def hashes(self) -> dict[str, str]:
        """Return the SHA-256 of each of its `files`, by the file's name."""
        return {file.name: sha256_of(file) for file in self.files()}
