"""What a report shows of the maps over subjects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass
class SubjectMaps:
    """Some maps of the subjects' mean r, and where a test over the subjects passes."""

    rows: list[int]  # among their scope's rows of `maps.csv`
    mean_r: np.ndarray  # those rows × centres
    passing: np.ndarray  # flags of the same shape


@dataclass
class ModelDifference:
    """Where one model fits better than another, in each scope that both are compared in."""

    rows: pd.DataFrame  # of `map_differences.csv`, one for each scope
    difference: np.ndarray  # scopes × centres: the first's r less the second's, averaged over the subjects
    passing: np.ndarray  # flags of the same shape, for either direction
