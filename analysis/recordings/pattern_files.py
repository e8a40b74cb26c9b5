"""For the caller that has yet to use `from_patterns`."""

from typing import Any

from analysis.recordings import from_patterns
from analysis.recordings.inputs import RecordingInputs
from analysis.recordings.responses import Responses


def open_patterns(study: Any, brain: Any) -> Responses:
    """Call `from_patterns.open_patterns`."""
    return from_patterns.open_patterns(RecordingInputs("", brain, study.path, study.stimulus_set))
