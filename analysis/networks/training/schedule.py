"""The supplement's schedule: each epoch keep the better of two learning rates, and in the end the better start.

The two replicas take each batch in turn, so a picture is read once for both. All chance follows from the start,
the epoch and the step, so that a run which was killed goes on exactly as it would have.
"""

import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
import torch
from torch import distributed
from torch.utils.data import DataLoader

from analysis.compute.devices import explaining_full_gpu
from analysis.compute.files import replacing
from analysis.compute.progress import progress
from analysis.compute.seeds import generator
from analysis.errors import UserError
from analysis.io.tables import write_table
from analysis.networks.classic import FaceNetwork, save_trained
from analysis.networks.durations import in_words
from analysis.networks.training.faces import TrainingFaces
from analysis.networks.training.replica import MARGIN, Classifier, Replica
from analysis.networks.weights import TRAINED_FILE

FIRST_RATE = 2**-10
SECONDS_BETWEEN_SAVES = 300
STATE_FILE = "training-state.pt"
POSITION_KEY = "place"  # in that file; it stays, so that a run begun with any version can be resumed
LOSSES_FILE = "training.csv"


@dataclass(frozen=True)
class Recipe:
    """The options of `facespace train` that decide its result."""

    architecture: str = "alexnet"
    softmax_epochs: int = 4
    arcface_epochs: int = 16
    starts: int = 2
    batch_size: int = 128  # over all processes
    width: float = 1.0
    seed: int = 0


class EpochRow(TypedDict):
    """A row of `training.csv`. The "other" rate is the one that lost."""

    start: int
    epoch: int
    objective: str
    rate: float
    loss: float
    other_rate: float
    other_loss: float


class BestStart(TypedDict, total=False):
    """The finished start with the lowest loss. It is empty until one has finished."""

    start: int
    loss: float
    weights: dict[str, torch.Tensor]


@dataclass
class Position:
    """How far a run has come. It is saved, so it holds only what torch loads without running code."""

    start: int = 0
    epoch: int = 0
    step: int = 0
    rate: float = FIRST_RATE
    loss_sums: list[float] = field(default_factory=lambda: [0.0, 0.0])  # at the rate, and at half of it
    history: list[EpochRow] = field(default_factory=list)
    best: BestStart = field(default_factory=BestStart)


def require_free_or_resumable(out: Path) -> None:
    """Refuse a folder where training would replace files that are not those of a run to resume.

    Parameters
    ----------
    out : Path
        The folder to train in. It need not exist.
    """
    if (out / STATE_FILE).exists():
        return
    if (out / TRAINED_FILE).exists():
        raise UserError(f"{out}: it holds a trained network already. Choose another --out.")
    if (out / LOSSES_FILE).exists():
        raise UserError(f"{out}: its {LOSSES_FILE} would be replaced. Move that away, or choose another --out.")


class Training:
    """One run of the schedule, as one process sees it.

    Parameters
    ----------
    faces : TrainingFaces
    recipe : Recipe
    out : Path
        The folder for the state, the losses and the network.
    device : torch.device
    workers : int
        How many other processes read pictures.
    tell : callable
        Takes each line of news.
    """

    def __init__(
        self,
        faces: TrainingFaces,
        recipe: Recipe,
        out: Path,
        device: torch.device,
        workers: int,
        tell: Callable[[str], object],
    ) -> None:
        self.faces = faces
        self.recipe = recipe
        self.out = out
        self.device = device
        self.workers = workers
        self.rank = distributed.get_rank() if distributed.is_initialized() else 0  # only process 0 writes and tells
        self.n_ranks = distributed.get_world_size() if distributed.is_initialized() else 1
        self.tell = tell if self.rank == 0 else lambda _: None
        self.mixed = device.type == "cuda"
        self.identity = asdict(recipe) | faces.summary()
        self.n_epochs = recipe.softmax_epochs + recipe.arcface_epochs
        self.batch_size = min(recipe.batch_size, len(faces.labels)) // self.n_ranks * self.n_ranks
        if self.batch_size < 2 * self.n_ranks or not self.n_epochs:
            raise UserError("Training needs an epoch, and two pictures of each batch for every process. Raise either.")
        self.n_steps = len(faces.labels) // self.batch_size
        self.position = Position()
        self.replicas: list[Replica] = []
        self.saved_at = time.monotonic()

    @explaining_full_gpu("A lower --batch-size, in another --out, needs less.")
    def run(self) -> Path:
        """Train, or resume the run in `out`, and return the file of the finished network."""
        self._resume()
        position = self.position
        while position.start < self.recipe.starts:
            self.replicas = self.replicas or self._fresh_replicas()
            began = time.monotonic()
            steps_left = self.n_steps - position.step
            self._train_epoch()
            self._keep_better_rate((time.monotonic() - began) * self.n_steps / max(1, steps_left))
            if position.epoch == self.n_epochs:
                self._keep_better_start()
            self._save()
        if self.rank == 0:
            network = FaceNetwork(self.recipe.architecture, self.recipe.width)
            network.load_state_dict(position.best["weights"])
            outcome = {"start": position.best["start"] + 1, "loss": position.best["loss"]}
            save_trained(network, self.out / TRAINED_FILE, self.identity | outcome)
        return self.out / TRAINED_FILE

    def _seed(self, *name: object) -> None:
        torch.manual_seed(int(generator(self.recipe.seed, self.position.start, *name).integers(2**63)))

    def _fresh_replicas(self) -> list[Replica]:
        self._seed("weights")
        network = FaceNetwork(self.recipe.architecture, self.recipe.width)
        classifier = Classifier(network, self.faces.n_identities, self.mixed)
        return [Replica(classifier, self.device) for _ in range(2)]

    def _train_epoch(self) -> None:
        position = self.position
        order = generator(self.recipe.seed, position.start, "order", position.epoch).permutation(len(self.faces.labels))
        batches = order[: self.n_steps * self.batch_size].reshape(self.n_steps, self.n_ranks, -1)
        remaining = list(batches[position.step :, self.rank])  # the pictures of this process, step by step
        loader = DataLoader(
            self.faces, None, sampler=remaining, num_workers=self.workers, pin_memory=self.device.type == "cuda"
        )
        title = f"Start {position.start + 1}, epoch {position.epoch + 1}"
        for loaded in progress(loader, title) if self.rank == 0 else loader:
            if isinstance(loaded, str):  # what is wrong with a picture
                self._save()
                raise UserError(loaded)
            pixels, labels = (tensor.to(self.device, non_blocking=True) for tensor in loaded)
            self._train_step(pixels, labels)
            if time.monotonic() - self.saved_at > SECONDS_BETWEEN_SAVES:
                self._save()

    def _train_step(self, pixels: torch.Tensor, labels: torch.Tensor) -> None:
        """Give both replicas n_pictures × 112 × 112 × 3 pixels, of which about half are mirrored."""
        position = self.position
        self._seed("mirror", position.epoch, position.step, self.rank)
        mirrored = torch.rand(len(pixels), 1, 1, 1, device=self.device) < 0.5
        batch = torch.where(mirrored, pixels.flip(2), pixels).permute(0, 3, 1, 2) / 127.5 - 1
        margin = 0 if position.epoch < self.recipe.softmax_epochs else MARGIN
        losses = torch.zeros(2, device=self.device)
        for halvings, replica in enumerate(self.replicas):
            self._seed("dropout", position.epoch, position.step, self.rank)  # the replicas differ in their rate alone
            losses[halvings] = replica.step(batch, labels, margin, position.rate / 2**halvings)
        if self.n_ranks > 1:
            distributed.all_reduce(losses)
        for halvings, loss in enumerate(losses.tolist()):
            position.loss_sums[halvings] += loss / self.n_ranks
        position.step += 1

    def _keep_better_rate(self, epoch_seconds: float) -> None:
        position = self.position
        losses = np.array(position.loss_sums) / self.n_steps
        if not np.isfinite(losses).any():
            raise UserError(f"{self.out}: the loss is not finite at either rate. Try another --seed, in another --out.")
        better = int(np.nanargmin(losses))
        self.replicas[1 - better].restore(self.replicas[better].state())
        row: EpochRow = {
            "start": position.start + 1,
            "epoch": position.epoch + 1,
            "objective": "softmax" if position.epoch < self.recipe.softmax_epochs else "arcface",
            "rate": position.rate / 2**better,
            "loss": float(losses[better]),
            "other_rate": position.rate / 2 ** (1 - better),
            "other_loss": float(losses[1 - better]),
        }
        position.history.append(row)
        position.epoch += 1
        position.step = 0
        position.rate = row["rate"]
        position.loss_sums = [0.0, 0.0]
        left = (self.recipe.starts * self.n_epochs - len(position.history)) * epoch_seconds
        self.tell(
            f"Start {row['start']}, epoch {row['epoch']} of {self.n_epochs}: {row['objective']} loss {row['loss']:.3f} "
            f"at rate 2^{np.log2(position.rate):.0f}. About {in_words(left)} left."
        )

    def _keep_better_start(self) -> None:
        position = self.position
        loss = position.history[-1]["loss"]
        if loss < position.best.get("loss", np.inf):
            weights = {name: value.cpu() for name, value in self.replicas[0].classifier.network.state_dict().items()}
            position.best = {"start": position.start, "loss": loss, "weights": weights}
        position.start += 1
        position.epoch = 0
        position.rate = FIRST_RATE
        self.replicas = []

    def _save(self) -> None:
        self.saved_at = time.monotonic()
        if self.rank != 0:
            return
        state = {
            "identity": self.identity,
            POSITION_KEY: vars(self.position),
            "replicas": [replica.state() for replica in self.replicas],
        }
        with replacing(self.out / STATE_FILE) as draft, draft.open("wb") as file:
            torch.save(state, file)
            file.flush()
            os.fsync(file.fileno())  # weeks of work must outlast a power cut
        if self.position.history:
            with replacing(self.out / LOSSES_FILE) as draft:
                write_table(pd.DataFrame(self.position.history), draft)

    def _resume(self) -> None:
        require_free_or_resumable(self.out)
        file = self.out / STATE_FILE
        if self.rank == 0:
            for draft in self.out.glob(f".*.{STATE_FILE}"):
                draft.unlink()  # left by a kill in the middle of a save
        if not file.exists():
            return
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)
            changed = [name for name, value in self.identity.items() if state["identity"][name] != value]
        except Exception as error:  # a damaged file fails in any of torch's, pickle's and zipfile's ways
            raise UserError(f"{file}: the file is damaged. Restore it, or delete it to start again.") from error
        if changed:
            raise UserError(
                f"{self.out}: the run there has {changed[0]} = {state['identity'][changed[0]]}, not "
                f"{self.identity[changed[0]]}. Give the same faces and options to resume it, or choose another --out."
            )
        self.position = Position(**state[POSITION_KEY])
        self.replicas = self._fresh_replicas() if state["replicas"] else []
        for replica, saved in zip(self.replicas, state["replicas"], strict=True):
            replica.restore(saved)
        self.tell(f"Resuming after {len(self.position.history)} epochs and {self.position.step:,} steps.")
