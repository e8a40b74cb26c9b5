import shutil

import pytest

from analysis.compute.runner import Runner
from analysis.datasets.synthetic.scans import write_scan_study
from analysis.recordings.from_scans import open_scans
from analysis.recordings.inputs import RecordingInputs
from analysis.study.file import load_study


def inputs_of(folder):
    """Return the first brain source of a study."""
    study = load_study(folder)
    name, brain = next(iter(study.brain.items()))
    return RecordingInputs(name, brain, study.path, study.stimulus_set)


def opened(folder, toml=None):
    """Check the first brain source of a study, after writing its file if that is given."""
    if toml:
        (folder / "study.toml").write_text(toml)
    return open_scans(inputs_of(folder))


def loaded(folder, toml=None):
    """Return a source, what it loads, and its patterns as subjects × stimuli × masked vertices with NaN if missing."""
    responses = opened(folder, toml)
    result = responses.load(Runner("cpu", cache=folder / "cache"))
    patterns = result.patterns
    values = patterns.residual + patterns.baseline[..., None]
    values[~patterns.usable] = float("nan")
    return responses, result, values[:, :-1].swapaxes(1, 2)


@pytest.fixture(scope="session")
def small_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans") / "study"
    write_scan_study(folder, n_subjects=3, n_vertices=40, n_stimuli=12, n_runs=2)
    return folder


@pytest.fixture
def small(small_original, tmp_path):
    """A simulated study of three subjects, which a test may damage."""
    return shutil.copytree(small_original, tmp_path / "study")
