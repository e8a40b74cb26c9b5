"""The cluster test of the group's time courses against shuffled stimuli, in blocks of models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from analysis.compute.cache import Result
from analysis.compute.devices import NumpyArrays
from analysis.compute.digests import digest_of
from analysis.compute.progress import Tick
from analysis.compute.runner import Runner
from analysis.rdm import to_square
from analysis.stats.correlation import standardize
from analysis.stats.metrics import metric_named
from analysis.stats.resampling import ShuffledPairs, observed_and_shuffles
from analysis.stats.time_clusters import Clusters, shuffle_clusters

MAX_MODELS_PER_BLOCK = 8
BYTES_PER_FIT = 12  # a fit, and what the cluster test makes of it
BATCHES = 2  # of the device's, for the shuffled models of one product
MIN_SHUFFLES_AT_ONCE = 8


@dataclass
class ShuffleJob:
    """The group's RDMs, against which every block's models are shuffled."""

    rdms: list[np.ndarray]  # for each set: times × pairs, scored
    stimuli: list[list[str]]  # of each set
    n_shuffles: int
    seed: int

    @cached_property
    def digest(self) -> str:
        """Everything but the models that the result depends on."""
        return digest_of(self.rdms, self.stimuli, self.n_shuffles, self.seed)


@dataclass
class SomeModels:
    """One block's models."""

    values: list[np.ndarray]  # for each set: models × pairs, scored
    widening: np.ndarray  # models

    @property
    def size(self) -> int:
        """The number of models."""
        return len(self.widening)

    @property
    def digest(self) -> str:
        """Their contents."""
        return digest_of(self.values, self.widening)

    def trimmed(self) -> "SomeModels":
        """Return these models, all of which the block reads."""
        return self

    def compute(self, job: ShuffleJob, arrays: NumpyArrays, tick: Tick) -> Result:
        """Return the fields of `Clusters`. The fits of the sets are added up."""
        n_times = len(job.rdms[0])
        fits = np.zeros((n_times, self.size, 1 + job.n_shuffles), np.float32)
        for rdms, models, stimuli in zip(job.rdms, self.values, job.stimuli, strict=True):
            n_pairs = rdms.shape[1]
            orders = arrays.put(observed_and_shuffles(stimuli, job.n_shuffles, job.seed).T.copy())
            first, second = (arrays.put(side) for side in np.triu_indices(len(stimuli), 1))
            squares = arrays.put(np.column_stack([to_square(model, len(stimuli)).ravel() for model in models]))
            on_device = arrays.put(rdms)
            step = max(MIN_SHUFFLES_AT_ONCE, BATCHES * arrays.batch_values // (n_pairs * self.size))
            for start in range(0, orders.shape[1], step):
                batch = slice(start, start + step)
                cells = ShuffledPairs(orders[:, batch], axis=0, take=arrays.take).cells(first, second)
                shuffled = arrays.take(squares, cells.reshape(-1), 0).reshape(n_pairs, -1)  # pairs × (batch · models)
                products = arrays.get(on_device @ shuffled).reshape(n_times, -1, self.size)
                fits[..., batch] += products.mT
        tick(self.size)
        return vars(shuffle_clusters(fits, self.widening))


def shuffle_over_time(
    runner: Runner,
    rdms: Sequence[np.ndarray],
    models: Sequence[np.ndarray],
    stimuli: list[list[str]],
    *,
    widening: np.ndarray,
    metric: str,
    n_shuffles: int,
    seed: int,
) -> Clusters:
    """Test each model's time course. One shuffle serves all times and models, which keeps them as related as they are.

    Parameters
    ----------
    runner : Runner
    rdms : sequence of (n_times, n_pairs) arrays
        The group's, in each set of stimuli.
    models : sequence of (n_models, n_pairs) arrays
        Likewise.
    stimuli : list of lists of str
        Of each set.
    widening : (n_models,) array
        As for `shuffle_clusters`.
    metric : str
        The statistic is the product of the RDMs' scores in it: their ranks, say.
    n_shuffles, seed : int

    Returns
    -------
    Clusters
    """
    job = ShuffleJob([_scored(values, metric, as_dual=True) for values in rdms], stimuli, n_shuffles, seed)
    scored = [_scored(values, metric, as_dual=False) for values in models]
    _, memory = runner.share_out()
    step = int(np.clip(memory / (BYTES_PER_FIT * len(rdms[0]) * (1 + n_shuffles)), 1, MAX_MODELS_PER_BLOCK))
    parts = [slice(start, start + step) for start in range(0, len(widening), step)]
    blocks = [(job, SomeModels([values[part] for values in scored], widening[part])) for part in parts]
    return Clusters.joined(list(runner.results_of(blocks, "Shuffling time courses")))


def _scored(values: np.ndarray, metric: str, *, as_dual: bool) -> np.ndarray:
    """Return rows of mean 0 and length 1, with 0 for a missing pair. A whitened metric whitens one side."""
    record = metric_named(metric)
    scores = values.astype(float)
    if record.cosine and as_dual:
        _, scores = record.cosine.scaled(scores)
    elif not record.cosine and record.scores is not standardize:
        scores = record.scores(scores)
    return np.nan_to_num(standardize(scores) / np.sqrt(values.shape[1])).astype(np.float32)
