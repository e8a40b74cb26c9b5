"""Take stimuli through networks, doing only what the cache lacks, and finding faults before the long work."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image

from analysis.compute.devices import explaining_full_gpu
from analysis.compute.progress import progress, shared_progress
from analysis.errors import UserError, listing
from analysis.networks.cache_folders import folder_name
from analysis.networks.durations import in_words
from analysis.networks.faces.alignment import CROP_PIXELS
from analysis.networks.faces.crops import Crops
from analysis.networks.frames import Sampling
from analysis.networks.layer_rdms import distance_of_network
from analysis.networks.model import Model
from analysis.networks.store import Store
from analysis.stats.distances import find_distance

if TYPE_CHECKING:
    from analysis.networks.tapped import TappedNetwork

MAX_HELD_BYTES = 2**30  # of weights in memory at once, unless one network alone has more
FRAMES_WORTH_TIMING = 200
SECONDS_WORTH_TELLING = 20


@dataclass
class NetworkJob:
    """A network that the stimuli must go through, and the store for its activations."""

    name: str
    load: Callable[[], TappedNetwork]
    store: Store
    crops: Crops | None  # None for a network that sees whole frames
    distance: str  # a name in `DISTANCES`

    @cached_property
    def network(self) -> TappedNetwork:
        """The network, which is loaded when it is first needed. `del job.network` frees its memory."""
        return self.load()

    @property
    def needs_activations(self) -> bool:
        """Whether its distance takes the activations themselves, not only their inner products."""
        return find_distance(self.distance).of_products is None

    def missing(self, keys: Iterable[str]) -> list[str]:
        """Return the clips among `keys` that the network has yet to see."""
        if self.needs_activations:
            return self.store.without_activations(list(keys))
        return self.store.missing(list(keys))


def model_job(name: str, model: Model, sampling: Sampling, crops: Crops | None, cache: Path, device: str) -> NetworkJob:
    """Make a model's job, without loading the network.

    Parameters
    ----------
    name : str
        For messages.
    model : Model
    sampling : Sampling
        Which frames it sees, and how they are changed.
    crops : Crops or None
        The aligned faces that it sees, or None for whole frames.
    cache : Path
        The folder that holds the stores.
    device : str
        Where it runs.

    Returns
    -------
    NetworkJob
        Its store is named by the weights' contents, the options and the code, and by no path.
    """
    hashes = model.hashes()

    def load() -> TappedNetwork:
        from analysis.networks.loading import load_network  # a cached run should not wait for torch

        network = load_network(model, device)
        if hashes:
            network.notes["files"] = hashes
        return network

    key = folder_name(
        "analysis.networks.api",  # it imports this module and every family's loader, whose code all counts
        model.name,
        sorted(hashes.values()),
        version(model.family.library) if model.family.library else None,
        model.settings.model_dump(include={"layers", "size", "mean", "std", "tokens", "frames", "untrained", "seed"}),
        sampling.key,
        crops.key if crops else None,
    )
    distance = distance_of_network(model.settings.distance, model.where)
    return NetworkJob(name, load, Store(cache / "networks" / key), crops, distance)


def load_early(jobs: list[NetworkJob], keys: Collection[str]) -> None:
    """Load those of the `jobs` that lack some of the clips in `keys`, so that their faults show before any work."""
    weight_bytes = []
    for job in _distinct(jobs):
        if job.missing(keys):
            weight_bytes.append(job.network.weight_bytes)
            _free_if_too_much(job, weight_bytes)


def _free_if_too_much(job: NetworkJob, weight_bytes: list[int]) -> None:
    """`weight_bytes` has the size of each network that was loaded so far, with this job's last."""
    if len(weight_bytes) > 1 and sum(weight_bytes) > MAX_HELD_BYTES:
        del job.network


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
    jobs = [job for job in _distinct(jobs) if job.missing(files)]
    unseen = {key for job in jobs for key in job.missing(files)} | set(undetected)
    to_open = [key for key in files if key in unseen]
    n_frames = {key: sampling.count(files[key]) for key in progress(to_open, "Opening stimuli")}

    # Load the detector and every network first, so that their faults show before the long work.
    is_long = sum(n_frames.values()) >= FRAMES_WORTH_TIMING
    seconds = {}
    if crops and undetected:
        assert crops.detector
        if is_long:
            rate = crops.seconds_per_frame(next(iter(undetected.values())))
            seconds["finding faces"] = rate * sum(n_frames[key] for key in undetected)
    weight_bytes = []
    for job in jobs:
        if job.store.describe(job.network.widths, job.network.details()):
            print(f"{job.name} starts afresh: its cached clips came from another device or weights.", file=sys.stderr)
        missing = job.missing(files)
        n_frames |= {key: sampling.count(files[key]) for key in missing if key not in n_frames}
        if job.network.n_frames and not sampling.change.still:
            _require_motion(job.network.where, [files[key] for key in missing if n_frames[key] < 2])
        if is_long:
            n_inputs = len(missing) if job.network.n_frames else sum(n_frames[key] for key in missing)
            seconds[job.name] = _seconds_per_frame(job.network) * n_inputs
        weight_bytes.append(job.network.weight_bytes)
        _free_if_too_much(job, weight_bytes)

    activation_bytes = sum(len(job.missing(files)) * job.store.clip_bytes() for job in jobs)
    product_bytes = sum(8 * len(job.store.widths) * len(files) ** 2 for job in jobs)
    crop_bytes = 3 * CROP_PIXELS**2 * sum(n_frames[key] + 1 for key in undetected)  # a portrait, too
    _require_space(cache, activation_bytes + product_bytes + crop_bytes)
    _tell_time(seconds, activation_bytes + product_bytes)

    if crops:
        crops.find(files)
        _require_faces(crops, hashes)
    for group in _groups(jobs, weight_bytes):
        with explaining_full_gpu("Finished clips are kept."):
            _run_together(group, files, n_frames, sampling)


def _distinct(jobs: list[NetworkJob]) -> list[NetworkJob]:
    """Return one job for each folder, and give its store to the others, which then see what it learns."""
    chosen: dict[Path, NetworkJob] = {}
    for job in jobs:
        twin = chosen.setdefault(job.store.folder, job)
        job.store = twin.store
        if job.needs_activations and not twin.needs_activations:
            chosen[job.store.folder] = job
    return list(chosen.values())


def _require_motion(where: str, of_one_frame: list[Path]) -> None:
    if of_one_frame:
        names = listing(file.name for file in of_one_frame)
        raise UserError(
            f"{where}: it is a video network, and gets one frame only from {names}. "
            "Use longer clips, a longer `stimuli.duration` or a smaller `faces.stride`."
        )


def _seconds_per_frame(network: TappedNetwork) -> float:
    sums = []
    began = time.perf_counter()
    network.run(network.blank(network.batch_size), lambda _, output: sums.append(output.sum()))
    float(sums[-1])  # waits for a GPU
    return (time.perf_counter() - began) / network.batch_size


def _require_space(cache: Path, needed: int) -> None:
    cache.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(cache).free
    if free < needed:
        raise UserError(
            f"{cache}: the crops and activations need {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free. "
            'Free some disk, use another --out, list fewer `layers`, or give a transformer `tokens = "mean"`.'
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
    faceless = [file for file, key in hashes.items() if not crops.has_face(key)]
    if faceless:
        raise UserError(
            f"{faceless[0].parent}: no face was found in {listing([file.name for file in faceless], len(faceless))}. "
            "Replace or remove them, lower `faces.threshold`, or give whole frames to the network with `align = false`."
        )


def _groups(jobs: list[NetworkJob], weight_bytes: list[int]) -> list[list[NetworkJob]]:
    """Networks that see whole frames share one decoding, as far as their weights fit in memory together."""
    groups: list[list[NetworkJob]] = []
    held = 0
    aligned_first = sorted(zip(jobs, weight_bytes, strict=True), key=lambda pair: pair[0].crops is None)
    for job, size in aligned_first:
        held += size
        can_join = groups and not job.crops and not groups[-1][0].crops and held <= MAX_HELD_BYTES
        if not can_join:
            groups.append([])
            held = size
        groups[-1].append(job)
    return groups


def _run_together(
    jobs: list[NetworkJob], files: Mapping[str, Path], n_frames: Mapping[str, int], sampling: Sampling
) -> None:
    from analysis.networks.activations import Averager  # a cached run should not wait for torch

    averagers = {Averager(job.network, job.store): set(job.missing(files)) for job in jobs}
    keys = [key for key in files if any(key in missing for missing in averagers.values())]
    crops = jobs[0].crops
    title = f"Running {', '.join(job.name for job in jobs)}"
    with shared_progress(title, sum(n_frames[key] for key in keys), 0) as advance:
        try:
            for key in keys:
                active = [averager for averager, missing in averagers.items() if key in missing]
                n_pictures = len(crops.read(key, "used")) if crops else n_frames[key]
                for averager in active:
                    averager.begin(key, files[key], n_pictures)
                for picture in _pictures(key, files[key], crops, sampling):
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


def _pictures(key: str, file: Path, crops: Crops | None, sampling: Sampling) -> Iterable[Image.Image]:
    if crops:
        return crops.pictures(key, file, sampling.change)
    return (frame for _, frame in sampling.frames(file))
