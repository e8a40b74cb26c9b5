"""The order of a source's trials, from its events and its cleaning."""

import math

import numpy as np

from analysis.brain.patterns import Patterns
from analysis.recordings.plan import MAIN, Scan
from analysis.recordings.workspace import Workspace
from analysis.stats.correlation import standardize
from analysis.stats.order import Showings, TrialOrder

MAX_VERTICES = 2000  # a sample of this many measures the noise's correlations well enough


def trial_order(work: Workspace, patterns: Patterns) -> TrialOrder:
    """Return when each subject saw each stimulus, and how alike that makes the `patterns`."""
    scans = work.plan.tasks[MAIN]
    runs = {subject: [_showings(work, scan) for scan in scans[subject] if scan.names] for subject in work.plan.subjects}
    return with_noise_correlation(TrialOrder(runs, patterns.stimuli), patterns)


def _showings(work: Workspace, scan: Scan) -> Showings:
    averaging = np.zeros((len(scan.windows), scan.n_volumes))  # trials × volumes
    for weights, window in zip(averaging, scan.windows, strict=True):
        weights[window.start : window.stop] = 1 / np.sqrt(len(window))
    removed = averaging @ work.basis(scan)  # trials × nuisance regressors
    times = np.array([(window.start + window.stop) / 2 for window in scan.windows])
    return Showings(scan.names, times, -removed @ removed.T)


def with_noise_correlation(order: TrialOrder, patterns: Patterns) -> TrialOrder:
    """Measure what the order adds to the correlations between stimuli, over all of the subjects' vertices.

    Parameters
    ----------
    order : TrialOrder
    patterns : Patterns
        Of the same subjects and stimuli.

    Returns
    -------
    TrialOrder
        The same `order`, whose `noise_correlation` is set to an array of stimuli × stimuli.
    """
    n_stimuli = len(patterns.stimuli)
    upper = np.triu_indices(n_stimuli, 1)
    effects = []
    for design, residual, usable in zip(order.designs, patterns.residual, patterns.usable, strict=True):
        vertices = np.flatnonzero(usable)
        if len(vertices) > 2:
            step = math.ceil(len(vertices) / MAX_VERTICES)
            sample = residual[vertices[::step]]  # vertices × stimuli
            scores = np.nan_to_num(standardize((sample - sample.mean(1, keepdims=True)).T))  # stimuli × vertices
            correlations = (scores @ scores.T / len(sample))[upper].astype(float)  # pairs of stimuli
            effects.append(design.fit(correlations[None])[0])
    added = np.zeros((n_stimuli, n_stimuli))
    added[upper] = np.mean(effects, axis=0) if effects else 0
    order.noise_correlation = added + added.T
    return order
