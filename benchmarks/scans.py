"""The time and peak memory of each step from runs to aligned patterns and face regions.

Fitting every searchlight takes long, so the centres are spaced out. `python -m benchmarks.scans whole` fits all.
`python -m benchmarks.scans repeat` times only an `analyze` that has nothing to do, in under a minute.
"""

import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from analysis.compute.digests import SETTLED_SECONDS
from analysis.compute.runner import Runner
from analysis.datasets.release import cortex_masks
from analysis.recordings import from_scans
from analysis.recordings.confounds import MOTION
from analysis.recordings.inputs import RecordingInputs
from analysis.study.file import load_study
from benchmarks.common import MANAGE, in_own_process, run_command, seconds_of

STEPS = {
    "make_plan": "checks",
    "subject_patterns": "cleaning and patterns",
    "subject_transforms": "cleaning the movie and fitting",
    "aligned_patterns": "projecting",
    "group_t": "localizer",
    "gather_patterns": "gathering",
}
VOLUMES = {"main": [288] * 12, "movie": [598, 498, 535, 618, 803], "localizer": [236] * 4}
CONDITIONS = ["faces", "bodies", "scenes", "objects", "scrambled"]
FILES = 'runs = "{{subject}}/{0}_{{run}}_{{hemi}}.npy"\nconfound_tables = "{{subject}}/{0}_{{run}}_confounds.tsv"\n'
EVENTS = 'events = "{{subject}}/{0}_{{run}}_events.tsv"\ntr = 1\n'


def write_study(folder: Path, n_subjects: int, spacing: float, n_vertices: int | None = None) -> None:
    """Subjects are links to the same few files of noise, which keeps 12 GB off the disk."""
    rng, masks = np.random.default_rng(0), cortex_masks()
    columns = [*MOTION, "global_signal", "framewise_displacement", *(f"a_comp_cor_{n:02}" for n in range(200))]
    if n_vertices:
        masks = {side: mask & (np.cumsum(mask) <= n_vertices) for side, mask in masks.items()}
    for side, mask in masks.items():
        np.save(folder / f"mask_{side}.npy", mask)
    for task, lengths in VOLUMES.items():
        for run, length in enumerate(lengths):
            table = pd.DataFrame(rng.normal(size=(length, len(columns))), columns=columns)
            table.to_csv(folder / f"{task}_{run}_confounds.tsv", sep="\t", index=False, float_format="%.6g")
            names, seconds = ([f"{run}-{n}" for n in range(59)], 4) if task == "main" else (CONDITIONS * 2, 18)
            events = pd.DataFrame({"onset": 10 + seconds * np.arange(len(names)), "duration": seconds})
            events.assign(trial_type=names).to_csv(folder / f"{task}_{run}_events.tsv", sep="\t", index=False)
            for side, mask in masks.items():
                np.save(folder / f"{task}_{run}_{side}.npy", rng.random((length, mask.sum()), np.float32))
    shared = [file for task in VOLUMES for file in folder.glob(f"{task}_*")]
    for subject in range(n_subjects):
        (folder / str(subject)).mkdir()
        for file in shared:
            link = folder / str(subject) / file.name
            if n_vertices and file.suffix == ".npy":  # small enough to differ, so that no run is taken for another
                np.save(link, rng.random(np.load(file).shape, np.float32))
            else:
                link.symlink_to(file)
    (folder / "study.toml").write_text(
        f'[brain.b]\nmask = "mask_{{hemi}}.npy"\ndecoding = false\n{(FILES + EVENTS).format("main")}'
        f"[brain.b.hyperalignment]\nspacing = {spacing}\n{FILES.format('movie')}"
        f"[brain.b.localizer]\n{(FILES + EVENTS).format('localizer')}"
    )


def reporting(step: Callable, title: str) -> Callable:
    def timed(*arguments: object, **options: object) -> object:
        began, result = time.perf_counter(), step(*arguments, **options)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        print(f"  {title}: {time.perf_counter() - began:.1f} s, at most {peak:.1f} GB so far", flush=True)
        return result

    return timed


def steps(n_subjects: int, spacing: float) -> None:
    print(f"{n_subjects} subjects with the paper's runs and cortex, centres {spacing} mm apart", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        write_study(Path(scratch), n_subjects, spacing)
        study = load_study(scratch)
        inputs = RecordingInputs("b", study.brain["b"], study.path, study.stimulus_set, Path(scratch, "cache"))
        plain = {name: getattr(from_scans, name) for name in STEPS}

        def work() -> None:
            from_scans.open_scans(inputs).load(Runner("cpu", cache=Path(scratch, "cache")))

        vars(from_scans).update({name: reporting(plain[name], title) for name, title in STEPS.items()})
        work()
        vars(from_scans).update(plain)
        print(f"  all of it again, from the cache: {seconds_of(work):.1f} s")


def repeat(n_subjects: int) -> None:
    """The runs and their tables are the paper's. The mask is small, since a repeat reads no scan."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_study(folder, n_subjects, 14, n_vertices=40)
        time.sleep(SETTLED_SECONDS)
        for _ in range(2):  # the second notes the results' own digests
            run_command(*MANAGE, "analyze", folder, "--no-report")
        seconds = median(run_command(*MANAGE, "analyze", folder, "--no-report")[0] for _ in range(3))
        print(f"`analyze` again, with {21 * n_subjects} runs and nothing changed: {seconds:.1f} s", flush=True)


CASES = {
    "repeat": lambda: repeat(21),
    "small": lambda: steps(2, 14),
    "paper": lambda: steps(21, 14),
    "whole": lambda: steps(21, 0),
}


def measure(scratch: Path) -> None:
    for case in ("small", "paper", "repeat"):
        in_own_process("benchmarks.scans", case)


if __name__ == "__main__":
    CASES[sys.argv[1]]()
