"""One copy of a network in training, with its class weights, its optimiser and the paper's two losses."""

import copy
import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from analysis.networks.classic import EMBEDDING_FEATURES, FaceNetwork

# As ArcFace's authors chose them.
SCALE = 64
MARGIN = 0.5

ReplicaState = list[dict[str, Any]]  # torch's states of the classifier, the optimiser and the gradients' scaler


def margin_loss(embeddings: Tensor, class_weights: Tensor, labels: Tensor, margin: float) -> Tensor:
    """Compute ArcFace's loss: softmax over cosines, with a margin added to the right class's angle.

    Parameters
    ----------
    embeddings : Tensor of shape (n_pictures, n_features)
    class_weights : Tensor of shape (n_identities, n_features)
    labels : Tensor of shape (n_pictures,)
    margin : float
        In radians. At 0, this is the normalised softmax.

    Returns
    -------
    Tensor
        The mean over the pictures.
    """
    cosines = functional.normalize(embeddings) @ functional.normalize(class_weights).T  # n_pictures × n_identities
    cosine = cosines.gather(1, labels[:, None])  # n_pictures × 1, with the right class
    sine = (1 - cosine**2).clamp(min=1e-7).sqrt()
    widened = cosine * math.cos(margin) - sine * math.sin(margin)
    # Past π the cosine would rise again, and reward an even worse angle.
    widened = torch.where(cosine > -math.cos(margin), widened, cosine - margin * math.sin(margin))
    return functional.cross_entropy(SCALE * cosines.scatter(1, labels[:, None], widened), labels)


class Classifier(nn.Module):
    """A network with a vector of weights for each identity, which only training needs."""

    def __init__(self, network: FaceNetwork, n_identities: int, mixed: bool) -> None:
        super().__init__()
        self.network = network
        self.mixed = mixed  # whether the network computes in float16
        self.class_weights = nn.Parameter(0.01 * torch.randn(n_identities, EMBEDDING_FEATURES))

    def forward(self, batch: Tensor, labels: Tensor, margin: float) -> Tensor:
        """Return the `margin_loss` of n_pictures × 3 × 112 × 112 pixels with their n_pictures labels."""
        with torch.autocast(batch.device.type, torch.float16, enabled=self.mixed):
            embeddings = self.network(batch)
        return margin_loss(embeddings.float(), self.class_weights, labels, margin)


class Replica:
    """A copy of a classifier on a device, with its optimiser. Under torchrun, the processes share its gradients."""

    def __init__(self, classifier: Classifier, device: torch.device) -> None:
        self.classifier = copy.deepcopy(classifier).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.shared = self.classifier
        if torch.distributed.is_initialized():
            self.shared = nn.parallel.DistributedDataParallel(self.classifier)
        self.optimiser = torch.optim.Adam(self.classifier.parameters(), fused=True)
        self.scaler = torch.amp.GradScaler(device.type, enabled=classifier.mixed)

    def step(self, batch: Tensor, labels: Tensor, margin: float, rate: float) -> Tensor:
        """Learn from one batch.

        Parameters
        ----------
        batch : Tensor of shape (n_pictures, 3, 112, 112)
        labels : Tensor of shape (n_pictures,)
        margin : float
            As for `margin_loss`.
        rate : float
            The learning rate.

        Returns
        -------
        Tensor
            The loss before the step.
        """
        self.optimiser.param_groups[0]["lr"] = rate
        loss = self.shared(batch, labels, margin)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.optimiser.zero_grad()
        return loss.detach()

    def state(self) -> ReplicaState:
        """Return all that `restore` needs."""
        return [self.classifier.state_dict(), self.optimiser.state_dict(), self.scaler.state_dict()]

    def restore(self, state: ReplicaState) -> None:
        """Go on from the `state` of this replica or of another."""
        classifier, optimiser, scaler = state
        self.classifier.load_state_dict(classifier)
        self.optimiser.load_state_dict(copy.deepcopy(optimiser))  # or two optimisers would share their moments
        if scaler:
            self.scaler.load_state_dict(scaler)
