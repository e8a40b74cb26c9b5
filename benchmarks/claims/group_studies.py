"""Studies in which an answer to a questionnaire divides the participants."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.datasets.synthetic.triplets import random_triplets, simulated_choices
from benchmarks.claims.rdm_studies import ids_of, save
from benchmarks.claims.trial import Scenario, significant

N_FACES = 30
IS_EASTERN = np.arange(N_FACES) % 2 == 0
ATTRIBUTE = {"Groups treat an attribute differently": significant("group_attributes")}
RDMS = {"The groups' RDMs differ": lambda results: results.tables["conditions"]["rdms_differ"].any()}


def settings(folder: Path, rng: np.random.Generator, homes: list[str]) -> str:
    """Write the faces' attributes and each participant's home, and return the study file without its task."""
    origin = np.where(IS_EASTERN, "east", "west")
    faces = {"stimulus": ids_of(N_FACES), "origin": origin, "age": rng.integers(18, 70, N_FACES)}
    pd.DataFrame(faces).to_csv(folder / "stimuli.csv", index=False)
    people = {"participant": [f"task{number}" for number in range(len(homes))], "home": homes}
    pd.DataFrame(people).to_csv(folder / "about.csv", index=False)
    return (
        '[stimuli]\ntable = "stimuli.csv"\nattributes = ["origin", "age"]\n'
        '[analysis]\ngroups = "home"\npermutations = 0\nbootstraps = 0\n'  # the comparisons of groups use neither
        '[behavior.about]\nkind = "questionnaire"\nfile = "about.csv"\nchoices = ["home"]\n'
    )


def own_race(
    folder: Path, rng: np.random.Generator, planted: bool, *, quirks: float = 0, west_noise: float = 0.8
) -> str:
    """Everyone sets the two origins apart. The planted effect is that faces of one's own differ more among themselves.

    `quirks` moves single faces for a whole group, in ways that have nothing to do with their attributes.
    """
    identity = rng.normal(size=(N_FACES, 6))
    homes = ["east"] * 20 + ["west"] * 10
    seen = {}
    for home, is_own in {"east": IS_EASTERN, "west": ~IS_EASTERN}.items():
        gain = np.where(is_own & planted, 1.3, 1)[:, None]
        seen[home] = np.column_stack([gain * (identity + quirks * rng.normal(size=identity.shape)), 3 * IS_EASTERN])
    noise = {"east": 0.8, "west": west_noise}
    rdms = [pdist(seen[home] * rng.uniform(0.7, 1.3, 7) + rng.normal(0, noise[home], (N_FACES, 7))) for home in homes]
    save(folder, "task", rdms, N_FACES)
    return settings(folder, rng, homes) + '[behavior.task]\nrdms = "task.npz"\n'


def favouritism(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """Everyone rates eastern faces higher, and the north uses less of the scale. The planted effect is more bias."""
    homes = ["east"] * 20 + ["west"] * 20 + ["north"] * 6
    appeal = rng.normal(size=N_FACES) + IS_EASTERN
    rows = []
    for number, home in enumerate(homes):
        bias = rng.normal(0.8 * (planted and home == "east"), 0.3)
        felt = appeal + bias * IS_EASTERN + rng.normal(size=N_FACES)
        ratings = rng.normal(5, 0.7) + (0.5 if home == "north" else 1) * felt
        shown = rng.choice(N_FACES, 20, replace=False)
        rows += [(f"task{number}", ids_of(N_FACES)[face], "trust", round(ratings[face])) for face in shown]
    pd.DataFrame(rows, columns=["participant", "stimulus", "question", "answer"]).to_csv(folder / "r.csv", index=False)
    return settings(folder, rng, homes) + '[behavior.rate]\nkind = "rating"\nfile = "r.csv"\n'


def odd_ones_out(folder: Path, rng: np.random.Generator, planted: bool) -> str:
    """The planted effect is that faces of one's own origin differ more among themselves."""
    identity = rng.normal(size=(N_FACES, 4))
    homes = ["east"] * 15 + ["west"] * 15
    tables = []
    for number, home in enumerate(homes):
        gain = np.where((home == "east") == IS_EASTERN, 1.5 if planted else 1, 1)[:, None]
        space = pd.DataFrame(np.column_stack([gain * identity, 2 * IS_EASTERN]), ids_of(N_FACES))
        choices = simulated_choices(space * rng.uniform(0.7, 1.3, 5), random_triplets(N_FACES, 200, rng), "odd", rng)
        tables.append(choices.assign(participant=f"task{number}"))
    pd.concat(tables).to_csv(folder / "odd.csv", index=False)
    task = '[behavior.odd]\nkind = "triplet"\nrule = "odd"\ndimensions = 5\nfile = "odd.csv"\n'
    return settings(folder, rng, homes) + task


SCENARIOS = {
    "groups": Scenario("Groups of 20 and 10 who see alike", own_race, ATTRIBUTE | RDMS),
    "groups-quirks": Scenario("Groups that differ on single faces", partial(own_race, quirks=0.5), ATTRIBUTE),
    "groups-noise": Scenario("One group is twice as noisy", partial(own_race, west_noise=1.6), ATTRIBUTE),
    "groups-ratings": Scenario("Three groups of raters, one with a narrow scale", favouritism, ATTRIBUTE),
    "groups-triplets": Scenario("Two groups of 15 who choose among triplets", odd_ones_out, ATTRIBUTE, n_studies=100),
}
