"""The reliability that a design will give, from the agreement between two raters.

Each function forecasts what `analysis.stats.ceilings` will estimate for one set, and is NaN where that would be.
Nothing is simulated or drawn, so the time does not grow with the number of stimuli.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from analysis.stats.correlation import MIN_PAIRS

TYPICAL_AGREEMENT = 0.35  # docs/planning.md lists the public data behind it
LASTING_SHARE = 0.6  # of a rater's error, which a second showing does not average out
# The curve of `triplet_reliability`. A choice between two pairs says less than one among three.
TRIALS_NEEDED = {"odd": 0.86, "match": 1.75}
SIZE_POWER = 1.13
AGREEMENT_POWER = 1.14
RATER_WEIGHT = 0.38
COLLAPSE = 2.2
NOISE_WITH_CATEGORIES = 0.66  # clusters are easier to find than a smooth cloud


@dataclass(frozen=True)
class Coverage:
    """How the raters of one set fall on its items, which are pairs or, on a scale, stimuli.

    Attributes
    ----------
    n_raters, n_items : int
    share : float
        Of the items, that one rater judges.
    scatter : float
        0 if the items are dealt out evenly, and 1 if each rater gets them at random.
    """

    n_raters: int
    n_items: int
    share: float = 1
    scatter: float = 0

    def items_by_raters(self) -> np.ndarray:
        """Return (n_raters + 1,): how many items are expected to have no rater, one rater, and so on."""
        counts = np.arange(self.n_raters + 1)
        even = (1 - abs(counts - self.n_raters * self.share)).clip(0)
        if not (self.scatter and 0 < self.share < 1):
            return self.n_items * even
        others = self.n_raters - counts
        log_ways = gammaln(self.n_raters + 1) - gammaln(counts + 1) - gammaln(others + 1)
        binomial = np.exp(log_ways + counts * math.log(self.share) + others * math.log1p(-self.share))
        return self.n_items * ((1 - self.scatter) * even + self.scatter * binomial)


def gives_a_ceiling(items_by_raters: np.ndarray, n_raters: int) -> bool:
    """Say whether raters share enough items for their noise to be measured.

    Parameters
    ----------
    items_by_raters : ndarray, shape (most_raters + 1,)
        How many items have no rater, one rater, and so on.
    n_raters : int
        Each one's offset uses up one comparison between two raters.
    """
    shared = items_by_raters[2:]
    comparisons = shared @ np.arange(1, len(shared) + 1)
    return bool(shared.sum() >= MIN_PAIRS - 1e-9 and comparisons >= n_raters)


def with_showings(agreement: float, showings: float) -> float:
    """Return the `agreement` of two raters' means, where each sees an item `showings` times on average."""
    whole, rest = divmod(showings, 1)
    passing_left = (1 - rest) / whole + rest / (whole + 1)
    error = (1 - agreement) * (LASTING_SHARE + (1 - LASTING_SHARE) * passing_left)
    return agreement / (agreement + error)


def _mean_inverse(counts: np.ndarray, n_items: np.ndarray) -> float:
    return float(np.average(1 / counts, weights=n_items))


def pairs_reliability(agreement: float, coverage: Coverage) -> float:
    """Forecast the reliability of an RDM that is the mean of its raters'.

    This is r / (r + (1 - r) × mean(1 / raters of a pair)), which is Spearman-Brown where all rate every pair.

    Parameters
    ----------
    agreement : float
        r, the correlation between two raters' RDMs.
    coverage : Coverage
        Of the pairs.
    """
    n_items = coverage.items_by_raters()
    if not gives_a_ceiling(n_items, coverage.n_raters):
        return math.nan
    noise = (1 - agreement) * _mean_inverse(np.arange(1, len(n_items)), n_items[1:])
    return agreement / (agreement + noise)


def scale_reliability(agreement: float, coverage: Coverage) -> float:
    """Forecast the reliability of the distances between mean ratings, which is lower than that of the means.

    Parameters
    ----------
    agreement : float
        The correlation between two raters' ratings.
    coverage : Coverage
        Of the stimuli.
    """
    n_items = coverage.items_by_raters()
    if not gives_a_ceiling(n_items, coverage.n_raters):
        return math.nan
    counts = np.arange(len(n_items))
    in_halves = [_mean_inverse(half[2:], n_items[2:]) for half in (counts // 2, counts - counts // 2)]
    of_halves = [agreement / (agreement + (1 - agreement) * inverse) for inverse in in_halves]
    rho = math.sqrt(of_halves[0] * of_halves[1])
    # The correlation between the absolute values of two normal variables that correlate at rho.
    r = (math.sqrt(1 - rho**2) + rho * math.asin(rho) - 1) / (math.pi / 2 - 1)
    gain = sum(in_halves) / 2 / _mean_inverse(counts[1:], n_items[1:])
    return gain * r / (1 + (gain - 1) * r)


def triplet_reliability(
    agreement: float, *, n_stimuli: int, n_raters: int, n_trials: int, rule: str, has_categories: bool
) -> float:
    """Forecast the reliability of the distances in an embedding of triplet choices.

    No formula gives it, so this is a curve through simulated studies of a space with about four dimensions. A space
    with many more needs more trials, which a pilot shows as a lower agreement.

    Parameters
    ----------
    agreement : float
        The correlation between two raters' impressions of how different two stimuli are.
    n_stimuli, n_raters : int
        Those of the set.
    n_trials : int
        Of all raters together.
    rule : {"odd", "match"}
    has_categories : bool
        Whether the stimuli fall into visible categories.
    """
    if n_raters < 2:
        return math.nan
    of_raters = RATER_WEIGHT * (1 - agreement) / agreement / n_raters
    scarcity = TRIALS_NEEDED[rule] * n_stimuli**SIZE_POWER / (n_trials * agreement**AGREEMENT_POWER)
    # Below a few trials for each stimulus the embedding fails altogether, and hence the square.
    noise = of_raters + scarcity + COLLAPSE * scarcity**2
    if has_categories:
        noise *= NOISE_WITH_CATEGORIES
    return 1 / (1 + noise)
