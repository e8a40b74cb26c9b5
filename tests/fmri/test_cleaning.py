import json
import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import UserError
from analysis.recordings.cleaning import clean, nuisance_basis
from analysis.recordings.confounds import MOTION, PAPER_CONFOUNDS, read_confounds
from analysis.recordings.events import read_events, window
from analysis.recordings.headers import read_header
from analysis.recordings.settings import Scans

ERAS = {
    "sub-01_task-mixedgamblestask_run-01_bold_confounds.tsv": (20, "no sidecar"),
    "test_desc-confounds_regressors.tsv": (20, ""),
    "pybids_20.2.1_desc-confounds_timeseries.tsv": (20, "no sidecar"),
    "test-v21_desc-confounds_timeseries.tsv": (19, "fewer than 6"),
}


def chosen(path, wanted=PAPER_CONFOUNDS):
    notes = set()
    return read_confounds(path, wanted, notes, exact=True)[0], " ".join(notes)


@pytest.mark.parametrize("order", [0, 1, 2])
def test_cleaning_agrees_with_nilearn(shared, order):
    from nilearn import signal

    confounds = chosen(shared / "fmri-formats/confounds/pybids_20.2.1_desc-confounds_timeseries.tsv")[0].to_numpy()
    rng, count = np.random.default_rng(0), len(confounds)
    series = 9000 + 20 * rng.normal(size=(count, 50)).cumsum(0) + confounds @ rng.normal(size=(20, 50))
    drifts = np.linspace(0, 1, count)[:, None] ** np.arange(1, order + 1)
    expected = signal.clean(
        series - series.mean(0), detrend=False, standardize="zscore_sample", confounds=np.hstack([confounds, drifts])
    )
    found = clean(series, nuisance_basis(confounds, order))[0]
    np.testing.assert_allclose(found, expected * np.sqrt(count / (count - 1)), atol=1e-5)


@given(st.integers(0, 10**6), st.integers(0, 3), st.floats(-6, 6))
def test_residuals_are_z_scores_free_of_the_confounds_at_any_scale(seed, order, exponent):
    rng = np.random.default_rng(seed)
    moving = rng.normal(size=(30, 3))
    confounds = np.column_stack([moving * 10**exponent, moving[:, 0], np.full(30, 0.1)])  # a copy and a constant
    series = rng.normal(size=(30, 6)) + 1e4
    series[:, 0], series[3, 1], series[4, 2], series[:, 3] = 0.1, np.nan, np.inf, 5 + moving[:, 1]
    basis = nuisance_basis(confounds, order)
    cleaned = clean(series, basis)[0]
    assert basis.shape == (30, order + 4)
    assert np.isnan(cleaned[:, :4]).all()
    np.testing.assert_allclose(cleaned[:, 4:].std(0), 1, atol=1e-5)
    np.testing.assert_allclose(moving.T @ cleaned[:, 4:], 0, atol=1e-4)


@pytest.mark.parametrize("name", ERAS)
def test_confound_tables_of_every_era(shared, name):
    path = shared / "fmri-formats/confounds" / name
    table, notes = chosen(path)
    raw = pd.read_csv(path, sep="\t")
    assert table.shape == (len(raw), ERAS[name][0])
    assert ERAS[name][1] in notes if ERAS[name][1] else not notes
    motion = raw[MOTION if "trans_x" in raw else ["X", "Y", "Z", "RotX", "RotY", "RotZ"]]
    np.testing.assert_allclose(table[MOTION], motion)
    derivatives = table.filter(like="derivative1")
    expected = raw[derivatives.columns] if "trans_x_derivative1" in raw else motion.diff()
    np.testing.assert_allclose(derivatives, expected.fillna(0), atol=1e-9)


def test_components_are_chosen_by_their_mask(shared, tmp_path):
    path = shutil.copy(shared / "fmri-formats/confounds/test_desc-confounds_regressors.tsv", tmp_path / "run.tsv")
    masks = {f"a_comp_cor_{number:02}": {"Mask": "CSF" if number < 97 else "combined"} for number in range(120)}
    path.with_suffix(".json").write_text(json.dumps(masks))
    assert list(chosen(path, ["aCompCor"])[0]) == [f"a_comp_cor_{number}" for number in range(97, 103)]
    assert list(chosen(path, ["cosine*", "csf"])[0]) == ["cosine00", "cosine01", "cosine02", "cosine03", "csf"]
    with pytest.raises(UserError, match=r"run.tsv: it has no column 'global_sgnal'. Did you mean 'global_signal'"):
        chosen(path, ["global_sgnal"])


def test_events_without_a_trial_type(shared):
    path = shared / "fmri-formats/events/sub-01_ses-mri_task-facerecognition_run-01_events.tsv"
    events = read_events(path, Scans(), ())
    assert events.iloc[0].tolist() == ["f013", 0, 0.908]
    assert set(read_events(path, Scans(), ["FAMOUS"])["name"]) == {"FAMOUS", "UNFAMILIAR", "SCRAMBLED"}
    with pytest.raises(UserError, match="no column 'trial_type'"):
        read_events(path, Scans(fmriprep=".", column="trial_type"), ())


def test_probes_are_left_out_however_they_are_marked(tmp_path):
    rows = ["0\t4\tclip\ta.mp4", "4\t4\tprobe\ta.mp4", "8\t4\tclip\tcatch_b.mp4", "9\tn/a\tbutton_press_1\tn/a"]
    rows += ["12\t4\ttarget\tb.mp4", "16\t4\tclip\tclips/007.MP4", "20\t4\tclip\trest.png"]
    (tmp_path / "events.tsv").write_text("\n".join(["onset\tduration\ttrial_type\tstim_file", *rows]))
    events = read_events(tmp_path / "events.tsv", Scans(fmriprep=".", ignore="target"), {"a", "b", "007", "rest"})
    assert events["name"].tolist() == ["a", "007", "rest"]


def test_windows():
    assert window(15, 4, 1, 0) == window(15.02, 4, 1, 0) == window(14.98, 4, 1, 0) == range(15, 19)
    assert window(5, 4, 2, 0) == range(3, 5)  # at 6 and 8 s
    assert window(5, 4, 2, 1) == range(2, 4)  # at 5 and 7 s: a later reference slice means earlier volumes
    assert window(4.5, 0.9, 2, 0) == range(2, 3)
    assert window(5.2, 0, 2, 0) == range(3, 4)


@given(st.integers(0, 400), st.integers(0, 40), st.sampled_from([0.5, 0.75, 2, 2.5]), st.sampled_from([0, 0.25, 1]))
def test_a_window_holds_the_volumes_acquired_during_it(begin, duration, tr, start):
    begin, duration, times = 2 + begin / 4, duration / 4, start + tr * np.arange(400)
    inside = np.flatnonzero((times >= begin) & (times < begin + duration)).tolist()
    found = list(window(begin, duration, tr, start))
    assert found == inside if inside else abs(times[found] - begin - duration / 2) <= tr / 2


def test_headers(shared, tmp_path):
    folder = shared / "fmri-formats/cifti"
    header = read_header(folder / "Conte69.MyelinAndCorrThickness.32k_fs_LR.dtseries.nii")
    assert (header.n_volumes, header.n_vertices, header.tr) == (2, 60951, 1)
    for other in [*folder.glob("*.ptseries.nii"), *folder.glob("*.dlabel.nii")]:
        with pytest.raises(UserError, match="not a dense time series"):
            read_header(other)
    image = nibabel.Nifti1Image(np.zeros((2, 2, 2, 5), np.int16), np.eye(4))
    image.header.set_zooms((1, 1, 1, 800))
    image.header.set_xyzt_units("mm", "msec")
    image.to_filename(tmp_path / "run.nii")
    assert read_header(tmp_path / "run.nii").tr == 0.8


def test_confounds_with_decimal_commas_and_a_slip_in_the_first_row(tmp_path):
    (path := tmp_path / "confounds.tsv").write_text("a\tb\tfd\n0,5\t-0,25\tn/a\n0,75\t1,5\t0,1\n")
    assert chosen(path, None)[0].to_numpy().tolist() == [[0.5, -0.25, 0], [0.75, 1.5, 0.1]]
    path.write_text("a\tb\n#DIV/0!\t1\n2\t3\n")
    with pytest.raises(UserError, match="`a` has no number for volume 1"):
        chosen(path, None)
