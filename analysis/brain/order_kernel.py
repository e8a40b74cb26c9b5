"""Take the order of trials out of searchlights, without an RDM for each subject.

The order's regressors are zero for pairs from different runs. So a subject needs only the products within each run,
which are a small part of the whole where the runs divide the stimuli between them.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from analysis.devices import Array, NumpyArrays
from analysis.rdm import pairs_of
from analysis.stats.order import Design, TrialOrder


@dataclass
class OrderKernel:
    """The regressors of all subjects, laid out for a batch of searchlights. `k` is the most that a subject has."""

    blocks: Array  # subjects × blocks × longest: the stimuli that share runs, padded with any stimulus
    on_products: Array  # (subjects · k) × (subjects · blocks · longest²), sparse
    on_lengths: Array  # subjects × stimuli × k: each regressor's sum over the pairs of each stimulus
    sums: Array  # subjects × k
    inverses: Array  # subjects × k × k
    within_runs: Array  # the pairs that any subject saw in one run
    regressors: Array  # those pairs × (subjects · k), sparse


@dataclass
class OrderFit:
    """What the order explains in a batch of searchlights, summed over the subjects."""

    within_runs: Array  # centres × the kernel's `within_runs`
    total: Array  # centres: the sum of those values
    squares: Array  # centres: the sum of squares that the subjects' RDMs lose


def fit_order(arrays: NumpyArrays, kernel: OrderKernel, y: Array, q: Array, means: Array) -> OrderFit:
    """Regress each subject's RDM, (qᵢ + qⱼ) / 2 - yᵢ·yⱼ, on that subject's order.

    Parameters
    ----------
    y : (n_centres, n_subjects, n_vertices, n_stimuli) array
    q : (n_centres, n_subjects, n_stimuli) array
    means : (n_centres, n_subjects) array
        Of each RDM.
    """
    xp, (n_centres, n_subjects, n_vertices, _) = arrays.xp, y.shape
    _, n_blocks, longest = kernel.blocks.shape
    products = arrays.empty(n_centres, n_subjects, n_blocks, longest, longest)
    for subject in range(n_subjects):
        by_run = arrays.take(y[:, subject], kernel.blocks[subject].reshape(-1), 2)
        by_run = xp.swapaxes(by_run.reshape(n_centres, n_vertices, n_blocks, longest), 1, 2)
        xp.matmul(by_run.mT, by_run, out=products[:, subject])

    # Each regressor's product with the centred RDM, as centres × subjects × k.
    overlaps = (q[:, :, None] @ kernel.on_lengths)[:, :, 0] / 2 - means[..., None] * kernel.sums
    overlaps -= (kernel.on_products @ products.reshape(n_centres, -1).T).T.reshape(overlaps.shape)
    coefficients = (kernel.inverses @ overlaps[..., None])[..., 0]
    flat = arrays.put(coefficients, xp.float32).reshape(n_centres, -1)
    return OrderFit(
        within_runs=(kernel.regressors @ flat.T).T,
        total=(coefficients * kernel.sums).sum((1, 2)),
        squares=(coefficients * overlaps).sum((1, 2)),
    )


def order_kernel(arrays: NumpyArrays, order: TrialOrder) -> OrderKernel:
    """Lay out an order's regressors on a device."""
    layout = vars(_layout(order)).items()
    return OrderKernel(**{name: _on_device(arrays, values) for name, values in layout})


def _on_device(arrays: NumpyArrays, values: Array) -> Array:
    if isinstance(values, np.ndarray):
        return arrays.put(values)
    if arrays.xp is np:
        return values
    entries = values.tocoo()
    indices = arrays.put(np.array(entries.coords, np.int64))
    return arrays.xp.sparse_coo_tensor(
        indices, arrays.put(entries.data), values.shape, check_invariants=True
    ).coalesce()


@lru_cache(maxsize=64)
def _layout(order: TrialOrder) -> OrderKernel:
    n_stimuli, n_subjects = len(order.stimuli), len(order.designs)
    k = max(design.regressors.shape[1] for design in order.designs)
    pairs = pairs_of(n_stimuli)
    members = [_blocks(design, pairs, n_stimuli) for design in order.designs]
    n_blocks = max(1, *map(len, members))
    longest = max((len(block) for blocks in members for block in blocks), default=1)

    blocks = np.zeros((n_subjects, n_blocks, longest), np.intp)
    on_lengths, sums = np.zeros((n_subjects, n_stimuli, k)), np.zeros((n_subjects, k))
    inverses, on_products, regressors = np.zeros((n_subjects, k, k)), [], []
    for subject, design in enumerate(order.designs):
        slot = np.zeros(n_stimuli, int)  # of each stimulus, in blocks × longest
        for number, block in enumerate(members[subject]):
            blocks[subject, number, : len(block)] = block
            slot[block] = number * longest + np.arange(len(block))
        entries, width = design.regressors.tocoo(), design.regressors.shape[1]
        (pair, regressor), weights = entries.coords, entries.data.astype(np.float32)
        first, second = pairs[pair].T
        cell = slot[first] * longest + slot[second] % longest
        on_products.append(sparse.csr_array((weights, (regressor, cell)), (k, n_blocks * longest**2)))
        regressors.append(sparse.csr_array((weights, (pair, regressor)), (len(pairs), k)))
        for stimulus in (first, second):
            np.add.at(on_lengths[subject], (stimulus, regressor), entries.data)
        sums[subject, :width], inverses[subject, :width, :width] = design.sums, design.inverse

    stacked = sparse.hstack(regressors, format="csr")
    within_runs = np.flatnonzero(np.diff(stacked.indptr))
    products = sparse.block_diag(on_products, format="csr")
    return OrderKernel(blocks, products, on_lengths, sums, inverses, within_runs, stacked[within_runs])


def _blocks(design: Design, pairs: np.ndarray, n_stimuli: int) -> list[np.ndarray]:
    """Return the groups of stimuli that runs tie together. Where every run shows all of them, there is one."""
    linked = pairs[np.diff(design.regressors.indptr) > 0]
    graph = sparse.csr_array((np.ones(len(linked)), tuple(linked.T)), (n_stimuli, n_stimuli))
    block_of = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(block_of == block) for block in np.unique(block_of[linked])]
