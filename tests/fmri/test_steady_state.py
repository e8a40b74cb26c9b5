"""Cleaning follows fMRIPrep's manual on non-steady-state volumes and cosine regressors."""

import shutil

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.stats import zscore

from analysis.errors import UserError
from analysis.recordings.cleaning import clean, nuisance_basis
from analysis.recordings.confounds import MOTION, read_confounds
from tests.fmri.conftest import loaded, opened

N_VOLUMES, N_BRIGHT = 120, 3
STUDY = '[brain.b]\nfmriprep = "."\ntr = 2\ndelay = 0\n'
COSINES = ["cosine00", "cosine01", "cosine02", "cosine03"]
UNSTEADY = ["non_steady_state_outlier00", "non_steady_state_outlier01", "non_steady_state_outlier02"]
ADDED = {
    "sub-01_task-mixedgamblestask_run-01_bold_confounds.tsv": (UNSTEADY[:1], []),
    "test_desc-confounds_regressors.tsv": (UNSTEADY[:1], COSINES),
    "pybids_20.2.1_desc-confounds_timeseries.tsv": ([], COSINES),
    "test-v21_desc-confounds_timeseries.tsv": (UNSTEADY, COSINES[:1]),
}


def write_run(folder, events):
    """One fMRIPrep run with a bright start, slow drifts and a global signal. Returns its series and its table."""
    rng, steady = np.random.default_rng(0), np.arange(N_VOLUMES - N_BRIGHT) + 0.5
    components = [f"a_comp_cor_{number:02}" for number in range(6)]
    table = pd.DataFrame(rng.normal(size=(N_VOLUMES, 13)), columns=[*MOTION, "framewise_displacement", *components])
    table[COSINES] = np.pad(np.cos(np.pi * np.outer(steady, [1, 2, 3, 4]) / len(steady)), ((N_BRIGHT, 0), (0, 0)))
    table[UNSTEADY] = np.eye(N_VOLUMES, N_BRIGHT)
    series = 1000 + rng.normal(size=(N_VOLUMES, 60)) + table[COSINES].to_numpy() @ rng.normal(0, 3, (4, 60))
    series += rng.normal(0, 2, (N_VOLUMES, 1))
    series[:N_BRIGHT] += np.outer([200, 60, 20], rng.uniform(0.2, 1.8, 60))
    series = series.astype(np.float32)
    table["global_signal"] = series.mean(1, dtype=float)

    stem = folder / "sub-1/func/sub-1_task-a"
    stem.parent.mkdir(parents=True)
    image = nibabel.Nifti1Image(series.T.reshape(5, 4, 3, -1, order="F"), np.eye(4))
    image.to_filename(f"{stem}_space-MNI_desc-preproc_bold.nii")
    table.to_csv(f"{stem}_desc-confounds_timeseries.tsv", sep="\t", index=False)
    events = pd.DataFrame(events, columns=["onset", "duration", "trial_type"])
    events.to_csv(f"{stem}_events.tsv", sep="\t", index=False)
    return series.astype(float), table


def residuals(series, table, first):
    """Regress the table and its motion's derivatives out of the volumes from `first` on, and z-score."""
    design = np.column_stack([table, table[MOTION].diff().fillna(0), np.vander(np.linspace(-1, 1, len(table)), 3)])
    left = np.zeros_like(series)
    left[first:] = series[first:] - design[first:] @ np.linalg.lstsq(design[first:], series[first:])[0]
    return zscore(left)


def test_bright_first_volumes_and_slow_drifts_leave_no_trace(tmp_path):
    series, table = write_run(tmp_path, [(20, 4, "a"), (60, 4, "b"), (100, 4, "c")])
    _, result, patterns = loaded(tmp_path, STUDY)
    expected = residuals(series, table.drop(columns=UNSTEADY), N_BRIGHT)
    np.testing.assert_allclose(patterns[0], [expected[start : start + 2].mean(0) for start in (10, 30, 50)], atol=1e-4)
    assert "non_steady_state_outlier02, cosine00" in ", ".join(result.scans.confounds)


def test_exact_confounds_gives_the_papers_cleaning(tmp_path):
    series, table = write_run(tmp_path, [(0, 4, "a"), (60, 4, "b"), (100, 4, "c")])
    patterns = loaded(tmp_path, STUDY + "exact_confounds = true")[2]
    expected = residuals(series, table.drop(columns=UNSTEADY + COSINES), 0)
    np.testing.assert_allclose(patterns[0], [expected[start : start + 2].mean(0) for start in (0, 30, 50)], atol=1e-4)


def test_patterns_average_only_steady_volumes(tmp_path):
    series, table = write_run(tmp_path, [(0, 4, "b"), (4, 6, "a"), (60, 4, "b"), (100, 4, "c")])
    _, result, patterns = loaded(tmp_path, STUDY)
    expected = residuals(series, table.drop(columns=UNSTEADY), N_BRIGHT)
    np.testing.assert_allclose(patterns[0], [expected[start : start + 2].mean(0) for start in (3, 30, 50)], atol=1e-4)
    assert "only non-steady-state volumes were left out" in " ".join(result.scans.notes)


def test_a_stimulus_seen_only_in_unsteady_volumes_is_named(tmp_path):
    write_run(tmp_path, [(0, 4, "early"), (20, 4, "a"), (60, 4, "b"), (100, 4, "c")])
    with pytest.raises(UserError, match="'early' has no response but in the first 3 volumes"):
        opened(tmp_path, STUDY)
    assert opened(tmp_path, STUDY + 'ignore = "early"').stimuli == ["a", "b", "c"]


def test_a_pattern_that_no_run_has_is_noted(tmp_path):
    write_run(tmp_path, [(20, 4, "a"), (60, 4, "b"), (100, 4, "c")])
    notes = loaded(tmp_path, STUDY + 'confounds = ["Cosine*", "tran_*"]')[1].scans.notes
    assert [note for note in notes if "confound like" in note] == ["No run has a confound like 'tran_*'."]


@pytest.mark.parametrize("name", ADDED)
def test_every_era_gets_its_unsteady_volumes_and_with_compcor_its_cosines(shared, name):
    path, (unsteady, cosines) = shared / "fmri-formats/confounds" / name, ADDED[name]
    assert list(read_confounds(path, ["motion"], set())[0]) == MOTION + unsteady
    assert list(read_confounds(path, ["t_comp_cor_00"], set())[0]) == ["t_comp_cor_00", *unsteady, *cosines]
    assert list(read_confounds(path, None, set())[0])[-len(unsteady + cosines) :] == unsteady + cosines


@pytest.mark.parametrize(
    "names", [("Cosine00", "NonSteadyStateOutlier00"), ("cosine_00", "non_steady_state_outlier_00")]
)
def test_the_spellings_of_2018_and_of_the_manual(tmp_path, names):
    (tmp_path / "run.tsv").write_text("\t".join(["aCompCor00", *names]) + "\n0\t0\t1\n1\t2\t0\n")
    assert read_confounds(tmp_path / "run.tsv", ["acompcor"], set())[0].to_numpy().tolist() == [[0, 1, 0], [1, 0, 2]]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["test_desc-confounds_regressors", "test-v21_desc-confounds_timeseries"])
def test_cleaning_equals_nilearns_strategy_with_its_sample_mask(shared, tmp_path, name):
    from nilearn import signal
    from nilearn.interfaces.fmriprep import load_confounds

    table = tmp_path / "sub-1_task-a_desc-confounds_timeseries.tsv"
    for suffix in (".tsv", ".json"):
        shutil.copy(shared / "fmri-formats/confounds" / f"{name}{suffix}", table.with_suffix(suffix))
    scan = tmp_path / "sub-1_task-a_space-MNI_desc-preproc_bold.nii.gz"
    scan.touch()
    strategy = ["motion", "global_signal", "compcor", "high_pass"]
    theirs, steady = load_confounds(str(scan), strategy, motion="basic", n_compcor=6)
    series = np.random.default_rng(0).normal(size=(30, 20))
    series[0] += 50
    centred = series - series[steady].mean(0)
    expected = signal.clean(centred, detrend=False, standardize=None, confounds=theirs, sample_mask=steady)

    ours = read_confounds(table, ["motion", "global_signal", "acompcor"], set())[0]
    found = clean(series, nuisance_basis(ours.to_numpy(), 0))[0]
    np.testing.assert_allclose(zscore(found[steady]), zscore(expected), atol=1e-4)
