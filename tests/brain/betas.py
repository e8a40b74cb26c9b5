"""Small studies of finished patterns, and the distances that they should give."""

from itertools import permutations

import nibabel
import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis import RDMs, load_study, read_rdms, write_rdms
from analysis.pipeline.brain.sources import open_brains
from analysis.pipeline.outputs import Outputs
from analysis.pipeline.sources import Source

IDS = ["bird", "cat", "face1", "face10", "face2", "house"]  # sorted, and not in natural order
SHAPE = (4, 3, 5)
AFFINE = np.diag([-2.0, 2, 3, 1])
BETAS = np.random.default_rng(0).normal(size=(2, 3, len(IDS), 60)).astype(np.float32)  # subjects × runs × … × voxels


def write_study(folder, brain, ids=IDS):
    pd.DataFrame({"stimulus": ids}).to_csv(folder / "stimuli.csv", index=False)
    model = pdist(np.random.default_rng(1).normal(size=(len(ids), 3)))
    write_rdms(RDMs(model, ids, ["layer"]), folder / "net.npz")
    (folder / "study.toml").write_text(
        '[stimuli]\ntable = "stimuli.csv"\n[networks.net]\nrdms = "net.npz"\n'
        f"[analysis]\npermutations = 19\nbootstraps = 0\n[brain.scan]\n{brain}"
    )
    return load_study(folder)


def run_brain(folder, brain, ids=IDS):
    """Run the brain's part alone. Return each region's RDMs by name, and the outputs."""
    study = write_study(folder, brain, ids)
    layers = Source("net", "network", {"all": read_rdms(folder / "net.npz")})
    outputs = Outputs()
    results = open_brains(study).run(outputs, [layers], folder / "cache", "cpu", None)
    return {region.name: region.sets["all"] for region in results.regions}, outputs


def save_volume(path, maps, *, shape=SHAPE, affine=AFFINE, description=""):
    """Save voxels, or maps × voxels, in the order of `volume.ravel()`."""
    maps = np.asarray(maps, np.float32)
    image = nibabel.Nifti1Image(maps.T.reshape(*shape, *maps.shape[:-1]), affine)
    image.header["descrip"] = description[:79]
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(image, path)


def correlation_rdms(by_subject):
    """From each subject's runs × stimuli × voxels."""
    return [pdist(runs.mean(0), "correlation") for runs in by_subject]


def crossnobis_rdms(by_subject):
    """The mean product of a pair's differences in two different runs, for each voxel."""
    rdms = []
    for runs in by_subject:
        first, second = np.triu_indices(runs.shape[1], 1)
        differences = runs[:, first] - runs[:, second]
        rdms.append(np.mean([(one * other).mean(1) for one, other in permutations(differences, 2)], axis=0))
    return rdms
