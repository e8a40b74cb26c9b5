"""The cache of aligned crops, one file for each clip, which all networks share."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from PIL import Image

from analysis.compute.devices import gpu_for
from analysis.compute.files import replacing, sha256_of
from analysis.compute.progress import progress
from analysis.errors import UserError, suggestion
from analysis.io.changes import Change, in_appearance, in_space
from analysis.networks.cache_folders import folder_name
from analysis.networks.faces.alignment import aligned_crop
from analysis.networks.frames import Sampling
from analysis.networks.settings import Faces
from analysis.networks.weights import PACKS, pack_file

if TYPE_CHECKING:
    from analysis.networks.faces.detector import Detector

SUMMARY = ["frames", "frames_used", "most_faces", "turned_degrees", "face_pixels", "score"]
MAX_THREADS = 16


class Crops:
    """The aligned faces of clips. Each clip goes by its `key`, which is the hash of its file.

    Parameters
    ----------
    settings : Faces
    sampling : Sampling
        The frames to look at. Faces are found in them as they were before any change.
    home : Path
        The folder that a detector's relative path starts from.
    where : str
        Where the detector is named, for messages.
    cache : Path
        The crops go in its folder `faces`.
    device : str
        Where the detector runs.
    """

    def __init__(self, settings: Faces, sampling: Sampling, home: Path, where: str, cache: Path, device: str) -> None:
        self.settings = settings
        self.sampling = replace(sampling, change=sampling.change.of_frames)
        self.device = device
        self.file = detector_file(settings, home, where)
        self.sha256 = sha256_of(self.file) if self.file else PACKS[settings.detector]["detector"][1]
        self.key = folder_name(__name__, self.sha256, settings.model_dump(exclude={"detector"}), self.sampling.key)
        self.folder = cache / "faces" / self.key
        n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self.n_threads = min(MAX_THREADS, n_cores)

    @cached_property
    def detector(self) -> Detector:
        """The detector, which is loaded when it is first needed."""
        from analysis.networks.faces.detector import Detector  # a cached run should not wait for insightface

        path = self.file or pack_file(self.settings.detector, "detector")
        gpu = gpu_for(self.device)
        return Detector(path, self.settings, str(gpu) if gpu else None)

    def path(self, key: str) -> Path:
        """Return the cache's file for a clip."""
        return self.folder / f"{key}.npz"

    def missing(self, files: Mapping[str, Path]) -> dict[str, Path]:
        """Return those of the `files`, by their keys, in which faces have yet to be looked for."""
        return {key: file for key, file in files.items() if not self.path(key).exists()}

    def read(self, key: str, part: str = "crops") -> np.ndarray:
        """Return one of the arrays that `find_face` gave for a clip."""
        with np.load(self.path(key)) as saved:
            return saved[part]

    def pictures(self, key: str, file: Path, change: Change) -> Iterator[Image.Image]:
        """Yield a clip's aligned faces with a change made.

        Aligning would undo a rotation, so the face is turned after it. Grey and blur come before it, so that they are
        just what a worker saw, and the face is cut out where it was found in the unchanged frame.

        Parameters
        ----------
        key : str
        file : Path
            The clip, which is decoded again only for grey or blur.
        change : Change

        Yields
        ------
        Image
            Of 112 × 112 pixels.
        """
        crops = self._cut_again(key, file, change) if change.grey or change.blur else self.read(key)
        for crop in crops:
            yield in_space(Image.fromarray(crop), change, grow=False)

    def _cut_again(self, key: str, file: Path, change: Change) -> Iterator[np.ndarray]:
        landmarks = dict(zip(self.read(key, "used").tolist(), self.read(key, "landmarks"), strict=True))
        quarter_turns = round(self.read(key, "summary")[SUMMARY.index("turned_degrees")] / 90)
        for number, picture in self.sampling.frames(file):
            if number in landmarks:
                frame = np.rot90(np.asarray(in_appearance(picture, change)), quarter_turns)
                yield aligned_crop(np.ascontiguousarray(frame), landmarks[number])

    def summary(self, keys: Mapping[str, str]) -> pd.DataFrame:
        """Return a row for each stimulus, given the hash of each."""
        table = pd.DataFrame([self.read(key, "summary") for key in keys.values()], list(keys), SUMMARY)
        counts = table.columns.drop("score")
        table[counts] = table[counts].round().astype(int)
        table["score"] = table["score"].round(3)
        table.insert(2, "share_used", (table["frames_used"] / table["frames"]).round(4))
        return table.rename_axis("stimulus").reset_index()

    def seconds_per_frame(self, file: Path) -> float:
        """Time the detector on a clip's first frame, and estimate its pace with all threads at work."""
        frame = np.asarray(next(self.sampling.frames(file))[1])
        self.detector.detect([frame])  # the first call is slower
        began = time.perf_counter()
        self.detector.detect([frame] * 4)
        return (time.perf_counter() - began) / 4 / self.n_threads

    def find(self, files: Mapping[str, Path]) -> None:
        """Find the faces that are not cached. A clip that cannot be read stops no other."""
        missing = self.missing(files)
        if not missing:
            return
        from analysis.networks.faces.finding import find_face

        detector = self.detector

        def find_one(key: str) -> str:
            """Return what is wrong with the clip, or nothing."""
            try:
                found = find_face(lambda: self.sampling.frames(missing[key]), detector)
            except UserError as error:
                return str(error)
            with replacing(self.path(key)) as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **found)
            return ""

        # Each core gets a clip of its own: decoding and small convolutions gain little from threads.
        pool = ThreadPoolExecutor(self.n_threads)
        try:
            faults = list(filter(None, progress(pool.map(find_one, missing), "Finding faces", len(missing))))
        finally:
            pool.shutdown(cancel_futures=True)
            del self.detector  # it holds memory, and cannot be sent to a data loader's processes
        if faults:
            raise UserError("\n".join(faults))

    def has_face(self, key: str) -> bool:
        """Say whether a face was found in any frame of a clip."""
        return bool(len(self.read(key, "used")))

    def details(self) -> dict[str, object]:
        """Return what the provenance records: the settings, and the detector's hash."""
        return {**self.settings.model_dump(), "detector_sha256": self.sha256}


def detector_file(settings: Faces, home: Path, where: str) -> Path | None:
    """Return the user's own detector, or None for that of a pack."""
    if settings.detector in PACKS:
        return None
    path = home / Path(settings.detector).expanduser()
    if not path.is_file():
        raise UserError(
            f"{where}: there is no detector at {path}. Give an .onnx file or a pack. "
            f"{suggestion(settings.detector, PACKS)}"
        )
    return path
