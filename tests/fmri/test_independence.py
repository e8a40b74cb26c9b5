"""The runs that align the subjects or choose regions are never the ones that are tested."""

import gzip
import shutil

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import detrend, lfilter
from scipy.stats import zscore

from analysis.errors import UserError
from tests.fmri.conftest import loaded, opened
from tests.fmri.test_reading import FMRIPREP, SURFACE, write_gifti

PLAIN = '[brain.b]\nruns = "main/{subject}_{run}.nii"\nevents = "events.tsv"\ntr = 1\n'
OTHER = {
    "hyperalignment": '[brain.b.hyperalignment]\nradius = 4\nruns = "other/{subject}_{run}.nii*"\n',
    "localizer": '[brain.b.localizer]\nevents = "blocks.tsv"\ntr = 1\nruns = "other/{subject}_{run}.nii*"\n',
}


def write_nifti(path, values):
    nibabel.Nifti1Image(np.asarray(values, np.float32), np.diag([3, 3, 3, 1])).to_filename(path)


@pytest.fixture
def noise(tmp_path):
    """Two subjects with two stimulus runs and two other runs each, all of white noise and of one size."""
    rng = np.random.default_rng(0)
    for folder in ("main", "other"):
        (tmp_path / folder).mkdir()
        for name in ("a_1", "a_2", "b_1", "b_2"):
            write_nifti(tmp_path / folder / f"{name}.nii", rng.normal(1000, 10, (4, 4, 3, 60)))
    header = "onset\tduration\ttrial_type\n"
    (tmp_path / "events.tsv").write_text(header + "".join(f"{8 * n}\t4\ts{n}\n" for n in range(5)))
    (tmp_path / "blocks.tsv").write_text(header + "2\t10\tface\n25\t10\tobject\n")
    return tmp_path


def run_names(result):
    return result.scans.run_names


@pytest.mark.parametrize("key", OTHER)
def test_naming_the_stimulus_task_is_refused(small, key):
    with pytest.raises(UserError, match=f"holds the stimulus run sub-01_run-01: `{key}` needs independent runs"):
        opened(small, f'{SURFACE}{key} = "faces"')


def test_another_pattern_for_the_stimulus_runs_is_refused(small):
    runs = f"bids/../{FMRIPREP}/sub-{{subject}}/func/*faces_run-{{run}}_hemi-{{hemi}}_*.gii"
    with pytest.raises(UserError, match="needs independent runs"):
        opened(small, f'{SURFACE}hyperalignment.runs = "{runs}"')


@pytest.mark.parametrize("key", OTHER)
@pytest.mark.parametrize("way", ["symlink_to", "hardlink_to", "copy"])
def test_one_link_or_copy_among_independent_runs_is_refused(noise, key, way):
    original, twin = noise / "main/b_1.nii", noise / "other/b_2.nii"
    twin.unlink()
    if way == "copy":
        shutil.copy(original, twin)
    else:
        getattr(twin, way)(original)
    with pytest.raises(UserError, match=r"1 fault.*\n- sub-b: .*other.b_2.nii holds the stimulus run sub-b_run-1"):
        opened(noise, PLAIN + OTHER[key])


@pytest.mark.parametrize("key", OTHER)
@pytest.mark.parametrize("way", ["compressed", "trimmed and z-scored", "another subject's"])
def test_a_stimulus_run_in_another_form_is_refused(noise, key, way):
    original, twin = noise / "main/b_1.nii", noise / "other/b_2.nii"
    if way == "compressed":
        twin.unlink()
        twin.with_suffix(".nii.gz").write_bytes(gzip.compress(original.read_bytes()))
    elif way == "another subject's":
        shutil.copy(original, noise / "other/a_2.nii")
    else:
        values = nibabel.load(original).get_fdata()
        write_nifti(twin, zscore(detrend(np.roll(values, -4, -1)), -1))
    with pytest.raises(UserError, match=r"1 fault.*\n.* holds the stimulus run sub-b_run-1"):
        loaded(noise, PLAIN + OTHER[key])


def test_independent_runs_of_the_same_size_pass(noise):
    result = loaded(noise, PLAIN + OTHER["hyperalignment"] + OTHER["localizer"])[1]
    assert list(map(len, run_names(result).values())) == [4, 4, 4]


def test_one_task_may_be_split_between_alignment_and_testing(noise):
    split = 'exclude = ["*run-1", "movie/*run-2"]\n' + OTHER["hyperalignment"].replace("other/", "main/")
    names = run_names(loaded(noise, PLAIN + split)[1])
    assert names == {"stimuli": ["sub-a_run-2", "sub-b_run-2"], "movie": ["sub-a_run-1", "sub-b_run-1"]}


def likeness_of(first, second):
    from analysis.recordings.independence import likeness, noise_signs

    return likeness(*(np.array([noise_signs(run) for run in runs]) for runs in (first, second)))


def test_hard_nulls_are_never_taken_for_copies():
    """Runs of few places share their anatomy, a bright start, a strong response and even their breathing."""
    rng, times = np.random.default_rng(0), np.arange(40)[:, None]
    anatomy = rng.uniform(500, 1500, 30) * (1 + rng.uniform(0.1, 0.5, 30) * 0.3**times)
    shared = anatomy + 30 * np.sin(times / 4) * rng.normal(size=30) + 10 * np.sin(times * 1.7)
    runs = shared + lfilter([10], [1, -0.5], rng.normal(size=(200, 40, 30)), axis=1)
    assert likeness_of(runs[:100], runs[100:]).max() < 0.4


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.integers(0, 12), st.booleans())
def test_a_copy_is_found_after_trimming_scaling_and_rounding(seed, trimmed, reverse):
    rng = np.random.default_rng(seed)
    run = rng.normal(1000, 10, (80, 50))
    run[:, :10], run[:, 10] = 0, np.nan
    copy = (run[trimmed:] * rng.uniform(0.5, 50, 50) + np.linspace(0, 99, 80 - trimmed)[:, None]).round()
    pair = ([copy], [run]) if reverse else ([run], [copy])
    assert likeness_of(*pair) > 0.7


def test_real_runs_differ_and_their_smoothed_copies_do_not(shared):
    from scipy.ndimage import gaussian_filter

    images = [nibabel.load(path).get_fdata() for path in sorted(shared.glob("haxby2001/*/BOLD/*/bold_1slice.nii.gz"))]
    runs = [image.reshape(-1, image.shape[-1]).T for image in images]
    smoothed = [gaussian_filter(image, (0.6, 0.6, 0, 0)).reshape(-1, image.shape[-1]).T for image in images]
    alike = likeness_of(runs, smoothed)
    assert alike.shape == (12, 12)
    assert alike.diagonal().min() > 0.5
    assert alike[~np.eye(12, dtype=bool)].max() < 0.15


def test_first_volumes_equal_those_of_the_whole_file(shared, tmp_path):
    from analysis.io.brain_files import open_brain_file
    from analysis.recordings.headers import read_first_volumes

    series = np.random.default_rng(0).normal(size=(9, 24)).astype(np.float32)
    write_gifti(tmp_path / "run.func.gii", series)
    nibabel.GiftiImage(darrays=[nibabel.gifti.GiftiDataArray(series.T)]).to_filename(tmp_path / "one.func.gii")
    write_nifti(tmp_path / "run.nii.gz", series.T.reshape(2, 3, 4, 9))
    np.save(tmp_path / "run.npy", series)
    for path in [*tmp_path.iterdir(), *shared.glob("fmri-formats/cifti/*.dtseries.nii")]:
        for count in (1, 20):
            np.testing.assert_array_equal(read_first_volumes(path, count), open_brain_file(path).values[:count])
