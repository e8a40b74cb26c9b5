"""The centres of the 18 face regions of Jiahui et al. 2023. A region is the searchlight at its centre."""

_AREAS = ("OFA", "aFFA", "pFFA", "ATL", "pSTS", "aSTS", "sIFG", "mIFG", "iIFG")
# The authors count within their cortex masks. These are the same vertices, counted from 0 on the full mesh.
_VERTICES = {
    "L": (3293, 10062, 10051, 1372, 3137, 3274, 3981, 8637, 4940),
    "R": (8561, 156, 2751, 9995, 9602, 10208, 1592, 1603, 7615),
}

# From a name such as "rOFA" to its hemisphere and its vertex of fsaverage5.
PAPER_REGIONS: dict[str, tuple[str, int]] = {
    f"{side.lower()}{area}": (side, vertex)
    for side, vertices in _VERTICES.items()
    for area, vertex in zip(_AREAS, vertices, strict=True)
}
