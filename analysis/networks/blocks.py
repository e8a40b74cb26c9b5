"""Find the blocks of a torch module, which are its layers unless the user names others."""

from collections.abc import Iterator

from torch import nn

from analysis.networks.tapped import CONTAINERS

STAGE_ENDS = (nn.ReLU, nn.MaxPool2d, nn.AvgPool2d)  # what ends a block in a flat stack such as VGG's


def blocks(module: nn.Module, prefix: str = "") -> Iterator[tuple[str, nn.Module]]:
    """Yield the members of a network's stacks, going down through stages to the blocks that they repeat."""
    for name, child in module.named_children():
        is_stage = isinstance(getattr(child, "blocks", None), CONTAINERS)
        if not prefix and name.startswith(("head", "classifier")):
            continue
        if isinstance(child, CONTAINERS) or is_stage:
            yield from blocks(child, f"{prefix}{name}.")
        elif isinstance(module, CONTAINERS) and (any(child.children()) or isinstance(child, STAGE_ENDS)):
            yield f"{prefix}{name}", child


def default_layers(module: nn.Module) -> dict[str, nn.Module]:
    """The blocks of its stacks. A network that has next to no stacks gives its own parts in their place."""
    found = dict(blocks(module))
    parts = {name: part for name, part in module.named_children() if list(part.parameters())}
    return found if len(found) >= min(3, len(parts)) else parts
