"""Load a timm network with its own preprocessing, and tap the output of each block."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch import nn

from analysis.devices import choose_device
from analysis.errors import UserError, suggestion

CONTAINERS = (nn.Sequential, nn.ModuleList)
STAGE_ENDS = (nn.ReLU, nn.MaxPool2d, nn.AvgPool2d)  # what ends a block in a flat stack such as VGG's


@dataclass
class TimmNetwork:
    module: nn.Module
    device: torch.device
    size: tuple[int, int]  # width, height
    mean: Sequence[float]
    std: Sequence[float]
    interpolation: str

    def prepare(self, picture: Image.Image) -> np.ndarray:
        """Resize the whole frame, with no centre crop."""
        return np.asarray(picture.resize(self.size, Image.Resampling[self.interpolation.upper()]))

    @torch.inference_mode()
    def activations(self, pictures: Sequence[np.ndarray]) -> dict[str, torch.Tensor]:
        """Return pictures × features for each layer, in the order that the layers run."""
        pixels = torch.from_numpy(np.stack(pictures)).to(self.device) / 255
        batch = ((pixels - pixels.new_tensor(self.mean)) / pixels.new_tensor(self.std)).permute(0, 3, 1, 2)
        outputs = {"input": batch.flatten(1)}
        names = {block: name for name, block in blocks(self.module)}

        def keep(block: nn.Module, _inputs: object, output: object) -> None:
            tensor = output[0] if isinstance(output, tuple | list) else output
            if isinstance(tensor, torch.Tensor):
                # A copy, since the next operation may work in place.
                outputs[names[block]] = tensor.clone(memory_format=torch.contiguous_format).view(len(batch), -1)

        hooks = [block.register_forward_hook(keep) for block in names]
        try:
            features = self.module.forward_features(batch)  # type: ignore[operator]
            outputs["embedding"] = self.module.forward_head(features, pre_logits=True).flatten(1)  # type: ignore[operator]
        finally:
            for hook in hooks:
                hook.remove()
        return outputs

    def details(self) -> dict[str, object]:
        digest = hashlib.sha256()
        for tensor in self.module.state_dict().values():
            digest.update(tensor.cpu().numpy().tobytes())
        return {
            "weights_sha256": digest.hexdigest(),
            "input": {
                "size": self.size,
                "mean": self.mean,
                "std": self.std,
                "interpolation": self.interpolation,
            },
            "device": self.device.type,
        }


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


def pretrained_name(model: str, place: str) -> str:
    name = model.removeprefix("timm/")
    if not timm.is_model_pretrained(name):
        raise UserError(f"{place}: timm has no pretrained '{name}'. {suggestion(name, timm.list_pretrained())}")
    return name


def load_timm(model: Path | str, device: str, place: str) -> TimmNetwork:
    """Load pretrained weights from a folder, or by a name such as `timm/resnet18.a1_in1k`."""
    name = f"local-dir:{model}" if isinstance(model, Path) else pretrained_name(model, place)
    target = choose_device(device)
    try:
        module = timm.create_model(name, pretrained=True)
    except Exception as error:  # the hub client, safetensors and torch each raise their own kinds
        raise UserError(
            f"{place}: the weights of '{model}' could not be loaded ({str(error).splitlines()[0][:200]}). "
            "Check the connection, or point `model` at a folder with its config.json and model.safetensors."
        ) from error
    config = timm.data.resolve_model_data_config(module)
    _, height, width = config["input_size"]
    module = module.eval().to(target, memory_format=torch.channels_last)
    return TimmNetwork(module, target, (width, height), config["mean"], config["std"], config["interpolation"])
