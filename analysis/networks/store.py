"""One network's folder in the cache: each clip's mean activations, and the Gram matrices built from them.

Activations outgrow memory, so they are read back in chunks. A clip's file holds each layer less its mean over
features, and then those means: float32 products of centred values keep Pearson's r good to about 1e-7.
"""

import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np

from analysis.compute.progress import shared_progress
from analysis.io.files import replacing

CHUNK_VALUES, MOST_CHUNK_FEATURES = 2**25, 2**16
NEVER_MIXED = ("weights_sha256", "device")


@dataclass
class Products:
    """Inner products between stimuli, layer by layer, of features that were centred within each stimulus."""

    widths: Mapping[str, int]
    centred: np.ndarray  # layers × n × n
    means: np.ndarray  # layers × n

    def grams(self) -> dict[str, np.ndarray]:
        """The Gram matrices of the features as they were."""
        layers = zip(self.widths.items(), self.centred, self.means, strict=True)
        return {layer: gram + width * np.outer(mean, mean) for (layer, width), gram, mean in layers}


def _read_record(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_text()))
    except (FileNotFoundError, ValueError):  # a power cut can leave an empty file, whose work is then done again
        return {}


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record_file, self.products_file = folder / "network.json", folder / "products.npz"
        record = _read_record(self.record_file)
        self.widths: dict[str, int] = record.get("widths", {})
        self.details: dict[str, Any] = record.get("details", {})

    def describe(self, widths: dict[str, int], details: dict[str, Any]) -> bool:
        """Record what is about to add clips, and first empty the store if something else began it.

        Weights that go by a name may have changed, and each kind of device rounds in its own way. An RDM that mixed
        either would show which clips ran together. A store that lacks no clip is never described, so
        any device can read it.

        Parameters
        ----------
        widths : dict
            Each layer's number of features.
        details : dict
            As `TappedNetwork.details` gives them.

        Returns
        -------
        bool
            Whether any clips were dropped.
        """
        is_same = widths == self.widths and all(details.get(key) == self.details.get(key) for key in NEVER_MIXED)
        stale = [] if is_same else [*self.folder.glob("products.npz"), *self.folder.glob("*.f32")]
        for file in stale:
            file.unlink()
        with replacing(self.record_file) as draft:
            draft.write_text(json.dumps({"widths": widths, "details": details}))
        self.widths, self.details = widths, json.loads(json.dumps(details))
        return bool(stale)

    def n_features(self) -> int:
        return sum(self.widths.values())

    def clip_bytes(self) -> int:
        return 4 * (self.n_features() + len(self.widths))

    def spans(self) -> dict[str, slice]:
        ends = accumulate(self.widths.values())
        return {layer: slice(end - width, end) for (layer, width), end in zip(self.widths.items(), ends, strict=True)}

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}.f32"

    def missing(self, keys: Sequence[str]) -> list[str]:
        """The clips that the network has yet to see before the products of all these can be given."""
        if not self.widths:
            return list(keys)
        if not set(keys) - set(self._multiplied()):
            return []
        files = {key: self._file(key) for key in keys}
        return [key for key, file in files.items() if not file.exists() or file.stat().st_size != self.clip_bytes()]

    def save(self, key: str, activations: np.ndarray) -> bool:
        """Centre the activations in place and save them, unless some are not finite."""
        layers = [activations[span] for span in self.spans().values()]
        means = np.array([layer.mean(dtype=np.float64) for layer in layers], np.float32)
        if not np.isfinite(means).all():
            return False
        for layer, mean in zip(layers, means, strict=True):
            layer -= mean
        with replacing(self._file(key)) as draft, draft.open("wb") as file:
            file.write(activations.data)
            file.write(means.data)
        return True

    def drop_activations(self) -> None:
        for file in self.folder.glob("*.f32"):
            file.unlink()

    def _multiplied(self) -> list[str]:
        try:
            with self.products_file.open("rb") as file, np.load(file) as saved:
                return saved["keys"].tolist()
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return []

    def products(self, keys: Sequence[str], title: str) -> Products:
        """Multiply only the clips that are new since the last time."""
        wanted, before = dict.fromkeys(keys), self._multiplied()
        kept = [index for index, key in enumerate(before) if key in wanted]
        order = [before[index] for index in kept] + sorted(wanted.keys() - set(before))
        centred = np.zeros((len(self.widths), len(order), len(order)))
        means = np.zeros((len(self.widths), len(order)))
        if kept:
            with np.load(self.products_file) as saved:
                for gram, old in zip(centred, saved["centred"], strict=True):
                    gram[: len(kept), : len(kept)] = old[np.ix_(kept, kept)]
                means[:, : len(kept)] = saved["means"][:, kept]
        if len(order) > len(kept):
            means[:, len(kept) :] = self._read(order[len(kept) :], self.n_features(), len(self.widths)).T
            self._multiply(centred, order, len(kept), title)
            with replacing(self.products_file) as draft, draft.open("wb") as file:
                np.savez(file, keys=np.array(order), centred=centred, means=means)
        place = {key: index for index, key in enumerate(order)}
        rows = [place[key] for key in keys]  # two stimuli may be the same file
        return Products(self.widths, centred[:, np.c_[rows], rows], means[:, rows])

    def _multiply(self, centred: np.ndarray, keys: list[str], n_old: int, title: str) -> None:
        step = min(MOST_CHUNK_FEATURES, CHUNK_VALUES // len(keys))
        with shared_progress(f"RDMs of {title}", self.n_features(), 0) as advance:
            for gram, span in zip(centred, self.spans().values(), strict=True):
                for start in range(span.start, span.stop, step):
                    chunk = self._read(keys, start, min(step, span.stop - start))
                    gram[n_old:] += chunk[n_old:] @ chunk.T
                    advance(chunk.shape[1])
                gram[:n_old, n_old:] = gram[n_old:, :n_old].T

    def _read(self, keys: list[str], start: int, count: int) -> np.ndarray:
        chunk = np.empty((len(keys), count), np.float32)
        for key, row in zip(keys, chunk, strict=True):
            with self._file(key).open("rb") as file:
                file.seek(4 * start)
                file.readinto(row.data)
        return chunk
