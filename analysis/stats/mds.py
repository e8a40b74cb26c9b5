"""Metric multidimensional scaling that leaves unmeasured pairs out."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from analysis.rdm import RDMs

MAX_ITERATIONS = 300
TOLERANCE = 1e-5


def mds(square: np.ndarray) -> np.ndarray:
    """Return positions by SMACOF. It starts from classical scaling, and so needs no seed.

    Parameters
    ----------
    square : (n, n) array
        Of dissimilarities.

    Returns
    -------
    (n, 2) array
    """
    n = len(square)
    measured = ~np.isnan(square) & ~np.eye(n, dtype=bool)
    if not measured.any():
        return np.zeros((n, 2))
    # Cross-validated distances can be negative; only their differences matter here.
    target = np.where(measured, square - min(0, square[measured].min()), 0)
    guess = np.where(np.isnan(square), target[measured].mean(), target) ** 2
    # Classical scaling: the two largest eigenvectors of the double-centred squares.
    strengths, axes = np.linalg.eigh(-(guess - guess.mean(0) - guess.mean(1)[:, None] + guess.mean()) / 2)
    points = axes[:, :-3:-1] * np.sqrt(strengths[:-3:-1].clip(1e-12))

    inverse = np.linalg.pinv(np.diag(measured.sum(1)) - measured, hermitian=True)
    stress = np.inf
    for _ in range(MAX_ITERATIONS):
        distance = cdist(points, points)
        previous = stress
        stress = float((((distance - target) * measured) ** 2).sum())
        if previous - stress <= TOLERANCE * stress:
            break
        ratio = target / distance.clip(1e-12)
        points = inverse @ (ratio.sum(1)[:, None] * points - ratio @ points)  # the Guttman transform
    return points


def mds_positions(rdms: RDMs) -> pd.DataFrame:
    """Lay the stimuli out in a plane, so that their distances follow an RDM.

    Parameters
    ----------
    rdms : RDMs
        Their mean is what is drawn.

    Returns
    -------
    DataFrame
        `stimulus, x, y`. A stimulus with no measured pair is left out.
    """
    square = rdms.mean().square()
    measured = (~np.isnan(square)).sum(1) > 1
    points = mds(square[np.ix_(measured, measured)])
    return pd.DataFrame({"stimulus": np.array(rdms.stimuli, str)[measured], "x": points[:, 0], "y": points[:, 1]})
