"""Pack arrays so that a page can hold them as text. `packing.js` unpacks them."""

import base64
import zlib

import numpy as np

COMPRESSION_LEVEL = 1  # higher levels take several times as long, and gain little on measured values
ARRAY_TYPES = ["uint8", "uint16", "uint32", "int16", "int32", "float32"]

Packed = dict[str, object]


def pack(array: np.ndarray) -> Packed:
    """Compress an array with no loss.

    Parameters
    ----------
    array : ndarray
        Of any shape, and of one of the `ARRAY_TYPES`.

    Returns
    -------
    dict
        Fit for JSON. In the page, `await unpack(packed)` gives a flat typed array, row after row.
    """
    if array.dtype.name not in ARRAY_TYPES:
        raise TypeError(f"an array of {array.dtype.name} cannot be packed; use one of {', '.join(ARRAY_TYPES)}")
    little_endian = array.astype(array.dtype.newbyteorder("<"), copy=False)
    compressed = zlib.compress(little_endian.tobytes(), COMPRESSION_LEVEL)
    return {"type": array.dtype.name, "shape": list(array.shape), "data": base64.b64encode(compressed).decode()}


def pack_rounded(values: np.ndarray, *, levels: int = 255) -> Packed:
    """Round numbers to equal steps between the lowest and the highest, and compress them.

    Parameters
    ----------
    values : ndarray
        Of any shape. Those that are not finite come back as NaN.
    levels : int
        How many different values are kept, from 2 to 65,535. Up to 255 take a byte each before compression.

    Returns
    -------
    dict
        Fit for JSON. In the page, `await unpack(packed)` gives a flat Float32Array, right to half of `packed.step`.
    """
    known = np.isfinite(values)
    finite = values[known].astype(float)
    low, high = (finite.min(), finite.max()) if finite.size else (0.0, 0.0)
    step = (high - low) / (levels - 1)
    codes = np.zeros(values.shape, np.uint8 if levels <= 255 else np.uint16)  # 0 stands for a missing value
    codes[known] = 1 + np.rint((finite - low) / (step or 1))
    return pack(codes) | {"low": float(low), "step": float(step)}
