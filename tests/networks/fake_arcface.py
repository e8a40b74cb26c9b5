"""ArcFace's ResNet with random weights, as plain torch and in the formats that it is published in.

It stands in for the real weights in tests and benchmarks, where only the arithmetic and the formats matter.
"""

import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

RESNET100_UNITS, RESNET100_CHANNELS = (3, 13, 30, 3), (64, 128, 256, 512)
EPSILON = 2e-5


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs, EPSILON)]


class Unit(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        first, second = _convolution(inputs, outputs, 3, 1), _convolution(outputs, outputs, 3, stride)
        self.body = nn.Sequential(nn.BatchNorm2d(inputs, EPSILON), *first, nn.PReLU(outputs), *second)
        self.shortcut = nn.Sequential(*(_convolution(inputs, outputs, 1, stride) if stride > 1 else []))

    def forward(self, x: Tensor) -> Tensor:
        return self.body(x) + self.shortcut(x)


class ArcFace(nn.Module):
    """Takes pixels that are already scaled to about ±1."""

    def __init__(self, units: Sequence[int] = RESNET100_UNITS, channels: Sequence[int] = RESNET100_CHANNELS) -> None:
        super().__init__()
        self.stem = nn.Sequential(*_convolution(3, channels[0], 3, 1), nn.PReLU(channels[0]))
        self.units = nn.Sequential()
        for count, inputs, outputs in zip(units, [channels[0], *channels], channels, strict=False):
            self.units.extend([Unit(inputs, outputs, 2), *(Unit(outputs, outputs, 1) for _ in range(count - 1))])
        self.pre_fc1 = nn.Sequential(
            nn.BatchNorm2d(channels[-1], EPSILON), nn.Dropout(0.4), nn.Flatten(), nn.Linear(channels[-1] * 49, 512)
        )
        self.fc1 = nn.BatchNorm1d(512, EPSILON)

    def forward(self, x: Tensor) -> Tensor:
        return self.fc1(self.pre_fc1(self.units(self.stem(x))))


@torch.no_grad()
def random_arcface(*shape: Sequence[int], seed: int = 0) -> ArcFace:
    """No normalisation or slope is left at its default, so that a reader which drops one is caught."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = ArcFace(*shape)
        for name, tensor in network.state_dict().items():
            if tensor.dim() == 1:
                tensor.uniform_(*((-0.1, 0.1) if name.endswith(("bias", "mean")) else (0.5, 1)))
        network.fc1.weight.fill_(1)
    return network.eval().requires_grad_(False)


class _Symbol:
    """Builds MXNet's JSON graph and its arrays."""

    def __init__(self) -> None:
        self.nodes: list[dict[str, Any]] = [{"op": "null", "name": "data", "inputs": []}]
        self.arrays: dict[str, np.ndarray] = {}

    def add(
        self, op: str, inputs: list[int], weights: dict[str, Any] | None = None, name: str = "", **attrs: object
    ) -> int:
        name = name or f"{op.lower()}{len(self.nodes)}"
        for part, tensor in (weights or {}).items():
            self.arrays[f"{'aux' if part.startswith('moving') else 'arg'}:{name}_{part}"] = tensor.numpy()
            self.nodes.append({"op": "null", "name": f"{name}_{part}", "inputs": []})
            inputs = [*inputs, len(self.nodes) - 1]
        text = {key: str(value) for key, value in attrs.items()}
        self.nodes.append({"op": op, "name": name, "attrs": text, "inputs": [[index, 0, 0] for index in inputs]})
        return len(self.nodes) - 1

    def follow(self, part: nn.Module, x: int) -> int:
        match part:
            case Unit():
                return self.add("elemwise_add", [self.follow(part.body, x), self.follow(part.shortcut, x)])
            case nn.Conv2d():
                window = {"kernel": part.kernel_size, "stride": part.stride, "pad": part.padding}
                return self.add(
                    "Convolution",
                    [x],
                    {"weight": part.weight},
                    "",
                    no_bias=True,
                    num_filter=part.out_channels,
                    **window,
                )
            case nn.BatchNorm2d() | nn.BatchNorm1d():
                last = isinstance(part, nn.BatchNorm1d)
                gamma = torch.linspace(1, 2, part.num_features) if last else part.weight  # fix_gamma ignores it
                weights = {
                    "gamma": gamma,
                    "beta": part.bias,
                    "moving_mean": part.running_mean,
                    "moving_var": part.running_var,
                }
                return self.add("BatchNorm", [x], weights, "fc1" if last else "", eps=part.eps, fix_gamma=last)
            case nn.PReLU():
                return self.add("LeakyReLU", [x], {"gamma": part.weight}, act_type="prelu")
            case nn.Dropout():
                return self.add("Dropout", [x], p=part.p)
            case nn.Linear():
                return self.add(
                    "FullyConnected", [x], {"weight": part.weight, "bias": part.bias}, "pre_fc1", num_hidden=512
                )
        for child in part.children():
            x = self.follow(child, x)
        return x


def write_mxnet(network: ArcFace, folder: Path) -> Path:
    symbol = _Symbol()
    centred = symbol.add("_minus_scalar", [symbol.add("_copy", [0])], scalar=127.5)
    head = symbol.follow(network, symbol.add("_mul_scalar", [centred], scalar=1 / 128))
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "model-symbol.json").write_text(json.dumps({"nodes": symbol.nodes, "heads": [[head, 0, 0]]}))
    with (folder / "model-0000.params").open("wb") as file:
        file.write(struct.pack("<QQQ", 0x112, 0, len(symbol.arrays)))
        for array in symbol.arrays.values():
            file.write(struct.pack(f"<IiI{array.ndim}qiii", 0xF993FAC9, 0, array.ndim, *array.shape, 1, 0, 0))
            file.write(array.tobytes())
        file.write(struct.pack("<Q", len(symbol.arrays)))
        for name in symbol.arrays:
            file.write(struct.pack("<Q", len(name)) + name.encode())
    return folder


def write_onnx(network: nn.Module, path: Path, **options: Any) -> Path:
    """Export as insightface's packs were: by tracing, with batch normalisation folded into convolutions."""
    options.setdefault("opset_version", 11)
    torch.onnx.export(network, (torch.zeros(1, 3, 112, 112),), path, dynamo=False, **options)
    return path
