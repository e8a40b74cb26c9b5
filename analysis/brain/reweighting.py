"""Reweighted RSA: predict a held-out run's patterns from a layer's features, and compare the two RDMs.

With K the Gram matrix of the centred features X, the SVD of XᵀY = U S Vᵀ follows from the small matrix
YᵀKY = V S² Vᵀ. The components are T = XU = K Y V / S, and TᵀY = S Vᵀ. So the features are never needed, and one
eigendecomposition of TᵀT gives the held-out error at every penalty. An inner fold is the same for both orders
of its two runs, so all folds of a searchlight are one batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, compress

import numpy as np

from analysis.brain.blocks import Neighborhoods, run_searchlights
from analysis.brain.patterns import Patterns
from analysis.brain.regions import Regions, parts_of
from analysis.brain.reweighting_draws import summed_draws
from analysis.brain.searchlight.kernel import FEWEST_VERTICES, group_rdms
from analysis.compute.cache import Result
from analysis.compute.devices import Array, NumpyArrays
from analysis.compute.digests import digest_of
from analysis.compute.progress import Tick
from analysis.compute.runner import Runner
from analysis.rdm import mean_of_present, pair_count
from analysis.stats.correlation import correlate_rows
from analysis.stats.fit import DrawSettings

COMPONENTS = np.arange(5, 91, 5)
PENALTIES = np.logspace(-7, 7, 29)
FEWEST_RUNS = 3
RANK = 1e-11  # an eigenvalue this small, relative to the largest, is rounding error
TIE = 1e-9  # of R²; the fewest components and the smallest penalty win


@dataclass
class Folds:
    """Stimuli are laid out as runs × the longest run. The outer folds come first, then each pair of runs."""

    gram: Array  # runs × all stimuli × the longest run
    real: Array  # runs × the longest run: 0 for padding
    kept: Array  # folds × runs: 1 for a run that is trained on
    held: Array  # pairs × 2: the runs that each inner fold leaves out


def _folds(arrays: NumpyArrays, gram: np.ndarray, sizes: list[int]) -> Folds:
    real = np.arange(max(sizes)) < np.array(sizes)[:, None]
    padded = np.zeros((real.size, real.size))
    padded[np.ix_(real.ravel(), real.ravel())] = gram - gram.mean(0) - gram.mean(1)[:, None] + gram.mean()
    held, single = np.array(list(combinations(range(len(sizes)), 2))), np.eye(len(sizes))
    by_run = np.ascontiguousarray(padded.reshape(real.size, *real.shape).swapaxes(0, 1))
    return Folds(*map(arrays.put, (by_run, real * 1.0, 1 - np.vstack([single, single[held].sum(1)]), held)))


def _predict(arrays: NumpyArrays, folds: Folds, y: Array) -> Array:
    """Return each run's patterns as predicted from the other runs. `y` is runs × the longest run × vertices."""
    xp, (n_runs, longest, n_vertices) = arrays.xp, y.shape
    weights = (folds.kept[:, :, None] * folds.real).reshape(len(folds.kept), -1)
    shares, flat = weights / weights.sum(-1)[:, None], y.reshape(-1, n_vertices)
    mean = shares @ flat
    # K Y for each fold, with both sides centred on its training runs.
    ky = (folds.kept @ (folds.gram @ y).reshape(n_runs, -1)).reshape(len(mean), -1, n_vertices)
    ky -= (folds.kept @ folds.gram.sum(-1))[:, :, None] * mean[:, None]
    ky -= shares[:, None] @ ky
    trained = ky * weights[:, :, None]
    squares, v = (xp.flip(part, (-1,)) for part in xp.linalg.eigh(flat.T @ trained))
    squares, v = squares[:, : COMPONENTS[-1]], v[..., : COMPONENTS[-1]]
    s = xp.sqrt(xp.where(squares > RANK * squares[:, :1].clip(0), squares, xp.inf))
    to_components = v / s[:, None]  # zero beyond the rank
    tt = to_components.mT @ (trained.mT @ trained) @ to_components
    ty = (to_components * squares[:, None]).mT

    ky, runs = ky.reshape(len(mean), n_runs, longest, n_vertices), arrays.put(np.arange(n_runs))
    inner, real = arrays.put(np.arange(n_runs, len(mean)))[:, None], folds.real[folds.held][..., None]
    t, truth = (ky[inner, folds.held] * real) @ to_components[inner], y[folds.held]
    spread = (((truth - truth.sum(-2)[:, :, None] / real.sum(-2)[:, :, None]) * real) ** 2).sum((-2, -1))
    counts, penalties = np.unique(COMPONENTS.clip(max=s.shape[1])).tolist(), arrays.put(PENALTIES)
    gains = _gains(xp, tt[n_runs:], ty[n_runs:], t, (truth - mean[inner, None]) * real, counts, penalties)
    # A run that one inner fold scores counts towards the outer fold of the other run.
    scores = (gains / xp.where(spread > 0, spread, xp.inf)[..., None]).reshape(2 * len(t), -1)
    scores = arrays.put(xp.flip(folds.held, (1,)).reshape(-1) == runs[:, None], xp.float64) @ scores / (n_runs - 1)
    best = xp.argmax(1 * (scores >= xp.amax(scores, 1)[:, None] - TIE), 1)

    used = arrays.put(np.arange(s.shape[1]) < np.array(counts)[:, None], xp.float64)[best // len(PENALTIES)]
    values, vectors = xp.linalg.eigh(tt[:n_runs] * used[:, None] * used[:, :, None])
    shrunk = vectors / (values.clip(0) + penalties[best % len(PENALTIES), None])[:, None]
    coefficients = used[:, :, None] * (shrunk @ (vectors.mT @ (ty[:n_runs] * used[:, :, None])))
    return ky[runs, runs] @ to_components[:n_runs] @ coefficients + mean[:n_runs, None]


def _gains(xp: Array, tt: Array, ty: Array, t: Array, truth: Array, counts: list[int], penalties: Array) -> Array:
    """Return folds × 2 × (counts × penalties): how far each setting lowers a held-out run's squared error."""
    own, cross, gains = t.mT @ t, t.mT @ truth, []
    for count in counts:
        values, vectors = xp.linalg.eigh(tt[:, :count, :count])
        fitted, turn = (vectors.mT @ ty[:, :count])[:, None], vectors[:, None]
        shrink = (1 / (values.clip(0)[:, None] + penalties[:, None]))[:, None]
        linear = ((turn.mT @ cross[:, :, :count]) * fitted).sum(-1)
        quadratic = (turn.mT @ own[:, :, :count, :count] @ turn) * (fitted @ fitted.mT)
        gains.append((shrink * (2 * linear[:, :, None] - shrink @ quadratic)).sum(-1))
    return xp.concatenate(gains, -1)


@dataclass
class ReweightingJob:
    gram: np.ndarray  # over the runs' stimuli, one run after the other
    settings: DrawSettings

    @cached_property
    def digest(self) -> str:
        return digest_of("reweighting", self.gram, self.settings)

    def block_size(self, memory: float) -> int:
        return int(np.clip(memory / (2000 * len(self.gram) + 4 * self.gram.size), 1, 256))

    def __call__(
        self, arrays: NumpyArrays, sets: Sequence[Patterns], neighborhoods: Neighborhoods, tick: Tick
    ) -> Result:
        xp, vertices = arrays.xp, np.unique(np.concatenate(neighborhoods))
        runs, sizes = [own.of_vertices(vertices) for own in sets], [len(own.stimuli) for own in sets]
        members = [np.searchsorted(vertices, own) for own in neighborhoods]
        counts = runs[0].usable.sum(0)
        baseline, residual = runs[0].baseline.sum(0) / counts.clip(1), np.zeros((len(runs), max(sizes), len(counts)))
        for out, patterns in zip(residual, runs, strict=True):
            out[: len(patterns.stimuli)] = patterns.residual.sum(0, dtype=float).T / counts.clip(1)
        folds = _folds(arrays, self.gram, sizes)
        observed = [arrays.get(group_rdms(arrays, run, members, lambda _: None).values) for run in runs]

        predicted = [np.full((len(members), pair_count(size)), np.nan) for size in sizes]  # centres × pairs
        pairs = [np.triu_indices(size, 1) for size in sizes]
        for centre, own in enumerate(members):
            if len(present := own[counts[own] > 0]) >= FEWEST_VERTICES:
                rows = _predict(arrays, folds, arrays.put(residual.take(present, 2))) + arrays.put(baseline[present])
                rows -= rows.mean(-1)[..., None]
                rows /= xp.sqrt((rows**2).sum(-1)).clip(1e-300)[..., None]
                rows = rows - rows[:, :1]  # a strong penalty leaves the rows so alike that 1 - r would be all rounding
                for rdms, square, (first, second) in zip(predicted, arrays.get(rows @ rows.mT), pairs, strict=True):
                    rdms[centre] = square[first, first] + square[second, second] - 2 * square[first, second]
            tick(1)

        r, sums, counted = [], [], []
        for run, measured, rdms in zip(runs, observed, predicted, strict=True):
            if run.order:
                rdms -= run.order.effect_on_models(rdms)
            r.append(correlate_rows(measured.astype(float), rdms))
            defined = ~np.isnan(r[-1])
            total, count = summed_draws(measured[defined], rdms[defined], run, self.settings)
            sums.append(total)
            counted.append(count)
        return {"r": np.array(r), "sums": np.array(sums), "counts": np.array(counted)}


@dataclass
class Reweighted:
    r: np.ndarray  # runs × centres: in each held-out run
    draws: dict[str, np.ndarray]  # each region's mean r: as observed, then the shuffles, then the resamples


def reweight(
    runs: Sequence[Patterns],
    neighborhoods: Neighborhoods,
    gram: np.ndarray,
    stimuli: Sequence[str],
    runner: Runner,
    regions: Regions,
    settings: DrawSettings,
) -> Reweighted:
    """Predict each run's patterns from a layer's features, with weights that the other runs give.

    Parameters
    ----------
    runs : sequence of Patterns
        One for each run, with its own stimuli.
    neighborhoods : sequence of arrays
    gram : (n_stimuli, n_stimuli) array
        The products of the layer's features, in the order of `stimuli`.
    stimuli : sequence of str
    runner : Runner
    regions : mapping of name to (n_centres,) flags
        Only their centres are computed.
    settings : DrawSettings
        How often each held-out run's stimuli are shuffled and resampled.
    """
    index_of = {stimulus: index for index, stimulus in enumerate(stimuli)}
    order = [index_of[stimulus] for run in runs for stimulus in run.stimuli]
    job = ReweightingJob(gram[np.ix_(order, order)], settings)
    r = np.full((len(runs), len(neighborhoods)), np.nan)
    shape = len(runs), 1 + settings.permutations + settings.bootstraps
    sums, counts = ({name: np.zeros(shape) for name in regions} for _ in range(2))
    for names, flags in parts_of(regions):
        for centres, block in run_searchlights(runner, job, runs, list(compress(neighborhoods, flags)), "Reweighting"):
            r[:, np.flatnonzero(flags)[centres]] = block["r"]
            for name in names:
                sums[name] += block["sums"]
                counts[name] += block["counts"]
    draws = {name: mean_of_present(sums[name] / np.where(counts[name], counts[name], np.nan)) for name in regions}
    return Reweighted(r, draws)
