"""From scans to a report: simulated subjects with a planted truth, and Haxby's real runs from the manual."""

import re
import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from analysis.datasets.synthetic.scans import PLANTED_LAYER, write_scan_study
from analysis.recordings.confounds import MOTION
from tests.fmri.conftest import loaded
from tests.fmri.test_reading import SURFACE, events_of, output, reference, series_of
from tests.helpers import ROOT, run

COMPARED = """
regions = { planted = { mask = "planted.npy" } }
decoding = false

[brain.unaligned]
fmriprep = "bids/derivatives/fmriprep"
mesh = "mesh_{hemi}.surf.gii"
task = "faces"
localizer = "localizer"
regions = { planted = { mask = "planted.npy" } }
decoding = false

[analysis]
permutations = 100
bootstraps = 0
"""


def read_map(results, stem):
    return np.hstack([nibabel.load(results / "maps" / f"{stem}.{side}.func.gii").agg_data() for side in "LR"])


def test_one_analyze_finds_the_planted_region_and_layer_and_better_when_aligned(tmp_path):
    truth = write_scan_study(tmp_path)
    np.save(tmp_path / "planted.npy", truth.regions["faces"])
    with (tmp_path / "study.toml").open("a") as file:
        file.write(COMPARED)
    run("analyze", tmp_path)
    results = tmp_path / "results"

    def overlap(source, category, condition):
        found, planted = read_map(results, f"{source}_localizer_{category}_mask") == 1, truth.regions[condition]
        return 2 * (found & planted).sum() / (found.sum() + planted.sum())

    for category, condition in zip(("face", "body", "scene", "object"), truth.regions, strict=True):
        assert overlap("cortex", category, condition) > max(0.8, overlap("unaligned", category, condition))
    rsa = pd.read_csv(results / "rsa.csv").set_index(["target", "layer"])
    assert rsa.loc["cortex_face", "r"].idxmax() == PLANTED_LAYER
    assert rsa.loc[("cortex_face", PLANTED_LAYER), "p_fwe"] < 0.01
    r = rsa["r"].xs(PLANTED_LAYER, level="layer")
    assert r["cortex_face"] > 5 * r["cortex_nonface"]
    for measure in ("r", "r_individual"):
        assert (
            rsa.loc[("cortex_planted", PLANTED_LAYER), measure] > rsa.loc[("unaligned_planted", PLANTED_LAYER), measure]
        )
    assert r["cortex_nonface"] < r["unaligned_nonface"]  # less of the layer spills out of the region
    gains = pd.read_csv(results / "hyperalignment.csv")
    assert (gains["after"] > gains["before"] + 0.15).all()
    page = (results / "report.html").read_text()
    assert "Hyperalignment took the between-subject correlation" in page
    assert "face-selective vertices" in page


def test_saved_transforms_give_the_aligned_patterns(small):
    mask = np.arange(80) % 7 > 0
    np.save(small / "mask.npy", mask)
    _, result, patterns = loaded(small, SURFACE + 'hyperalignment = "movie"\nmask = "mask.npy"')
    result.write_transforms(small)
    for subject, unaligned, aligned in zip(("01", "02", "03"), reference(small), patterns, strict=True):
        transform = sparse.load_npz(small / f"transforms/b/sub-{subject}.npz")
        np.testing.assert_allclose((unaligned @ transform)[:, mask], np.nan_to_num(aligned), atol=1e-4)


@pytest.mark.filterwarnings("ignore")
def test_the_localizer_equals_nilearns_model_of_the_raw_runs(small):
    from nilearn.glm.first_level import FirstLevelModel

    images, events, confounds = [], [], []
    for name in ("localizer_run-01", "localizer_run-02"):
        series = series_of(output(small, "01", f"{name}_hemi-L_space-sphere_bold.func.gii"))[:, 3:].astype(float)
        table = pd.read_csv(output(small, "01", f"{name}_desc-confounds_timeseries.tsv"), sep="\t")
        confounds.append(table.join(table[MOTION].diff(), rsuffix="_change").fillna(0))
        # Each run is scaled as cleaning scales it, since that decides its weight among the runs.
        design = np.column_stack([confounds[-1], np.vander(np.linspace(0, 1, len(series)), 3)])
        series /= (series - design @ np.linalg.lstsq(design, series)[0]).std(0)
        images.append(nibabel.Nifti1Image(series.T[:, None, None], np.eye(4)))
        table = pd.read_csv(events_of(small, "01", name), sep="\t").rename(columns={"stim_type": "trial_type"})
        events.append(table[table["trial_type"] != "fixation"])
    options = {"drift_model": "polynomial", "drift_order": 2, "signal_scaling": False, "mask_img": False}
    model = FirstLevelModel(1.0, slice_time_ref=0.45, **options).fit(images, events, confounds)

    result = loaded(small, SURFACE + 'localizer = "localizer"\nsubjects = "01"')[1]
    contrasts = {"face": "faces - objects", "scene": "scenes - (faces + bodies + objects + scrambled) / 4"}
    for category, contrast in contrasts.items():
        expected = model.compute_contrast(contrast, output_type="stat").get_fdata().ravel()
        np.testing.assert_allclose(result.scans.localizer.t[category][3:], expected, atol=1e-3)
    t = result.scans.localizer.t["face"]
    assert result.peaks["face_peak"] == np.nanargmax(t)
    np.testing.assert_array_equal(result.masks["face"], t > 5)


def test_haxbys_runs_to_a_map_from_the_manual(shared, tmp_path, monkeypatch):
    shutil.copytree(shared / "haxby2001", tmp_path / "haxby2001", copy_function=shutil.copyfile)
    monkeypatch.chdir(tmp_path)
    section = (ROOT / "docs/fmri.md").read_text().partition("## A first map")[2].partition("\n## ")[0]
    blocks = dict(re.findall(r"```(toml|python)\n(.*?)```", section, re.DOTALL))
    exec(blocks["python"], {})
    (tmp_path / "study.toml").write_text(blocks["toml"])
    run("analyze", ".")
    halves = pd.read_csv("results/split_half.csv").iloc[0]
    assert (round(halves["same_stimulus"], 2), round(halves["different_stimuli"], 2)) == (0.42, -0.06)
    image = nibabel.load(re.search(r"`(results/maps/\S+_r.nii.gz)`", section)[1])
    inside = nibabel.load("haxby2001/mask.nii.gz").get_fdata() > 0
    assert np.isfinite(image.get_fdata()[inside]).all()
    assert np.isnan(image.get_fdata()[~inside]).all()
