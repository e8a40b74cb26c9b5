"""Regions and parcels that are each one pattern, from the study file to the report."""

import json

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from analysis import RDMs, analyze, read_rdms, write_rdms
from analysis.errors import UserError

SHAPE, N_STIMULI, N_SUBJECTS, N_PARCELS = (10, 10, 4), 14, 9, 40
IDS = [f"s{index:02}" for index in range(N_STIMULI)]
PARCEL_OF = np.arange(400) // 10
FITTING = [3, 4]  # the parcels that follow the model, counted from 0
IN_TOOLBOX = {"pearson": "corr", "cosine": "cosine", "whitened-pearson": "corr_cov", "whitened-cosine": "cosine_cov"}


def analyze_fingers(shared, folder, distance, metric):
    data = shared / "fingers7t"
    (folder / "study.toml").write_text(f"""
        [networks.models]
        rdms = '{data}/models.npz'
        [brain.m1]
        patterns = '{data}/sub-{{subject}}_betas.npy'
        stimuli = '{data}/sub-{{subject}}_rows.csv'
        searchlights = false
        distance = "{distance}"
        [analysis]
        metric = "{metric}"
        permutations = 99
        bootstraps = 20
    """)
    return analyze(folder, device="cpu", report=False), json.loads((data / "expected.json").read_text())


@pytest.mark.parametrize("distance", ["crossnobis", "correlation"])
def test_fingers_give_the_distances_of_rsatoolbox(shared, tmp_path, distance):
    _, expected = analyze_fingers(shared, tmp_path, distance, "pearson")
    found = read_rdms(tmp_path / "results" / "rdms" / "m1.npz")
    np.testing.assert_allclose(found.values, [expected[distance][subject] for subject in found.labels], rtol=1e-5)
    assert len(found) == 7


@pytest.mark.parametrize("metric", list(IN_TOOLBOX))
def test_fingers_give_the_fits_of_rsatoolbox(shared, tmp_path, metric):
    results, expected = analyze_fingers(shared, tmp_path, "crossnobis", metric)
    found = results.rsa.set_index("layer")["r_individual"].to_dict()
    assert found == pytest.approx(expected["mean_fit_of_crossnobis"][IN_TOOLBOX[metric]], abs=1e-5)


def save_volume(path, rows):
    nibabel.Nifti1Image(rows.T.reshape(*SHAPE, -1).squeeze().astype(np.float32), np.diag([3.0, 3, 3, 1])).to_filename(
        path
    )


def write_study(folder, settings):
    """Return the subjects' patterns and the model, of which the first layer is planted."""
    rng = np.random.default_rng(0)
    space = rng.normal(size=(N_STIMULI, 3))
    model = RDMs([pdist(space), pdist(rng.normal(size=space.shape))], IDS, ["true", "other"])
    write_rdms(model, folder / "net.npz")
    patterns = rng.normal(size=(N_SUBJECTS, N_STIMULI, 400)).astype(np.float32)
    patterns += np.isin(PARCEL_OF, FITTING) * (space @ rng.normal(size=(N_SUBJECTS, 3, 400)))
    patterns[:, :, PARCEL_OF == 39] = np.nan
    for subject, rows in enumerate(patterns):
        save_volume(folder / f"sub-{subject}.nii", rows)
    save_volume(folder / "atlas.nii", 1 + PARCEL_OF[None])
    pd.DataFrame({"stimulus": IDS}).to_csv(folder / "rows.csv", index=False)
    (folder / "study.toml").write_text(f"""
        [networks.net]
        rdms = "net.npz"
        [analysis]
        permutations = 199
        bootstraps = 20
        [brain.scan]
        patterns = "sub-{{subject}}.nii"
        stimuli = "rows.csv"
        searchlights = false
        {settings}
    """)
    return patterns, model


def test_an_atlas_finds_the_planted_parcels_and_draws_them(tmp_path):
    patterns, model = write_study(
        tmp_path,
        """distance = "euclidean"
        regions.all = { atlas = "atlas.nii" }
        regions.planted = { atlas = "atlas.nii", labels = [4], pattern = true }
        regions.noise = { atlas = "atlas.nii", labels = [20], pattern = true }
        differences = [["planted", "noise"]]""",
    )
    results = analyze(tmp_path, device="cpu")
    table = results.tables["parcels"]
    expected = [
        np.corrcoef(np.mean([pdist(rows[:, parcel == PARCEL_OF]) for rows in patterns], 0), model.values[0])[0, 1]
        for parcel in range(N_PARCELS - 1)
    ]
    np.testing.assert_allclose(table.query("layer == 'true'")["r"], expected, atol=1e-5)
    assert np.flatnonzero(table["significant"]).tolist() == [2 * parcel for parcel in FITTING]
    assert (table["p"] <= 0.05).sum() > len(FITTING)  # which the correction had to remove

    (file,) = (tmp_path / "results" / "maps").glob("scan_all_parcels_net_*_r.nii*")
    drawn = nibabel.load(file).get_fdata()[..., 0].ravel()
    np.testing.assert_allclose(drawn, np.append(expected, np.nan)[PARCEL_OF], atol=1e-5)
    assert any("net fits 2 of the 39 parcels of scan_all" in sentence for sentence in results.sentences)

    assert results.rsa.query("target == 'scan_planted'")["r"].iloc[0] == pytest.approx(expected[3], abs=1e-5)
    difference = results.tables["differences"].iloc[0]
    assert difference["difference"] == pytest.approx(expected[3] - expected[19], abs=1e-5)
    assert difference["significant"]


def test_one_run_with_crossnobis_gets_the_remedy(tmp_path):
    write_study(tmp_path, 'distance = "crossnobis"')
    with pytest.raises(UserError, match=r"only one run.*two or more runs"):
        analyze(tmp_path, device="cpu")
