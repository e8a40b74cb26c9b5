"""One subject's epochs, whatever file they came from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from analysis.brain.spaces.time import ROUNDING, sample_interval
from analysis.errors import UserError, suggestion

# MNE's types of channel that record the brain. Eye, heart, trigger and reference channels are left out.
BRAIN_TYPES = {"eeg", "mag", "grad", "csd", "seeg", "ecog", "dbs", "hbo", "hbr"}
MEG_TYPES = {"mag", "grad"}
NOT_BRAIN = re.compile("EOG|ECG|EKG|EMG", re.IGNORECASE)  # many files call every electrode EEG


@dataclass
class Trials:
    """Epochs, or their averages."""

    where: str  # they came from, for messages
    values: np.ndarray  # trials × samples × channels
    times: np.ndarray  # samples, in seconds
    names: list[str]  # of each trial's stimulus or event
    runs: list[str] | None  # of each trial
    channels: list[str]
    types: list[str]  # of each channel
    in_order: bool  # whether the trials stand as they were recorded

    def of_channels(self, kept: np.ndarray) -> "Trials":
        """Return the trials at the channels with these indices."""
        if np.array_equal(kept, np.arange(len(self.channels))):
            return self
        channels, types = [self.channels[index] for index in kept], [self.types[index] for index in kept]
        return replace(self, values=self.values[:, :, kept], channels=channels, types=types)


def chosen_channels(trials: Trials, wanted: Sequence[str], bad: Sequence[str] = ()) -> Trials:
    """Keep the channels that are analysed.

    Parameters
    ----------
    trials : Trials
    wanted : sequence of str
        Types, with "meg" for both of its kinds, or names. With none, all channels that record the brain are kept.
    bad : sequence of str
        The names of those that the file marks as bad.
    """
    known = dict.fromkeys([*trials.types, *trials.channels])
    if MEG_TYPES & set(trials.types):
        known["meg"] = None
    for name in wanted:
        if name not in known:
            raise UserError(f"{trials.where}: it has no channel or type of channel '{name}'. {suggestion(name, known)}")
    chosen = set(wanted or BRAIN_TYPES)
    if "meg" in chosen:
        chosen |= MEG_TYPES
    is_kept = [
        name not in bad and (name in chosen or (kind in chosen and not (kind == "eeg" and NOT_BRAIN.search(name))))
        for name, kind in zip(trials.channels, trials.types, strict=True)
    ]
    if not any(is_kept):
        raise UserError(
            f"{trials.where}: no good EEG or MEG channel is left. Check the bad ones, or name some in `channels`."
        )
    return trials.of_channels(np.flatnonzero(is_kept))


def require_same_times(times: np.ndarray, where: str, expected: np.ndarray, expected_where: str) -> None:
    """Refuse a file whose (n_samples,) `times` are not the `expected` ones. The two `where` name the files."""
    if len(times) != len(expected) or np.abs(times - expected).max() > 10 * ROUNDING * sample_interval(expected):
        raise UserError(
            f"{where}: it has {_span(times)}, and {expected_where} has {_span(expected)}. "
            "Resample them alike, or set `times` to a span that all have."
        )


def _span(times: np.ndarray) -> str:
    return f"{len(times)} samples from {times[0]:g} to {times[-1]:g} s"


def joined(parts: Sequence[Trials]) -> Trials:
    """Join one subject's files, at the channels that are good in all. Without runs of its own, each file is one."""
    first = parts[0]
    if len(parts) == 1:
        return first
    shared = [name for name in first.channels if all(name in part.channels for part in parts)]
    if not shared:
        raise UserError(f"{first.where}: this subject's files have no good channel in common. Check their names.")
    cut, runs = [], []
    for number, part in enumerate(parts):
        require_same_times(part.times, part.where, first.times, first.where)
        cut.append(part.of_channels(np.array([part.channels.index(name) for name in shared])))
        runs += [f"{number} {run}" for run in part.runs or [""] * len(part.names)]
    return replace(
        cut[0],
        values=np.concatenate([part.values for part in cut]),
        names=[name for part in parts for name in part.names],
        runs=runs,
    )
