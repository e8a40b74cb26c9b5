"""Hyperalignment within one searchlight, from the products between the subjects' series alone.

Every template is a sum of the subjects' series times small matrices, so its products and its columns' lengths
follow from those products, and no step passes over the volumes again. Series are centred and of unit length,
which makes z-scoring a division by the length. Arrays have a first axis of searchlights, for the GPU's sake.
"""

import math
from collections.abc import Sequence

from analysis.compute.devices import Array, NumpyArrays

EMPTY = 1e-5  # a column with a smaller squared length holds only rounding
ORTHOGONAL = 1e-4  # the largest error in XᵀX that the iteration may leave
BOLDEST = 1.69  # a larger scale would take large singular values near zero, where they lose precision
MAX_LATER_ROUNDS = 2
MIN_LATER_VALUE = 2e-2  # a later round finishes singular values down to this one


def _scales(smallest: float) -> list[float]:
    """The scales of Newton-Schulz steps that take all singular values from [smallest, 1] to 1 soonest."""
    scales = []
    while smallest < 1 - 1e-7:
        scales.append(min(BOLDEST, math.sqrt(3 / (1 + smallest + smallest**2))))
        smallest = min(scales[-1] * value * (3 - (scales[-1] * value) ** 2) / 2 for value in (smallest, 1))
    return scales


FIRST_ROUND = _scales(2e-3)  # finishes most matrices


def _diagonal(matrices: Array) -> Array:
    """A view, so that adding to it changes the matrices."""
    return matrices.reshape(len(matrices), -1)[:, :: matrices.shape[-1] + 1]


def _iterate(current: Array, gram: Array, scales: list[float]) -> Array:
    """Take a Newton-Schulz step at each of the `scales`. `gram` is currentᵀ current, and is overwritten."""
    for index, scale in enumerate(scales):
        step = current.mT @ current if index else gram
        step *= -(scale**3) / 2
        _diagonal(step)[...] += 1.5 * scale
        current = current @ step
    return current


def _shortfalls(xp: Array, matrices: Array) -> Array:
    """Return how far each matrix's squared singular values, none of which is above 1, fall short of 1 in all."""
    return abs(matrices.shape[-1] - xp.linalg.vecdot(matrices, matrices).sum(1, dtype=xp.float64))


def orthogonal_factor(arrays: NumpyArrays, matrices: Array) -> Array:
    """Return UVᵀ of each matrix's SVD.

    The iteration is all products: faster than an SVD on a core, and one batch on a GPU.
    """
    xp = arrays.xp
    gram = matrices.mT @ matrices  # batch × vertices × vertices
    bound = _lengths(xp, gram)  # on the largest squared singular value
    current = _iterate(matrices / xp.sqrt(bound), gram / bound, FIRST_ROUND)
    shortfalls = _shortfalls(xp, current)
    for _ in range(MAX_LATER_ROUNDS):
        unfinished = shortfalls >= ORTHOGONAL
        if not unfinished.any():
            break
        # The shortfall bounds the smallest singular value, so that a matrix which is nearly done takes few steps.
        smallest = math.sqrt(max(1 - float(shortfalls[unfinished].max()), MIN_LATER_VALUE**2))
        slow = current[unfinished]
        slow = _iterate(slow, slow.mT @ slow, _scales(smallest))
        current[unfinished] = slow
        shortfalls[unfinished] = _shortfalls(xp, slow)
    unfinished = ~(shortfalls < ORTHOGONAL)
    if unfinished.any():
        left, _, right = xp.linalg.svd(matrices[unfinished])
        current[unfinished] = left @ right
    return current


def procrustes(arrays: NumpyArrays, products: Array, usable: Array, ridge: float) -> Array:
    """Return the rotations that take each X closest to its Y.

    Parameters
    ----------
    arrays : NumpyArrays
        The device.
    products : (..., n_vertices, n_vertices) array
        XᵀY.
    usable : (..., n_vertices) array
        1 for the vertices that X has, and otherwise 0.
    ridge : float
        Is added to the diagonal, in units of the norm of XᵀY.

    Returns
    -------
    (..., n_vertices, n_vertices) array
        The rows and columns of vertices that are not usable are 0.
    """
    xp = arrays.xp
    size = products.shape[-1]
    pairs = usable[..., :, None] * usable[..., None, :]
    # Flattening puts the values in order, whatever their layout was, as `_diagonal` needs them.
    matrices = (products * pairs).reshape(-1).reshape(-1, size, size)
    matrices /= _lengths(xp, matrices)
    _diagonal(matrices)[...] += ridge + (1 - usable.reshape(-1, size)) / size
    return orthogonal_factor(arrays, matrices).reshape(products.shape) * pairs


def _lengths(xp: Array, matrices: Array) -> Array:
    """Return each matrix's Frobenius norm, as batch × 1 × 1."""
    flat = matrices.reshape(len(matrices), -1)
    return xp.sqrt(xp.linalg.vecdot(flat, flat))[:, None, None].clip(1e-20)


def _to_unit(xp: Array, squares: Array) -> Array:
    """Return what z-scores columns with these squared lengths. An empty one stays empty."""
    return ((squares > EMPTY) / xp.sqrt(squares.clip(EMPTY)))[..., None, :]


def _squares(weights: Array, products: Array) -> Array:
    """Return the squared lengths of the columns of X @ weights, given the `products` XᵀX @ weights."""
    return (weights * products).sum(-2)


def _add_later(total: Array, panels: Sequence[Array], weights: Array) -> None:
    """Add to the `total` each subject's product with the sum of all later subjects' series times their weights."""
    count, _, size, _ = weights.shape
    stacked = total.reshape(count, -1, size)  # a view, as searchlights × (subjects · vertices) × vertices
    for subject in range(1, len(panels)):
        stacked[:, : subject * size] += panels[subject][..., :-size].mT @ weights[:, subject]


def local_transforms(arrays: NumpyArrays, panels: Sequence[Array], usable: Array, ridge: float) -> Array:
    """Align all subjects to a common template, in each of a batch of searchlights.

    Parameters
    ----------
    arrays : NumpyArrays
        The device.
    panels : sequence of arrays
        `panels[s]` is Xₛᵀ[X₀ … Xₛ], as searchlights × vertices × ((s + 1) · vertices).
    usable : (n_searchlights, n_subjects, n_vertices) array
        1 or 0.
    ridge : float

    Returns
    -------
    (n_searchlights, n_subjects, n_vertices, n_vertices) array
    """
    xp = arrays.xp
    count, _, size = usable.shape
    # Each subject's XₛᵀXₛ. It has the result's shape, and so have `aligned` and the products `with_…`.
    grams = xp.stack([panel[..., -size:] for panel in panels], 1)

    def towards(products: Array, squares: Array, who: slice | int = slice(None)) -> Array:
        """Align to a target with these products and squared lengths. Where it is empty, the subject stands in."""
        scale = _to_unit(xp, squares)
        return procrustes(arrays, products * scale + grams[:, who] * (scale == 0), usable[:, who], ridge)

    # Each subject in turn is aligned to the running template, and then makes up half of it.
    aligned = xp.zeros_like(grams)
    aligned[:, 0] = usable[:, 0, None] * arrays.put(xp.eye(size), xp.float32)
    with_self = xp.zeros_like(grams)  # each subject's product with their own aligned series
    with_self[:, 0] = grams[:, 0]
    with_others = xp.zeros_like(grams)  # and with the sum of the others'
    in_template = xp.ones_like(usable)  # searchlights × subjects × vertices: the weight of each aligned column
    filled = usable[:, 0]  # searchlights × vertices: 1 for the template's columns that are not empty
    for subject in range(1, len(panels)):
        # Taken one earlier subject at a time, the same products serve the template now and the plain sum later.
        blocks = panels[subject][..., :-size].reshape(count, size, subject, size).swapaxes(1, 2)
        with_each = blocks @ aligned[:, :subject]  # searchlights × earlier subjects × vertices × vertices
        with_others[:, subject] = with_each.sum(1)
        products = xp.einsum("csij,csj->cij", with_each, in_template[:, :subject])
        rotation = towards(products, filled, subject)
        with_rotated = grams[:, subject] @ rotation
        scale = _to_unit(xp, _squares(rotation, with_rotated))
        aligned[:, subject] = rotation * scale
        with_self[:, subject] = with_rotated * scale
        scale = _to_unit(xp, filled + (scale[:, 0] > 0) + 2 * _squares(aligned[:, subject], products))
        in_template[:, : subject + 1] *= scale
        filled = arrays.put(scale[:, 0] > 0, xp.float32)

    # Each is aligned to the mean of the others.
    _add_later(with_others, panels, aligned)
    own_squares = _squares(aligned, with_self)
    shares = _squares(aligned, with_others) + own_squares
    aligned = towards(with_others, shares.sum(1)[:, None] - 2 * shares + own_squares)

    # And at last to the mean of all those.
    stacked = aligned.reshape(count, -1, size)  # searchlights × (subjects · vertices) × vertices
    with_all = xp.stack([panel @ stacked[:, : panel.shape[-1]] for panel in panels], 1)
    _add_later(with_all, panels, aligned)
    return towards(with_all, _squares(aligned, with_all).sum(1)[:, None])
