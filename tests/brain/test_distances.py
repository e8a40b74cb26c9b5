"""Each distance and noise normalisation, in regions and searchlights, against SciPy and rsatoolbox."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rsatoolbox.data import Dataset, cov_from_residuals
from rsatoolbox.rdm import calc_rdm
from scipy.linalg import fractional_matrix_power
from scipy.spatial.distance import pdist

from analysis import RDMs
from analysis.brain.distances import NOISES, PATTERN_DISTANCES
from analysis.brain.given_patterns import patterns_of_arrays
from analysis.brain.patterns import Rows, gather_patterns
from analysis.brain.regions import region_rdms
from analysis.brain.searchlight.maps import compute_maps, searchlight_rsa
from analysis.brain.whitening import MAX_WHITENED_VERTICES
from analysis.brain.whole_regions import whole_rdms
from analysis.compute.runner import Runner
from analysis.errors import UserError
from analysis.stats.order import ScannedRDMs, Showings, TrialOrder

N_STIMULI, N_RUNS, N_VERTICES = 7, 4, 60
STIMULI = [f"s{index}" for index in range(N_STIMULI)]
IDS, RUNS = STIMULI * N_RUNS, np.repeat(np.arange(N_RUNS), N_STIMULI)
NEIGHBORHOODS = [np.arange(start, start + 28 + start % 3) for start in range(0, 30, 4)]
EVERYTHING = np.arange(N_VERTICES)


def simulated(seed, n_subjects=3):
    """Return subjects × rows × vertices with a baseline, and residuals with the same correlated noise."""
    rng = np.random.default_rng(seed)
    mixing = (np.eye(N_VERTICES) + 0.7 * np.eye(N_VERTICES, k=1)) * rng.uniform(0.5, 2, N_VERTICES)
    signal = np.tile(rng.normal(size=(n_subjects, N_STIMULI, N_VERTICES)), (1, N_RUNS, 1))
    noise = rng.normal(size=(n_subjects, len(IDS) + 80, N_VERTICES)) @ mixing
    return rng.uniform(5, 50, N_VERTICES) + signal + noise[:, : len(IDS)], noise[:, len(IDS) :]


def expected_rdm(rows, residuals, distance, noise):
    covariance = cov_from_residuals(residuals) if noise != "none" else np.eye(rows.shape[1])
    sd = np.sqrt(covariance.diagonal())
    if noise == "diagonal":
        covariance = np.diag(sd**2)
    if distance == "crossnobis":
        dataset = Dataset(rows, obs_descriptors={"stimulus": IDS, "run": RUNS})
        precision = np.linalg.inv(covariance)
        return calc_rdm(dataset, "crossnobis", "stimulus", precision, cv_descriptor="run").dissimilarities[0]
    means = rows.reshape(N_RUNS, N_STIMULI, -1).mean(0)
    whitened = means / sd @ fractional_matrix_power(covariance / np.outer(sd, sd), -0.5)
    return pdist(whitened, distance) / (np.sqrt(rows.shape[1]) if distance == "euclidean" else 1)


def whole(values, ids=IDS, runs=RUNS, distance="crossnobis", **options):
    patterns = patterns_of_arrays(values, ids, runs=runs, distance=distance, **options)
    everyone = {"all": [np.arange(values.shape[2])] * len(values)}
    return whole_rdms(patterns, everyone, list(map(str, range(len(values)))), Runner("cpu"))["all"].values


@pytest.mark.filterwarnings("ignore:invalid value encountered in cast")  # from within rsatoolbox's crossnobis
@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize("noise", list(NOISES))
@pytest.mark.parametrize("distance", list(PATTERN_DISTANCES))
def test_regions_and_searchlights_agree_with_the_oracles(distance, noise, device):
    values, residuals = simulated(0)
    values[1, :, 10] = np.nan
    options = {"runs": RUNS, "distance": distance, "noise": noise, "residuals": None if noise == "none" else residuals}
    expected = np.empty((len(NEIGHBORHOODS), 3, 21))
    for centre, subject in np.ndindex(expected.shape[:2]):
        kept = [vertex for vertex in NEIGHBORHOODS[centre] if (subject, vertex) != (1, 10)]
        expected[centre, subject] = expected_rdm(values[subject][:, kept], residuals[subject][:, kept], distance, noise)

    patterns, runner = patterns_of_arrays(values, IDS, **options), Runner(device)
    region = whole_rdms(patterns, {"first": [NEIGHBORHOODS[0]] * 3}, list("abc"), runner)["first"]
    np.testing.assert_allclose(region.values, expected[0], rtol=1e-4)
    mask = region_rdms(patterns, NEIGHBORHOODS, {"all": np.ones(len(expected), bool)}, list("abc"), runner)["all"]
    np.testing.assert_allclose(mask.subjects.values, expected.mean(0), rtol=1e-4)

    model = RDMs(np.random.default_rng(1).random((1, 21)), STIMULI, ["model"])
    maps = searchlight_rsa(values, IDS, NEIGHBORHOODS, model, device=device, **options)
    np.testing.assert_allclose(maps.r[0], np.corrcoef(model.values, expected.mean(1))[0, 1:], atol=1e-4)
    alpha = 3 / 2 * (1 - expected.var(2).sum(1) / expected.sum(1).var(1))
    np.testing.assert_allclose(maps.alpha, alpha, atol=1e-3)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(seed=st.integers(0, 999), exponent=st.sampled_from([-13, 0, 6]))
def test_crossnobis_ignores_the_rows_order_and_each_runs_level_and_follows_the_unit(seed, exponent):
    rng = np.random.default_rng(seed)
    values = simulated(seed, 1)[0]
    complete = whole(values)[0]
    values[0, rng.choice(N_RUNS) * N_STIMULI] = np.nan  # one run lacks the first stimulus
    found = whole(values)[0]
    np.testing.assert_allclose(found[N_STIMULI - 1 :], complete[N_STIMULI - 1 :], atol=1e-4)

    moved = (values + 100 * rng.normal(size=(N_RUNS, N_VERTICES))[RUNS]) * 10.0**exponent
    order = rng.permutation(len(IDS))
    again = whole(moved[:, order], [IDS[row] for row in order], RUNS[order])[0]
    np.testing.assert_allclose(again / 100.0**exponent, found, atol=1e-4)


@pytest.mark.parametrize("missing", [[0, 7, 15], [0, 1, 9, 10, 18, 19, 27]], ids=["a few", "each stimulus"])
def test_crossnobis_is_unbiased_where_runs_lack_stimuli(missing):
    rng = np.random.default_rng(0)
    signal = rng.normal(size=(N_STIMULI, 20_000))
    values = 30 + np.tile(signal, (N_RUNS, 1)) + rng.normal(size=(1, len(IDS), 20_000))
    values[:, missing] = np.nan
    np.testing.assert_allclose(whole(values)[0], pdist(signal, "sqeuclidean") / 20_000, atol=0.07)


def test_without_residuals_the_noise_comes_from_the_repeats():
    values = simulated(0, 1)[0]
    by_run = values[0].reshape(N_RUNS, N_STIMULI, -1)
    left = by_run - by_run.mean(0) - by_run.mean(1, keepdims=True) + by_run.mean((0, 1))
    sd = np.sqrt((left**2).sum((0, 1)) / (N_RUNS - 1) / (N_STIMULI - 1))
    np.testing.assert_allclose(
        whole(values, distance="euclidean", noise="diagonal"), whole(values / sd, distance="euclidean"), rtol=1e-5
    )


@pytest.mark.parametrize("device", ["cpu", "cpu:0"])
@pytest.mark.parametrize(("noise", "method"), [("diagonal", "diag"), ("full", "shrinkage_diag")])
def test_without_residuals_crossnobis_takes_the_noise_from_the_other_runs(noise, method, device):
    values = simulated(0, 1)[0]
    by_run = values[0].reshape(N_RUNS, N_STIMULI, -1)
    first, second = np.triu_indices(4, 1)
    expected = np.zeros(len(first))
    for run in range(N_RUNS):
        others = np.delete(by_run, run, axis=0)
        left = others - others.mean(0) - others.mean(1, keepdims=True) + others.mean((0, 1))
        covariance = cov_from_residuals(left.reshape(-1, N_VERTICES), method=method) * 20 / 12  # to its own dof
        weights = (others.mean(0)[first] - others.mean(0)[second]) @ np.linalg.inv(covariance)
        expected += (weights * (by_run[run, first] - by_run[run, second])).mean(1) / N_RUNS
    patterns = patterns_of_arrays(values, IDS, runs=RUNS, distance="crossnobis", noise=noise).of_stimuli(STIMULI[:4])
    found = whole_rdms(patterns, {"all": [EVERYTHING]}, ["a"], Runner(device))["all"]
    np.testing.assert_allclose(found.values[0], expected, rtol=1e-4)


@pytest.mark.parametrize("noise", list(NOISES))
def test_noise_that_neighbouring_trials_share_gives_crossnobis_nothing(noise):
    drifting = np.random.default_rng(0).normal(size=(100, N_RUNS, N_STIMULI, N_VERTICES)).cumsum(2)
    found = whole(drifting.reshape(100, len(IDS), -1), noise=noise)
    assert abs(found.mean(0) / found.std(0)).max() < 0.3  # three standard errors


def test_shuffles_are_widened_to_the_spread_that_chance_has():
    drifting = np.random.default_rng(0).normal(size=(600, N_RUNS, N_STIMULI, 30)).cumsum(2).reshape(600, len(IDS), -1)
    drifting[:, 0] = np.nan
    patterns = patterns_of_arrays(drifting, IDS, runs=RUNS, distance="crossnobis")
    people = whole_rdms(patterns, {"all": [np.arange(30)] * 600}, list(map(str, range(600))), Runner("cpu"))["all"]
    lags = pdist(np.arange(N_STIMULI)[:, None])
    orders = [np.random.default_rng(seed).permutation(N_STIMULI) for seed in range(500)]
    shuffled = np.array([pdist(order[:, None]) for order in orders])
    spread = (people.values @ (lags - lags.mean())).std() / (people.values @ (shuffled - lags.mean()).T).std()
    model = RDMs([lags], STIMULI, ["lag"])
    assert spread > 1.5
    assert people.correct_models(model)[1] == pytest.approx([spread], rel=0.1)
    assert patterns.matching(model)[1] == pytest.approx([spread], rel=0.1)


def test_subjects_may_have_their_own_columns_and_runs():
    values = simulated(0, 2)[0]
    rows = [Rows(values[0], IDS, "", RUNS), Rows(values[1, :21, :40], IDS[:21], "", RUNS[:21])]
    patterns = gather_patterns(rows.__getitem__, 2, STIMULI, N_VERTICES, distance="crossnobis")
    found = whole_rdms(patterns, {"own": [EVERYTHING] * 2, "one's": [EVERYTHING, []]}, list("ab"), Runner("cpu"))
    expected = [whole(values[:1])[0], whole(values[1:, :21, :40], IDS[:21], RUNS[:21])[0]]
    np.testing.assert_allclose(found["own"].values, expected, rtol=1e-5)
    assert found["one's"].labels == ["a"]


def test_the_order_of_trials_is_removed_unless_distances_are_between_runs():
    values = simulated(0, 2)[0]
    shown = [Showings(STIMULI, 4.0 * np.arange(N_STIMULI), np.eye(N_STIMULI))] * N_RUNS
    order = TrialOrder({"0": shown, "1": shown}, STIMULI)
    model = RDMs(np.random.default_rng(1).random((1, 21)), STIMULI, ["model"])
    patterns = replace(patterns_of_arrays(values, IDS, runs=RUNS, distance="crossnobis"), order=order)
    maps = compute_maps([patterns], [EVERYTHING], [model], 0, 0, Runner("cpu"), "")
    assert maps.r.item() == pytest.approx(np.corrcoef(whole(values).mean(0), model.values[0])[0, 1], abs=1e-5)

    patterns = replace(patterns_of_arrays(values, IDS, runs=RUNS, distance="euclidean"), order=order)
    corrected = ScannedRDMs(whole(values, distance="euclidean"), STIMULI, ["0", "1"], order)
    maps = compute_maps([patterns], [EVERYTHING], [model], 0, 0, Runner("cpu"), "")
    expected = np.corrcoef(corrected.values.mean(0), corrected.correct_models(model)[0].values[0])[0, 1]
    assert maps.r.item() == pytest.approx(expected, abs=1e-5)


def test_kept_blocks_are_not_reused_for_another_distance_or_other_residuals(tmp_path):
    values, residuals = simulated(0, 1)
    mixed = residuals.copy()
    mixed[..., ::2] = mixed[:, ::-1, ::2]  # the same variances, and other correlations
    model = RDMs(np.random.default_rng(1).random((1, 21)), STIMULI, ["model"])
    for distance, samples in ("cosine", residuals), ("crossnobis", residuals), ("crossnobis", mixed):
        options = {"runs": RUNS, "distance": distance, "noise": "full", "residuals": samples, "device": "cpu"}
        kept = searchlight_rsa(values, IDS, NEIGHBORHOODS, model, cache=tmp_path, **options)
        np.testing.assert_array_equal(kept.r, searchlight_rsa(values, IDS, NEIGHBORHOODS, model, **options).r)


def test_a_cluster_gives_the_same_maps_and_regions():
    from distributed import LocalCluster

    values, residuals = simulated(0, 2)
    model = RDMs(np.random.default_rng(1).random((1, 21)), STIMULI, ["model"])
    own = {"own": NEIGHBORHOODS[2:4]}
    with LocalCluster(
        n_workers=1, processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        for samples in residuals, None:
            patterns = patterns_of_arrays(
                values, IDS, runs=RUNS, distance="crossnobis", noise="full", residuals=samples
            )
            runners = Runner("cpu"), Runner("cpu", cluster.scheduler_address)
            here, there = (compute_maps([patterns], NEIGHBORHOODS[3:], [model], 0, 0, runner, "") for runner in runners)
            np.testing.assert_allclose(there.r, here.r, atol=1e-5)
            here, there = (whole_rdms(patterns, own, list("ab"), runner)["own"] for runner in runners)
            np.testing.assert_allclose(there.values, here.values, rtol=1e-5)


@pytest.mark.parametrize(
    ("n_rows", "options", "message"),
    [
        (7, {"runs": None}, "only one run.*two or more runs"),
        (7, {}, "only one run.*two or more runs"),
        (13, {}, "s6.* is in only one run"),
        (14, {"noise": "full"}, "three or more.*Give `residuals`"),
        (28, {"runs": RUNS[:5]}, "one run for each of the 28 rows"),
        (28, {"distance": "mahalanobis"}, "no distance 'mahalanobis'"),
        (28, {"noise": "ful"}, "no noise normalisation 'ful'.*full"),
        (7, {"distance": "cosine", "noise": "diagonal"}, "needs residuals, or stimuli that repeat"),
        (28, {"noise": "full", "residuals": [np.ones((9, 3))]}, "volumes × 60 vertices"),
        (28, {"noise": "full", "residuals": [np.zeros((9, 60))]}, "no vertex has any noise"),
    ],
)
def test_what_cannot_be_measured_gets_its_remedy(n_rows, options, message):
    with pytest.raises(UserError, match=message):
        whole(simulated(0, 1)[0][:, :n_rows], IDS[:n_rows], **{"runs": RUNS[:n_rows], **options})


def test_a_region_too_large_to_whiten_is_refused():
    values = np.random.default_rng(0).normal(size=(1, len(IDS), MAX_WHITENED_VERTICES + 1))
    with pytest.raises(UserError, match=r'5,001 vertices.*"diagonal"'):
        whole(values, noise="full")
