"""Studies with conditions, between or within participants."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from benchmarks.claims.rdm_studies import drifting_layers, ids_of, save
from benchmarks.claims.trial import Reader, Scenario, significant

N_STIMULI = 20
N_LAYERS = 12


def _any(column: str) -> Reader:
    return lambda results: results.tables["conditions"][column].any()


RDMS_DIFFER = {"Two conditions' RDMs differ": _any("rdms_differ")}
ALL_CLAIMS = RDMS_DIFFER | {
    "Participants agree more in one condition": _any("agreement_differs"),
    "A model fits one condition better": significant("condition_fits"),
}


def answers(kind: str, rng: np.random.Generator, space: np.ndarray, noise: float) -> pd.DataFrame:
    """Return one person's rows, from the space as they see it and the noise in each answer."""
    ids = np.array(ids_of(len(space)))
    if kind == "rating":
        return pd.DataFrame({"stimulus": ids, "question": "q", "answer": rng.normal(space[:, 0], noise).round(3)})
    left, right = np.triu_indices(len(space), 1)
    distances = pdist(space)
    rating = 5.5 - rng.normal((distances - distances.mean()) / distances.std(), 2 * noise)
    return pd.DataFrame({"left": ids[left], "right": ids[right], "rating": rating.round().clip(1, 10)})


def conditions(
    folder: Path,
    rng: np.random.Generator,
    planted: bool,
    *,
    kind: str = "pairwise",
    sizes: tuple[int, ...] = (12, 12),
    within: bool = False,
    last_noise: float = 1,
) -> str:
    """People have a view and a noise of their own. Planted, the last condition has another space and more noise."""
    layers = drifting_layers(rng, N_STIMULI, N_LAYERS)
    save(folder, "net", [pdist(features) for features in layers], N_STIMULI)
    space = layers[N_LAYERS // 2]
    people: dict[str, tuple[np.ndarray, float]] = {}
    tables = []
    for number, size in enumerate(sizes):
        is_last = number == len(sizes) - 1
        seen = 0.8 * space + 0.6 * rng.normal(size=space.shape) if planted and is_last else space
        noisier = last_noise * (1.5 if planted else 1) if is_last else 1
        for person in range(size):
            name = f"p{person}" if within else f"c{number}p{person}"
            view, noise = people.setdefault(name, (rng.normal(0, 0.5, space.shape), rng.uniform(0.4, 0.9)))
            rows = answers(kind, rng, seen + view, noise * noisier)
            tables.append(rows.assign(participant=name, condition=f"c{number}"))
    pd.concat(tables).to_csv(folder / "answers.csv", index=False)
    return (
        f'[behavior.task]\nkind = "{kind}"\nfile = "answers.csv"\n[networks.net]\nrdms = "net.npz"\n'
        "[analysis]\npermutations = 0\nbootstraps = 0\n"  # the comparisons of conditions use neither
    )


SCENARIOS = {
    "between": Scenario("Two conditions between participants, 12 in each; 12 layers", conditions, ALL_CLAIMS),
    "within": Scenario(
        "Three conditions within 12 participants", partial(conditions, sizes=(12, 12, 12), within=True), ALL_CLAIMS
    ),
    "unequal": Scenario("Groups of 24 and 6 participants", partial(conditions, sizes=(24, 6)), ALL_CLAIMS),
    "condition-ratings": Scenario(
        "A rating scale in two conditions, 20 raters in each",
        partial(conditions, kind="rating", sizes=(20, 20)),
        ALL_CLAIMS,
    ),
    "noisier": Scenario(
        "Two conditions of 30 participants, one with twice the noise",
        partial(conditions, sizes=(30, 30), last_noise=2),
        RDMS_DIFFER,
    ),
}
