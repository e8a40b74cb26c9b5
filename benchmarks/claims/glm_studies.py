"""Studies whose patterns are a GLM's betas, from scans of autocorrelated noise."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.distance import pdist
from scipy.stats import gamma

from benchmarks.claims.brain_studies import MAP, N_VOXELS, highest_alpha, save_volume
from benchmarks.claims.rdm_studies import FIT, ids_of, save
from benchmarks.claims.subject_map_studies import BOTH
from benchmarks.claims.trial import Scenario

N_SUBJECTS, N_RUNS, N_STIMULI, BLOCK = 8, 2, 32, 4


def scans(folder: Path, rng: np.random.Generator, planted: bool, gaps: tuple[float, float], keys: str) -> str:
    """Every run of every subject has the same order and timing, in blocks that each show one of four categories.

    The noise is AR(1) with white noise on top, and the response is not Glover's, so the GLM is wrong about both.
    """
    category = np.arange(N_STIMULI) // BLOCK % 4
    onsets = 4 + np.cumsum(rng.uniform(*gaps, N_STIMULI)).round(2)
    events = pd.DataFrame({"onset": onsets, "duration": gaps[0], "trial_type": ids_of(N_STIMULI)})
    events.to_csv(folder / "events.tsv", sep="\t", index=False)
    since = np.arange(onsets[-1] + 20)[:, None] - onsets  # volumes × stimuli, at a TR of 1 s
    courses = gamma.cdf(since, 6) - gamma.cdf(since - gaps[0], 6)
    for subject in range(N_SUBJECTS):
        code = 0.15 * planted * rng.uniform(0.5, 1.5) * rng.normal(size=(4, N_VOXELS))
        rho = rng.uniform(0.5, 0.75)
        for run in range(N_RUNS):
            slow, fast = rng.normal(size=(2, len(courses) + 20, N_VOXELS))
            noise = 0.8 * lfilter([np.sqrt(1 - rho**2)], [1, -rho], slow, axis=0) + 0.6 * fast
            save_volume(folder / f"sub-{subject}_run-{run}.nii", 100 + noise[20:] + courses @ code[category])
    save(folder, "net", [pdist(category[:, None], "hamming")], N_STIMULI)
    return f"""
        [networks.net]
        rdms = "net.npz"
        [brain.scan]
        runs = "sub-{{subject}}_run-{{run}}.nii"
        events = "events.tsv"
        tr = 1.0
        estimate = "glm"
        radius = 6
        permutations = 200
        decoding = false
        write_patterns = false
        regions = {{ all = {{}}, whole = {{ pattern = true }} }}
        {keys}
        [analysis]
        permutations = 200
        bootstraps = 0
    """


CLAIMS = {**FIT, **MAP, **BOTH, "(The mean of the highest alpha)": highest_alpha}
CROSSNOBIS = 'distance = "crossnobis"\nnoise = "diagonal"'
SCENARIOS = {
    "glm": Scenario(
        "GLM betas of autocorrelated noise; 8 subjects, gapless blocks of one category in the same order; correlation",
        partial(scans, gaps=(4, 4), keys=""),
        CLAIMS,
        70,
    ),
    "glm-jitter": Scenario("The same, with trials 3 to 8 s apart", partial(scans, gaps=(3, 8), keys=""), CLAIMS, 70),
    "glm-separate": Scenario(
        "The same, with trials 1.5 to 2.5 s apart, each fitted against the rest",
        partial(scans, gaps=(1.5, 2.5), keys=""),
        CLAIMS,
        70,
    ),
    "glm-crossnobis": Scenario(
        "The same gapless blocks, with crossnobis", partial(scans, gaps=(4, 4), keys=CROSSNOBIS), CLAIMS, 70
    ),
}
