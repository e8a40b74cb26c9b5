"""Large studies, by the command: sampled pairs, rating scales, and how both grow with the stimuli and the answers."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis import RDMs, write_rdms
from benchmarks.common import MANAGE, ROOT, run_command

IMPRESSIONS = ROOT.parent / "shared" / "data" / "face-impressions"
IMPRESSIONS_STUDY = """
[stimuli]
folder = "{data}/images"
[behavior.rate]
kind = "rating"
file = "{data}/attribute_ratings.zip"
columns = {{ question = "attribute", answer = "rating" }}
raters = "unknown"
unknown_stimuli = "skip"
[networks.resnet]
model = "timm/resnet18.a1_in1k"
"""
STUDY = """
[stimuli]
table = "stimuli.csv"
[behavior.people]
kind = "{kind}"
file = "answers.csv"
[networks.model]
rdms = "model.npz"
"""
ANSWERS_PER_PERSON = 200
DIMENSIONS = 4


def _write_study(folder: Path, kind: str, space: np.ndarray, answers: pd.DataFrame) -> Path:
    """Write a study whose one model is the `space` that the answers came from."""
    folder.mkdir(parents=True)
    ids = np.arange(len(space))
    pd.DataFrame({"stimulus": ids}).to_csv(folder / "stimuli.csv", index=False)
    write_rdms(RDMs([pdist(space)], ids, ["truth"]), folder / "model.npz")
    answers.to_csv(folder / "answers.csv", index=False)
    (folder / "study.toml").write_text(STUDY.format(kind=kind))
    return folder


def write_pairs(folder: Path, n_stimuli: int, n_answers: int) -> Path:
    """Write a study in which each person rates 200 random pairs, with noise and an offset of their own."""
    rng = np.random.default_rng(0)
    space = rng.normal(size=(n_stimuli, DIMENSIONS))
    person = np.arange(n_answers) // ANSWERS_PER_PERSON
    left = rng.integers(n_stimuli, size=n_answers)
    right = (left + rng.integers(1, n_stimuli, n_answers)) % n_stimuli
    offset = rng.normal(0, 0.7, person.max() + 1)[person]
    rating = 10 - 1.7 * np.linalg.norm(space[left] - space[right], axis=1) + offset + rng.normal(0, 1.5, n_answers)
    columns = {"participant": person, "left": left, "right": right, "rating": rating.round().clip(1, 10).astype(int)}
    return _write_study(folder, "pairwise", space, pd.DataFrame(columns))


def write_ratings(folder: Path, n_stimuli: int, n_answers: int) -> Path:
    """Write a study in which each person rates 100 random stimuli on one scale."""
    rng = np.random.default_rng(0)
    space = rng.normal(size=(n_stimuli, DIMENSIONS))
    n_people = n_answers // 100
    person = np.arange(n_people).repeat(100)
    stimulus = np.concatenate([rng.choice(n_stimuli, 100, replace=False) for _ in range(n_people)])
    rating = 50 + 15 * space[stimulus, 0] + rng.normal(0, 8, n_people)[person] + rng.normal(0, 15, len(person))
    columns = {"participant": person, "stimulus": stimulus, "question": "trust", "answer": rating.round()}
    return _write_study(folder, "rating", space, pd.DataFrame(columns))


def write_impressions(folder: Path) -> Path:
    """Write a study of the public face impressions (Peterson et al., 2022), as their authors zipped them."""
    folder.mkdir(parents=True)
    (folder / "study.toml").write_text(IMPRESSIONS_STUDY.format(data=IMPRESSIONS.resolve().as_posix()))
    return folder


def _analyze(title: str, study: Path) -> None:
    seconds, memory = run_command(*MANAGE, "analyze", study)
    rdms = sum(file.stat().st_size for file in (study / "results" / "rdms").rglob("*.npz")) / 2**20
    print(f"{title}: {seconds:.1f} s, {memory:.0f} MB; rdms/ takes {rdms:.0f} MB", flush=True)


def measure(scratch: Path) -> None:
    cases = [
        (write_pairs, "pair ratings", 2000, 40_000, " (target: 30 s, 1,000 MB)"),
        (write_pairs, "pair ratings", 200, 40_000, ""),
        (write_pairs, "pair ratings", 2000, 400_000, ""),
        (write_ratings, "scale ratings", 2000, 10_000, ""),
        (write_ratings, "scale ratings", 200, 10_000, ""),
        (write_ratings, "scale ratings", 2000, 100_000, ""),
    ]
    for number, (write, name, n_stimuli, n_answers, target) in enumerate(cases):
        study = write(scratch / f"size{number}", n_stimuli, n_answers)
        _analyze(f"{n_answers:,} {name} of {n_stimuli:,} stimuli{target}", study)
    if IMPRESSIONS.is_dir():
        title = "face-impressions, 34 traits, with ResNet-18 run on the pictures (target: 120 s, 2,000 MB)"
        _analyze(title, write_impressions(scratch / "impressions"))
    else:
        print(f"face-impressions was skipped: there is no {IMPRESSIONS}")
