"""Random weights for a network whose library cannot build it afresh. They are drawn from torch's own generator."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from analysis.networks.graphs.graph import Graph

SD_OF_EMBEDDINGS = 0.02  # with which transformers begin their class tokens and positions
SLOPE_OF_PRELU = 0.25


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make the weights that are drawn on the CPU follow a `seed`, and afterwards leave the generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


@torch.no_grad()
def reset_module(module: nn.Module) -> None:
    """Replace all that a `module` has learnt by values from before any training. It is moved to the CPU."""
    module.cpu()
    for weights in module.parameters():  # some, such as a class token, belong to no part that can reset itself
        weights.normal_(0, SD_OF_EMBEDDINGS)
    for part in module.modules():
        if hasattr(part, "reset_parameters"):
            part.reset_parameters()  # type: ignore[operator]


def reset_graph(graph: Graph) -> None:
    """Replace all that a `graph` has learnt. Each weight gets a variance of one over its unit's number of inputs."""
    constants = graph.constants
    for node in graph.nodes:
        learnt = [name for name in node.inputs if name in constants]
        if not learnt:
            continue
        first, *others = learnt
        if node.operator in {"Conv", "Gemm", "MatMul"}:
            shape = constants[first].shape
            outputs_come_first = node.operator == "Conv" or node.attributes.get("transB")
            n_inputs = shape[1:].numel() if outputs_come_first else shape[0]
            constants[first] = torch.randn(shape) / math.sqrt(n_inputs)
        elif node.operator == "Scale":
            constants[first] = torch.ones_like(constants[first])
        elif node.operator == "PRelu":
            constants[first] = torch.full_like(constants[first], SLOPE_OF_PRELU)
        else:
            continue
        for bias in others:
            constants[bias] = torch.zeros_like(constants[bias])
