"""One network's folder in the cache: each clip's mean activations, and the inner products built from them.

Activations outgrow memory, so they are read back in chunks. A clip's file holds each layer less its mean over
features, and then those means: float32 products of centred values keep Pearson's r good to about 1e-7.
A clip's `key` is the hash of its file.
"""

import json
import math
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from analysis.compute.files import read_json_object, replacing
from analysis.compute.progress import shared_progress
from analysis.stats.distances import InnerProducts

BYTES_PER_VALUE = 4
CHUNK_VALUES = 2**25
MAX_CHUNK_FEATURES = 2**16
NEVER_MIXED = ("weights_sha256", "device")


class Store:
    """The activations of one network with one set of options. Its folder need not exist yet."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record_file = folder / "network.json"
        self.products_file = folder / "products.npz"
        record = read_json_object(self.record_file)  # a power cut can leave it empty, and the work is then done again
        self.widths: dict[str, int] = record.get("widths", {})  # each layer's number of features
        self.details: dict[str, object] = record.get("details", {})  # for the provenance

    def describe(self, widths: dict[str, int], details: Mapping[str, object]) -> bool:
        """Record what is about to add clips, and first empty the store if something else began it.

        Weights that go by a name may have changed, and each kind of device rounds in its own way. An RDM that mixed
        either would show which clips ran together. A store that lacks no clip is never described, so
        any device can read it.

        Parameters
        ----------
        widths : dict
            Each layer's number of features.
        details : mapping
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
        self.widths = widths
        self.details = json.loads(json.dumps(details))  # as the next run will read them
        return bool(stale)

    def n_features(self) -> int:
        """Count the features of all layers together."""
        return sum(self.widths.values())

    def clip_bytes(self) -> int:
        """Return the size of one clip's file."""
        return BYTES_PER_VALUE * (self.n_features() + len(self.widths))

    def spans(self) -> dict[str, slice]:
        """Return where each layer lies among the features of all layers, end to end."""
        spans = {}
        start = 0
        for layer, width in self.widths.items():
            spans[layer] = slice(start, start + width)
            start += width
        return spans

    def missing(self, keys: Sequence[str]) -> list[str]:
        """Return the clips that the network has yet to see before the `products` of all these can be given."""
        if self.widths and set(keys) <= set(self._multiplied()):
            return []
        return self.without_activations(keys)

    def without_activations(self, keys: Sequence[str]) -> list[str]:
        """Return the clips that the network has yet to see before the `features` of all these can be given."""
        if not self.widths:
            return list(keys)
        files = {key: self._file(key) for key in keys}
        return [key for key, file in files.items() if not file.exists() or file.stat().st_size != self.clip_bytes()]

    def save(self, key: str, activations: np.ndarray) -> bool:
        """Save one clip, unless some of its activations are not finite.

        Parameters
        ----------
        key : str
        activations : ndarray of float32, of shape (n_features,)
            All layers, end to end. Each is centred in place.

        Returns
        -------
        bool
            Whether it was saved.
        """
        layers = [activations[span] for span in self.spans().values()]
        means = np.array([_mean(layer) for layer in layers], np.float32)
        if not np.isfinite(means).all():
            return False
        for layer, mean in zip(layers, means, strict=True):
            layer -= mean
        with replacing(self._file(key)) as draft, draft.open("wb") as file:
            file.write(activations.data)
            file.write(means.data)
        return True

    def drop_activations(self) -> None:
        """Free the disk of everything but the inner products."""
        for file in self.folder.glob("*.f32"):
            file.unlink()

    def features(self, keys: Sequence[str], layer: str) -> np.ndarray:
        """Read one layer of all these clips into memory.

        Parameters
        ----------
        keys : sequence of str
            The n_clips.
        layer : str

        Returns
        -------
        ndarray of shape (n_clips, n_features)
            A convolution's features go by row, column and then channel.
        """
        centred = self._read(keys, self.spans()[layer].start, self.widths[layer])
        means = self._means(keys)[list(self.widths).index(layer)].astype(float)  # n_clips
        return centred + means[:, None]

    def products(self, keys: Sequence[str], title: str) -> Iterator[tuple[str, InnerProducts]]:
        """Compute the inner products between clips, multiplying only those that are new since the last time.

        Parameters
        ----------
        keys : sequence of str
            The clips. One may repeat, since two stimuli may be the same file.
        title : str
            Names the network in the progress bar.

        Yields
        ------
        layer : str
        products : InnerProducts
            With the clips in the order of `keys`. They come one by one, so that no layer is in memory twice.
        """
        wanted = set(keys)
        before = self._multiplied()
        kept = [index for index, key in enumerate(before) if key in wanted]
        n_old = len(kept)
        order = [before[index] for index in kept] + sorted(wanted - set(before))  # the old clips, and then the new
        centred = [np.zeros((len(order), len(order))) for _ in self.widths]  # by layer, n_clips × n_clips
        means = np.zeros((len(self.widths), len(order)))  # n_layers × n_clips
        if kept:
            with np.load(self.products_file) as saved:
                for index, gram in enumerate(centred):
                    gram[:n_old, :n_old] = saved[f"arr_{index}"][np.ix_(kept, kept)]
                means[:, :n_old] = saved["means"][:, kept]
        if len(order) > n_old:
            means[:, n_old:] = self._means(order[n_old:])
            self._multiply(centred, order, n_old, title)
            with replacing(self.products_file) as draft, draft.open("wb") as file:
                np.savez(file, *centred, keys=np.array(order), means=means)
        row_of = {key: index for index, key in enumerate(order)}
        rows = [row_of[key] for key in keys]
        for index, (layer, width) in enumerate(self.widths.items()):
            yield layer, InnerProducts(centred.pop(0)[np.ix_(rows, rows)], means[index, rows], width)

    def _file(self, key: str) -> Path:
        return self.folder / f"{key}.f32"

    def _multiplied(self) -> list[str]:
        """Return the clips whose products are saved."""
        try:
            with self.products_file.open("rb") as file, np.load(file) as saved:
                return saved["keys"].tolist()
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return []

    def _multiply(self, centred: list[np.ndarray], keys: list[str], n_old: int, title: str) -> None:
        """Fill the rows and columns of `centred` that belong to the clips after the first `n_old`."""
        files = [self._file(key) for key in keys]
        step = min(MAX_CHUNK_FEATURES, CHUNK_VALUES // len(keys), max(self.widths.values()))
        room = np.empty((len(keys), step), np.float32)  # every chunk is read into the same memory
        with shared_progress(f"RDMs of {title}", self.n_features(), 0) as advance:
            for gram, span in zip(centred, self.spans().values(), strict=True):
                for start in range(span.start, span.stop, step):
                    chunk = room[:, : span.stop - start]  # n_clips × up to `step` features
                    _read_into(chunk, files, start)
                    gram[n_old:] += chunk[n_old:] @ chunk.T
                    advance(chunk.shape[1])
                gram[:n_old, n_old:] = gram[n_old:, :n_old].T

    def _means(self, keys: Sequence[str]) -> np.ndarray:
        """Return n_layers × n_clips."""
        return self._read(keys, self.n_features(), len(self.widths)).T

    def _read(self, keys: Sequence[str], start: int, count: int) -> np.ndarray:
        """Return n_clips × `count` values, from the one at `start` of each clip's file."""
        chunk = np.empty((len(keys), count), np.float32)
        _read_into(chunk, [self._file(key) for key in keys], start)
        return chunk


def _read_into(chunk: np.ndarray, files: Sequence[Path], start: int) -> None:
    """Fill each row of `chunk` from its file, beginning with the value at `start`."""
    for path, row in zip(files, chunk, strict=True):
        with path.open("rb") as file:
            file.seek(BYTES_PER_VALUE * start)
            file.readinto(row.data)


def _mean(layer: np.ndarray) -> float:
    """float32 sums are quicker. But a constant layer needs its exact mean, or rounding would pass for a pattern."""
    mean = float(layer.mean())
    may_be_constant = math.isclose(mean, layer[0], rel_tol=1e-3)
    return float(layer.mean(dtype=np.float64)) if may_be_constant else mean
