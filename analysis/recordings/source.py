"""For the caller that has yet to use `from_scans`."""

from typing import Any

from analysis.recordings import from_scans
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.responses import Responses


def open_scans(study: Any, name: str, brain: Any) -> Responses:
    """Call `from_scans.open_scans`."""
    return from_scans.open_scans(RecordingInputs(name, brain, study.path, study.stimulus_set))
