"""What the reading of one brain source is given."""

from dataclasses import dataclass
from pathlib import Path

from analysis.io.stimuli import Stimuli
from analysis.recordings.settings import Recordings


@dataclass
class RecordingInputs:
    """One `[brain.*]` section, with the little that reading it needs to know of its study.

    Parameters
    ----------
    name : str
        The section's name, without "brain.".
    settings : Recordings
        Its keys.
    study_file : Path
        The file that holds it. The settings' paths are relative to that.
    stimuli : Stimuli
        The study's stimuli, with which events and the names of patterns are matched.
    cache : Path, optional
        A folder in which to remember the checks of files that have not changed.
    """

    name: str
    settings: Recordings
    study_file: Path
    stimuli: Stimuli
    cache: Path | None = None

    @property
    def where(self) -> str:
        """The section's location, for messages."""
        return f"{self.study_file}: brain.{self.name}"

    def resolve(self, path: Path | str) -> Path:
        """Return where a path of the settings leads."""
        return self.study_file.parent / Path(path).expanduser()
