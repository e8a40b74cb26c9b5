"""Which vertices, voxels or time points touch, for finding clusters. Indices count within the mask."""

import numpy as np
from scipy import sparse

from analysis.brain.spaces.space import Space
from analysis.brain.spaces.surface import Surface
from analysis.brain.spaces.volume import Volume


def mesh_adjacency(faces: np.ndarray, mask: np.ndarray) -> sparse.csr_array:
    """Link the vertices of a mesh that share an edge.

    Parameters
    ----------
    faces : (n_faces, 3) array of int
        The mesh's triangles.
    mask : (n_vertices,) array of bool

    Returns
    -------
    (n_masked, n_masked) sparse array
    """
    faces = np.asarray(faces)
    return _linked(faces.ravel(), np.roll(faces, 1, axis=1).ravel(), np.asarray(mask, bool))


def grid_adjacency(mask: np.ndarray) -> sparse.csr_array:
    """Link the cells of a grid that share a side: six for a voxel, and two for a time point.

    Parameters
    ----------
    mask : array of bool
        With any number of dimensions.

    Returns
    -------
    (n_masked, n_masked) sparse array
        In the order of `data[mask]`.
    """
    mask = np.asarray(mask, bool)
    cells = np.arange(mask.size).reshape(mask.shape)
    first = np.concatenate([np.delete(cells, -1, axis).ravel() for axis in range(mask.ndim)])
    second = np.concatenate([np.delete(cells, 0, axis).ravel() for axis in range(mask.ndim)])
    return _linked(first, second, mask.ravel())


def adjacency_of(space: Space, mask: np.ndarray) -> sparse.csr_array:
    """Link the masked vertices of a surface or a volume.

    Parameters
    ----------
    space : Space
    mask : (n_vertices,) array of bool

    Returns
    -------
    (n_masked, n_masked) sparse array
    """
    if isinstance(space, Volume):
        return grid_adjacency(mask.reshape(space.shape[::-1]))  # reversed, NumPy's order of the voxels is NIfTI's
    assert isinstance(space, Surface)
    return mesh_adjacency(np.vstack([space.spans[side][mesh.faces] for side, mesh in space.meshes.items()]), mask)


def _linked(first: np.ndarray, second: np.ndarray, mask: np.ndarray) -> sparse.csr_array:
    """Return the symmetric matrix of the edges that have both ends in the mask."""
    kept = mask[first] & mask[second]
    position = np.cumsum(mask) - 1
    size = int(mask.sum())
    links = sparse.csr_array((np.ones(kept.sum(), bool), (position[first[kept]], position[second[kept]])), (size, size))
    return links + links.T
