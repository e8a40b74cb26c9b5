"""3 × 3 convolution by Winograd's F(4 × 4, 3 × 3), which needs a quarter of the multiplications.

Nine tenths of ArcFace's arithmetic are such convolutions on small maps, and the CPU libraries run them
directly. Here a map is held as rows × columns × pictures × channels, which makes every step a matrix product.
"""

from functools import cache

import torch
from torch import Tensor

TILE, SPAN = 4, 6
# Interpolation at 0, ±1, ±2 and infinity.
TO_TILES = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
TO_KERNEL = [[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]  # in 24ths
FROM_TILES = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def suits(x: Tensor, weight: Tensor) -> bool:
    """On larger maps or with fewer channels the transforms eat the gain, and on smaller ones the kernel's size does."""
    return (
        x.device.type == "cpu" and x.shape[2] == x.shape[3] and 12 <= x.shape[2] <= 32 and min(weight.shape[:2]) >= 96
    )


def transform_kernel(weight: Tensor) -> Tensor:
    """Return 36 × inputs × outputs."""
    matrix = torch.tensor(TO_KERNEL, dtype=torch.float64) / 24
    taps = weight.permute(3, 2, 1, 0).reshape(9, -1)
    return (torch.kron(matrix, matrix).to(weight.dtype) @ taps).view(SPAN**2, weight.shape[1], weight.shape[0])


@cache
def _transforms(side: int) -> tuple[Tensor, Tensor]:
    """The matrices that take a whole line of a map into all its tiles, padding included, and back."""
    tiles = -(-side // TILE)
    forward, back = torch.zeros(SPAN, tiles, tiles * TILE + 2), torch.zeros(tiles * TILE, SPAN, tiles)
    for tile in range(tiles):
        forward[:, tile, tile * TILE : tile * TILE + SPAN] = torch.tensor(TO_TILES)
        back[tile * TILE : (tile + 1) * TILE, :, tile] = torch.tensor(FROM_TILES)
    return forward[..., 1 : side + 1].flatten(0, 1).contiguous(), back[:side].flatten(1).contiguous()


def convolve(x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
    """Convolve with stride 1 and padding 1. Shapes are torch's usual ones, whatever the order in memory."""
    n_pictures, n_inputs, side, _ = x.shape
    forward, back = _transforms(side)
    lines = x.permute(2, 3, 0, 1).reshape(side, side, -1)
    half = torch.bmm(forward.expand(side, -1, -1), lines).view(side, SPAN, -1)
    tiles = torch.bmm(forward.expand(SPAN, -1, -1), half.transpose(0, 1))
    products = torch.bmm(tiles.view(SPAN**2, -1, n_inputs), kernel).view(SPAN, len(forward), -1)
    half = x.new_empty(side, SPAN, products.shape[2])
    for point in range(SPAN):
        torch.mm(back, products[point], out=half[:, point])
    result = torch.bmm(back.expand(side, -1, -1), half.view(side, len(forward), -1)).view(side, side, n_pictures, -1)
    return (result if bias is None else result.add_(bias)).permute(2, 3, 0, 1)
