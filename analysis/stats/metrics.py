"""The four measures of how alike two RDMs are."""

from typing import Literal, get_args

import numpy as np

from analysis.errors import UserError, suggestion
from analysis.stats.correlation import FEWEST_PAIRS, standardize
from analysis.stats.sums import ScoredLayers, distinct_rows

Metric = Literal["pearson", "spearman", "rho-a", "tau-a"]
METRIC_NAMES = {"pearson": "Pearson's r", "spearman": "Spearman's rho", "rho-a": "rho-a", "tau-a": "Kendall's tau-a"}
CONCORDANCE_BINS = 128


def require_metric(metric: str) -> None:
    if metric not in get_args(Metric):
        raise UserError(f"There is no metric '{metric}'. {suggestion(metric, get_args(Metric))}")


def ranks(values: np.ndarray) -> np.ndarray:
    """Return each row's ranks over the pairs that it has, from 0 to 1. Ties get their mean rank."""
    result = np.full(values.shape, np.nan)
    for row, ranked in zip(values, result, strict=True):
        present = ~np.isnan(row)
        _, place, counts = np.unique(row[present], return_inverse=True, return_counts=True)
        ranked[present] = (counts.cumsum() - counts / 2)[place] / len(place)
    return result


def similarities(first: np.ndarray, second: np.ndarray, metric: str = "pearson") -> np.ndarray:
    """Compare each row of one matrix with each row of another, over the pairs that the two have."""
    if metric == "pearson":
        return ScoredLayers.standardized(second).observed(standardize(first)).correlation()
    result = np.full((len(first), len(second)), np.nan)
    (row_masks, row_kind), (column_masks, column_kind) = (distinct_rows(~np.isnan(side)) for side in (first, second))
    for i, j in np.ndindex(len(row_masks), len(column_masks)):
        both = row_masks[i] & column_masks[j]
        if both.sum() >= FEWEST_PAIRS:
            rows, columns = row_kind == i, column_kind == j
            result[np.ix_(rows, columns)] = _by_rank(first[rows][:, both], second[columns][:, both], metric)
    return result


def _by_rank(first: np.ndarray, second: np.ndarray, metric: str) -> np.ndarray:
    n = first.shape[1]
    x, y = ranks(first) - 0.5, ranks(second) - 0.5
    spread = np.outer(x.std(1), y.std(1))
    if metric == "tau-a":
        from scipy.stats import kendalltau

        # SciPy's tau-b leaves ties out of its denominator, and tau-a puts them back.
        tau_b = np.array([[kendalltau(a, b, method="asymptotic").statistic for b in y] for a in x])
        r = tau_b * np.sqrt(np.outer(_untied_share(x), _untied_share(y)))
    else:
        r = x @ y.T / n / (spread.clip(1e-300) if metric == "spearman" else (1 - n**-2) / 12)
    return np.where(spread > 1e-12, r.clip(-1, 1), np.nan)


def _untied_share(rows: np.ndarray) -> np.ndarray:
    n = rows.shape[1]
    ties = [np.unique(row, return_counts=True)[1] for row in rows]
    return np.array([1 - counts @ (counts - 1) / (n * (n - 1)) for counts in ties])


def concordances(x: np.ndarray, layers: np.ndarray) -> np.ndarray:
    """Return layers × pairs: how far each pair is in concordance with the others, from ranks between 0 and 1.

    Their mean is tau-a, and to first order a resample moves tau-a by twice what it moves that mean.
    """
    bins = np.arange(CONCORDANCE_BINS)
    signs = np.sign(bins[:, None] - bins).astype(float)
    result = np.full(layers.shape, np.nan)
    for y, row in zip(layers, result, strict=True):
        both = ~np.isnan(x + y)
        cells = (x[both] * len(bins)).astype(int) * len(bins) + (y[both] * len(bins)).astype(int)
        counts = np.bincount(cells, minlength=signs.size).reshape(signs.shape)
        row[both] = (signs @ counts @ signs.T).ravel()[cells] / max(len(cells) - 1, 1)
    return result
