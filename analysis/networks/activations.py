"""Average each layer over a clip's frames, and keep the means on disk, one file for each clip.

A video network takes a clip's frames together, so its clip counts as one input, and there is nothing to average.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import groupby, takewhile
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from analysis.errors import UserError
from analysis.networks.clip_frames import FramePicker
from analysis.networks.store import Store
from analysis.networks.tapped import TappedNetwork

MAX_WRITERS = 8


@dataclass(eq=False)
class _Clip:
    key: str
    file: Path
    total: torch.Tensor  # all layers, end to end
    picker: FramePicker | None  # for a video network
    n_inputs: int = 0
    ended: bool = False


class Averager:
    """Takes frames clip after clip. Batches run across clips, so that images are batched too."""

    def __init__(self, network: TappedNetwork, store: Store) -> None:
        self.network = network
        self.store = store
        self.spans = store.spans()
        self.clips: list[_Clip] = []
        self.waiting: list[tuple[_Clip, np.ndarray]] = []
        self.spare_totals: list[torch.Tensor] = []  # fresh memory costs more than the sums that it holds

    def begin(self, key: str, file: Path, n_frames: int) -> None:
        """Start the clip of `n_frames` in `file`, which the store will know by `key`."""
        picker = FramePicker(self.network.prepare, n_frames, self.network.n_frames) if self.network.n_frames else None
        if self.spare_totals:
            total = self.spare_totals.pop().zero_()
        else:
            total = torch.zeros(self.store.n_features(), dtype=torch.float32, device=self.network.device)
        self.clips.append(_Clip(key, file, total, picker))

    def add(self, picture: Image.Image) -> None:
        """Take the present clip's next frame. A full batch waits for `end` or the next frame, whichever is first."""
        picker = self.clips[-1].picker
        if picker:
            picker.add(picture)
        else:
            self._queue(self.network.prepare(picture))

    def _queue(self, pixels: np.ndarray) -> None:
        if len(self.waiting) == self.network.batch_size:
            self.flush()
        self.waiting.append((self.clips[-1], pixels))
        self.clips[-1].n_inputs += 1

    def end(self) -> None:
        """Close the present clip. It is saved once its last frames have run."""
        clip = self.clips[-1]
        if clip.picker:
            self._queue(clip.picker.clip())
        clip.ended = True
        if len(self.waiting) == self.network.batch_size:
            self.flush()

    def flush(self) -> None:
        """Run the frames that wait, and save every clip that is complete."""
        if self.waiting:
            lengths = {clip: len(list(run)) for clip, run in groupby(clip for clip, _ in self.waiting)}
            self.network.run([picture for _, picture in self.waiting], partial(self._sum, lengths))
            self.waiting.clear()
        complete = list(takewhile(lambda clip: clip.ended, self.clips))
        del self.clips[: len(complete)]
        for clip in complete:
            if clip.n_inputs > 1:
                clip.total.div_(clip.n_inputs)
        # Writing is most of what a still picture costs beyond the forward pass, so every core takes a share.
        with ThreadPoolExecutor(min(MAX_WRITERS, torch.get_num_threads())) as writers:
            list(writers.map(self._save, complete))
        self.spare_totals += [clip.total for clip in complete]

    def _save(self, clip: _Clip) -> None:
        if not self.store.save(clip.key, clip.total.cpu().numpy()):
            raise UserError(f"{self.network.where}: the activations for {clip.file} are not finite. Check the weights.")

    def _sum(self, lengths: dict[_Clip, int], layer: str, output: torch.Tensor) -> None:
        """Add a batch's `output` to the clips' totals. `lengths` has each clip's number of frames in the batch."""
        if layer not in self.spans:
            return
        # Features may be in any order that all clips share. Channels last is how they lie in memory.
        if output.dim() == 4:
            output = output.permute(0, 2, 3, 1)  # n_frames × height × width × n_channels
        for clip, part in zip(lengths, output.split(list(lengths.values())), strict=True):
            total = clip.total[self.spans[layer]].view(part.shape[1:])
            total.add_(part[0] if len(part) == 1 else part.sum(0))
