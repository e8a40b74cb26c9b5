"""A small ArcFace at the paper's 707 stimuli and at ten times that. SHARE=0.4 takes under a minute.

The job needs a forward pass for each stimulus, and for each pair of them one inner product in every layer. So the
first should take 10 times as long, and the second at most 100 times.
"""

import tracemalloc
from pathlib import Path

import numpy as np
from PIL import Image

from analysis.compute.files import sha256_of
from analysis.networks.catalog import find_model
from analysis.networks.frames import Sampling
from analysis.networks.layer_rdms import rdms_of_store
from analysis.networks.runs import model_job, run_jobs
from analysis.networks.settings import Network
from benchmarks.common import seconds_of
from benchmarks.networks import SHARE
from tests.networks.fake_arcface import random_arcface, write_mxnet


def run(folder: Path, weights: Path, n_stimuli: int) -> tuple[float, float]:
    """Return the seconds of the forward passes and of the RDMs."""
    folder.mkdir()
    random = np.random.default_rng(0)
    for number in range(n_stimuli):
        Image.fromarray(random.integers(0, 256, (28, 28, 3), np.uint8)).save(folder / f"{number}.png")
    hashes = {file: sha256_of(file) for file in folder.iterdir()}
    keys = {file.stem: key for file, key in hashes.items()}
    job = model_job("net", find_model(Network(model=str(weights)), folder, ""), Sampling(), None, folder, "cpu")
    forward = seconds_of(lambda: run_jobs([job], hashes, Sampling(), folder))
    tracemalloc.start()
    rdms = seconds_of(lambda: rdms_of_store(job.store, keys, job.distance, job.name))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    results = 8 * len(job.store.widths) * 1.5 * n_stimuli**2  # each layer's inner products and its RDM
    print(
        f"{n_stimuli:,} stimuli: forward passes {forward:.1f} s; {len(job.store.widths)} RDMs {rdms:.1f} s, with a "
        f"peak of {peak / 1e6:,.0f} MB for {results / 1e6:,.0f} MB of results"
    )
    return forward, rdms


def measure(scratch: Path) -> None:
    weights = write_mxnet(random_arcface((1, 1, 1, 1), (8, 16, 32, 64)), scratch / "weights")
    n_stimuli = round(707 * SHARE)
    usual = run(scratch / "usual", weights, n_stimuli)
    tenfold = run(scratch / "tenfold", weights, 10 * n_stimuli)
    print(f"Growth: forward passes {tenfold[0] / usual[0]:.1f} times; RDMs {tenfold[1] / usual[1]:.0f} times")
