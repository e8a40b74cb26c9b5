"""Load one of torchvision's video networks, which were trained on the actions of Kinetics-400."""

from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import nn
from torchvision import models
from torchvision.transforms.functional import pil_to_tensor

from analysis.networks.blocks import default_layers
from analysis.networks.classic import fill, read_checkpoint, torchvision_file
from analysis.networks.model import Model
from analysis.networks.tapped import Tap, TappedNetwork, tap_module

HEADS = ("fc", "head", "classifier")
FRAMES = 16
FRAMES_OF_SWIN = 32


def load_video_model(model: Model, device: torch.device) -> TappedNetwork:
    """Load a model of the family "video" on a device, fetching its published weights unless it has others."""
    weights = models.get_model_weights(model.name)["KINETICS400_V1"]
    module = models.get_model(model.name)
    # The class scores are no layer, so a checkpoint may have any number of classes.
    head = next(name for name in HEADS if hasattr(module, name))
    setattr(module, head, nn.Identity())
    if not model.settings.untrained:
        path = model.path or torchvision_file(weights.url)
        fill(module, read_checkpoint(path), path, ignored=(f"{head}.",))
    layers = default_layers(module)
    if model.name == "s3d":  # its first blocks are stacks themselves, whose parts would double the activations
        layers = {f"features.{name}": part for name, part in module.features.named_children() if any(part.children())}
    layers |= {name: part for name, part in module.named_modules() if name in model.settings.layers}

    def call(batch: torch.Tensor, tap: Tap) -> None:
        tap("embedding", module(batch.transpose(1, 2)))  # it takes n_clips × 3 × n_frames × height × width

    transform: Any = weights.transforms()
    transform.mean = list(model.settings.mean or transform.mean)
    transform.std = list(model.settings.std or transform.std)

    def prepare(picture: Image.Image) -> np.ndarray:
        clip = transform(pil_to_tensor(picture)[None])  # 3 × 1 × height × width
        return clip[:, 0].permute(1, 2, 0).numpy()

    height, width = transform.crop_size
    network = tap_module(module, layers, device, (width, height), transform.mean, transform.std, call)
    if not model.settings.size:
        network.own_preparation = prepare
    network.n_frames = FRAMES_OF_SWIN if model.name.startswith("swin") else FRAMES
    if model.name.startswith("mvit"):
        network.n_leading_tokens = 1
    return network
