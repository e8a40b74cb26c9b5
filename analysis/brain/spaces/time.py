"""Time as a space. Each channel at each sample is a vertex, and a time's searchlight holds all channels."""

from dataclasses import dataclass

import numpy as np

from analysis.errors import UserError

ROUNDING = 1e-3  # of a sample


@dataclass
class TimeAxis:
    """The samples of an epoch, and those that are analysed together. Vertices count one channel after the other."""

    samples: np.ndarray  # their times, in seconds
    starts: np.ndarray  # the first sample of each window
    width: int  # in samples

    @property
    def times(self) -> np.ndarray:
        """The middle of each window, in seconds."""
        return ((self.samples[self.starts] + self.samples[self.starts + self.width - 1]) / 2).round(9)

    def neighborhoods(self, n_channels: int) -> list[np.ndarray]:
        """Return the vertices of each window, over `n_channels`."""
        first_window = (np.arange(n_channels)[:, None] * len(self.samples) + np.arange(self.width)).ravel()
        return [first_window + start for start in self.starts]


def sample_interval(samples: np.ndarray) -> float:
    """Return the usual time between some (n_samples,) times, or 1 where there is only one."""
    return float(np.median(np.diff(samples))) if len(samples) > 1 else 1.0


def samples_within(samples: np.ndarray, span: tuple[float, float] | None, where: str) -> slice:
    """Find the samples from one time to another, both included.

    Parameters
    ----------
    samples : (n_samples,) array
        Rising times, in seconds.
    span : (float, float) or None
        None keeps them all.
    where : str
        Begins a message.
    """
    if span is None:
        return slice(None)
    slack = ROUNDING * sample_interval(samples)
    first, stop = np.searchsorted(samples, [span[0] - slack, span[1] + slack])
    if first == stop:
        raise UserError(
            f"{where}: it runs from {samples[0]:g} to {samples[-1]:g} s, and `times` leaves none of it. Change `times`."
        )
    return slice(first, stop)


def time_axis(
    samples: np.ndarray, *, window: float | None = None, step: float | None = None, where: str = "The epochs"
) -> TimeAxis:
    """Lay windows over the samples. Only whole windows count, so that all are equally noisy.

    Parameters
    ----------
    samples : (n_samples,) array
        Rising times, in seconds.
    window, step : float, optional
        In seconds, and rounded to whole samples. Each is one sample by default.
    where : str
        Begins a message.

    Returns
    -------
    TimeAxis
    """
    interval = sample_interval(samples)
    width = max(1, round((window or 0) / interval))
    stride = max(1, round((step or 0) / interval))
    if width > len(samples):
        raise UserError(f"{where}: `window` is longer than the {len(samples)} samples that are analysed. Shorten it.")
    return TimeAxis(samples, np.arange(0, len(samples) - width + 1, stride), width)
