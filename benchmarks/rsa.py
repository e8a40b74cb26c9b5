"""`analyze` on the 92 objects, beside the same work in rsatoolbox."""

import os
import sys
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from analysis import RDMs, load_study, rsa
from analysis.comparisons import compare_sources
from analysis.sources import finished_sources
from benchmarks import rsa_peer
from benchmarks.common import MANAGE, ROOT, run_command, seconds_of


def _line(title: str, own: float, peer: float) -> None:
    print(f"{title}: {own:.2f} s; rsatoolbox {peer:.1f} s; {peer / own:.1f} times")


def measure(scratch: Path) -> None:
    folder = Path(os.environ.get("OBJECTS92", ROOT.parent / "shared" / "data" / "objects92"))
    if folder.is_dir():
        study = load_study(folder / "variance.toml")  # the study without its network, which rsatoolbox cannot run
        own = seconds_of(lambda: compare_sources(study, finished_sources(study, {})), 3)
        _line("objects92, statistics from Python", own, seconds_of(lambda: rsa_peer.analyse(folder)))
        own = min(run_command(*MANAGE, "analyze", study.path, "--out", scratch / "own")[0] for _ in range(3))
        _line(
            "objects92, command with figures",
            own,
            run_command(sys.executable, "-m", "benchmarks.rsa_peer", folder, scratch)[0],
        )
        for title in ("first run", "second run"):
            seconds, memory = run_command(*MANAGE, "analyze", folder, "--out", scratch / "net")
            print(f"objects92 with ResNet-18, {title}: {seconds:.1f} s, {memory:.0f} MB")
    else:
        print(f"{folder} is missing: set OBJECTS92 to that study's folder.")

    rng = np.random.default_rng(0)
    people, layers = (np.array([pdist(rng.normal(size=(707, 5))) for _ in range(k)]) for k in (21, 116))
    own = seconds_of(lambda: rsa(RDMs(people, range(707), range(21)), RDMs(layers, range(707), range(116))))
    sample = seconds_of(lambda: rsa_peer.resample(rsa_peer.as_rdms(people.mean(0)[None]), rsa_peer.as_rdms(layers), 5))
    _line("707 stimuli, 116 layers (the peer timed on 5 of the 1,000 draws)", own, sample * 200)
