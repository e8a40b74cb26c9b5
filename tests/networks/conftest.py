from collections import Counter

import httpx
import pytest
import torch

from analysis.networks.faces.detector import Detector
from analysis.networks.frames import Sampling
from analysis.networks.settings import Faces
from tests.networks.fake_arcface import random_arcface, write_mxnet


@pytest.fixture(autouse=True)
def no_real_weights(tmp_path, monkeypatch):
    """No test sees a developer's own weights, or fetches published ones from anywhere but loopback."""
    monkeypatch.setattr("analysis.networks.weights.insightface_folder", lambda: tmp_path / "insightface")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    stream = httpx.stream

    def only_loopback(method, url, **options):
        if not url.startswith("http://127.0.0.1:"):
            raise httpx.ConnectError("offline")
        return stream(method, url, trust_env=False, **options)

    monkeypatch.setattr(httpx, "stream", only_loopback)


@pytest.fixture(scope="session")
def detector_file(shared):
    return shared.parent / "models" / "scrfd_500m_kps.onnx"


@pytest.fixture(scope="session")
def detector(detector_file):
    return Detector(detector_file, Faces())


@pytest.fixture(scope="session")
def arcface():
    """ArcFace's shape, with few units and few channels."""
    return random_arcface((1, 1, 2, 1), (4, 8, 96, 8))


@pytest.fixture(scope="session")
def arcface_folder(arcface, tmp_path_factory):
    return write_mxnet(arcface, tmp_path_factory.mktemp("mxnet"))


@pytest.fixture
def study(make_study, arcface_folder):
    return make_study(f'duration = 0.25\n[networks.net]\nmodel = "{arcface_folder}"\nalign = false', 5, 0.4)


@pytest.fixture
def decoded(monkeypatch):
    """Counts how often each clip is decoded."""
    counts, original = Counter(), Sampling.frames
    monkeypatch.setattr(Sampling, "frames", lambda self, path: counts.update([path.stem]) or original(self, path))
    return counts


@pytest.fixture
def hasty_program():
    """The test runs inside a program that has asked for TF32 products, as many do."""
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision("highest")
