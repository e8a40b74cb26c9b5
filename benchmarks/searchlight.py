"""Searchlight RSA at the paper's size and others, from Python, beside rsatoolbox and the machine's limit."""

import contextlib
import io
import resource
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

from analysis import RDMs, searchlight_rsa
from analysis.brain.patterns import Patterns, gather_patterns
from analysis.brain.regions import region_draws, region_rdms
from analysis.brain.searchlight.maps import compute_maps
from analysis.brain.spaces.surface import Surface, fsaverage5
from analysis.compute.runner import Runner
from analysis.recordings.trial_order import with_noise_correlation
from analysis.stats.order import Showings, TrialOrder
from benchmarks.common import in_own_process, seconds_of

CENTRES, SUBJECTS, STIMULI, LAYERS = 18_742, 21, 707, 116


def machine_rate() -> float:
    """FLOP a second of a large float32 product."""
    square = np.random.default_rng(0).random((4000, 4000), np.float32)
    other = square.copy()
    return 2 * 4000**3 / min(seconds_of(lambda: square @ other) for _ in range(4))


def needed_flop(neighborhoods: list, n_subjects: int, n_stimuli: int, n_products: int) -> float:
    """Count the arithmetic of the subjects' RDMs, and of so many products with a model at each centre."""
    features = n_subjects * sum(map(len, neighborhoods))
    return n_stimuli * (n_stimuli - 1) * (features + n_products * len(neighborhoods))


def cortex_mask(surface: Surface) -> np.ndarray:
    """The midline stands in for the medial wall."""
    return np.isin(np.arange(surface.size), np.argsort(-abs(surface.coordinates[:, 0]))[:CENTRES])


def inputs(n_centres: int, n_subjects: int, n_stimuli: int, n_layers: int, radius: float = 10) -> tuple:
    """Random patterns on fsaverage5, of which as many vertices as the paper's are cortex. More centres repeat it."""
    rng, surface = np.random.default_rng(1), fsaverage5(["L", "R"])
    cortex = surface.neighborhoods(cortex_mask(surface), radius)
    neighborhoods = [cortex[centre % CENTRES] + CENTRES * (centre // CENTRES) for centre in range(n_centres)]
    patterns = rng.standard_normal((n_subjects, n_stimuli, CENTRES * -(-n_centres // CENTRES)), np.float32)
    ids = [f"{number:04}" for number in range(n_stimuli)]
    return (
        patterns,
        ids,
        neighborhoods,
        RDMs([pdist(rng.normal(size=(n_stimuli, 5))) for _ in range(n_layers)], ids, range(n_layers)),
    )


def peer_seconds(patterns: np.ndarray, neighborhoods: list, models: RDMs) -> float:
    """Return rsatoolbox's seconds for one searchlight, from a sample of them."""
    import rsatoolbox
    from rsatoolbox.util.searchlight import get_searchlight_RDMs

    sample = neighborhoods[:: len(neighborhoods) // 12]

    def work() -> None:
        with contextlib.redirect_stderr(io.StringIO()):
            events = np.arange(patterns.shape[1])
            rdms = np.array(
                [
                    get_searchlight_RDMs(
                        of_subject, np.arange(len(sample)), sample, events, verbose=False
                    ).dissimilarities
                    for of_subject in patterns
                ]
            )
        rsatoolbox.rdm.compare(rsatoolbox.rdm.RDMs(rdms.mean(0)), rsatoolbox.rdm.RDMs(models.values), "corr")
        len(rdms) / (len(rdms) - 1) * (1 - rdms.var(2).sum(0) / rdms.sum(0).var(1))

    return seconds_of(work) / len(sample)


def maps(
    title: str, n_centres: int, n_subjects: int, n_stimuli: int, n_layers: int, radius: float, permutations: int
) -> None:
    patterns, ids, neighborhoods, models = inputs(n_centres, n_subjects, n_stimuli, n_layers, radius)
    rate = machine_rate()
    seconds = seconds_of(lambda: searchlight_rsa(patterns, ids, neighborhoods, models, permutations))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    flop = needed_flop(neighborhoods, n_subjects, n_stimuli, n_layers * (1 + permutations))
    line = f"{title}: {seconds:.1f} s, {memory:.1f} GB, {flop / rate / seconds:.0%} of {rate / 1e9:.0f} GFLOP/s"
    if not permutations:
        line += f", {peer_seconds(patterns, neighborhoods, models) * n_centres / seconds:.0f} times rsatoolbox"
    print(line, flush=True)


def subjects_maps() -> None:
    patterns, ids, neighborhoods, models = inputs(CENTRES, SUBJECTS, STIMULI, LAYERS)
    rate = machine_rate()
    seconds = seconds_of(lambda: searchlight_rsa(patterns, ids, neighborhoods, models, individual=True))
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    share = needed_flop(neighborhoods, SUBJECTS, STIMULI, SUBJECTS * LAYERS) / rate / seconds
    print(f"116 maps of 21 subjects, tested: {seconds:.0f} s, {memory:.1f} GB, {share:.0%} of {rate / 1e9:.0f} GFLOP/s")


def own_orders(ids: list[str]) -> TrialOrder:
    """Each subject sees the 12 runs' stimuli in an order of their own, which is the costlier case."""
    rng = np.random.default_rng(2)

    def run(stimuli: list[str]) -> Showings:
        drifts = rng.normal(0, 0.1, (len(stimuli), 3))
        return Showings(rng.permutation(stimuli).tolist(), 4.0 * np.arange(len(stimuli)), -drifts @ drifts.T)

    return TrialOrder({str(subject): [run(ids[block::12]) for block in range(12)] for subject in range(SUBJECTS)}, ids)


def order_of_trials(n_centres: int) -> None:
    patterns, ids, neighborhoods, models = inputs(n_centres, SUBJECTS, STIMULI, LAYERS)
    plain = gather_patterns(lambda subject: (patterns[subject], ids, ""), SUBJECTS, ids, CENTRES)

    def maps_of(prepared: Patterns) -> None:
        compute_maps([prepared], neighborhoods, [models], 0, 0, Runner(), "")

    without = seconds_of(lambda: maps_of(plain))
    corrected = seconds_of(lambda: maps_of(replace(plain, order=with_noise_correlation(own_orders(ids), plain))))
    print(
        f"116 maps and alpha with the order removed: {corrected:.1f} s, {corrected / without:.2f} times {without:.1f} s"
    )


def regions(n_centres: int) -> None:
    patterns, ids, neighborhoods, models = inputs(n_centres, SUBJECTS, STIMULI, LAYERS)
    plain = seconds_of(lambda: searchlight_rsa(patterns, ids, neighborhoods, models))
    prepared = gather_patterns(lambda subject: (patterns[subject], ids, ""), SUBJECTS, ids, CENTRES)

    everything = {"all": np.ones(n_centres, bool)}

    def work() -> None:
        region_draws([prepared], neighborhoods, everything, [models], 1000, 1000, 0, Runner())
        region_rdms(prepared, neighborhoods, everything, list(map(str, range(SUBJECTS))), Runner())

    seconds = seconds_of(work)
    print(f"a region of {n_centres} centres, 1,000 draws of each kind: {seconds:.0f} s, {seconds / plain:.1f} maps")


CASES = {
    "paper": lambda: maps("116 maps and alpha", CENTRES, SUBJECTS, STIMULI, LAYERS, 10, 0),
    "subjects": subjects_maps,
    "order": lambda: order_of_trials(CENTRES),
    "shuffles": lambda: maps("5,000 shuffles of one layer", CENTRES, SUBJECTS, STIMULI, 1, 10, 5000),
    "wide": lambda: maps("20 mm, 2,000 centres", 2000, SUBJECTS, STIMULI, LAYERS, 20, 0),
    "small": lambda: maps("40 stimuli, 3 subjects", CENTRES, 3, 40, 10, 10, 0),
    "many": lambda: maps("the same with ten times the centres", 10 * CENTRES, 3, 40, 10, 10, 0),
    "regions": lambda: regions(4000),
}


def measure(scratch: Path) -> None:
    for case in CASES:
        in_own_process("benchmarks.searchlight", case)


if __name__ == "__main__":
    CASES[sys.argv[1]]()
