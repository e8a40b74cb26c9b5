"""The faces to train on: a folder for each identity, or RecordIO."""

import hashlib
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch.utils.data import Dataset

from analysis.errors import UserError
from analysis.io.ids import IMAGE_SUFFIXES
from analysis.networks.faces.crops import Crops
from analysis.networks.pictures import open_pictures
from analysis.networks.training.recordio import RecordSet


class FolderSet:
    """Faces in a folder for each identity. `labels` numbers the identity of each picture, from 0."""

    def __init__(self, folder: Path, crops: Crops | None) -> None:
        files = [
            file
            for person in sorted(folder.iterdir())
            if person.is_dir() and person.name[0] != "."
            for file in sorted(person.iterdir())
            if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "."
        ]
        self.pictures = open_pictures(files, crops)
        self.files = [file for file in files if file not in self.pictures.faceless]
        self.labels = np.unique([file.parent.name for file in self.files], return_inverse=True)[1]
        self.n_left_out = len(self.pictures.faceless)

    def picture(self, index: int) -> Image.Image:
        """Return one aligned picture."""
        return self.pictures[self.files[index]]


class TrainingFaces(Dataset):
    """Gives whole batches, and a fault as text: a loader's process would wrap an exception in its traceback."""

    def __init__(self, path: Path, crops: Crops | None) -> None:
        record = path / "train.rec" if path.is_dir() else path.with_suffix(".rec")
        if not (record.is_file() or path.is_dir()):
            raise UserError(f"{path}: give a folder with a folder of pictures for each identity, or a train.rec.")
        self.source = RecordSet(record) if record.is_file() else FolderSet(path, crops)
        self.labels = self.source.labels
        self.n_identities = int(self.labels.max(initial=-1)) + 1
        if self.n_identities < 2:
            raise UserError(
                f"{path}: training needs faces of two or more identities, and found {self.n_identities}. "
                "Give each identity a folder of pictures. If they are aligned already, add --aligned."
            )

    def __getitem__(self, indices: np.ndarray) -> tuple[torch.Tensor, torch.Tensor] | str:
        """Return n_pictures × 112 × 112 × 3 pixels and their n_pictures labels, or what is wrong with a picture."""
        try:
            pixels = np.stack([np.asarray(self.source.picture(index)) for index in indices])
        except UserError as error:
            return str(error)
        return torch.from_numpy(pixels), torch.from_numpy(self.labels[indices])

    def summary(self) -> dict[str, object]:
        """Return what tells these faces from others, so that a run is resumed only on the same."""
        return {
            "pictures": len(self.labels),
            "identities": self.n_identities,
            "left_out": self.source.n_left_out,
            "labels_sha256": hashlib.sha256(self.labels.tobytes()).hexdigest(),
        }
