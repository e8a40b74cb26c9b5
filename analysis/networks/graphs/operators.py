"""ONNX's operators in torch, for the few that face networks and detectors use. MXNet's are translated to them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Attributes = dict[str, Any]  # a node's options, whose names and types ONNX defines for each operator


def _padded(x: Tensor, attributes: Attributes, value: float = 0) -> tuple[Tensor, tuple[int, int]]:
    """torch pads both sides alike, so uneven padding is added beforehand."""
    top, left, bottom, right = attributes.get("pads", (0, 0, 0, 0))
    if (top, left) == (bottom, right):
        return x, (top, left)
    return functional.pad(x, (left, right, top, bottom), value=value), (0, 0)


def _convolve(attributes: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    x, padding = _padded(x, attributes)
    x = x.contiguous(memory_format=torch.channels_last)  # the order in which torch convolves fastest
    strides = attributes.get("strides", 1)
    dilations = attributes.get("dilations", 1)
    return functional.conv2d(x, weight, bias, strides, padding, dilations, attributes.get("group", 1))


def _max_pool(attributes: Attributes, x: Tensor) -> Tensor:
    x, padding = _padded(x, attributes, -torch.inf)
    return functional.max_pool2d(
        x,
        attributes["kernel_shape"],
        stride=attributes.get("strides", 1),
        padding=padding,
        dilation=attributes.get("dilations", 1),
        ceil_mode=bool(attributes.get("ceil_mode")),
    )


def _average_pool(attributes: Attributes, x: Tensor) -> Tensor:
    padded, padding = _padded(x, attributes)
    if padded is not x and not attributes.get("count_include_pad"):
        raise ValueError("AveragePool with uneven padding is not supported")
    return functional.avg_pool2d(
        padded,
        attributes["kernel_shape"],
        stride=attributes.get("strides", 1),
        padding=padding,
        ceil_mode=bool(attributes.get("ceil_mode")),
        count_include_pad=bool(attributes.get("count_include_pad")),
    )


def _scale(_: Attributes, x: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    """What batch normalisation comes to once its statistics are fixed."""
    shape = (-1, *[1] * (x.dim() - 2))
    return torch.addcmul(shift.view(shape), x, scale.view(shape))


def _prelu(_: Attributes, x: Tensor, slope: Tensor) -> Tensor:
    if slope.numel() == 1 or slope.shape[-2:].numel() == 1 or slope.shape == x.shape[1:2]:
        return functional.prelu(x, slope.flatten())
    return torch.where(x < 0, x * slope, x)


def _gemm(attributes: Attributes, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    product = (x.T if attributes.get("transA") else x) @ (weight.T if attributes.get("transB") else weight)
    return attributes.get("alpha", 1) * product + (0 if bias is None else attributes.get("beta", 1) * bias)


def _reshape(_: Attributes, x: Tensor, shape: Tensor) -> Tensor:
    sizes = [size or x.shape[axis] for axis, size in enumerate(shape.tolist())]
    if x.dim() > 1 and sizes[:1] == [1]:  # an export for one picture at a time has its batch written in
        sizes[0] = len(x)
    return x.reshape(sizes)


def _axes(attributes: Attributes, axes: Tensor | None) -> list[int]:
    """Later versions of ONNX give axes as an input, in place of an attribute."""
    return list(attributes.get("axes", [])) if axes is None else axes.tolist()


def _unsqueeze(attributes: Attributes, x: Tensor, axes: Tensor | None = None) -> Tensor:
    added = _axes(attributes, axes)
    for axis in sorted(axis % (x.dim() + len(added)) for axis in added):
        x = x.unsqueeze(axis)
    return x


def _squeeze(attributes: Attributes, x: Tensor, axes: Tensor | None = None) -> Tensor:
    return x.squeeze(_axes(attributes, axes) or list(range(1, x.dim())))


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda attributes, x, axes=None: function(
        x, dim=_axes(attributes, axes), keepdim=bool(attributes.get("keepdims", 1))
    )


def _slice(_: Attributes, x: Tensor, starts: Tensor, ends: Tensor, axes: Any = None, steps: Any = None) -> Tensor:
    index = [slice(None)] * x.dim()
    for number, (start, end) in enumerate(zip(starts.tolist(), ends.tolist(), strict=True)):
        axis = number if axes is None else int(axes[number])
        step = 1 if steps is None else int(steps[number])
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _resize(attributes: Attributes, x: Tensor, _roi: Any = None, scales: Any = None, sizes: Any = None) -> Tensor:
    if sizes is None:
        sizes = (torch.tensor(x.shape) * scales.cpu()).long()
    wanted = sizes[2:].tolist()  # the height and width
    is_whole_factor = all(new % old == 0 for new, old in zip(wanted, x.shape[2:], strict=True))
    if attributes.get("mode", "nearest") != "nearest" or not is_whole_factor:
        raise ValueError("Resize is supported only to the nearest pixel, by a whole factor")
    return functional.interpolate(x, wanted)


def _clip(attributes: Attributes, x: Tensor, low: Any = None, high: Any = None) -> Tensor:
    low = attributes.get("min", -torch.inf) if low is None else float(low)
    return x.clamp(low, attributes.get("max", torch.inf) if high is None else float(high))


def _gather(attributes: Attributes, x: Tensor, index: Tensor) -> Tensor:
    selection: list[slice | Tensor] = [slice(None)] * x.dim()
    selection[attributes.get("axis", 0)] = index
    return x[tuple(selection)]


ONNX_INTEGERS = {6, 7}  # its codes for int32 and int64

# Each takes a node's attributes and then its inputs. Whole numbers describe shapes, and stay on the CPU.
OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": lambda _, x, y: x + y,
    "AveragePool": _average_pool,
    "Cast": lambda attributes, x: x.long() if attributes["to"] in ONNX_INTEGERS else x.float(),
    "Clip": _clip,
    "Concat": lambda attributes, *parts: torch.cat(parts, attributes["axis"]),
    "Conv": _convolve,
    "Div": lambda _, x, y: torch.div(x, y, rounding_mode=None if x.is_floating_point() else "trunc"),
    "Expand": lambda _, x, shape: x.expand(torch.broadcast_shapes(x.shape, shape.tolist())),
    "Flatten": lambda attributes, x: x.reshape(x.shape[: attributes.get("axis", 1)].numel(), -1),
    "Gather": _gather,
    "Gemm": _gemm,
    "GlobalAveragePool": lambda _, x: x.mean((2, 3), keepdim=True),
    "GlobalMaxPool": lambda _, x: x.amax((2, 3), keepdim=True),
    "Identity": lambda _, x: x,
    "LeakyRelu": lambda attributes, x: functional.leaky_relu(x, attributes.get("alpha", 0.01)),
    "LpNormalization": lambda attributes, x: functional.normalize(
        x, attributes.get("p", 2), attributes.get("axis", -1)
    ),
    "MatMul": lambda _, x, y: x @ y,
    "MaxPool": _max_pool,
    "Mul": lambda _, x, y: x * y,
    "PRelu": _prelu,
    "ReduceL2": _reduction(torch.linalg.vector_norm),
    "ReduceMean": _reduction(torch.mean),
    "Relu": lambda _, x: x.relu(),
    "Reshape": _reshape,
    "Resize": _resize,
    "Scale": _scale,
    "Shape": lambda attributes, x: torch.tensor(x.shape[attributes.get("start", 0) : attributes.get("end")]),
    "Sigmoid": lambda _, x: x.sigmoid(),
    "Slice": _slice,
    "Squeeze": _squeeze,
    "Sub": lambda _, x, y: x - y,
    "Tanh": lambda _, x: x.tanh(),
    "Transpose": lambda attributes, x: x.permute(attributes.get("perm", range(x.dim())[::-1])),
    "Unsqueeze": _unsqueeze,
}
