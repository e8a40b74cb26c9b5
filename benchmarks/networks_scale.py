"""The paper's 707 stimuli through ResNet100: peak memory, a second run, and one stimulus more.

Each stimulus is one frame. A clip's mean activations take the same 14 MB however long it is, so these take 10 GB.
SHARE=0.2 takes a fifth of the stimuli, and under a minute.
"""

import sys
from pathlib import Path

from benchmarks.common import make_study, run_command
from benchmarks.networks import SHARE

RUN_NETWORKS = (
    "import sys; from analysis import load_study; from analysis.compute.files import sha256_of;"
    "from analysis.pipeline.networks import run_networks; study = load_study(sys.argv[1]);"
    "hashes = {stimulus: sha256_of(file) for stimulus, file in study.stimulus_set.files.items()};"
    "run_networks(study, hashes, study.resolve('cache'), 'auto')"
)


def measure(scratch: Path) -> None:
    from tests.networks.fake_arcface import random_arcface, write_mxnet

    n_stimuli = round(707 * SHARE)
    study = make_study(scratch, '[networks.arcface]\nmodel = "r100"\nalign = false', n_stimuli + 1, pixels=112)
    write_mxnet(random_arcface(), study / "r100")
    spare = (study / "stimuli" / "0.png").rename(study / "0.png")
    for title in ("first run", "second run", "one stimulus more"):
        if title == "one stimulus more":
            spare.rename(study / "stimuli" / "0.png")
        seconds, memory = run_command(sys.executable, "-c", RUN_NETWORKS, study)
        disk = sum(file.stat().st_size for file in study.rglob("*.f32"))
        print(f"{n_stimuli} stimuli, {title}: {seconds:.1f} s, {memory:.0f} MB, {disk / 1e9:.1f} GB of activations")
