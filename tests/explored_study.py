"""A small study for the report's views, with two sets, an unmeasured pair and names that look like markup."""

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial.distance import cdist

from analysis import RDMs
from analysis.io.rdm_files import write_rdms, write_sets

IDS = [f"s{index:02}" for index in range(24)]
SETS = {"A": IDS[:12], "B": IDS[12:]}
LAYERS = ["first", "</script><b>best", "third", "fourth", "fifth", "final"]
CATEGORIES = ["young", "<img src=x>"] * 12
STUDY = """
name = "Explored"
[stimuli]
folder = "images"
table = "stimuli.csv"
attributes = ["age"]
[behavior.people]
rdms = "people"
[networks.net]
rdms = "net.npz"
[brain.ffa]
rdms = "ffa.npz"
[analysis]
permutations = 0
bootstraps = 0
[report]
"""


def write_explored_study(folder, report=""):
    """Return each group RDM and layer by its name, as 24 × 24."""
    random = np.random.default_rng(0)
    places = random.normal(size=(24, 2))

    def distances(noise):
        moved = places + noise * random.normal(size=places.shape)
        return cdist(moved, moved)

    people = np.array([distances(0.05) for _ in range(3)])
    people[:, [0, 2], [2, 0]] = np.nan
    subjects = np.array([distances(0.5) for _ in range(3)])
    layers = {layer: distances(0.02 if layer == LAYERS[1] else 1) for layer in LAYERS}
    everyone = RDMs(people, IDS, ["a", "b", "c"])
    write_sets({name: everyone.over(members) for name, members in SETS.items()}, folder, "people")
    write_rdms(RDMs(subjects, IDS, ["a", "b", "c"]), folder / "ffa.npz")
    # In another order than the people's, since stimuli must be matched by name.
    write_rdms(RDMs(list(layers.values()), IDS, LAYERS).over(IDS[::-1]), folder / "net.npz")
    (folder / "images").mkdir()
    for index, name in enumerate(IDS):
        Image.new("RGB", (16, 16), (10 * index, 90, 90)).save(folder / "images" / f"{name}.png")
    pd.DataFrame({"stimulus": IDS, "age": CATEGORIES}).to_csv(folder / "stimuli.csv", index=False)
    (folder / "study.toml").write_text(STUDY + report)
    return layers | {"people": people.mean(0), "ffa": subjects.mean(0)}
