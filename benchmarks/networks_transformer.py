"""All blocks and tokens of DINOv2-small for 1,004 pictures, from their files to the RDMs, beside its bare forward pass.

The bare pass is transformers' own, on a batch that is ready. SHARE=0.2 takes a fifth of the pictures, and under a
minute. The inner products grow with the square of their number, so only the full run tests the target.
"""

import resource
import sys
from pathlib import Path

import torch
from transformers import AutoModel

from analysis.compute.files import sha256_of
from analysis.networks.catalog import find_model
from analysis.networks.frames import Sampling
from analysis.networks.layer_rdms import rdms_of_store
from analysis.networks.runs import model_job, run_jobs
from analysis.networks.settings import Network
from benchmarks.common import in_own_process, make_study, seconds_of
from benchmarks.networks import SHARE

NAME = "facebook/dinov2-small"


def compare(study: Path) -> None:
    files = sorted((study / "stimuli").iterdir())
    model = find_model(Network(model=f"hf/{NAME}"), study, "benchmark")
    job = model_job("dino", model, Sampling(), None, study / "cache", "cpu")
    batch = torch.randn(job.network.batch_size, 3, 224, 224)  # neither is timed on loading its weights
    module = AutoModel.from_pretrained(NAME)

    @torch.inference_mode()
    def bare() -> None:
        for start in range(0, len(files), len(batch)):
            module(batch[: len(files) - start])

    def ours() -> None:
        hashes = {file: sha256_of(file) for file in files}
        run_jobs([job], hashes, Sampling(), study / "cache")
        rdms_of_store(job.store, {file.stem: key for file, key in hashes.items()}, job.distance, job.name)

    alone, whole = seconds_of(bare), seconds_of(ours)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(
        f"{len(files):,} pictures: bare forward pass {alone:.1f} s; {len(job.store.widths)} RDMs from the files "
        f"{whole:.1f} s, which adds {whole / alone - 1:.0%}; peak memory {gigabytes:.2f} GB"
    )


def measure(scratch: Path) -> None:
    study = make_study(scratch, "", round(1004 * SHARE), pixels=224)
    in_own_process("benchmarks.networks_transformer", str(study))


if __name__ == "__main__":
    compare(Path(sys.argv[1]))
