"""Choose where torch computes."""

import torch

from analysis.errors import UserError


def choose_device(name: str) -> torch.device:
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError) as error:
        raise UserError(f"The device '{name}' is not available here. Use auto, cpu or a GPU such as cuda:0.") from error
