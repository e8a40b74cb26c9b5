import subprocess
import sys

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial.distance import pdist, squareform
from scipy.stats import kstest

from analysis import RDMs, UserError, searchlight_rsa, sphere_neighborhoods
from analysis.brain.patterns import gather_patterns
from analysis.brain.regions import region_draws, region_rdms
from analysis.brain.spaces.surface import fsaverage5
from analysis.compute.runner import Runner
from analysis.stats.resampling import resamples, shuffles
from tests.brain.plain import pearson, plain_maps, small_study, subject_rdms
from tests.helpers import ROOT


@given(st.integers(0, 999), st.integers(1, 4), st.integers(6, 20), st.sampled_from([0, 30, 10_000]), st.floats(0, 0.5))
def test_maps_equal_scipy_with_baselines_and_missing_vertices(seed, subjects, stimuli, baseline, missing):
    patterns, ids, neighborhoods, models = small_study(seed, subjects, stimuli, 20)
    rng = np.random.default_rng(seed)
    patterns += baseline * rng.uniform(0.5, 1.5, (subjects, 1, 20))
    for subject, vertex in np.argwhere(rng.random((subjects, 20)) < missing):
        patterns[subject, :, vertex] = rng.choice([np.nan, 0, 7])
    result = searchlight_rsa(patterns, ids, neighborhoods, models)
    r, alpha = plain_maps(patterns, neighborhoods, models.values)
    assert_allclose(result.r, r, atol=1e-5)
    assert_allclose(result.alpha, alpha, atol=1e-5)


def test_maps_equal_rsatoolbox_and_match_models_by_id():
    import rsatoolbox
    from rsatoolbox.util.searchlight import get_searchlight_RDMs

    patterns, ids, neighborhoods, models = small_study(0)
    patterns += np.random.default_rng(0).uniform(9000, 11_000, 40)
    rdms = [get_searchlight_RDMs(own, np.arange(40), neighborhoods, np.arange(14)).dissimilarities for own in patterns]
    r = rsatoolbox.rdm.compare(rsatoolbox.rdm.RDMs(models.values), rsatoolbox.rdm.RDMs(np.mean(rdms, 0)), "corr")
    order = np.random.default_rng(1).permutation(14)
    result = searchlight_rsa(patterns[:, order], np.array(ids)[order], neighborhoods, models.over(ids[::-1]))
    assert_allclose(result.r, r, atol=1e-5)


def test_p_equals_a_plain_loop_also_with_sets_and_missing_pairs():
    patterns, ids, neighborhoods, models = small_study(1, vertices=10, layers=2)
    models.values[1, ::5] = np.nan
    sets = [models.over(ids[:7]), models.over(ids[7:])]
    result = searchlight_rsa(patterns, ids, neighborhoods, sets, 60, seed=3)
    draws = np.zeros((61, 2, 10))
    for rdms, own in zip(sets, (patterns[:, :7], patterns[:, 7:]), strict=True):
        for draw, order in zip(draws, [np.arange(7), *shuffles(rdms.stimuli, 60, 3)], strict=True):
            shuffled = [squareform(rdms.square(k)[order][:, order], checks=False) for k in range(2)]
            draw += plain_maps(own, neighborhoods, shuffled)[0] / 2
    assert_allclose(result.r, draws[0], atol=1e-5)
    assert_allclose(result.p, (draws >= draws[0]).mean(0))
    z = draws / draws.std(0)
    assert_allclose(result.p_fwe, (z.max(2)[..., None] >= z[0]).mean(0))


def test_null_p_is_uniform_and_the_family_wise_error_holds():
    rng, ids = np.random.default_rng(0), list("abcdefghijkl")
    neighborhoods, p, any_passed = [np.arange(v, v + 5) for v in range(0, 60, 2)], [], []
    for seed in range(100):
        models = RDMs([pdist(rng.normal(size=(12, 3))) for _ in range(6)], ids, range(6))
        result = searchlight_rsa(rng.normal(size=(3, 12, 64)), ids, neighborhoods, models, 199, seed)
        p += result.p[:, ::10].ravel().tolist()
        any_passed += (result.p_fwe <= 0.05).any(1).tolist()
    assert kstest(np.array(p) - rng.random(len(p)) / 200, "uniform").pvalue > 0.01
    assert 0.025 < np.mean(any_passed) < 0.075  # 600 maps: 0.05 ± 2.8 standard errors


def test_a_planted_patch_is_found_and_the_rest_stays_at_the_null_rate():
    rng, ids = np.random.default_rng(0), list(map(str, range(30)))
    patterns, code = rng.normal(size=(6, 30, 3000)), rng.normal(size=(30, 3))
    patterns[:, :, 100:140] += 0.6 * code @ rng.normal(size=(3, 40))
    neighborhoods = [np.arange(v, v + 10) for v in range(0, 3000, 10)]
    result = searchlight_rsa(patterns, ids, neighborhoods, RDMs(pdist(code), ids, ["code"]), 999)
    assert np.flatnonzero(result.p_fwe[0] <= 0.05).tolist() == [10, 11, 12, 13]
    assert 0.015 < (np.delete(result.p[0], range(10, 14)) <= 0.05).mean() < 0.085


@pytest.mark.parametrize("options", [{"memory_gb": 2e-5}, {"workers": 1}, {"workers": 3}, {"device": "cpu:0"}])
def test_blocks_workers_and_torch_change_nothing(options):
    inputs = small_study(2, vertices=150)
    expected, result = searchlight_rsa(*inputs, 50), searchlight_rsa(*inputs, 50, **options)
    for name in ("r", "alpha", "p", "q", "p_fwe"):
        assert_allclose(getattr(result, name), getattr(expected, name), atol=2e-6)


def test_region_statistics_equal_a_plain_loop():
    patterns, ids, neighborhoods, models = small_study(3, stimuli=10, vertices=16)
    patterns[0, :, :9] = np.nan
    models.values[2, ::7] = np.nan
    regions = {"first": np.arange(16) < 9, "second": np.arange(16) > 5}
    prepared = gather_patterns(lambda subject: (patterns[subject], ids, ""), 4, ids, 16)
    draws = region_draws([prepared], neighborhoods, regions, [models], 5, 5, 0, Runner())
    rdms = region_rdms(prepared, neighborhoods, regions, list("abcd"), Runner())
    for name, flags in regions.items():
        own = [subject_rdms(patterns, neighborhoods[centre]) for centre in np.flatnonzero(flags)]
        squares = [squareform(centre.mean(0)) for centre in own]

        def mean_r(brain_order, model_order, layer, squares=squares):
            first, second = np.triu_indices(len(brain_order), 1)
            model = models.square(layer)[model_order[first], model_order[second]]
            model[model_order[first] == model_order[second]] = np.nan
            return np.mean([pearson(square[brain_order[first], brain_order[second]], model) for square in squares])

        same, drawn = np.arange(10), [np.repeat(np.arange(10), counts) for counts in resamples(ids, 5, 0)]
        shuffled = [[mean_r(order, same, layer) for layer in (0, 1)] for order in shuffles(ids, 5, 0)]
        assert_allclose(draws[name][0], [mean_r(same, same, layer) for layer in range(3)], atol=1e-5)
        assert_allclose(draws[name][1:6, :2], shuffled, atol=1e-5)
        assert_allclose(draws[name][6:], [[mean_r(o, o, layer) for layer in range(3)] for o in drawn], atol=1e-5)
        assert_allclose(rdms[name].subjects.values[-1], np.mean([centre[-1] for centre in own], 0), atol=1e-5)


def test_surface_searchlights_follow_the_mesh_and_keep_to_the_mask():
    surface = fsaverage5(["L"])
    points, faces = surface.meshes["L"].coordinates, surface.meshes["L"].faces
    first, second = faces.ravel(), np.roll(faces, 1, 1).ravel()
    graph = sparse.coo_array((np.linalg.norm(points[first] - points[second], axis=1), (first, second)))
    mask = points[:, 1] < -40
    found, places = surface.neighborhoods(mask, 10), np.flatnonzero(mask)
    for own, distances in zip(found[::97], dijkstra(graph, indices=places[::97]), strict=True):
        assert places[own].tolist() == np.flatnonzero(mask & (distances <= 10)).tolist()


def test_a_volume_searchlight_on_real_block_means_equals_a_plain_loop(shared):
    runs = sorted((shared / "haxby2001/sub001/BOLD").iterdir())
    images = [nibabel.load(run / "bold_1slice.nii.gz") for run in runs]
    mask = np.asarray(nibabel.load(shared / "haxby2001/mask.nii.gz").dataobj) > 0
    means = []
    for run, image in zip(runs, images, strict=True):
        series, events = image.get_fdata()[mask].T, pd.read_csv(run / "bold_events.tsv", sep="\t")
        times = 2.5 * np.arange(len(series))
        blocks = events.set_index("trial_type").sort_index()
        means.append([series[(times >= b.onset) & (times < b.onset + b.duration)].mean(0) for b in blocks.itertuples()])
    patterns, ids = np.array(means).reshape(3, 4, 8, -1).mean(1), blocks.index.tolist()  # in raw scanner units
    model = pdist([[name in {"face", "cat"}] for name in ids], "hamming")
    points = nibabel.affines.apply_affine(images[0].affine, np.argwhere(mask))
    spheres = [np.flatnonzero(np.linalg.norm(points - point, axis=1) <= 8) for point in points]
    result = searchlight_rsa(
        patterns, ids, sphere_neighborhoods(mask, images[0].affine, 8), RDMs(model, ids, ["alive"])
    )
    r, alpha = plain_maps(patterns, spheres, [model])
    assert np.isfinite(r).mean() > 0.9
    assert_allclose(result.r, r, atol=1e-5)
    assert_allclose(result.alpha, alpha, atol=1e-5)


def test_mistakes_name_their_remedy():
    patterns, ids, neighborhoods, models = small_study(0)
    with pytest.raises(UserError, match="transposed"):
        searchlight_rsa(patterns.swapaxes(1, 2), ids, neighborhoods, models)
    with pytest.raises(UserError, match="lack the stimuli 'other'"):
        searchlight_rsa(patterns, ["other", *ids[1:]], neighborhoods, models)
    with pytest.raises(UserError, match="same mesh"):
        searchlight_rsa(patterns[..., :30], ids, neighborhoods, models)


def test_the_core_needs_only_numpy_scipy_pandas_and_torch():
    code = """
import sys
sys.modules.update(dict.fromkeys(
    "tqdm threadpoolctl nibabel nilearn matplotlib pydantic sklearn PIL av flask distributed bs4".split()
))
from analysis import hyperalign, searchlight_rsa
from tests.brain.plain import small_study
patterns, ids, neighborhoods, models = small_study(0, vertices=100)
print(searchlight_rsa(patterns, ids, neighborhoods, models, 9).p.shape, len(hyperalign(patterns, neighborhoods)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True) == "(3, 100) 4\n"
