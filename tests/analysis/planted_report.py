"""A small study with pictures, in which one model is planted in the task and none in the region."""

import numpy as np
import pandas as pd
from PIL import Image
from scipy.spatial.distance import pdist

from analysis import RDMs, write_rdms

IDS = [f"face{number:02}" for number in range(12)]
MARKUP = "<img src=x onerror=alert(1)>&amp;"
STUDY = f"""
name = "{MARKUP}"
[stimuli]
folder = "faces"
table = "stimuli.csv"
[behavior.lab]
rdms = "lab.npz"
[networks.net]
rdms = "net.npz"
[brain.roi]
rdms = "roi.npz"
[analysis]
permutations = 99
bootstraps = 20
[report]
names = {{ "net/true" = "{MARKUP}", lab = "Sorting" }}
"""


def write_study(folder, n_people=8):
    rng = np.random.default_rng(0)
    (folder / "faces").mkdir()
    for stimulus in IDS:
        Image.fromarray(rng.integers(0, 255, (4, 4, 3), np.uint8)).resize((32, 32)).save(
            folder / f"faces/{stimulus}.png"
        )
    pd.DataFrame({"stimulus": IDS}).to_csv(folder / "stimuli.csv", index=False)
    true, other = (pdist(rng.normal(size=(12, 3))) for _ in range(2))
    people = [f"p{number}" for number in range(n_people)]
    write_rdms(RDMs(np.array([true, other]), IDS, ["true", "other"]), folder / "net.npz")
    write_rdms(RDMs(true + rng.random((n_people, 66)), IDS, people), folder / "lab.npz")
    write_rdms(RDMs(rng.random((3, 66)), IDS, "xyz"), folder / "roi.npz")
    (folder / "study.toml").write_text(STUDY)
    return folder
