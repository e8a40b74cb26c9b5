"""The device of each training process, whether it runs alone or under torchrun."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from analysis.compute.devices import choose_device, fault_of
from analysis.errors import UserError


@contextmanager
def processes(device: str) -> Iterator[torch.device]:
    """Yield this process's device. Under torchrun, join the other processes first.

    Parameters
    ----------
    device : str
        As for `choose_device`. Under torchrun, "auto" and "cuda" give each process the GPU of its own number.

    Yields
    ------
    torch.device
    """
    if "LOCAL_RANK" not in os.environ:
        yield choose_device(device)
        return
    wants_gpu = device == "auto" or device.startswith("cuda")
    has_nccl = wants_gpu and torch.cuda.is_available() and distributed.is_nccl_available()
    distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    try:
        yield _agreed_device(device) if wants_gpu else choose_device(device)
    finally:
        distributed.destroy_process_group()


def _agreed_device(device: str) -> torch.device:
    """All processes take a GPU, or none does: one that differed would leave the others waiting."""
    name = f"cuda:{os.environ['LOCAL_RANK']}"
    fault = fault_of(name)
    n_without = torch.tensor(int(bool(fault)))
    distributed.all_reduce(n_without)
    if n_without == 0:
        torch.cuda.set_device(name)
        return torch.device(name)
    reason = f"{name}: {fault}" if fault else "another process has none"
    if device != "auto":
        raise UserError(f"Each process needs a GPU of its own ({reason}). Lower --nproc-per-node, or use --device cpu.")
    if fault and torch.cuda.is_available():
        print(f"Training on the CPU, since each process needs a GPU of its own ({reason}).", file=sys.stderr)
    return torch.device("cpu")
