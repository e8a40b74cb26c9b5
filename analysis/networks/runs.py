"""Take stimuli through networks, doing only what the cache lacks, and finding faults before the long work."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from analysis.compute.devices import explaining_full_gpu
from analysis.compute.progress import progress, shared_progress
from analysis.errors import UserError, listing
from analysis.networks.catalog import Model, fingerprint
from analysis.networks.durations import in_words
from analysis.networks.faces.alignment import CROP_PIXELS
from analysis.networks.faces.crops import Crops
from analysis.networks.frames import Sampling
from analysis.networks.store import Store

if TYPE_CHECKING:
    from analysis.networks.tapped import TappedNetwork

RECIPE = 3  # raise this when a change to the code changes the activations
MOST_HELD_BYTES = 2**30  # of weights in memory at once, unless one network alone has more
FRAMES_WORTH_TIMING, SECONDS_WORTH_TELLING = 200, 20


@dataclass
class NetworkJob:
    name: str
    load: Callable[[], TappedNetwork]
    store: Store
    crops: Crops | None  # None for a network that sees whole frames

    @cached_property
    def network(self) -> TappedNetwork:
        return self.load()


def model_job(name: str, model: Model, sampling: Sampling, crops: Crops | None, cache: Path, device: str) -> NetworkJob:
    def load() -> TappedNetwork:
        # Importing torch takes seconds, which a cached run should not pay.
        from analysis.networks.loading import load_network

        network = load_network(model, device)
        network.notes |= {"files": hashes} if hashes else {}
        return network

    hashes = model.hashes()
    options = model.settings.model_dump(include={"layers", "size", "mean", "std"})
    weights = [model.name, sorted(hashes.values()), version("timm") if model.kind == "timm" else None]
    key = fingerprint(RECIPE, weights, options, sampling.duration, sampling.stride, crops and crops.key)
    return NetworkJob(name, load, Store(cache / "networks" / key), crops)


def run_jobs(jobs: list[NetworkJob], hashes: Mapping[Path, str], sampling: Sampling, cache: Path) -> None:
    """Fill each job's store for these clips.

    Parameters
    ----------
    jobs : list of NetworkJob
        Those with the same weights and options run once, and end up with one store.
    hashes : mapping
        Each clip's file and its hash, by which the stores know it.
    sampling : Sampling
        Which frames to use.
    cache : Path
        The folder that holds the stores, which needs room for them.
    """
    files = {key: file for file, key in hashes.items()}
    crops = next((job.crops for job in jobs if job.crops), None)
    undetected = crops.missing(files) if crops else {}
    jobs = [job for job in _distinct(jobs) if job.store.missing(list(files))]
    unseen = {key for job in jobs for key in job.store.missing(list(files))} | set(undetected)
    opened = progress([key for key in files if key in unseen], "Opening stimuli")
    counts = {key: sampling.count(files[key]) for key in opened}
    is_long = sum(counts.values()) >= FRAMES_WORTH_TIMING
    seconds = {}
    if crops and undetected:
        assert crops.detector
        if is_long:
            rate = crops.seconds_per_frame(next(iter(undetected.values())))
            seconds["finding faces"] = rate * sum(counts[key] for key in undetected)
    sizes = []
    for job in jobs:
        if job.store.describe(job.network.widths, job.network.details()):
            print(f"{job.name} starts afresh: its cached clips came from another device or weights.", file=sys.stderr)
        counts |= {key: sampling.count(files[key]) for key in job.store.missing(list(files)) if key not in counts}
        if is_long:
            seconds[job.name] = _seconds_per_frame(job.network) * sum(
                map(counts.__getitem__, job.store.missing(list(files)))
            )
        sizes.append(job.network.weight_bytes)
        if len(sizes) > 1 and sum(sizes) > MOST_HELD_BYTES:
            del job.network
    needed = sum(len(job.store.missing(list(files))) * job.store.clip_bytes() for job in jobs)
    needed += sum(8 * len(job.store.widths) * len(files) ** 2 for job in jobs)
    _require_space(cache, needed + 3 * CROP_PIXELS**2 * sum(counts[key] + 1 for key in undetected))
    _tell_time(seconds, needed)
    if crops:
        crops.find(files)
        _require_faces(crops, hashes)
    for group in _groups(jobs, sizes):
        with explaining_full_gpu("Finished clips are kept."):
            _run_together(group, files, counts, sampling)


def _distinct(jobs: list[NetworkJob]) -> list[NetworkJob]:
    """Return the first job of each folder, and give its store to the others, which then see what it learns."""
    firsts: dict[Path, NetworkJob] = {}
    for job in jobs:
        job.store = firsts.setdefault(job.store.folder, job).store
    return list(firsts.values())


def _seconds_per_frame(network: TappedNetwork) -> float:
    began, sums = time.perf_counter(), []
    network.run(network.blank(network.batch_size), lambda _, output: sums.append(output.sum()))
    float(sums[-1])  # waits for a GPU
    return (time.perf_counter() - began) / network.batch_size


def _require_space(cache: Path, needed: int) -> None:
    cache.mkdir(parents=True, exist_ok=True)
    if (free := shutil.disk_usage(cache).free) < needed:
        raise UserError(
            f"{cache}: the crops and activations need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free. "
            "Free some disk, use another --out, or list fewer `layers`."
        )


def _tell_time(seconds: Mapping[str, float], needed: int) -> None:
    if sum(seconds.values()) >= SECONDS_WORTH_TELLING:
        parts = ", ".join(f"{name} {in_words(part)}" for name, part in seconds.items())
        print(
            f"Expect about {in_words(sum(seconds.values()))} ({parts}) and {max(needed / 1e9, 0.1):.1f} GB of "
            "activations. If you stop, finished clips are kept.",
            file=sys.stderr,
        )


def _require_faces(crops: Crops, hashes: Mapping[Path, str]) -> None:
    if faceless := [file for file, key in hashes.items() if not crops.has_face(key)]:
        raise UserError(
            f"{faceless[0].parent}: no face was found in {listing([file.name for file in faceless], len(faceless))}. "
            "Replace or remove them, lower `faces.threshold`, or give whole frames to the network with `align = false`."
        )


def _groups(jobs: list[NetworkJob], sizes: list[int]) -> list[list[NetworkJob]]:
    """Networks that see whole frames share one decoding, as far as their weights fit in memory together."""
    groups: list[list[NetworkJob]] = []
    held = 0
    for job, size in sorted(zip(jobs, sizes, strict=True), key=lambda pair: pair[0].crops is None):
        held += size
        if job.crops or not groups or groups[-1][0].crops or held > MOST_HELD_BYTES:
            groups.append([])
            held = size
        groups[-1].append(job)
    return groups


def _run_together(
    jobs: list[NetworkJob], files: Mapping[str, Path], counts: Mapping[str, int], sampling: Sampling
) -> None:
    from analysis.networks.activations import Averager

    averagers = {Averager(job.network, job.store): set(job.store.missing(list(files))) for job in jobs}
    keys, crops = [key for key in files if any(key in missing for missing in averagers.values())], jobs[0].crops
    with shared_progress(
        f"Running {', '.join(job.name for job in jobs)}", sum(counts[key] for key in keys), 0
    ) as advance:
        try:
            for key in keys:
                active = [averager for averager, missing in averagers.items() if key in missing]
                pictures: Iterable[Image.Image] = (
                    map(Image.fromarray, crops.read(key))
                    if crops
                    else (frame for _, frame in sampling.frames(files[key]))
                )
                for averager in active:
                    averager.begin(key, files[key])
                for picture in pictures:
                    for averager in active:
                        averager.add(picture)
                    advance(1)
                for averager in active:
                    averager.end()
        except UserError:
            for averager in averagers:  # a clip that cannot be read costs none of those before it
                averager.flush()
            raise
        for averager in averagers:
            averager.flush()
    for job in jobs:
        del job.network
