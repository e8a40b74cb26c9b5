"""Run a network that came as a graph, from MXNet or ONNX, on torch's CPU or GPU.

onnxruntime could hand over an ONNX network's layers too, and on a CPU it is about as fast. But its plain package
cannot use an NVIDIA GPU, and `--device` holds for every network. Nor does it read MXNet, the format of the paper's
ArcFace. So both formats become one `Graph`, which this small interpreter runs.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from analysis.networks.graphs.operators import OPERATORS, Attributes
from analysis.networks.tapped import Tap

MAX_NODES = 100_000
ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Scale"}


@dataclass
class Node:
    operator: str
    inputs: list[str]  # an empty name is an input that was left out
    output: str
    attributes: Attributes = field(default_factory=dict)


@dataclass
class Graph:
    input: str
    constants: dict[str, Tensor]
    nodes: list[Node] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    size: tuple[int, int] | None = None  # width and height, where the file fixes them

    def add(self, operator: str, inputs: list[str], output: str, attributes: Attributes | None = None) -> None:
        """Append a node, or compute it now if it does not depend on the picture."""
        attributes = attributes or {}
        if operator == "BatchNormalization":
            gain, shift, mean, variance = (self.constants[name].double().flatten() for name in inputs[1:])
            scale = gain / (variance + attributes.get("epsilon", 1e-5)).sqrt()
            self.constants |= {f"{output}/scale": scale.float(), f"{output}/shift": (shift - mean * scale).float()}
            operator, inputs = "Scale", [inputs[0], f"{output}/scale", f"{output}/shift"]
        if all(name in self.constants for name in inputs if name):
            self.constants[output] = OPERATORS[operator](attributes, *(self.constants.get(name) for name in inputs))
        else:
            self.nodes.append(Node(operator, inputs, output, attributes))

    def normalises_input(self) -> bool:
        """Whether the graph begins by scaling its pixels, as those that come from MXNet do."""
        return next((node.operator for node in self.nodes if node.operator != "Identity"), "") in ARITHMETIC

    def arcface_layers(self) -> dict[str, str]:
        """Name values as the paper does. Residual sums go by their order, since exporters rename them."""
        sums = [node for node in self.nodes if node.operator == "Add" and not self.constants.keys() & node.inputs]
        layers = {node.output: f"_plus{number}" for number, node in enumerate(sums)}
        dense = [index for index, node in enumerate(self.nodes) if node.operator in {"Gemm", "MatMul"}]
        if dense and (scaled := [node for node in self.nodes[dense[-1] :] if node.operator == "Scale"]):
            layers[scaled[0].inputs[0]] = "pre_fc1"
        return layers | {self.outputs[0]: "fc1"}


def needed_for(nodes: list[Node], values: Collection[str]) -> list[Node]:
    wanted, kept = set(values), []
    for node in reversed(nodes):
        if node.output in wanted:
            wanted.update(node.inputs)
            kept.append(node)
    return kept[::-1]


class Program:
    """A graph made ready to run. `layers` names the values to hand over, and nothing after them is computed."""

    def __init__(self, graph: Graph, layers: Mapping[str, str], device: torch.device) -> None:
        self.input, self.layers = graph.input, layers
        constants = dict(graph.constants)
        self.nodes = list(_with_scales_folded(needed_for(graph.nodes, layers), constants, layers))
        self.last_use = {name: index for index, node in enumerate(self.nodes) for name in node.inputs}
        self.constants = {name: _placed(value, device) for name, value in constants.items() if name in self.last_use}

    def __call__(self, batch: Tensor, tap: Tap) -> None:
        values = {self.input: batch}
        for index, node in enumerate(self.nodes):
            inputs = [
                (values[name] if name in values else self.constants[name]) if name else None for name in node.inputs
            ]
            values[node.output] = OPERATORS[node.operator](node.attributes, *inputs)
            if node.output in self.layers:
                tap(self.layers[node.output], values[node.output])
            for name in node.inputs:
                if self.last_use[name] == index:
                    values.pop(name, None)


def _placed(value: Tensor, device: torch.device) -> Tensor:
    if not value.is_floating_point():
        return value
    return value.to(device, memory_format=torch.channels_last) if value.dim() == 4 else value.to(device)


def _with_scales_folded(nodes: list[Node], constants: dict[str, Tensor], tapped: Collection[str]) -> Iterator[Node]:
    """Merge batch normalisation into the convolution before it, where nothing else reads that convolution."""
    readers = Counter([name for node in nodes for name in node.inputs] + list(tapped))
    scales = {node.inputs[0]: node for node in nodes if node.operator == "Scale" and readers[node.inputs[0]] == 1}
    merged = set()
    for node in nodes:
        if node.operator == "Conv" and node.output in scales and constants.keys() >= set(node.inputs[1:]):
            after = scales[node.output]
            (scale, shift), (weight, *bias) = ([constants[name] for name in n.inputs[1:]] for n in (after, node))
            names = [f"{node.output}/weight", f"{node.output}/bias"]
            constants[names[0]] = weight * scale.view(-1, 1, 1, 1)
            constants[names[1]] = shift + scale * bias[0] if bias else shift
            merged.add(after.output)
            yield Node("Conv", [node.inputs[0], *names], after.output, node.attributes)
        elif node.output not in merged:
            yield node
