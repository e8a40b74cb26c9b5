"""Average each layer over a clip's frames, and take 1 - Pearson's r between clips."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from analysis.errors import UserError
from analysis.io.media import frames
from analysis.networks.timm_models import TimmNetwork
from analysis.progress import progress
from analysis.rdm import RDMs

BATCH_PIXELS = 8 * 224 * 224
CHUNK_VALUES = 2**23


def layer_rdms(
    network: TimmNetwork, files: Mapping[str, Path], duration: float | None, scratch: Path, title: str
) -> RDMs:
    """Activations outgrow memory, so they pass through a file in `scratch` with one row for each stimulus."""
    with tempfile.TemporaryFile(dir=scratch) as store:
        widths: dict[str, int] = {}
        for means in progress(_clip_means(network, list(files.values()), duration), f"Running {title}", len(files)):
            if not widths:
                widths = {layer: len(mean) for layer, mean in means.items()}
                _require_space(scratch, 4 * sum(widths.values()) * len(files))
            for mean in means.values():
                store.write((mean - mean.mean(dtype=float)).astype(np.float32).data)
        row, ends = sum(widths.values()), np.cumsum(list(widths.values())).tolist()
        values = [_correlation_distances(store, len(files), row, *span) for span in zip([0, *ends], ends, strict=False)]
    return RDMs(values, files, widths)


def _require_space(folder: Path, needed: int) -> None:
    if shutil.disk_usage(folder).free < needed:
        raise UserError(f"{folder}: the activations need {needed / 1e9:.1f} GB. Free some disk, or use another --out.")


def _clip_means(network: TimmNetwork, files: list[Path], duration: float | None) -> Iterator[dict[str, np.ndarray]]:
    """Yield each file's mean activations. Batches run across files, so that images are batched too."""
    pictures = (
        (index, network.prepare(frame)) for index, file in enumerate(files) for frame, _ in frames(file, duration)
    )
    batch_size = max(1, BATCH_PIXELS // (network.size[0] * network.size[1]))
    sums: dict[str, np.ndarray] = {}
    current = count = 0
    while batch := list(islice(pictures, batch_size)):
        outputs = network.activations([picture for _, picture in batch])
        owners = np.array([index for index, _ in batch])
        for owner, start, length in zip(*np.unique(owners, return_index=True, return_counts=True), strict=True):
            if owner != current:
                yield {layer: total / count for layer, total in sums.items()}
                sums, current, count = {}, owner, 0
            for layer, output in outputs.items():
                sums[layer] = sums.get(layer, 0) + output[start : start + length].sum(0).cpu().numpy()
            count += int(length)
    yield {layer: total / count for layer, total in sums.items()}


def _correlation_distances(store: IO[bytes], n: int, row: int, start: int, end: int) -> np.ndarray:
    """Build one layer's Gram matrix from chunks of its centred features."""
    gram = np.zeros((n, n))
    step = max(1024, CHUNK_VALUES // n)
    for first in range(start, end, step):
        chunk = np.empty((n, min(step, end - first)))
        for index in range(n):
            store.seek(4 * (index * row + first))
            chunk[index] = np.frombuffer(store.read(4 * chunk.shape[1]), np.float32)
        gram += chunk @ chunk.T
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), np.nan))
    return (1 - gram / lengths / lengths[:, None])[np.triu_indices(n, 1)]
