"""The measures of how alike two RDMs are. A new one is a record in `METRICS`, with a label, a symbol and a function."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from analysis.errors import UserError, suggestion
from analysis.stats.correlation import MIN_PAIRS, correlate_rows, standardize
from analysis.stats.cosines import Cosine
from analysis.stats.ranks import (
    ranks,
    resampled_sd_of_tau_a,
    rho_a_of_rows,
    shrinkage_by_ties,
    spearman_of_rows,
    tau_a_of_complete_rows,
    tau_a_of_rows,
)
from analysis.stats.sums import ScoredLayers

RowsFunction = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True)
class FastDraws:
    """Says that a metric's shuffles and resamples follow from Pearson's r, for which they are matrix products.

    Attributes
    ----------
    by_rank : bool
        False for Pearson's r itself. If true, the draws correlate the ranks of the observed RDMs, since ranking every
        draw anew would take a sort for each draw and layer. The resamples are then centred on the metric's own value.
    scale : callable, optional
        From the ranks of the group (1 × pairs) and of the layers (layers × pairs), to what each layer's draws are
        multiplied by.
    resampled_sd : callable, optional
        From those two and the resamples' counts, to the SD that each layer's resamples are given instead.
    """

    by_rank: bool
    scale: RowsFunction | None = None
    resampled_sd: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray] | None = None


@dataclass(frozen=True)
class Metric:
    """A measure of how alike two RDMs are. Only the first three attributes are needed.

    Attributes
    ----------
    label, symbol : str
        For an axis or a sentence, and for "symbol = 0.3".
    compare : callable
        Takes two (n_pairs,) arrays, which lack no pair and are not constant. Like a correlation, the result must lie
        between -1 and 1 and be 0 on average for unrelated RDMs: intervals and tests over participants rely on that.
    scores : callable
        Puts participants × pairs on one scale, before they are averaged for the lower and upper ceilings.
    bounded_by_alpha : bool
        Whether the root of the group RDM's reliability is a ceiling for it.
    partial_form : str, optional
        The metric that partial correlations take instead. By default, this one compares the residuals.
    notes_on_draws : tuple of str
        What a report's methods must say about its shuffles and resamples.
    fast_table, fast_matched : callable, optional
        Fast paths for `similarities` and `matched_similarities`.
    fast_draws : FastDraws, optional
        Without it, `compare` is called for every draw and layer.
    cosine : Cosine, optional
        For the cosines, which have their own scores and draws: they need not be 0 on average, and a whitened one
        must know the stimuli of each pair.
    """

    label: str
    symbol: str
    compare: Callable[[np.ndarray, np.ndarray], float]
    scores: Callable[[np.ndarray], np.ndarray] = standardize
    bounded_by_alpha: bool = False
    partial_form: str | None = None
    notes_on_draws: tuple[str, ...] = ()
    fast_table: RowsFunction | None = None
    fast_matched: RowsFunction | None = None
    fast_draws: FastDraws | None = None
    cosine: Cosine | None = None


def _pearson(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.corrcoef(x, y)[0, 1])


def _spearman(x: np.ndarray, y: np.ndarray) -> float:
    return _pearson(*ranks(np.array([x, y])))


def _rho_a(x: np.ndarray, y: np.ndarray) -> float:
    """Spearman's rho as it would be on average if ties were broken at random."""
    untied_variance = np.var(np.arange(len(x)) / len(x))
    return float(np.cov(ranks(np.array([x, y])), bias=True)[0, 1] / untied_variance)


def _tau_a(x: np.ndarray, y: np.ndarray) -> float:
    return tau_a_of_complete_rows(x[None], y[None]).item()


def _pearson_of_rows(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    layers = ScoredLayers.standardized(second)
    is_done = first is second and layers.present.all()  # then a second copy of all layers is not needed
    return layers.observed(layers.scores if is_done else standardize(first)).correlation()


RANKS_KEPT = "Shuffles, resamples and folds kept the ranks of the observed RDMs."
ABOVE_CHANCE = (
    "A cosine is well above 0 for unrelated RDMs too, so both tests took each cosine less its mean over all shuffles."
)


def _cosine_metric(label: str, symbol: str, cosine: Cosine) -> Metric:
    notes = () if cosine.centred else (ABOVE_CHANCE,)
    # What is left beyond a control has no zero, and its pairs no longer share their noise in a known way.
    return Metric(label, symbol, cosine.compare, partial_form="pearson", notes_on_draws=notes, cosine=cosine)


METRICS: dict[str, Metric] = {
    "pearson": Metric(
        label="Pearson's r",
        symbol="r",
        compare=_pearson,
        bounded_by_alpha=True,
        fast_table=_pearson_of_rows,
        fast_matched=correlate_rows,
        fast_draws=FastDraws(by_rank=False),
    ),
    "spearman": Metric(
        label="Spearman's rho",
        symbol="rho",
        compare=_spearman,
        scores=ranks,
        notes_on_draws=(RANKS_KEPT,),
        fast_table=spearman_of_rows,
        fast_draws=FastDraws(by_rank=True),
    ),
    "rho-a": Metric(
        label="rho-a",
        symbol="rho-a",
        compare=_rho_a,
        scores=ranks,
        partial_form="spearman",
        notes_on_draws=(RANKS_KEPT,),
        fast_table=rho_a_of_rows,
        fast_draws=FastDraws(by_rank=True, scale=shrinkage_by_ties),
    ),
    "tau-a": Metric(
        label="Kendall's tau-a",
        symbol="tau-a",
        compare=_tau_a,
        scores=ranks,
        partial_form="spearman",
        notes_on_draws=(RANKS_KEPT, "Tau-a was tested through rho-a, and resampled to first order."),
        fast_table=tau_a_of_rows,
        fast_draws=FastDraws(by_rank=True, scale=shrinkage_by_ties, resampled_sd=resampled_sd_of_tau_a),
    ),
    "cosine": _cosine_metric("Cosine", "cosine", Cosine(centred=False, whitened=False)),
    "whitened-cosine": _cosine_metric("Whitened cosine", "whitened cosine", Cosine(centred=False, whitened=True)),
    "whitened-pearson": _cosine_metric("Whitened Pearson's r", "whitened r", Cosine(centred=True, whitened=True)),
}


def metric_named(name: str) -> Metric:
    """Return a metric's record. An unknown name is a `UserError`."""
    if name not in METRICS:
        raise UserError(f"There is no metric '{name}'. {suggestion(name, METRICS)}")
    return METRICS[name]


def similarities(
    first: np.ndarray, second: np.ndarray, metric: str = "pearson", *, ends: np.ndarray | None = None
) -> np.ndarray:
    """Compare each of some RDMs with each of some others, over the pairs that the two have.

    Parameters
    ----------
    first : (n_first, n_pairs) array
    second : (n_second, n_pairs) array
        NaN marks a missing pair.
    metric : str
    ends : (n_pairs, 2) array of int, optional
        The two stimuli of each pair, where the columns are not all pairs of a set in SciPy's order.

    Returns
    -------
    (n_first, n_second) array
        NaN where two RDMs share too few pairs, or one is constant over them.
    """
    record = metric_named(metric)
    if record.cosine:
        return record.cosine.table(first, second, ends)
    if record.fast_table:
        return record.fast_table(first, second)
    result = np.full((len(first), len(second)), np.nan)
    for row, column in np.ndindex(result.shape):
        shared = ~np.isnan(first[row] + second[column])
        x, y = first[row, shared], second[column, shared]
        if len(x) >= MIN_PAIRS and np.ptp(x) > 0 and np.ptp(y) > 0:
            result[row, column] = record.compare(x, y)
    return result


def matched_similarities(
    first: np.ndarray, second: np.ndarray, metric: str, *, ends: np.ndarray | None = None
) -> np.ndarray:
    """Compare each row of one array with the same row of another, as `similarities` would.

    Parameters
    ----------
    first, second : (n_rdms, n_pairs) arrays
    metric, ends
        As for `similarities`.

    Returns
    -------
    (n_rdms,) array
    """
    record = metric_named(metric)
    if record.fast_matched:
        return record.fast_matched(first, second)
    matched = zip(first, second, strict=True)
    return np.array([similarities(x[None], y[None], metric, ends=ends).item() for x, y in matched])


def scores_of(values: np.ndarray, metric: str, *, ends: np.ndarray | None = None) -> np.ndarray:
    """Put RDMs on the scale on which their mean is the RDM that fits them best.

    Parameters
    ----------
    values : (n_rdms, n_pairs) array
    metric, ends
        As for `similarities`.

    Returns
    -------
    (n_rdms, n_pairs) array
    """
    record = metric_named(metric)
    return record.cosine.scaled(values, ends)[0] if record.cosine else record.scores(values)
