"""ResNet100's 52 layers beside insightface's loop for the last one, and what tapping them costs.

The weights are random, in ArcFace's real shape. DEVICE=cuda runs it on a GPU, where the peer needs onnxruntime-gpu.
SHARE=0.3 shortens the clips, and takes under a minute.
"""

import os
import warnings
from pathlib import Path

import av
import numpy as np
from PIL import Image

from analysis.io.clips import write_clip
from analysis.networks.activations import Averager
from analysis.networks.api import network_rdms
from analysis.networks.catalog import find_model
from analysis.networks.layer_rdms import rdms_of_store
from analysis.networks.loading import load_network
from analysis.networks.settings import Network
from analysis.networks.store import Store
from analysis.networks.tapped import TappedNetwork
from benchmarks.common import ROOT, seconds_of
from tests.networks.fake_arcface import random_arcface, write_onnx

SHARED = ROOT.parent / "shared"
DETECTOR = SHARED / "models" / "scrfd_500m_kps.onnx"
DEVICE = os.environ.get("DEVICE", "cpu")
SHARE = float(os.environ.get("SHARE", "1"))  # of the full size


def london_clips(folder: Path, n_clips: int, n_frames: int) -> Path:
    """Clips in which a London face sways, and fades from neutral to smiling."""
    folder.mkdir(parents=True)
    sets = (sorted((SHARED / "data" / "london-faces" / f"{kind}_front").iterdir()) for kind in ("neutral", "smiling"))
    for number, files in zip(range(n_clips), zip(*sets, strict=True), strict=False):
        neutral, smiling = (Image.open(file).resize((360, 360)) for file in files)
        frames = []
        for index, moment in enumerate(np.linspace(0, 1, n_frames)):
            frame = Image.new("RGB", (640, 360), "grey")
            face = Image.blend(neutral, smiling, moment).rotate(
                8 * np.sin(6 * moment + number), Image.Resampling.BILINEAR
            )
            frame.paste(face, (100 + round(80 * moment), 0))
            frames.append((frame, (index + 1) / 30))
        write_clip(frames, folder / f"{number}.mp4", 640)
    return folder


def insightface_loop(clips: Path, model: Path) -> np.ndarray:
    from insightface.app.common import Face
    from insightface.model_zoo import get_model

    providers = ["CPUExecutionProvider"] if DEVICE == "cpu" else None
    detector, recogniser = (get_model(str(file), providers=providers) for file in (DETECTOR, model))
    means = []
    for file in sorted(clips.iterdir()):
        with av.open(file) as container:
            frames = (frame.to_ndarray(format="bgr24") for frame in container.decode(video=0))
            embeddings = [recogniser.get(frame, Face(kps=detector.detect(frame, max_num=1)[1][0])) for frame in frames]
        means.append(np.mean(embeddings, axis=0))
    return (1 - np.corrcoef(means))[np.triu_indices(len(means), 1)]


def beside_insightface(scratch: Path, model: Path, n_clips: int, n_frames: int) -> None:
    """Both start from the files, and load their own weights."""
    import insightface  # noqa: F401  neither is timed on its imports

    clips, found = london_clips(scratch / "clips", n_clips, n_frames), []
    faces = {"detector": str(DETECTOR)}
    ours = seconds_of(lambda: found.append(network_rdms(model, clips, faces=faces, device=DEVICE).values[-1]))
    peer = seconds_of(lambda: found.append(insightface_loop(clips, model)))
    print(
        f"{n_clips} clips of {n_frames} frames: 52 layers {ours:.1f} s; insightface, last layer only, {peer:.1f} s; "
        f"{peer / ours:.2f} times. Their RDMs of that layer differ by {abs(found[0] - found[1]).max():.0e}"
    )


def tapping(scratch: Path, network: TappedNetwork, n_clips: int, n_frames: int) -> None:
    pixels = np.random.default_rng(0).integers(0, 256, (n_clips, 112, 112, 3), np.uint8)
    pictures = [Image.fromarray(picture) for picture in pixels]
    batch = [network.prepare(pictures[0])] * network.batch_size
    keys = [str(number) for number in range(n_clips)]

    def bare() -> None:
        for start in range(0, n_clips * n_frames, len(batch)):
            network.run(batch[: n_clips * n_frames - start], lambda layer, output: layer == "fc1" and output.cpu())

    def tapped() -> None:
        store = Store(scratch / f"{n_clips}x{n_frames}")
        store.describe(network.widths, network.details())
        averager = Averager(network, store)
        for key, picture in zip(keys, pictures, strict=True):
            averager.begin(key, scratch, n_frames)
            for _ in range(n_frames):
                averager.add(picture)
            averager.end()
        averager.flush()
        rdms_of_store(store, {key: key for key in keys}, "correlation", "")

    network.run(batch, lambda *_: None)
    alone, with_taps = seconds_of(bare), seconds_of(tapped)
    print(
        f"{n_clips} stimuli of {n_frames} frames: forward pass {1000 * alone / n_clips / n_frames:.0f} ms a frame; "
        f"tapping all layers and building the RDMs adds {with_taps / alone - 1:.0%}"
    )


def random_resnet100(scratch: Path) -> tuple[Path, TappedNetwork]:
    file = write_onnx(random_arcface(), scratch / "r100.onnx")
    return file, load_network(find_model(Network(model=str(file)), scratch, "benchmark"), DEVICE)


def measure(scratch: Path) -> None:
    warnings.simplefilter("ignore")  # the exporter's and the peer's deprecations
    model, network = random_resnet100(scratch)
    n_frames = round(120 * SHARE)
    if DETECTOR.exists():
        beside_insightface(scratch, model, 3, n_frames)
    else:
        print(f"{DETECTOR} is missing, so insightface is not compared.")
    tapping(scratch, network, 2, n_frames)
