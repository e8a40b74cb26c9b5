"""RDMs from similarity ratings of pairs."""

import numpy as np
import pandas as pd

from analysis.rdm import RDMs, pair_count, pair_index


def pairwise_rdms(table: pd.DataFrame, scale: tuple[float, float] = (1, 10)) -> RDMs:
    """Return an RDM for each participant of one set, from `participant, left, right, rating`.

    A high rating means similar. A person's showings of a pair are averaged, whichever side each face was on.
    """
    sides, stimuli = pd.factorize(pd.concat([table["left"], table["right"]]), sort=True)
    left, right = sides.reshape(2, -1)
    person, participants = pd.factorize(table["participant"], sort=True)
    dissimilarity = (scale[1] - table["rating"].to_numpy(float)) / (scale[1] - scale[0])

    shape = len(participants), pair_count(len(stimuli))
    different = left != right
    cell = (person * shape[1] + pair_index(left, right, len(stimuli)))[different]
    cells, showing = np.unique(cell, return_inverse=True)
    values = np.full(shape, np.nan)
    values.flat[cells] = np.bincount(showing, dissimilarity[different]) / np.bincount(showing)
    return RDMs(values, stimuli, participants)
