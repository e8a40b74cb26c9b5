"""Traits beside a loop of scikit-learn's RidgeCV, reweighting beside its grid search, and the growth of both."""

from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV

from analysis.rdm import pairs_of
from analysis.stats.fitted import reweighting, ridge
from analysis.stats.fitted.components import components_of_features
from analysis.stats.fitted.splits import RDM_FOLDS, TRAIT_FOLDS, Split, split_into_folds
from benchmarks.common import in_own_process, seconds_of

FACES, TRAITS, LAYERS = 1004, 34, 12
WIDTH = 768  # of a transformer's block
FEATURES = 512
MAX_PAIRS_OF_WHOLE_GRID = 10_000  # with more, the peer is timed on one penalty, since each takes it as long


def split_of(n_stimuli: int, n_folds: int) -> Split:
    split = split_into_folds([[f"{number:05}" for number in range(n_stimuli)]], n_folds, 0, groups={})
    assert split
    return split


def trait_inputs(n_faces: int, n_traits: int) -> tuple[np.ndarray, np.ndarray, Split]:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n_faces, WIDTH)) / np.sqrt(np.arange(1, WIDTH + 1))
    ratings = features @ rng.normal(size=(WIDTH, n_traits)) + rng.normal(0, 2, (n_faces, n_traits))
    return features, ratings, split_of(n_faces, TRAIT_FOLDS)


def our_traits(features: np.ndarray, ratings: np.ndarray, split: Split) -> np.ndarray:
    return ridge.held_out_ratings(components_of_features(features), ratings, split)


def peer_traits(features: np.ndarray, ratings: np.ndarray, split: Split) -> np.ndarray:
    """One RidgeCV for each fold. It takes all traits at once, which is the peer at its fastest."""
    predicted = np.empty(ratings.shape)
    for fold in range(split.n_folds):
        train = split.fold != fold
        model = RidgeCV(ridge.PENALTIES * features.var(0).sum(), alpha_per_target=True)
        predicted[~train] = model.fit(features[train], ratings[train]).predict(features[~train])
    return predicted


def compare_traits() -> None:
    """All layers have one size, so each side is timed on a sample of them."""
    features, ratings, split = inputs = trait_inputs(FACES, TRAITS)
    ours = seconds_of(lambda: our_traits(*inputs), 3)
    peer = seconds_of(lambda: peer_traits(*inputs))
    train = split.fold > 0
    single = RidgeCV(ridge.PENALTIES * features.var(0).sum())
    one_by_one = TRAITS * split.n_folds * seconds_of(lambda: single.fit(features[train], ratings[train, 0]), 3)
    print(
        f"{TRAITS} traits from {LAYERS} layers of {WIDTH} features, {FACES:,} faces: {LAYERS * ours:.1f} s, "
        f"{peer / ours:.1f} times a loop of RidgeCV over layers and folds, {one_by_one / ours:.0f} times one over "
        "traits too"
    )
    for title, larger in [("traits", trait_inputs(FACES, 10 * TRAITS)), ("faces", trait_inputs(10 * FACES, TRAITS))]:
        growth = seconds_of(lambda larger=larger: our_traits(*larger)) / ours
        print(f"  ten times the {title}: {growth:.1f} times as long", flush=True)


def rdm_inputs(n_stimuli: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, Split]:
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n_stimuli, FEATURES))
    target = pdist(features[:, :20])
    return features, pdist(features), target + rng.normal(0, 1, len(target)), split_of(n_stimuli, RDM_FOLDS)


def peer_reweighting_seconds(features: np.ndarray, plain: np.ndarray, target: np.ndarray, split: Split) -> float:
    """Time one outer fold, with the same inner folds and penalties, and multiply. Its design is made for free."""
    pairs = pairs_of(len(features))
    train = (split.fold[pairs] > 0).all(1)
    pairs, folds = pairs[train], split.fold[pairs[train]]
    scaled = reweighting.scaled_features(features)
    design = np.column_stack([plain[train], (scaled[pairs[:, 0]] - scaled[pairs[:, 1]]) ** 2])
    inner = [
        (np.flatnonzero((folds != fold).all(1)), np.flatnonzero((folds == fold).all(1)))
        for fold in range(1, split.n_folds)
    ]
    penalties = reweighting.PENALTIES * len(design)
    sample = penalties if len(design) <= MAX_PAIRS_OF_WHOLE_GRID else penalties[:1]
    search = GridSearchCV(Ridge(), {"alpha": sample}, cv=inner, refit=False)
    searching = seconds_of(lambda: search.fit(design, target[train])) * len(penalties) / len(sample)
    return split.n_folds * (searching + seconds_of(lambda: Ridge(penalties[0]).fit(design, target[train])))


def our_reweighting_seconds(n_stimuli: int, repeats: int) -> float:
    inputs = rdm_inputs(n_stimuli)
    return seconds_of(lambda: reweighting.reweight_features(*inputs), repeats)


def compare_reweighting(n_stimuli: int, n_larger: int) -> None:
    ours = our_reweighting_seconds(n_stimuli, 3)
    peer = peer_reweighting_seconds(*rdm_inputs(n_stimuli))
    growth = our_reweighting_seconds(n_larger, 1) / ours
    print(
        f"reweighting {FEATURES} features to {n_stimuli} stimuli: {ours:.2f} s, {peer / ours:.0f} times the grid "
        f"search\n  {n_larger:,} stimuli, or {(n_larger / n_stimuli) ** 2:.0f} times the pairs: {growth:.1f} times "
        "as long",
        flush=True,
    )


def measure(scratch: Path) -> None:
    in_own_process("benchmarks.fitted")


if __name__ == "__main__":
    compare_traits()
    compare_reweighting(92, 920)
    compare_reweighting(707, 2236)
