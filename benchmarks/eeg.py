"""Time courses of 20 subjects, 92 stimuli, 300 times and 16 models, with ceilings and tests, beside the peers.

The peers run on one core and on a part of the work. Their times are scaled to the whole, and divided by the cores.
mne-rsa needs Qt only for its viewer, so install it with `pip install --no-deps mne-rsa`.
"""

import os
import resource
from pathlib import Path

import mne
import mne_rsa
import numpy as np
import pandas as pd
import rsatoolbox
from scipy.spatial.distance import pdist
from threadpoolctl import threadpool_limits

from analysis import RDMs
from analysis.brain.spaces.time import time_axis
from analysis.brain.time.courses import Recording, TimeCourses, judge_courses, time_courses
from analysis.compute.runner import Runner
from analysis.datasets.synthetic.epochs import bump
from analysis.pipeline.time.tables import latency_rows
from analysis.recordings.epochs.averaging import average, patterns_over_time
from analysis.recordings.epochs.settings import TimedRecordings
from analysis.recordings.epochs.trials import Trials
from analysis.stats.claims import FLIPS
from analysis.stats.fit import DrawSettings
from benchmarks.common import seconds_of

N_SUBJECTS, N_STIMULI, N_CHANNELS, N_TIMES, N_MODELS = 20, 92, 64, 300, 16
IDS = [f"{number:02}" for number in range(N_STIMULI)]
DRAWS = DrawSettings()
SOME_TIMES, SOME_SHUFFLES = 20, 20  # of which the peers' ceilings and shuffles are timed


def simulate(n_times: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return subjects × stimuli × channels × times, the times, and the models, of which the first is planted."""
    rng = np.random.default_rng(0)
    times = np.linspace(-0.1, 0.5, n_times)
    features = rng.normal(size=(N_MODELS, N_STIMULI, 5))
    data = rng.standard_normal((N_SUBJECTS, N_STIMULI, N_CHANNELS, n_times), np.float32)
    for subject in data:
        subject += (features[0] @ rng.normal(size=(5, N_CHANNELS)))[..., None] * 0.15 * bump(times, 0.17, 0.12)
    return data, times, np.array([pdist(of_model) for of_model in features])


def ours(data: np.ndarray, times: np.ndarray, models: np.ndarray) -> TimeCourses:
    channels = [str(number) for number in range(N_CHANNELS)]
    trials = [Trials("", one.mT, times, IDS, None, channels, ["eeg"] * N_CHANNELS, False) for one in data]
    patterns, n_channels = patterns_over_time([average(one, TimedRecordings()) for one in trials], "correlation")
    subjects = [str(number) for number in range(len(data))]
    recording = Recording(patterns, time_axis(times).neighborhoods(n_channels), times, subjects)
    courses = time_courses(recording, [RDMs(models, IDS, range(N_MODELS))], DRAWS, Runner("cpu"))
    (tests,) = judge_courses([courses])
    latency_rows(pd.DataFrame(index=range(N_MODELS)), courses, tests, times, DRAWS)
    return courses


def rsatoolbox_movie(subject: np.ndarray, times: np.ndarray) -> rsatoolbox.rdm.RDMs:
    dataset = rsatoolbox.data.TemporalDataset(subject, obs_descriptors={"id": IDS}, time_descriptors={"time": times})
    return rsatoolbox.rdm.calc_rdm_movie(dataset, "correlation", "id")


def peers(data: np.ndarray, times: np.ndarray, models: np.ndarray, courses: TimeCourses) -> dict[str, float]:
    """Return the seconds of each step on one core. Both peers are given the same, quickest tests and ceilings."""
    rng = np.random.default_rng(0)
    as_rdms = rsatoolbox.rdm.RDMs(models)
    subject = data[0].astype(float)
    fits = {}

    def with_rsatoolbox() -> None:
        fits["rsatoolbox"] = rsatoolbox.rdm.compare(as_rdms, rsatoolbox_movie(subject, times), "corr")

    def with_mne_rsa() -> None:
        patches = mne_rsa.searchlight(subject.shape, temporal_radius=0)
        fits["mne-rsa"] = mne_rsa.rsa_array(subject, list(models), patches, rsa_metric="pearson")

    def ceilings() -> None:
        for rdms in of_subjects:
            rsatoolbox.inference.boot_noise_ceiling(rdms, "corr")

    def shuffles() -> None:
        for _ in range(SOME_SHUFFLES):
            shuffled = as_rdms.copy()
            shuffled.reorder(rng.permutation(N_STIMULI))
            rsatoolbox.rdm.compare(shuffled, movie, "corr")

    def flips() -> None:
        mne.stats.permutation_cluster_1samp_test(courses.z[:, 1], 1.73, 1 + FLIPS, tail=1, seed=0, verbose="error")

    movie = rsatoolbox_movie(subject, times)
    of_subjects = [
        rsatoolbox.rdm.RDMs(np.array([pdist(one[..., index], "correlation") for one in data]))
        for index in range(SOME_TIMES)
    ]
    seconds = {
        "rsatoolbox": seconds_of(with_rsatoolbox, 2) * N_SUBJECTS,
        "mne-rsa": seconds_of(with_mne_rsa, 2) * N_SUBJECTS,
        "ceilings": seconds_of(ceilings, 2) * len(times) / SOME_TIMES,
        "shuffles": seconds_of(shuffles, 2) * DRAWS.permutations / SOME_SHUFFLES,
        "flips": seconds_of(flips, 2) * N_MODELS,
    }
    for name, found in fits.items():
        print(f"Largest difference from {name}'s r: {np.abs(found - courses.r_individual[0]).max():.1e}")
    return seconds


def measure(scratch: Path) -> None:
    study = simulate(N_TIMES)
    courses = ours(*study)
    own = seconds_of(lambda: ours(*study), 3)
    with threadpool_limits(1):
        steps = peers(*study, courses)
    n_cores = len(os.sched_getaffinity(0))
    print("Peers' steps on one core: " + ", ".join(f"{name} {seconds:.1f} s" for name, seconds in steps.items()))
    peer = (min(steps.pop("rsatoolbox"), steps.pop("mne-rsa")) + sum(steps.values())) / n_cores
    print(f"Facespace: {own:.2f} s. The quicker peer on {n_cores} cores: {peer:.1f} s, or {peer / own:.1f} times.")

    larger = simulate(10 * N_TIMES)
    seconds = seconds_of(lambda: ours(*larger))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"Ten times as many times: {seconds:.1f} s, and {peak:.1f} GB at the peak with the data.")


if __name__ == "__main__":
    measure(Path())
