"""The statistics and figures of `analyze` on the 92 objects, as an rsatoolbox user would write them."""

import sys
import warnings
from pathlib import Path

import numpy as np
import rsatoolbox
from rsatoolbox.inference import boot_noise_ceiling, bootstrap_sample_pattern
from rsatoolbox.rdm import RDMs, compare


def as_rdms(values: np.ndarray) -> RDMs:
    return RDMs(values)


def load(file: Path) -> RDMs:
    with np.load(file) as arrays:
        rdms = as_rdms(arrays["rdms"])
        rdms.reorder(np.argsort(arrays["stimuli"]))
    rdms.pattern_descriptors["index"] = list(range(rdms.n_cond))
    return rdms


def permutation_p(group: RDMs, models: RDMs, draws: int) -> np.ndarray:
    rng, null = np.random.default_rng(0), []
    for _ in range(draws):
        shuffled = group.copy()
        shuffled.reorder(rng.permutation(group.n_cond))
        null.append(compare(shuffled, models, "corr")[0])
    return (1 + (null >= compare(group, models, "corr")).sum(0)) / (1 + draws)


def bootstrap_se(group: RDMs, models: RDMs, draws: int) -> np.ndarray:
    samples = (bootstrap_sample_pattern(group) for _ in range(draws))
    return np.std(
        [compare(sample, models.subsample_pattern("index", drawn), "corr")[0] for sample, drawn in samples], 0
    )


def analyse(folder: Path) -> list[RDMs]:
    behavior, brain, models = (load(folder / f"{name}.npz") for name in ("behavior", "human_it", "models"))
    with_behavior = as_rdms(np.vstack([models.dissimilarities, behavior.mean().dissimilarities]))
    for target, candidates in [(behavior, models), (brain, with_behavior)]:
        compare(target, candidates, "corr")
        permutation_p(target.mean(), candidates, 1000)
        bootstrap_se(target.mean(), candidates, 1000)
        boot_noise_ceiling(target, "corr")
    return [behavior.mean(), brain.mean(), models.subset("index", [0, 1, 7])]


if __name__ == "__main__":
    import matplotlib.pyplot as plt

    warnings.simplefilter("ignore", FutureWarning)
    for number, rdms in enumerate(analyse(Path(sys.argv[1]))):
        for plot in [rsatoolbox.vis.show_rdm, rsatoolbox.vis.show_MDS][: 2 if rdms.n_rdm == 1 else 1]:
            plot(rdms)
            plt.savefig(Path(sys.argv[2]) / f"{plot.__name__}{number}.svg")
