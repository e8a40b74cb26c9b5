"""A real NVIDIA GPU gives the CPU's results. These skip without one, in CI too."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from numpy.testing import assert_allclose

from analysis import UserError, hyperalign, network_rdms, searchlight_rsa
from analysis.brain.decoding import decode, half_splits
from analysis.brain.searchlight.maps import compute_maps
from analysis.compute.devices import choose_device
from analysis.compute.runner import Runner
from analysis.io.media import first_frame
from analysis.networks.faces.detector import Detector
from analysis.networks.settings import Faces
from analysis.stats.order import TrialOrder
from tests.brain.plain import small_study
from tests.brain.test_order import gapless
from tests.brain.test_prediction import prepared, reweighted_r
from tests.helpers import ROOT, free_port, run
from tests.networks.fake_arcface import random_arcface, write_mxnet
from tests.networks.identities import write_identities
from tests.networks.test_training import TINY

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU"),
    pytest.mark.usefixtures("hasty_program"),
]
ON_AUTO = [*TINY, "--device", "auto", "--workers", 0]


@pytest.fixture
def limit_memory():
    def limit(n_bytes):
        torch.cuda.empty_cache()
        n_bytes += torch.cuda.memory_reserved()
        torch.cuda.set_per_process_memory_fraction(n_bytes / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)


@pytest.fixture(scope="module")
def resnet100(tmp_path_factory):
    return write_mxnet(random_arcface(), tmp_path_factory.mktemp("resnet100"))


def test_auto_takes_the_gpu():
    assert choose_device("auto") == choose_device("cuda") == torch.device("cuda:0")


def test_auto_passes_over_a_full_gpu():
    taken = torch.empty(torch.cuda.mem_get_info()[0] - 2**30, dtype=torch.uint8, device="cuda")
    code = "from analysis.compute.devices import choose_device; print(choose_device('auto'))"
    alone = os.environ | {"CUDA_VISIBLE_DEVICES": os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]}
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=alone, capture_output=True, text=True)
    del taken
    torch.cuda.empty_cache()
    assert done.stdout == "cpu\n", done.stderr
    assert "Computing on the CPU" in done.stderr


def test_arcface_gives_the_cpus_rdms(resnet100, make_stimuli):
    gpu, cpu = (network_rdms(resnet100, make_stimuli(5, 0.4), align=False, device=name) for name in ("cuda", "cpu"))
    assert_allclose(gpu.values, cpu.values, atol=5e-6, rtol=0)


@pytest.mark.parametrize("name", ["resnet50", "vit_small_patch16_224"])
def test_modules_give_the_cpus_rdms(name, make_stimuli):
    torch.manual_seed(0)
    module = timm.create_model(name)
    gpu, cpu = (network_rdms(module, make_stimuli(6), device=name) for name in ("cuda", "cpu"))
    assert_allclose(gpu.values, cpu.values, atol=5e-6, rtol=0)


def test_a_small_gpu_takes_smaller_batches_and_a_tiny_one_is_left_out(resnet100, make_stimuli, limit_memory, capsys):
    def rdms(device):
        return network_rdms(resnet100, make_stimuli(5, 2), align=False, device=device).values

    expected = rdms("cuda")
    limit_memory(7e8)
    assert_allclose(rdms("cuda"), expected, atol=5e-6, rtol=0)
    limit_memory(5e7)
    with pytest.raises(UserError, match="The GPU ran out of memory"):
        rdms("cuda")
    assert_allclose(rdms("auto"), expected, atol=5e-6, rtol=0)
    assert "runs on the CPU" in capsys.readouterr().err


def test_the_detector_finds_the_cpus_landmarks(detector, detector_file, shared, limit_memory):
    files = sorted((shared / "london-faces" / "neutral_front").glob("*.jpg"))[:16]
    frames = [np.asarray(first_frame(file)) for file in files]
    on_gpu = Detector(detector_file, Faces(), "cuda")
    expected = np.vstack(detector.detect(frames))
    assert_allclose(np.vstack(on_gpu.detect(frames)), expected, atol=2e-3)
    limit_memory(1.5e8)
    assert_allclose(np.vstack(on_gpu.detect(frames)), expected, atol=2e-3)


def test_searchlights_give_the_cpus_maps():
    inputs = small_study(0, subjects=8, stimuli=60, vertices=1000, width=100)
    gpu, cpu = (searchlight_rsa(*inputs, 200, device=name) for name in ("cuda", "cpu"))
    assert_allclose(gpu.r, cpu.r, atol=2e-6, rtol=0)
    assert_allclose(gpu.alpha, cpu.alpha, atol=2e-6, rtol=0)
    assert_allclose(gpu.p_fwe, cpu.p_fwe, atol=1.01 / 201, rtol=0)  # rounding may turn one near tie


def test_each_subjects_maps_are_the_cpus():
    inputs = small_study(0, subjects=8, stimuli=120, vertices=200, width=40)
    gpu, cpu = (searchlight_rsa(*inputs, device=name, individual=True) for name in ("cuda", "cpu"))
    assert_allclose(gpu.r_individual, cpu.r_individual, atol=1e-5, rtol=0)
    assert_allclose(gpu.p_participants_fwe, cpu.p_participants_fwe, atol=1.01 / 256, rtol=0)


def test_the_order_of_trials_is_removed_as_on_the_cpu():
    values, ids, neighborhoods, models = small_study(0, subjects=3, stimuli=36, vertices=80, width=30)
    rng, patterns = np.random.default_rng(0), prepared(values, ids)
    patterns.order = TrialOrder({name: list(map(gapless, rng.permutation(ids).reshape(3, -1))) for name in "abc"}, ids)
    gpu, cpu = (compute_maps([patterns], neighborhoods, [models], 0, 0, Runner(name), "") for name in ("cuda", "cpu"))
    assert_allclose(gpu.r, cpu.r, atol=1e-5, rtol=0)
    assert_allclose(gpu.alpha, cpu.alpha, atol=1e-5, rtol=0)


def test_decoding_and_reweighting_give_the_cpus_maps():
    values, ids, neighborhoods, _ = small_study(0, subjects=6, stimuli=36, vertices=80, width=30)
    patterns = prepared(values, ids)
    gpu, cpu = (decode(patterns, neighborhoods, [half_splits(6, 0)], Runner(name)) for name in ("cuda", "cpu"))
    assert_allclose(gpu, cpu, atol=1e-3)
    runs = [patterns.of_stimuli(ids[start::3]) for start in range(3)]
    gram = values[0] @ values[0].T
    gpu, cpu = (reweighted_r(runs, neighborhoods, gram, ids, name) for name in ("cuda", "cpu"))
    assert_allclose(gpu, cpu, atol=1e-4)


def test_hyperalignment_gives_the_cpus_transforms():
    rng = np.random.default_rng(0)
    series = rng.normal(size=(400, 200)) @ rng.normal(size=(5, 200, 200)) / 14 + rng.normal(size=(5, 400, 200))
    series += 2 * series.mean(0)
    neighborhoods = [np.arange(start, start + 40) for start in range(0, 161, 5)]
    gpu, cpu = (hyperalign(series, neighborhoods, device=name) for name in ("cuda", "cpu"))
    for found, expected in zip(gpu, cpu, strict=True):
        assert_allclose(found.toarray(), expected.toarray(), atol=1e-4)


def test_a_network_trained_on_the_gpu_learns_and_verifies_alike_on_both(tmp_path):
    faces = write_identities(tmp_path / "faces", 8, 8, 0)
    run("train", faces, "--out", tmp_path / "net", *ON_AUTO, "--softmax-epochs", 8, "--starts", 1)
    losses = pd.read_csv(tmp_path / "net/training.csv")["loss"]
    assert losses[7] < losses[0]
    for name in ("cuda", "cpu"):
        run("verify", faces / "pairs.txt", tmp_path / "net", "--out", tmp_path / name, "--device", name)
    gpu, cpu = (pd.read_csv(tmp_path / name / "verification.csv") for name in ("cuda", "cpu"))
    pd.testing.assert_frame_equal(gpu, cpu, atol=1e-3)


@pytest.mark.parametrize("n_extra", [0, 1])
def test_torchrun_takes_a_gpu_for_each_process_or_for_none(tmp_path, n_extra):
    faces = write_identities(tmp_path / "faces", 8, 8, 0)
    count = torch.cuda.device_count() + n_extra
    launch = [f"--nproc-per-node={count}", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    train = [
        ROOT / "manage.py",
        "train",
        faces,
        "--out",
        tmp_path / "net",
        *ON_AUTO,
        "--batch-size",
        32,
        "--workers",
        0,
    ]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, *train]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert ("Training on the CPU" in done.stderr) == bool(n_extra)
