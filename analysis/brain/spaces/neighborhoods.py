"""The vertices or voxels of each searchlight. Indices count within the mask, and a centre is its own member."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

ROUNDING = 1e-6  # the radius is inclusive
CENTRES_AT_ONCE = 256


def surface_neighborhoods(
    coordinates: np.ndarray, faces: np.ndarray, radius: float, mask: np.ndarray | None = None
) -> list[np.ndarray]:
    """Find the searchlight of each vertex of a mesh.

    Parameters
    ----------
    coordinates : (n_vertices, 3) array
    faces : (n_faces, 3) array of int
        The mesh's triangles.
    radius : float
        In the unit of the coordinates, along the mesh's edges.
    mask : (n_vertices,) array of bool, optional
        Only these vertices are centres and members, though paths may leave the mask.

    Returns
    -------
    list of arrays
        Each centre's members, as indices among the masked vertices.
    """
    return surface_searchlights(coordinates, faces, radius, mask)[0]


def surface_searchlights(
    coordinates: np.ndarray, faces: np.ndarray, radius: float, mask: np.ndarray | None = None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Find the same searchlights as `surface_neighborhoods`, with their distances.

    Parameters
    ----------
    coordinates : (n_vertices, 3) array
    faces : (n_faces, 3) array of int
        The mesh's triangles.
    radius : float
        In the unit of the coordinates, along the mesh's edges.
    mask : (n_vertices,) array of bool, optional
        Only these vertices are centres and members, though paths may leave the mask.

    Returns
    -------
    neighborhoods, distances : lists of arrays
        Each centre's members, as indices among the masked vertices, and how far each lies from it.
    """
    coordinates = np.asarray(coordinates, float)
    mask = np.ones(len(coordinates), bool) if mask is None else np.asarray(mask, bool)
    corners = np.sort(np.asarray(faces, np.int64)[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
    first, second = np.divmod(np.unique(corners @ (len(mask), 1)), len(mask))  # each edge once
    lengths = np.linalg.norm(coordinates[first] - coordinates[second], axis=1).clip(1e-12)  # 0 would be no edge
    graph = sparse.csr_array((lengths, (first, second)), (len(mask), len(mask)))
    graph = graph + graph.T

    # No path is shorter than the straight line, so nearby centres need only the mesh around them.
    tree = KDTree(coordinates)
    index_in_mask = np.cumsum(mask) - 1
    reach = radius + ROUNDING
    found = [np.empty(0, np.intp)] * int(mask.sum())
    how_far = [np.empty(0)] * len(found)
    nearby = tree.indices[mask[tree.indices]]
    for start in range(0, len(nearby), CENTRES_AT_ONCE):
        centres = nearby[start : start + CENTRES_AT_ONCE]
        around = np.unique(KDTree(coordinates[centres]).sparse_distance_matrix(tree, reach, output_type="ndarray")["j"])
        distances = dijkstra(graph[around][:, around], indices=np.searchsorted(around, centres), limit=reach)
        within = (distances <= reach) & mask[around]  # centres × the vertices around them
        for row, centre in enumerate(index_in_mask[centres]):
            found[centre] = index_in_mask[around[within[row]]]
            how_far[centre] = distances[row, within[row]]
    return found, how_far


def sphere_neighborhoods(mask: np.ndarray, affine: np.ndarray, radius: float) -> list[np.ndarray]:
    """Find the searchlight of each voxel of a volume.

    Parameters
    ----------
    mask : 3D array of bool
        Only these voxels are centres and members.
    affine : (4, 4) array
        From voxel indices to millimetres.
    radius : float
        In millimetres.

    Returns
    -------
    list of arrays
        Each centre's members. Both count in the order of `data[mask]`.
    """
    tree = KDTree(np.argwhere(mask) @ affine[:3, :3].T)
    batches = np.array_split(tree.data, max(1, tree.n // 4096))  # whole, the lists would take gigabytes
    return [
        np.array(found)
        for batch in batches
        for found in tree.query_ball_point(batch, radius + ROUNDING, return_sorted=True)
    ]
