import math
import struct
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from safetensors.torch import load_file

from analysis import UserError
from analysis.networks.classic import FaceNetwork, save_trained
from analysis.networks.training import schedule
from analysis.networks.training.faces import TrainingFaces
from analysis.networks.training.recordio import MAGIC, RecordSet
from analysis.networks.training.replica import Classifier, Replica, margin_loss
from tests.helpers import ROOT, free_port, run
from tests.networks.helpers import damaged
from tests.networks.identities import write_identities

TINY = ["--width", 0.02, "--batch-size", 8, "--softmax-epochs", 1, "--arcface-epochs", 2, "--device", "cpu"]


@pytest.fixture(scope="module")
def few(tmp_path_factory):
    return write_identities(tmp_path_factory.mktemp("few"), 4, 4, "few")


def record(labels, picture=b"", identifier=0):
    """As MXNet's writer does it, with a split wherever the payload holds the magic number at a whole word."""
    several = isinstance(labels, list)
    payload = struct.pack("<IfQQ", len(labels) if several else 0, 0 if several else labels, identifier, 0)
    payload += (np.float32(labels).tobytes() if several else b"") + picture
    cuts = [at for at in range(0, len(payload), 4) if payload[at : at + 4] == MAGIC]
    parts = [payload[start + 4 : end] for start, end in zip([-4, *cuts], [*cuts, None], strict=True)]
    flags = [1, *[2] * (len(parts) - 2), 3] if cuts else [0]
    pieces = [MAGIC + struct.pack("<I", flag << 29 | len(part)) + part for flag, part in zip(flags, parts, strict=True)]
    return b"".join(pieces) + bytes(-len(payload) % 4)


def write_records(folder, records):
    """InsightFace writes record 0 last."""
    keys = [*range(1, len(records)), 0]
    offsets = np.cumsum([0, *(len(records[key]) for key in keys)])
    (folder / "train.idx").write_text("".join(f"{key}\t{offset}\n" for key, offset in zip(keys, offsets, strict=False)))
    (folder / "train.rec").write_bytes(b"".join(records[key] for key in keys))
    return folder / "train.rec"


@pytest.mark.parametrize("margin", [0, 0.5])
def test_the_loss_is_arcfaces(margin):
    rng = np.random.default_rng(0)
    embeddings, classes, labels = rng.normal(size=(6, 5)), rng.normal(size=(4, 5)), rng.integers(0, 4, 6)
    expected = []
    for embedding, label in zip(embeddings, labels, strict=True):
        angles = np.arccos(classes @ embedding / np.linalg.norm(classes, axis=1) / np.linalg.norm(embedding))
        angles[label] += margin
        assert angles[label] < math.pi
        expected.append(np.log(np.exp(64 * np.cos(angles)).sum()) - 64 * np.cos(angles[label]))
    assert margin_loss(*map(torch.tensor, (embeddings, classes, labels)), margin) == pytest.approx(np.mean(expected))


def test_training_verifies_unseen_identities_better(tmp_path):
    seen, unseen = write_identities(tmp_path / "seen", 48, 8, 1), write_identities(tmp_path / "unseen", 30, 5, 2)
    options = ["--softmax-epochs", 3, "--arcface-epochs", 1, "--starts", 1, "--width", 0.125, "--batch-size", 16]
    run("train", seen, "--out", tmp_path / "trained", *options)
    torch.manual_seed(0)
    untrained = FaceNetwork("alexnet", 0.125)
    pixels = TrainingFaces(seen, None)[np.arange(0, 384, 6)][0]
    # It gets the statistics of its batch normalisation, so that only learning makes the difference.
    torch.optim.swa_utils.update_bn([pixels.permute(0, 3, 1, 2) / 127.5 - 1], untrained)
    save_trained(untrained, tmp_path / "untrained.safetensors", {})
    print(
        run("verify", unseen / "pairs.txt", tmp_path / "trained", tmp_path / "untrained.safetensors", "--out", tmp_path)
    )
    after, before = pd.read_csv(tmp_path / "verification.csv")["accuracy"]
    assert after > max(0.8, before + 0.1)
    assert "True positive rate" in (tmp_path / "roc.svg").read_text()


def test_the_schedule_keeps_the_better_and_resumes_exactly(few, tmp_path, monkeypatch):
    steps, original = [], Replica.step

    def step(self, batch, labels, margin, rate):
        if len(steps) in stops:
            stops.remove(len(steps))
            raise KeyboardInterrupt
        loss = original(self, batch, labels, margin, rate)
        steps.append((margin, rate, float(loss)))
        return loss

    monkeypatch.setattr(Replica, "step", step)
    stops = set()
    run("train", few, "--out", tmp_path / "whole", *TINY)
    history = pd.read_csv(tmp_path / "whole" / "training.csv")
    rate = None
    for row, epoch in zip(history.itertuples(), np.reshape(steps, (6, 2, 2, 3)), strict=True):
        rate = 2**-10 if row.epoch == 1 else rate
        assert (epoch[..., 0] == (0 if row.epoch == 1 else 0.5)).all()
        assert (epoch[..., 1] == [rate, rate / 2]).all()
        assert epoch[0, 0, 2] == epoch[0, 1, 2]  # both replicas start from the same network
        rate /= 2 ** epoch[..., 2].mean(0).argmin()
        assert (row.rate, row.loss) == pytest.approx((rate, epoch[..., 2].mean(0).min()))
    best = torch.load(tmp_path / "whole" / "training-state.pt")["place"]["best"]
    assert best["start"] == history.loc[history["epoch"] == 3, "loss"].argmin()
    assert history["loss"][0] != history["loss"][3]

    monkeypatch.setattr(schedule, "SECONDS_BETWEEN_SAVES", 0)
    steps.clear()
    stops = {3, 9, 17}
    for _ in range(3):
        run("train", few, "--out", tmp_path / "stopped", *TINY, succeeds=False)
    assert "Resuming" in run("train", few, "--out", tmp_path / "stopped", *TINY)
    assert len(steps) <= 24 + 3
    whole, stopped = (load_file(tmp_path / name / "network.safetensors") for name in ("whole", "stopped"))
    assert all(
        torch.equal(whole[name], stopped[name]) and torch.equal(whole[name], best["weights"][name]) for name in whole
    )
    assert "has seed = 0, not 1" in run("train", few, "--out", tmp_path / "whole", *TINY, "--seed", 1, succeeds=False)


def test_two_processes_train_one_network_under_torchrun(few, tmp_path):
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={free_port()}", ROOT / "manage.py"]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, "train", few, "--out", tmp_path, *TINY]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Done.") == 1
    assert len(pd.read_csv(tmp_path / "training.csv")) == 6


def test_mixed_precision_learns():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12, 512))
    kinds = set()
    network.register_forward_hook(lambda _module, _inputs, output: kinds.add(output.dtype))
    replica, batch = Replica(Classifier(network, 4, mixed=True), torch.device("cpu")), torch.randn(4, 3, 2, 2)
    losses = [replica.step(batch, torch.arange(4), 0.5, 2**-10) for _ in range(30)]
    assert kinds == {torch.float16}
    assert losses[-1] < losses[0] / 2


def test_recordio_gives_what_the_folders_do(few, tmp_path):
    files = sorted(few.glob("*/*.jpg"))
    twice = int.from_bytes(MAGIC * 2, "little")
    pictures = [
        record([index // 4 * 10, 0] if index % 2 else index // 4 * 10, file.read_bytes(), twice * (index == 5))
        for index, file in enumerate(files)
    ]
    write_records(tmp_path, [record([17, 21]), *pictures, *(record([first, first + 4]) for first in range(1, 17, 4))])
    for found, expected in zip(*(TrainingFaces(path, None)[np.arange(16)] for path in (tmp_path, few)), strict=True):
        assert torch.equal(found, expected)
    assert len(TrainingFaces(write_records(tmp_path, pictures), None).labels) == 16
    with (tmp_path / "train.rec").open("r+b") as file:
        file.truncate(9000)
    assert "the record is cut short" in run("train", tmp_path, "--out", tmp_path / "out", succeeds=False)


RECORDS = [record([3, 4]), record(0, b"abcd" + MAGIC + b"e"), record([1], b"picture"), record([1, 3])]


@settings(max_examples=200)
@given(damaged(b"".join(RECORDS)), damaged(b"0\t0\n1\t40\n2\t88\n3\t132\n"))
def test_damaged_records_are_read_or_refused(tmp_path_factory, records, index):
    file = tmp_path_factory.getbasetemp() / "fuzz.rec"
    file.write_bytes(records)
    file.with_suffix(".idx").write_bytes(index)
    with suppress(UserError):
        found = RecordSet(file)
        assert len(found.labels) == len(found.offsets) <= 5


def test_pictures_of_another_size_are_aligned_first(shared, detector_file, tmp_path):
    for person in ("001", "004"):
        (tmp_path / "faces" / person).mkdir(parents=True)
        for file in (shared / "london-faces").glob(f"*_front/{person}_*"):
            (tmp_path / "faces" / person / file.name).symlink_to(file)
    (tmp_path / "faces" / "001" / "thing.png").symlink_to(shared / "objects92" / "images" / "81.png")
    output = run(
        "train", tmp_path / "faces", "--out", tmp_path / "out", "--detector", detector_file, *TINY, "--starts", 1
    )
    assert "4 pictures of 2 identities. 1 more had no face" in output
    assert "two or more identities" in run("train", tmp_path / "faces" / "001", "--out", tmp_path, succeeds=False)
