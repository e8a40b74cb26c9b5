"""RDMs from arrangements: distances between thumbnails, combined over a person's trials."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.behavior.one_part import require_one
from analysis.rdm import RDMs, pair_count, pair_index

WEIGHT_FLOOR = 0.2  # in arena diameters: closer pairs are no more uncertain than this
TOLERANCE = 1e-8
MOST_ITERATIONS = 1000

# One trial: the condensed places of the pairs that it showed, and their distances in arena diameters.
Distances = tuple[np.ndarray, np.ndarray]


def trial_distances(shown: np.ndarray, positions: np.ndarray, n_stimuli: int, diameter: float = 2.0) -> Distances:
    first, second = np.triu_indices(len(shown), 1)
    return pair_index(shown[first], shown[second], n_stimuli), pdist(positions) / diameter


def combine_trials(trials: Sequence[Distances], n_stimuli: int) -> np.ndarray:
    """Return one person's condensed RDM, by the iterative rescaling of Kriegeskorte & Mur (2012).

    Later trials zoom in on subsets, so each is scaled to the running estimate before the weighted mean.
    """
    rdm = np.full(pair_count(n_stimuli), np.nan)
    # A trial with everything on one spot has no scale, and so says nothing beside the others.
    trials = [trial for trial in trials if trial[1].any()] or trials[:1]
    if len(trials) == 1:
        rdm[trials[0][0]] = trials[0][1]
        return rdm

    seen, pair = np.unique(np.concatenate([pairs for pairs, _ in trials]), return_inverse=True)
    distance = np.concatenate([distances for _, distances in trials])
    trial = np.repeat(np.arange(len(trials)), [len(pairs) for pairs, _ in trials])
    weight = np.maximum(distance, WEIGHT_FLOOR) ** 2
    share = distance * weight / np.bincount(pair, weight)[pair]
    squares = np.bincount(trial, distance**2)

    mean: np.ndarray = np.bincount(pair, distance) / np.bincount(pair)
    estimate = mean / np.linalg.norm(mean)
    for _ in range(MOST_ITERATIONS):
        scale = np.sqrt(np.bincount(trial, estimate[pair] ** 2) / squares)
        previous, mean = estimate, np.bincount(pair, share * scale[trial])
        estimate = mean / np.linalg.norm(mean)
        if np.sum((estimate - previous) ** 2) < TOLERANCE:
            break
    rdm[seen] = estimate * np.sqrt(squares[0] / np.sum(estimate[pair[trial == 0]] ** 2))
    return rdm


def arrangement_rdms(table: pd.DataFrame, diameter: float = 2.0) -> RDMs:
    """Return an RDM for each participant of one set, from `participant, stimulus, x, y` and maybe `trial`."""
    require_one(table, "set")
    shown, stimuli = pd.factorize(table["stimulus"], sort=True)
    person, participants = pd.factorize(table["participant"], sort=True)
    positions = table[["x", "y"]].to_numpy(float)
    number = table["trial"].to_numpy() if "trial" in table else np.zeros(len(table))
    trials: list[list[Distances]] = [[] for _ in participants]
    for rows in table.groupby([person, number], sort=True).indices.values():
        trials[person[rows[0]]].append(trial_distances(shown[rows], positions[rows], len(stimuli), diameter))
    return RDMs([combine_trials(own, len(stimuli)) for own in trials], stimuli, participants)
