"""`exclude` drops the runs that it names, and no others."""

import pytest

from analysis.errors import UserError
from analysis.recordings.checks import make_plan
from analysis.recordings.runs import Faults
from tests.fmri.conftest import inputs_of
from tests.fmri.test_reading import SURFACE

BOTH = ["run-01", "run-02"]


def runs_left(study, pattern, steps='hyperalignment = "movie"\nlocalizer = "localizer"'):
    """Return the third subject's runs of each task."""
    (study / "study.toml").write_text(f'{SURFACE}{steps}\nexclude = "{pattern}"')
    plan = make_plan(inputs_of(study), Faults("here"))
    return [[scan.run.label for scan in scans["03"]] for scans in plan.tasks.values()]


@pytest.mark.parametrize("pattern", ["*run-02", "*sub-03_run-02", "*_run-02*"])
def test_a_run_without_a_task_is_one_of_the_stimuli_only(small, pattern):
    assert runs_left(small, pattern) == [["run-01"], BOTH, BOTH]


def test_a_task_before_the_run_keeps_to_that_task(small):
    assert runs_left(small, "movie/*run-02") == [BOTH, ["run-01"], BOTH]
    assert runs_left(small, "localizer/sub-03_run-01") == [BOTH, BOTH, ["run-02"]]
    assert runs_left(small, "*/*run-02") == [BOTH, ["run-01"], ["run-01"]]
    assert runs_left(small, "movie/*run-02", steps="") == [BOTH]


def test_a_run_is_excluded_with_or_without_its_leading_zero(small):
    for path in list(small.rglob("sub-03_task-faces*")):
        path.rename(path.with_name(path.name.replace("run-0", "run-")))
    assert runs_left(small, "*run-02")[0] == ["run-1"]


@pytest.mark.parametrize("pattern", ["*run-07", "localizer/*run-07"])
def test_a_pattern_that_fits_only_another_task_is_refused(small, pattern):
    for path in list(small.rglob("*task-movie_run-02*")):
        path.rename(path.with_name(path.name.replace("run-02", "run-07")))
    with pytest.raises(UserError, match="is no subject or run"):
        runs_left(small, pattern)
