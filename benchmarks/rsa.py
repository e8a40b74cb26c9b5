"""`analyze` on the 92 objects, beside the same work in rsatoolbox."""

import os
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from analysis import RDMs, load_study, rsa
from analysis.pipeline.fit_tables import judged_fits
from analysis.pipeline.fitting import fit_targets
from analysis.pipeline.sources import load_inputs
from analysis.study.file import Study
from benchmarks import rsa_peer
from benchmarks.common import MANAGE, ROOT, run_command, seconds_of


def _line(title: str, ours: float, peer: float) -> None:
    print(f"{title}: {ours:.2f} s; rsatoolbox {peer:.1f} s; {peer / ours:.1f} times")


def _statistics(study: Study) -> None:
    sources = load_inputs(study, {}).sources
    targets = [source for source in sources if source.kind != "network"]
    judged_fits(fit_targets(study, targets, sources).fits, study.seed)


def _many_layers(n_stimuli: int, peer_draws: int) -> None:
    """The peer is timed on some of the 1,000 draws. With participants, Facespace also leaves each out in turn."""
    rng = np.random.default_rng(0)
    people, layers = (
        RDMs([pdist(rng.normal(size=(n_stimuli, 5))) for _ in range(k)], range(n_stimuli), range(k)) for k in (21, 116)
    )
    theirs = [rsa_peer.as_rdms(rdms.values) for rdms in (people.mean(), layers)]
    resampling, shuffling = (
        seconds_of(partial(work, *theirs, peer_draws)) * 1000 / peer_draws
        for work in (rsa_peer.bootstrap_se, rsa_peer.permutation_p)
    )
    title = f"{n_stimuli} stimuli, 116 layers, 1,000 resamples"
    _line(title, seconds_of(lambda: rsa(people.mean(), layers, permutations=0), 3), resampling)
    _line(f"{title} and shuffles, 21 participants", seconds_of(lambda: rsa(people, layers), 3), resampling + shuffling)


def measure(scratch: Path) -> None:
    folder = Path(os.environ.get("OBJECTS92", ROOT.parent / "shared" / "data" / "objects92"))
    if folder.is_dir():
        study = load_study(folder / "variance.toml")  # the study without its network, which rsatoolbox cannot run
        ours = seconds_of(lambda: _statistics(study), 3)
        _line("objects92, statistics from Python", ours, seconds_of(lambda: rsa_peer.analyse(folder)))
        ours = min(run_command(*MANAGE, "analyze", study.path, "--out", scratch / f"own{n}")[0] for n in range(3))
        _line(
            "objects92, command with figures",
            ours,
            run_command(sys.executable, "-m", "benchmarks.rsa_peer", folder, scratch)[0],
        )
        for title in ("first run", "second run"):
            seconds, memory = run_command(*MANAGE, "analyze", folder, "--out", scratch / "net")
            print(f"objects92 with ResNet-18, {title}: {seconds:.1f} s, {memory:.0f} MB")
    else:
        print(f"{folder} is missing: set OBJECTS92 to that study's folder.")

    for n_stimuli, peer_draws in ((92, 200), (707, 10)):
        _many_layers(n_stimuli, peer_draws)
