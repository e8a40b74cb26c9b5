"""How much adaptive arrangement gains, measured on a simulated observer with a known space."""

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

from analysis.behavior.adaptive import lift_the_weakest
from analysis.behavior.arrangement import Distances, combine_trials, trial_distances
from analysis.io.stimuli import Stimuli
from analysis.seeds import generator
from analysis.synthetic.observers import Observer


def closest_pair_recovery(seed: int, n_stimuli: int = 40, dimensions: int = 5, placements: int = 300) -> tuple[float, float]:
    """Return r with the true distances of the closest fifth of the pairs: adaptive, and with random subsets.

    Both begin with the same trial of the whole set, and their later trials have the same sizes.
    """
    rng = generator(seed, "recovery")
    ids = [str(index) for index in range(n_stimuli)]
    observer = Observer(Stimuli(pd.DataFrame(index=ids), {}), rng.normal(size=(n_stimuli, dimensions)), rng)

    def arrange(shown: list[int]) -> Distances:
        return trial_distances(np.array(shown), observer.arrange([ids[index] for index in shown]), n_stimuli)

    adaptive = [arrange(list(range(n_stimuli)))]
    at_random, placed = adaptive.copy(), n_stimuli
    while placed < placements and (chosen := lift_the_weakest(adaptive, n_stimuli, n_stimuli)):
        adaptive.append(arrange(chosen))
        at_random.append(arrange(rng.permutation(n_stimuli)[: len(chosen)].tolist()))
        placed += len(chosen)

    truth = pdist(observer.space)
    closest = truth <= np.quantile(truth, 0.2)
    r = np.corrcoef([truth[closest], *(combine_trials(trials, n_stimuli)[closest] for trials in (adaptive, at_random))])
    return float(r[0, 1]), float(r[0, 2])
