"""Take the order of trials out of searchlights, without an RDM for each subject.

The order's regressors are zero for pairs from different runs. So a subject needs only the products within each run,
which are a small part of the whole where the runs divide the stimuli between them. If the trials also keep to one
grid of times, two slots have the same regressors in every run. The runs are then stacked, and one product sums them.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from analysis.compute.devices import Array, NumpyArrays
from analysis.rdm import pairs_of
from analysis.stats.order import OrderDesign, TrialOrder

MIN_AT_ONCE = 32  # centres; a sparse product is slow with fewer columns


@dataclass
class OrderKernel:
    """The regressors of all subjects, laid out for a batch of searchlights. `k` is the most that a subject has."""

    grid: Array  # subjects × stacked runs × blocks × slots: the stimulus in each slot
    empty_slots: list[Array]  # of each subject, as indices into their flattened grid
    on_products: Array  # (subjects · k) × (subjects · blocks · slots²), sparse
    on_lengths: Array  # subjects × stimuli × k: each regressor's sum over the pairs of each stimulus
    sums: Array  # subjects × k
    inverses: Array  # subjects × k × k
    within_runs: Array  # the pairs that any subject saw in one run
    regressors: Array  # those pairs × (subjects · k), sparse


@dataclass
class OrderFit:
    """What the order explains in a batch of searchlights."""

    coefficients: Array  # centres × (subjects · k)
    total: Array  # centres × subjects: the fitted values, summed over pairs
    squares: Array  # centres × subjects: the sum of squares that each RDM loses


def fit_order(arrays: NumpyArrays, kernel: OrderKernel, y: Array, q: Array, means: Array) -> OrderFit:
    """Regress each subject's RDM, (qᵢ + qⱼ) / 2 - yᵢ·yⱼ, on that subject's order.

    Parameters
    ----------
    y : (n_centres, n_subjects, n_vertices, n_stimuli) array
    q : (n_centres, n_subjects, n_stimuli) array
    means : (n_centres, n_subjects) array
        Of each RDM.
    """
    xp = arrays.xp
    n_centres, n_subjects = y.shape[:2]
    n_blocks, n_slots = kernel.grid.shape[2:]
    products = arrays.empty(n_centres, n_subjects, n_blocks, n_slots, n_slots)
    for subject in range(n_subjects):
        by_slot = arrays.take(y[:, subject], kernel.grid[subject].reshape(-1), 2)
        by_slot[..., kernel.empty_slots[subject]] = 0
        # centres × blocks × (vertices · stacked runs) × slots
        by_slot = xp.swapaxes(by_slot.reshape(n_centres, -1, n_blocks, n_slots), 1, 2)
        xp.matmul(by_slot.mT, by_slot, out=products[:, subject])

    # Each regressor's product with the centred RDM, as centres × subjects × k.
    overlaps = (q[:, :, None] @ kernel.on_lengths)[:, :, 0] / 2 - means[..., None] * kernel.sums
    overlaps -= (kernel.on_products @ products.reshape(n_centres, -1).T).T.reshape(overlaps.shape)
    coefficients = (kernel.inverses @ overlaps[..., None])[..., 0]
    return OrderFit(
        coefficients=arrays.put(coefficients, xp.float32).reshape(n_centres, -1),
        total=(coefficients * kernel.sums).sum(-1),
        squares=(coefficients * overlaps).sum(-1),
    )


def remove_order(arrays: NumpyArrays, kernel: OrderKernel, values: Array, coefficients: Array) -> Array:
    """Subtract the fitted order from summed RDMs.

    Parameters
    ----------
    arrays : NumpyArrays
    kernel : OrderKernel
    values : (n_centres, n_pairs) array
        The subjects' summed RDMs. They are changed in place.
    coefficients : (n_centres, n_subjects · k) array
        From `fit_order`.

    Returns
    -------
    (n_centres,) array
        What each RDM's sum of squares gains.
    """
    xp = arrays.xp
    gains = []
    step = max(MIN_AT_ONCE, arrays.batch_values // max(1, len(kernel.within_runs)))
    for start in range(0, len(values), step):
        rows = values[start : start + step]
        before = arrays.take(rows, kernel.within_runs, 1)
        after = before - (kernel.regressors @ coefficients[start : start + step].T).T
        rows[:, kernel.within_runs] = after
        gains.append(xp.linalg.vecdot(after - before, after + before))
    return xp.concatenate(gains)


def order_kernel(arrays: NumpyArrays, order: TrialOrder) -> OrderKernel:
    """Lay out an order's regressors on a device."""
    layout = vars(_layout(order)).items()
    return OrderKernel(**{name: _on_device(arrays, values) for name, values in layout})


def _on_device(arrays: NumpyArrays, values: Array) -> Array:
    if isinstance(values, np.ndarray):
        return arrays.put(values)
    if isinstance(values, list):
        return [arrays.put(part) for part in values]
    if arrays.xp is np:
        return values
    entries = values.tocoo()
    indices = arrays.put(np.array(entries.coords, np.int64))
    return arrays.xp.sparse_coo_tensor(
        indices, arrays.put(entries.data), values.shape, check_invariants=True
    ).coalesce()


@lru_cache(maxsize=64)
def _layout(order: TrialOrder) -> OrderKernel:
    """Return the kernel in NumPy's and SciPy's arrays. Every block of searchlights needs the same one."""
    n_stimuli, n_subjects = len(order.stimuli), len(order.designs)
    k = max(design.regressors.shape[1] for design in order.designs)
    pairs = pairs_of(n_stimuli)
    grids = _grids(order)
    n_blocks, n_slots = grids.shape[2:]
    on_lengths = np.zeros((n_subjects, n_stimuli, k))
    sums = np.zeros((n_subjects, k))
    inverses = np.zeros((n_subjects, k, k))
    on_products, regressors = [], []
    for subject, (design, grid) in enumerate(zip(order.designs, grids, strict=True)):
        width = design.regressors.shape[1]
        entries = design.regressors.tocoo()
        pair, regressor = entries.coords
        weights = entries.data.astype(np.float32)
        regressors.append(sparse.csr_array((weights, (pair, regressor)), (len(pairs), k)))
        for stimulus in pairs[pair].T:
            np.add.at(on_lengths[subject], (stimulus, regressor), entries.data)
        sums[subject, :width] = design.sums
        inverses[subject, :width, :width] = design.inverse

        position = np.zeros(n_stimuli, int)  # of each stimulus, in blocks × slots
        position[grid[grid >= 0]] = np.flatnonzero(grid >= 0) % (n_blocks * n_slots)
        earlier, later = np.sort(position[pairs[pair]], axis=1).T
        cell = earlier * n_slots + later % n_slots
        once = np.unique(cell * k + regressor, return_index=True)[1]  # stacked runs share their cells
        on_products.append(sparse.csr_array((weights[once], (regressor[once], cell[once])), (k, n_blocks * n_slots**2)))

    stacked = sparse.hstack(regressors, format="csr")
    within_runs = np.flatnonzero(np.diff(stacked.indptr))
    return OrderKernel(
        grid=grids.clip(0),
        empty_slots=[np.flatnonzero(grid < 0) for grid in grids],
        on_products=sparse.block_diag(on_products, format="csr"),
        on_lengths=on_lengths,
        sums=sums,
        inverses=inverses,
        within_runs=within_runs,
        regressors=stacked[within_runs],
    )


def _grids(order: TrialOrder) -> np.ndarray:
    """Return subjects × stacked runs × blocks × slots, with -1 for an empty slot. One of the middle two is 1."""
    blocks = _padded([_blocks(design, len(order.stimuli)) for design in order.designs])
    if all(map(_keeps_to_a_grid, order.designs)):
        runs = _padded([_runs(design) for design in order.designs])
        if runs.size * runs.shape[2] <= 2 * blocks.size * blocks.shape[2]:  # the empty slots cost too
            return runs[:, :, None]
    return blocks[:, None]


def _padded(rows: list[list[np.ndarray]]) -> np.ndarray:
    """Turn each subject's rows of any lengths into subjects × rows × slots, filled up with -1."""
    longest = max((len(row) for of_subject in rows for row in of_subject), default=1)
    padded = np.full((len(rows), max(1, *map(len, rows)), longest), -1)
    for subject, of_subject in enumerate(rows):
        for number, row in enumerate(of_subject):
            padded[subject, number, : len(row)] = row
    return padded


def _keeps_to_a_grid(design: OrderDesign) -> bool:
    """Say whether each stimulus is shown once, in a whole slot of its own."""
    shown = np.concatenate(design.shown)
    whole = all(np.array_equal(np.sort(slots), np.unique(slots.round())) for slots in design.slots)
    return whole and np.bincount(shown[shown >= 0]).max(initial=0) <= 1


def _runs(design: OrderDesign) -> list[np.ndarray]:
    """Return the stimulus in each slot, for the runs that show any."""
    runs = []
    for shown, slots in zip(design.shown, design.slots, strict=True):
        if (shown >= 0).any():
            runs.append(np.full(int(slots.max()) + 1, -1))
            runs[-1][slots.astype(int)] = shown
    return runs


def _blocks(design: OrderDesign, n_stimuli: int) -> list[np.ndarray]:
    """Return the groups of stimuli that runs tie together. Where every run shows all of them, there is one."""
    linked = pairs_of(n_stimuli)[np.diff(design.regressors.indptr) > 0]
    graph = sparse.csr_array((np.ones(len(linked)), tuple(linked.T)), (n_stimuli, n_stimuli))
    block_of = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(block_of == block) for block in np.unique(block_of[linked])]
