"""Decoding beside a plain float32 loop, and reweighting beside a scikit-learn grid search, on samples of centres.

`python -m benchmarks.prediction growth` times only their growth.
"""

import resource
import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from analysis.brain.decoding import decode, half_splits
from analysis.brain.patterns import gather_patterns
from analysis.brain.reweighting import COMPONENTS, PENALTIES, reweight
from analysis.compute.runner import Runner
from analysis.stats.fit import DrawSettings
from benchmarks.common import in_own_process, seconds_of
from benchmarks.searchlight import CENTRES, STIMULI, SUBJECTS, inputs

FEATURES = 512


def plain_decoding(patterns: np.ndarray, splits: np.ndarray) -> float:
    wins = 0
    for tested in splits:
        groups = [patterns[members].mean(0) for members in (tested, ~tested)]
        first, second = ((rows - rows.mean(1, keepdims=True)) / rows.std(1, keepdims=True) for rows in groups)
        r = first @ second.T
        wins += np.count_nonzero(r < np.diag(r)[:, None])
    return wins / len(splits) / (r.size - len(r))


def grid_search(x: np.ndarray, y: np.ndarray, run_of: np.ndarray) -> None:
    """One outer fold. Its components are found once, and not in each inner fold, which favours the peer."""
    train = run_of > 0
    components = x @ np.linalg.svd(x[train].T @ y[train], full_matrices=False)[0]
    counts = [{"count": count} for count in np.unique(COMPONENTS.clip(max=y.shape[1]))]
    model = make_pipeline(FunctionTransformer(lambda values, count: values[:, :count]), Ridge())
    search = GridSearchCV(
        model, {"functiontransformer__kw_args": counts, "ridge__alpha": PENALTIES}, cv=LeaveOneGroupOut()
    )
    search.fit(components[train], y[train], groups=run_of[train]).predict(components[~train])


def compare(title: str, n_subjects: int, n_stimuli: int, n_runs: int, n_centres: int) -> None:
    values, ids, cortex, _ = inputs(CENTRES, n_subjects, n_stimuli, 1)
    patterns = gather_patterns(lambda subject: (values[subject], ids, ""), n_subjects, ids, CENTRES)
    sample, splits = cortex[:: CENTRES // n_centres], half_splits(n_subjects, 0)
    few = sample[:: len(sample) // 20]
    ours = seconds_of(lambda: decode(patterns, sample, [splits], Runner())) / len(sample)
    peer = seconds_of(lambda: [plain_decoding(values.take(rows, 2), splits) for rows in few]) / len(few)
    print(f"decoding, {title}: {ours * CENTRES:.0f} s for the cortex, {peer / ours:.1f} times the loop", flush=True)

    x, run_of = np.random.default_rng(0).normal(size=(n_stimuli, FEATURES)), np.arange(n_stimuli) % n_runs
    everywhere = {"all": np.ones(len(sample), bool)}
    runs = [patterns.of_stimuli(ids[run::n_runs]) for run in range(n_runs)]
    ours = seconds_of(lambda: reweight(runs, sample, x @ x.T, ids, Runner(), everywhere, DrawSettings(0, 0))) / len(
        sample
    )
    typical = sorted(sample, key=len)[len(sample) // 2]
    peer = n_runs * seconds_of(lambda: grid_search(x, values.take(typical, 2).mean(0), run_of))
    print(f"reweighting, {title}: {ours * CENTRES:.0f} s for the cortex, {peer / ours:.0f} times the grid search")
    print(f"peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GB", flush=True)


def seconds_for_a_centre(n_subjects: int, n_stimuli: int, n_centres: int) -> np.ndarray:
    """Return the seconds that decoding takes, and those of reweighting over four runs."""
    values, ids, cortex, _ = inputs(CENTRES, n_subjects, n_stimuli, 1)
    patterns = gather_patterns(lambda subject: (values[subject], ids, ""), n_subjects, ids, CENTRES)
    sample, splits = cortex[:: CENTRES // n_centres], half_splits(n_subjects, 0, 20)
    x = np.random.default_rng(0).normal(size=(n_stimuli, FEATURES))
    runs = [patterns.of_stimuli(ids[run::4]) for run in range(4)]
    everywhere = {"all": np.ones(len(sample), bool)}
    decoding = seconds_of(lambda: decode(patterns, sample, [splits], Runner()))
    reweighting = seconds_of(lambda: reweight(runs, sample, x @ x.T, ids, Runner(), everywhere, DrawSettings(0, 0)))
    return np.array([decoding, reweighting]) / len(sample)


def growth() -> None:
    """Both jobs need every pair of stimuli, so ten times the stimuli may take up to a hundred times as long."""
    usual = seconds_for_a_centre(6, 96, 300)
    larger = {"centres": (6, 96, 3000), "subjects": (60, 96, 300), "stimuli": (6, 960, 300)}
    for title, size in larger.items():
        decoding, reweighting = seconds_for_a_centre(*size) / usual * size[2] / 300
        print(f"ten times the {title}: decoding takes {decoding:.1f} times as long, reweighting {reweighting:.1f}")


def measure(scratch: Path) -> None:
    in_own_process("benchmarks.prediction")


if __name__ == "__main__":
    if "growth" not in sys.argv:
        compare("48 stimuli, 6 subjects", 6, 48, 4, 4000)
        compare("the paper's size", SUBJECTS, STIMULI, 12, 400)
    growth()
