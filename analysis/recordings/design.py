"""The regressors of a run's GLM: each event's time course through a haemodynamic response."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.recordings.plan import Scan

# Both are nilearn's defaults.
OVERSAMPLING = 50  # steps of the fine grid in one TR
EARLIEST_ONSET = -24  # seconds from the first volume


@dataclass
class Design:
    """One run's regressors."""

    stimuli: list[str]  # sorted
    regressors: np.ndarray  # volumes × stimuli
    nuisance: np.ndarray  # volumes × any number: drifts, confounds and the events that are no stimuli


def design_of(scan: Scan, basis: np.ndarray, hrf: str) -> Design:
    """Model a run with one regressor for each stimulus, and one for each kind of other event.

    Parameters
    ----------
    scan : Scan
    basis : ndarray of shape (n_volumes, n_regressors)
        Its drifts and confounds.
    hrf : str
        "glover" or "spm".

    Returns
    -------
    Design
    """
    stimuli, regressors = event_regressors(scan.events, scan.times, hrf)
    if not len(scan.other_events):
        return Design(stimuli, regressors, basis)
    _, others = event_regressors(scan.other_events, scan.times, hrf)
    return Design(stimuli, regressors, np.hstack([basis, others]))


def event_regressors(events: pd.DataFrame, times: np.ndarray, hrf: str) -> tuple[list[str], np.ndarray]:
    """Return the columns of nilearn's design matrix for some events.

    nilearn convolves each column on a fine grid, which takes longer than the fit. An event is a step up and a step
    down, so its time course is read off the running sum of nilearn's response, on the same grid.

    Parameters
    ----------
    events : DataFrame
        `name`, `onset` and `duration`.
    times : ndarray of shape (n_volumes,)
        When each volume was taken, in even steps.
    hrf : str
        "glover" or "spm".

    Returns
    -------
    names : list of str
        Sorted.
    regressors : ndarray of shape (n_volumes, n_names)
    """
    from nilearn.glm.first_level import glover_hrf, spm_hrf

    tr = np.diff(times).min()
    response = {"glover": glover_hrf, "spm": spm_hrf}[hrf](tr, OVERSAMPLING)
    after_step = np.append(0, np.cumsum(response))  # at -1, 0, 1 … points of the grid after a step up

    grid = _fine_grid(times)
    onsets = events["onset"].to_numpy(float)
    ups = np.searchsorted(grid, onsets)
    downs = np.searchsorted(grid, onsets + events["duration"].to_numpy(float))
    downs = np.maximum(downs, ups + 1)  # an event of no duration lasts for one point
    volumes = np.interp(times, grid, np.arange(len(grid)))[:, None]  # where each lies on the grid
    points = np.arange(-1, len(response))
    courses = np.interp(volumes - ups, points, after_step) - np.interp(volumes - downs, points, after_step)

    names, column_of_event = np.unique(events["name"].to_numpy(str), return_inverse=True)
    return names.tolist(), courses @ np.eye(len(names))[column_of_event]


def _fine_grid(times: np.ndarray) -> np.ndarray:
    begin = times[0] + EARLIEST_ONSET
    end = times[-1] * (1 + 1 / (len(times) - 1))
    volumes_per_second = (len(times) - 1) / (times[-1] - times[0])
    return np.linspace(begin, end, round(volumes_per_second * (end - begin) * OVERSAMPLING + 1))
