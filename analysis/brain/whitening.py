"""Full noise normalisation: each searchlight or region is whitened by the shrunk correlations of its own noise.

The vertices are already in SDs of their noise, so together this whitens by the covariance, shrunk towards its
diagonal by as much as Schäfer and Strimmer (2005) find best.
"""

from collections.abc import Mapping

import numpy as np

from analysis.compute.devices import Array, NumpyArrays
from analysis.errors import UserError

MAX_WHITENED_VERTICES = 5000  # of one region; its covariance takes the square of this, and the cube in time
MIN_SHRINKAGE = 1e-3  # keeps the matrix invertible in float32, also where vertices are copies of each other
DIRECT_SIZE = 24  # up to this many vertices, the library's inverse is quicker than halving the matrix again


def require_whitenable(sizes: Mapping[str, int]) -> None:
    """Refuse a region that is too large for full noise normalisation.

    Parameters
    ----------
    sizes : mapping of str to int
        The vertices of each region or searchlight, by what a message calls it.
    """
    for name, size in sizes.items():
        if size > MAX_WHITENED_VERTICES:
            raise UserError(
                f'{name} has {size:,} vertices or voxels, and noise = "full" takes up to {MAX_WHITENED_VERTICES:,}. '
                'Make it smaller, or set noise = "diagonal".'
            )


def shrunk_correlations(arrays: NumpyArrays, samples: np.ndarray, index: np.ndarray) -> Array:
    """Estimate the correlations of the noise in some searchlights. Those that overlap share most of the work.

    Parameters
    ----------
    arrays : NumpyArrays
        The device.
    samples : (n_vertices + 1, n_samples) array
        Each vertex's noise, centred and of length 1, or zeros for a missing vertex.
    index : (n_centres, width) array of int
        The vertices of each searchlight.

    Returns
    -------
    (n_centres, width, width) array
        A missing vertex correlates only with itself.
    """
    xp = arrays.xp
    n_centres, width = index.shape
    needed, local = np.unique(index, return_inverse=True)
    local = local.reshape(index.shape)
    noise = arrays.put(samples[needed])  # needed × samples
    on_device = arrays.put(local)
    if len(needed) ** 2 <= n_centres * width**2:
        cells = on_device[:, :, None] * len(needed) + on_device[:, None, :]
        correlations = arrays.take((noise @ noise.T).reshape(-1), cells.reshape(-1), 0).reshape(cells.shape)
    else:
        of_centres = noise[on_device]  # centres × width × samples
        correlations = of_centres @ of_centres.mT
    correlations.reshape(n_centres, -1)[:, :: width + 1] = 0

    # The shrinkage is the correlations' sampling variance over their squares, each summed off the diagonal.
    membership = np.zeros((n_centres, len(needed)), np.float32)
    np.put_along_axis(membership, local, 1, axis=1)
    members = arrays.put(membership)
    squares = noise**2
    summed = members @ squares  # centres × samples
    squared_products = xp.linalg.vecdot(summed, summed) - members @ xp.linalg.vecdot(squares, squares)
    flat = correlations.reshape(n_centres, -1)
    squared_correlations = xp.linalg.vecdot(flat, flat)
    n_samples = samples.shape[1]
    variance = (squared_products - squared_correlations / (n_samples - 1)) * n_samples / (n_samples - 1)
    shrinkage = (variance / squared_correlations.clip(1e-12)).clip(MIN_SHRINKAGE, 1)

    correlations *= 1 - shrinkage[:, None, None]
    flat[:, :: width + 1] = 1
    return correlations


def symmetric_whitener(arrays: NumpyArrays, correlations: Array) -> Array:
    """Return the inverse square root of each matrix, which is the whitening that moves each vertex least.

    Parameters
    ----------
    arrays : NumpyArrays
    correlations : (n_centres, width, width) array

    Returns
    -------
    (n_centres, width, width) array, in float64
    """
    strengths, directions = arrays.xp.linalg.eigh(arrays.put(correlations, arrays.xp.float64))
    return directions * strengths[:, None] ** -0.5 @ directions.mT


def triangular_whitener(arrays: NumpyArrays, correlations: Array) -> Array:
    """Return the inverse of each matrix's Cholesky factor. It whitens too, at a small part of the cost.

    The first half of the vertices is whitened, and then what the second half does not share with it. That takes
    little but products, where NumPy has no inverse of a triangle.

    Parameters
    ----------
    arrays : NumpyArrays
    correlations : (n_centres, width, width) array

    Returns
    -------
    (n_centres, width, width) array
    """
    xp = arrays.xp
    width = correlations.shape[1]
    if width <= DIRECT_SIZE:
        return xp.linalg.inv(xp.linalg.cholesky(correlations))
    half = width // 2
    first = triangular_whitener(arrays, correlations[:, :half, :half])
    shared = correlations[:, half:, :half] @ first.mT  # of the second half with the whitened first
    second = triangular_whitener(arrays, correlations[:, half:, half:] - shared @ shared.mT)
    whitener = xp.zeros_like(correlations)
    whitener[:, :half, :half] = first
    whitener[:, half:, half:] = second
    whitener[:, half:, :half] = -(second @ shared) @ first
    return whitener
