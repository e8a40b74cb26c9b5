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
    """Return what lies within `radius` of each masked vertex, along the mesh's edges. Paths may leave the mask."""
    return surface_searchlights(coordinates, faces, radius, mask)[0]


def surface_searchlights(
    coordinates: np.ndarray, faces: np.ndarray, radius: float, mask: np.ndarray | None = None
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the same neighbourhoods, and each member's distance from its centre."""
    coordinates = np.asarray(coordinates, float)
    mask = np.ones(len(coordinates), bool) if mask is None else np.asarray(mask, bool)
    corners = np.sort(np.asarray(faces, np.int64)[:, [[0, 1], [1, 2], [2, 0]]].reshape(-1, 2), axis=1)
    first, second = np.divmod(np.unique(corners @ (len(mask), 1)), len(mask))
    lengths = np.linalg.norm(coordinates[first] - coordinates[second], axis=1).clip(1e-12)  # 0 would be no edge
    graph = sparse.csr_array((lengths, (first, second)), (len(mask), len(mask)))
    graph = graph + graph.T

    # No path is shorter than the straight line, so nearby centres need only the mesh around them.
    tree, rank, reach = KDTree(coordinates), np.cumsum(mask) - 1, radius + ROUNDING
    found = [np.empty(0, np.intp)] * int(mask.sum())
    how_far = [np.empty(0)] * len(found)
    nearby = tree.indices[mask[tree.indices]]
    for start in range(0, len(nearby), CENTRES_AT_ONCE):
        centres = nearby[start : start + CENTRES_AT_ONCE]
        around = np.unique(KDTree(coordinates[centres]).sparse_distance_matrix(tree, reach, output_type="ndarray")["j"])
        distances = dijkstra(graph[around][:, around], indices=np.searchsorted(around, centres), limit=reach)
        for centre, own, within in zip(centres, distances, (distances <= reach) & mask[around], strict=True):
            found[rank[centre]], how_far[rank[centre]] = rank[around[within]], own[within]
    return found, how_far


def sphere_neighborhoods(mask: np.ndarray, affine: np.ndarray, radius: float) -> list[np.ndarray]:
    """Return the voxels within `radius` millimetres of each voxel of a 3D mask, in the order of `data[mask]`."""
    tree = KDTree(np.argwhere(mask) @ affine[:3, :3].T)
    batches = np.array_split(tree.data, max(1, tree.n // 4096))  # whole, the lists would take gigabytes
    return [
        np.array(found)
        for batch in batches
        for found in tree.query_ball_point(batch, radius + ROUNDING, return_sorted=True)
    ]
