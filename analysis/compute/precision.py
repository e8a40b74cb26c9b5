"""Make torch compute float32 in all its 24 bits.

By default a recent NVIDIA GPU convolves in TF32, which has 11, and a program may ask the same for products. torch has
two sets of switches for this, an overall one and one for each operation, and raises an error where they disagree.
So both are set, and both restored.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any


@dataclass
class _Switches:
    by_operation: list[str]
    products: str = "highest"  # these two are torch's defaults
    cudnn_tf32: bool = True


class _Shared:
    """The switches hold for the whole process, so the first thread in sets them and the last out restores them."""

    lock = threading.Lock()
    n_users = 0
    before: _Switches


@contextmanager
def full_precision() -> Iterator[None]:
    """Turn TF32 and bfloat16 shortcuts off, and afterwards leave torch's settings as they were."""
    with _Shared.lock:
        if _Shared.n_users == 0:
            _Shared.before = _read()
            _write(_Switches(["ieee"] * len(_operations()), products="highest", cudnn_tf32=False))
        _Shared.n_users += 1
    try:
        yield
    finally:
        with _Shared.lock:
            _Shared.n_users -= 1
            if _Shared.n_users == 0:
                _write(_Shared.before)


def _operations() -> list[Any]:
    import torch

    backends: Any = torch.backends
    return [backends.cuda.matmul, backends.cudnn.conv, backends.cudnn.rnn, backends.mkldnn.matmul, backends.mkldnn.conv]


def _read() -> _Switches:
    import torch

    switches = _Switches([operation.fp32_precision for operation in _operations()])
    # A program that set single operations has left the overall switches alone, and torch refuses to read those.
    with suppress(RuntimeError):
        switches.products = torch.get_float32_matmul_precision()
    with suppress(RuntimeError):
        switches.cudnn_tf32 = torch.backends.cudnn.allow_tf32
    return switches


def _write(switches: _Switches) -> None:
    import torch

    torch.set_float32_matmul_precision(switches.products)
    torch.backends.cudnn.allow_tf32 = switches.cudnn_tf32
    for operation, precision in zip(_operations(), switches.by_operation, strict=True):
        operation.fp32_precision = precision
