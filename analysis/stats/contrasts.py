"""Attribute contrasts: how much further apart stimuli are between an attribute's categories than within them."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.rdm import RunningMean, Sets, as_sets
from analysis.stats.correlation import FEWEST_RESAMPLED, FEWEST_STIMULI, deviation, permutation_p, resamples, shuffles
from analysis.stats.fit import Plan
from analysis.stats.sums import Layers, Sums, resampled, shuffled

CONTRAST_COLUMNS = ["layer", "attribute", "contrast", "se", "p", "p_fwe", "sets"]


def attribute_contrasts(
    rdms: Sets,
    labels: pd.DataFrame,
    permutations: int = 1000,
    bootstraps: int = 1000,
    seed: int = 0,
    families: Sequence[slice] = (slice(None),),
) -> pd.DataFrame:
    """Return a row for each RDM and attribute: between-category minus within-category distance, in SDs of the RDM.

    `labels` is indexed by stimulus id and has a column for each attribute. An empty cell or NaN is no label. For a
    group's contrast, pass `people.mean()`. Several sets are averaged, over those that have both kinds of pair.
    `p_fwe` is corrected within each of the `families` of RDMs, which by default is all of them.
    """
    plan, sets = Plan(permutations, bootstraps, seed), as_sets(rdms)
    labels = labels.set_axis(labels.index.astype(str))
    names = sets[0].labels
    # Rows: the contrast, the shuffles, then the resamples.
    means = {attribute: RunningMean(1 + permutations + bootstraps, len(names)) for attribute in labels}
    most_labelled = dict.fromkeys(labels, 0)
    for one in sets:
        if len(stimuli := sorted(one.stimuli)) < FEWEST_STIMULI:
            continue
        layers, counts = Layers.standardized(one.over(stimuli).values), resamples(stimuli, bootstraps, seed)
        # Each resample is z-scored anew, over all its pairs.
        spread = resampled(np.zeros(layers.scores.shape[1]), layers, counts, Sums.layer_sd)
        for attribute, cells in labels.reindex(stimuli).items():
            categories = pd.factorize(cells.mask(cells == ""))[0]
            if (labelled := int((categories >= 0).sum())) >= FEWEST_STIMULI:
                rows = _set_contrast(layers, categories, stimuli, counts, plan)
                rows[1 + permutations :] /= spread
                means[attribute].add(rows + 0 * rows[0])
                most_labelled[attribute] = max(most_labelled[attribute], labelled)
    tables = []
    for attribute, mean in means.items():
        (contrast,), null, draws = np.split(mean.value(), [1, 1 + permutations])
        se = deviation(draws if most_labelled[attribute] >= FEWEST_RESAMPLED else draws[:0])
        p, p_fwe = np.hstack([permutation_p(contrast[family], null[:, family]) for family in families])
        columns = [names, attribute, contrast, se, p, p_fwe, mean.count[0].astype(int)]
        tables.append(pd.DataFrame(dict(zip(CONTRAST_COLUMNS, columns, strict=True))))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=CONTRAST_COLUMNS)


def _set_contrast(
    layers: Layers, categories: np.ndarray, stimuli: list[str], counts: np.ndarray, plan: Plan
) -> np.ndarray:
    labelled = categories >= 0
    first, second = np.triu_indices(len(categories), 1)
    kept = labelled[first] & labelled[second]
    between = (categories[first] != categories[second])[kept].astype(float)
    constant = np.where(layers.scores.any(1), 0, np.nan)
    layers = layers.only(kept)
    orders = shuffles([name for name, has in zip(stimuli, labelled, strict=True) if has], plan.permutations, plan.seed)
    return np.vstack(
        [
            layers.observed(between[None]).slope() + constant,
            shuffled(between, layers, orders, Sums.slope),
            resampled(between, layers, counts[:, labelled], Sums.slope),
        ]
    )
