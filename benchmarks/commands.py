"""The commands around an analysis, which have no peer: from a folder of pictures to a backup, and training."""

from pathlib import Path

from benchmarks.common import MANAGE, make_study, run_command
from tests.networks.identities import write_identities

ARRANGE = '[tasks.arrange]\nkind = "arrangement"\nsets = {}\nparticipants_per_set = 10'


def _timed(*command: object) -> str:
    return "{} {:.1f} s, {:.0f} MB".format(command[0], *run_command(*MANAGE, *command))


def measure(scratch: Path) -> None:
    for n_stimuli, n_sets in ((60, 1), (707, 12), (7070, 120)):
        study = make_study(scratch / str(n_stimuli), ARRANGE.format(n_sets), n_stimuli, pixels=128)
        steps = [
            ("init", study / "other.toml", "--stimuli", study / "stimuli"),
            ("check", study),
            ("simulate", study, "--task", "arrange", "--participants", 10 * n_sets),
            ("export", study, "--pool", "simulated", "--out", study / "export.zip"),
            ("backup", study),
        ]
        print(f"{n_stimuli} pictures, {10 * n_sets} workers: {'; '.join(_timed(*step) for step in steps)}", flush=True)
    faces, network = write_identities(scratch / "faces", 64, 8, 0), scratch / "network"
    one_epoch = ("--softmax-epochs", 1, "--arcface-epochs", 0, "--starts", 1)
    print("AlexNet, one epoch of 512 pictures:", _timed("train", faces, "--out", network, *one_epoch))
    print("1,024 pairs:", _timed("verify", faces / "pairs.txt", network, "--out", scratch / "verified"))
