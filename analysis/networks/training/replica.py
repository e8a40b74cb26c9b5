"""One copy of a network in training, with its class weights, its optimiser and the paper's two losses."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from analysis.networks.classic import EMBEDDING_FEATURES, FaceNetwork

SCALE, MARGIN = 64, 0.5  # ArcFace's own


def margin_loss(embeddings: Tensor, class_weights: Tensor, labels: Tensor, margin: float) -> Tensor:
    """ArcFace's loss: softmax over cosines, with the margin added to the right class's angle. At 0, plain softmax."""
    cosines = functional.normalize(embeddings) @ functional.normalize(class_weights).T
    own = cosines.gather(1, labels[:, None])
    widened = own * math.cos(margin) - (1 - own**2).clamp(min=1e-7).sqrt() * math.sin(margin)
    # Past π the cosine would rise again, and reward an even worse angle.
    widened = torch.where(own > -math.cos(margin), widened, own - margin * math.sin(margin))
    return functional.cross_entropy(SCALE * cosines.scatter(1, labels[:, None], widened), labels)


class Classifier(nn.Module):
    def __init__(self, network: FaceNetwork, n_identities: int, mixed: bool) -> None:
        super().__init__()
        self.network, self.mixed = network, mixed
        self.class_weights = nn.Parameter(0.01 * torch.randn(n_identities, EMBEDDING_FEATURES))

    def forward(self, batch: Tensor, labels: Tensor, margin: float) -> Tensor:
        with torch.autocast(batch.device.type, torch.float16, enabled=self.mixed):
            embeddings = self.network(batch)
        return margin_loss(embeddings.float(), self.class_weights, labels, margin)


class Replica:
    def __init__(self, classifier: Classifier, device: torch.device) -> None:
        self.classifier = copy.deepcopy(classifier).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.shared = self.classifier
        if torch.distributed.is_initialized():
            self.shared = nn.parallel.DistributedDataParallel(self.classifier)
        self.optimiser = torch.optim.Adam(self.classifier.parameters(), fused=True)
        self.scaler = torch.amp.GradScaler(device.type, enabled=classifier.mixed)

    def step(self, batch: Tensor, labels: Tensor, margin: float, rate: float) -> Tensor:
        self.optimiser.param_groups[0]["lr"] = rate
        loss = self.shared(batch, labels, margin)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return loss.detach()

    def state(self) -> list[dict[str, Any]]:
        return [self.classifier.state_dict(), self.optimiser.state_dict(), self.scaler.state_dict()]

    def restore(self, state: list[dict[str, Any]]) -> None:
        self.classifier.load_state_dict(state[0])
        self.optimiser.load_state_dict(copy.deepcopy(state[1]))  # or two optimisers would share their moments
        if state[2]:
            self.scaler.load_state_dict(state[2])
