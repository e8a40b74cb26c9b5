"""The keys of a `[brain.*]` section whose source is EEG or MEG."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from analysis.io.settings import Section
from analysis.recordings.settings import Names, Recordings

MAX_SECONDS = 30  # a larger number is in milliseconds
MAX_FOLDS = 100
# The keys of other brain sources that have a meaning here too.
FOR_TIME_RDMS = {"time_rdms", "times", "epoch_start", "sampling_rate", "fusion", "stimuli", "encoding", "variable"}
FOR_TIME_RDMS |= {"subjects", "exclude", "ignore", "sets", "permutations", "memory", "workers"}
FOR_EPOCHS = FOR_TIME_RDMS - {"time_rdms"} | {"epochs", "channels", "window", "step", "run_column", "folds"}
FOR_EPOCHS |= {"column", "distance", "noise", "order_correction"}


class TimeKeys(Section):
    """The keys that only a source with time as its space has. All times are in seconds."""

    epochs: Path | None = None
    time_rdms: Path | None = None  # finished RDMs, one for each subject and time
    epoch_start: float | None = None  # the first sample's time, for an array that has no `times`
    sampling_rate: PositiveFloat | None = None  # in Hz, likewise
    times: tuple[float, float] | None = None  # the span to analyse
    window: PositiveFloat | None = None  # the samples within it form one pattern
    step: PositiveFloat | None = None  # between the times that are analysed
    channels: Names = []  # types or names
    run_column: str | None = None  # of the metadata
    folds: int | None = Field(None, ge=2, le=MAX_FOLDS)  # for crossnobis, where there are no runs
    fusion: Annotated[
        list[str] | Literal[True, False], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
    ] = True  # the brain regions that are models

    @property
    def is_temporal(self) -> bool:
        """Whether the section gives time courses."""
        return bool(self.epochs or self.time_rdms)

    @model_validator(mode="after")
    def _keys_fit_the_input(self) -> Self:
        if not self.is_temporal:
            idle = sorted(self.model_fields_set & set(TimeKeys.model_fields))
            if idle:
                raise ValueError(f"`{idle[0]}` is for EEG and MEG. Give `epochs`, or remove it")
            return self
        given = "epochs" if self.epochs else "time_rdms"
        idle = sorted(self.model_fields_set - (FOR_EPOCHS if self.epochs else FOR_TIME_RDMS))
        if idle:
            raise ValueError(f"`{idle[0]}` does not go with `{given}`. Remove it")
        if (self.epoch_start is None) != (self.sampling_rate is None):
            raise ValueError("give both `epoch_start` and `sampling_rate`, or neither")
        return self

    @model_validator(mode="after")
    def _times_are_in_seconds(self) -> Self:
        for value in (self.epoch_start, self.window, self.step, *(self.times or ())):
            if value is not None and abs(value) > MAX_SECONDS:
                raise ValueError(f"times are in seconds. For {value:g} ms, write {value / 1000:g}")
        if self.times and self.times[0] >= self.times[1]:
            raise ValueError("`times` is the first and the last time to analyse, as in [-0.1, 0.6]")
        return self


class TimedRecordings(Recordings, TimeKeys):
    """Recordings of any kind: scans, patterns, or EEG and MEG."""

    variable: str | None = None  # the array to read, in a file that has several
