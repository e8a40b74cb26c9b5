"""Where to compute, and the few array operations that NumPy and torch spell differently.

The searchlight's arithmetic is written once, in what the two share. On the CPU it runs in NumPy, whose
`Y.T @ Y` computes one triangle only and so takes half of torch's time. On a GPU it runs in torch.
"""

from __future__ import annotations

import shutil
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.errors import UserError

if TYPE_CHECKING:
    import torch

Array = Any  # a NumPy array or a torch tensor


def choose_device(name: str) -> torch.device:
    import torch

    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"The device '{name}' is not available here. Use auto, cpu or a GPU such as cuda:0.") from error


class NumpyArrays:
    xp: Any = np
    device: Any = "cpu"
    batch_values = 2**19  # small enough to stay in the processor's cache

    def put(self, values: Array, dtype: Any = None) -> Array:
        return self.xp.asarray(values, dtype=dtype, device=self.device)

    def empty(self, *shape: int) -> Array:
        return self.xp.empty(shape, dtype=self.xp.float32, device=self.device)

    def get(self, values: Array) -> np.ndarray:
        return np.asarray(values)

    def take(self, values: Array, index: Array, axis: int, out: Array = None) -> Array:
        return values.take(index, axis, out, mode="clip")  # the default mode goes through a buffer

    def count(self, flags: Array) -> Array:
        """Count along the last axis. Eight flags to a byte is several times quicker than a sum."""
        return np.bitwise_count(np.packbits(flags, -1)).sum(-1, dtype=np.uint32)

    def free_bytes(self) -> int | None:
        """The free memory of a device that has its own."""
        return None


class TorchArrays(NumpyArrays):
    batch_values = 2**27

    def __init__(self, device: torch.device) -> None:
        import torch

        self.xp, self.device = torch, device

    def get(self, values: Array) -> np.ndarray:
        return np.asarray(values.cpu())

    def take(self, values: Array, index: Array, axis: int, out: Array = None) -> Array:
        return self.xp.index_select(values, axis, index, out=out)

    def count(self, flags: Array) -> Array:
        return flags.sum(-1)

    def free_bytes(self) -> int | None:
        return self.xp.cuda.mem_get_info(self.device)[0] if self.device.type == "cuda" else None


def arrays_on(name: str) -> NumpyArrays:
    """`cpu:0` is torch on the CPU, which runs the GPU's code path without one."""
    # Importing torch takes seconds, which a machine with no GPU driver need not spend.
    if name == "cpu" or (name == "auto" and not shutil.which("nvidia-smi")):
        return NumpyArrays()
    device = choose_device(name)
    return NumpyArrays() if name == "auto" and device.type == "cpu" else TorchArrays(device)
