"""The triplet embedding against cblearn's methods on real choices, and alone on a million trials.

cblearn pins NumPy 1, so it is no declared dependency. Install it with `pip install --no-deps cblearn`.
"""

import importlib.util
import os
import resource
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis import triplet_embedding
from analysis.compute.seeds import generator
from analysis.datasets.synthetic.triplets import random_triplets, simulated_choices
from benchmarks.common import ROOT, in_own_process, seconds_of

FACE_TRIPLETS = Path(os.environ.get("FACE_TRIPLETS", ROOT.parent / "shared" / "data" / "face-triplets"))
COLUMNS = {"Center": "first", "Left": "second", "Right": "third", "Answer": "choice"}
DIMENSIONS = 10
EQUAL_ACCURACY = 0.005  # a standard error of the test trials
PEER_METHODS = ["STE", "TSTE", "SOE", "CKL", "GNMDS"]


def ordered(table: pd.DataFrame, stimuli: pd.Index) -> np.ndarray:
    """Return trials × 3, as cblearn takes them: the sample, the chosen stimulus and the other one."""
    other = table["second"].where(table["choice"] != table["second"], table["third"])
    return np.column_stack([stimuli.get_indexer(column) for column in (table["first"], table["choice"], other)])


def accuracy(coordinates: np.ndarray, trials: np.ndarray) -> float:
    sample, chosen, other = coordinates[trials.T]
    return float((np.linalg.norm(sample - chosen, axis=1) < np.linalg.norm(sample - other, axis=1)).mean())


def timed(name: str, fit: Callable[[], object], test: np.ndarray, repeats: int) -> tuple[float, float]:
    fits = []
    seconds = seconds_of(lambda: fits.append(fit()), repeats)
    share = accuracy(np.asarray(fits[-1]), test)
    print(f"  {name}: {seconds:.3f} s, {share:.2%} of the test trials", flush=True)
    return seconds, share


def peer_times(trials: np.ndarray, test: np.ndarray, repeats: int) -> dict[str, tuple[float, float]]:
    from cblearn import embedding

    def fit(method: str) -> np.ndarray:
        return getattr(embedding, method)(n_components=DIMENSIONS, random_state=0).fit_transform(trials)

    found = {}
    for method in PEER_METHODS:
        try:
            with warnings.catch_warnings(action="ignore"):
                found[method] = timed(f"cblearn's {method}", partial(fit, method), test, repeats)
        except (ValueError, AttributeError, ImportError) as error:  # it was written for older libraries
            print(f"  cblearn's {method} does not run here: {error}")
    return found


def real_choices() -> None:
    table = pd.read_csv(FACE_TRIPLETS / "trials.csv").rename(columns=COLUMNS)
    train = table[table["sampleSet"] == "train"]
    stimuli = pd.Index(sorted(set(train["first"])))
    test = ordered(table[table["sampleSet"] == "test"], stimuli)
    print(f"{len(train):,} choices among {len(stimuli)} faces, in {DIMENSIONS} dimensions")
    ours = partial(triplet_embedding, train, rule="match")
    seconds, share = timed("Facespace, choosing its penalty", partial(ours, dimensions=DIMENSIONS), test, 5)
    timed("Facespace, choosing its dimensions too", ours, test, 3)
    if not importlib.util.find_spec("cblearn"):
        print("  For the peer, run `pip install --no-deps cblearn`.")
        return
    peers = peer_times(ordered(train, stimuli), test, 1)
    equal = {method: found[0] for method, found in peers.items() if found[1] >= share - EQUAL_ACCURACY}
    if equal:
        quickest = min(equal, key=equal.__getitem__)
        print(f"  {equal[quickest] / seconds:.1f} times quicker than {quickest}, the quickest of equal accuracy")


def large(n_stimuli: int, n_trials: int, dimensions: int) -> None:
    rng = generator("triplets")
    space = pd.DataFrame(rng.normal(size=(n_stimuli, dimensions)), [f"s{number:04}" for number in range(n_stimuli)])
    table = simulated_choices(space, random_triplets(n_stimuli, n_trials, rng), "odd", rng)
    fits = []
    seconds = seconds_of(lambda: fits.append(triplet_embedding(table, rule="odd", dimensions=dimensions)))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    r = np.corrcoef(pdist(fits[0]), pdist(space))[0, 1]
    print(
        f"{n_trials:,} odd-one-out trials over {n_stimuli:,} stimuli, in {dimensions} dimensions, choosing the "
        f"penalty: {seconds:.1f} s, {megabytes:,.0f} MB, r = {r:.3f} with the planted distances"
    )


def measure(scratch: Path) -> None:
    if FACE_TRIPLETS.is_dir():
        real_choices()
    else:
        print(f"{FACE_TRIPLETS} is missing: set FACE_TRIPLETS to that study's folder.")
    in_own_process(__name__, "114", "300000", "10")  # ten times the trials and the pairs of the real choices
    in_own_process(__name__, "1854", "1000000", "20")


if __name__ == "__main__":
    large(*map(int, sys.argv[1:]))
