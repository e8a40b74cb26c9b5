"""What all 52 layers of ResNet100 and their RDMs cost over the forward pass, for still pictures."""

import warnings
from pathlib import Path

from benchmarks.networks import random_resnet100, tapping


def measure(scratch: Path) -> None:
    warnings.simplefilter("ignore")  # the exporter's deprecations
    _, network = random_resnet100(scratch)
    tapping(scratch, network, 96, 1)
