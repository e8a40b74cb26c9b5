"""Fitted models: traits, reweighted features and mixed layers, all scored on held-out stimuli."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.pipeline.results import Results
from benchmarks.claims.rdm_studies import ids_of, save
from benchmarks.claims.trial import Scenario, passes_shuffles, significant

N_STIMULI, N_PEOPLE = 60, 12
FEATURES = '[analysis]\nbootstraps = 0\n[networks.net]\nmodel = "net.npz"\ndistance = "euclidean"\n'
TRAITS = (
    f'[stimuli]\ntable = "stimuli.csv"\n{FEATURES}[behavior.rate]\nkind = "rating"\nfile = "ratings.csv"\n'
    '[prediction.traits]\ntarget = "rate"\n'
)
RDM = f'{FEATURES}[behavior.task]\nrdms = "task.npz"\n[prediction.fit]\ntarget = "task"\n'


def save_features(folder: Path, *layers: np.ndarray) -> None:
    arrays = {f"layer{index}": layer for index, layer in enumerate(layers)}
    np.savez(folder / "net.npz", stimuli=ids_of(len(layers[0])), **arrays)


def save_ratings(folder: Path, ratings: np.ndarray, person: np.ndarray) -> None:
    """`ratings` is raters × stimuli × traits."""
    n_raters, n_stimuli, n_traits = ratings.shape
    names = [[f"p{number}" for number in range(n_raters)], ids_of(n_stimuli), list("abcdef"[:n_traits])]
    index = pd.MultiIndex.from_product(names, names=["participant", "stimulus", "question"])
    pd.DataFrame({"answer": ratings.ravel()}, index).to_csv(folder / "ratings.csv")
    pd.DataFrame({"stimulus": ids_of(n_stimuli), "person": person}).to_csv(folder / "stimuli.csv", index=False)


def traits(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """The raters agree, so only the test over stimuli keeps a lucky layer from being claimed."""
    narrow, wide = rng.normal(size=(N_STIMULI, 6)), rng.normal(size=(N_STIMULI, 100))
    truth = rng.normal(size=(N_STIMULI, 2)) + planted * narrow[:, :2]
    save_features(folder, narrow, wide)
    save_ratings(folder, truth + rng.normal(size=(N_PEOPLE, N_STIMULI, 2)), np.arange(N_STIMULI))
    return TRAITS


def twins(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """A person's three pictures have nearly the same features and ratings."""
    person = np.arange(40).repeat(3)
    faces = rng.normal(size=(40, 30)) * 0.8 ** np.arange(30)
    truth = rng.normal(size=(40, 1)) + 2 * planted * faces[:, :1]
    save_features(folder, faces[person] + rng.normal(0, 0.01, (len(person), 30)))
    save_ratings(folder, truth[person] + rng.normal(size=(N_PEOPLE, len(person), 1)), person)
    return f'{TRAITS}folds_by = "person"\n'


def tastes(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """Each rater follows the features in a way of their own, so these raters' mean does too, but no one else's."""
    features = rng.normal(size=(N_STIMULI, 6))
    weights = rng.normal(size=(N_PEOPLE, 6, 1)) + planted
    save_features(folder, features)
    save_ratings(folder, features @ weights + rng.normal(size=(N_PEOPLE, N_STIMULI, 1)), np.arange(N_STIMULI))
    return TRAITS


def _save_people(folder: Path, rng: np.random.Generator, rdm: np.ndarray) -> None:
    save(folder, "task", rdm + rng.normal(0, rdm.std(), (N_PEOPLE, len(rdm))), N_STIMULI)


def unrelated_rdm(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    features, own = rng.normal(size=(N_STIMULI, 12)), rng.normal(size=(N_STIMULI, 3))
    save_features(folder, features, rng.normal(size=(N_STIMULI, 3)))
    _save_people(folder, rng, pdist(np.hstack([own, planted * features[:, :3]])))
    return f'{RDM}features = "net/layer0"\n[prediction.mix]\ntarget = "task"\nmethod = "mix"\n'


def equal_weights(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """People use all features alike, beside some that the layer lacks. With the effect, three count more."""
    features, own = rng.normal(size=(N_STIMULI, 12)), rng.normal(size=(N_STIMULI, 4))
    save_features(folder, features)
    _save_people(folder, rng, pdist(np.hstack([own, features * (1 + planted * (np.arange(12) < 3))])))
    return RDM


def one_true_layer(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """With the effect, people use two layers."""
    own, *layers = rng.normal(size=(5, N_STIMULI, 4))
    save_features(folder, *layers)
    _save_people(folder, rng, pdist(own) + pdist(layers[0]) + planted * pdist(layers[1]))
    return f'{RDM}method = "mix"\n'


def gains(results: Results) -> bool:
    return results.tables["predictions"]["significant_gain"].any()


def mean_r(results: Results) -> float:
    return results.tables["predictions"]["r"].mean()


PREDICTS = {"A layer predicts a scale": significant("predictions"), "The mean r": mean_r}
PEOPLE = f"{N_STIMULI} stimuli, {N_PEOPLE} people"
SCENARIOS = {
    "traits": Scenario(f"Traits: {PEOPLE}, 2 scales, layers of 6 and 100 features", traits, PREDICTS, 120),
    "traits-twins": Scenario("Traits: 40 faces with 3 pictures each, and folds by face", twins, PREDICTS, 120),
    "traits-tastes": Scenario(
        f"Traits: {PEOPLE} who each weigh the features in their own way",
        tastes,
        {
            "A layer predicts a scale": significant("predictions"),
            "It does so for these raters, which is true": passes_shuffles("predictions"),
        },
        120,
    ),
    "fitted-rdm": Scenario(
        f"Reweighting and mixing: {PEOPLE}, unrelated features",
        unrelated_rdm,
        {"A fitted model fits": significant("predictions"), "The mean r": mean_r},
        120,
    ),
    "reweighting-gain": Scenario(
        f"Reweighting: {PEOPLE} who weigh 12 features alike", equal_weights, {"Reweighting gains": gains}, 120
    ),
    "mix-gain": Scenario(f"Mixing: {PEOPLE} who use one of 4 layers", one_true_layer, {"The mix gains": gains}, 120),
}
