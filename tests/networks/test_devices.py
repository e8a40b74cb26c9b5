"""`auto` always works, a named device works or is refused at once, and an RDM has one precision.

Broken GPUs are simulated here. test_gpu.py has the tests that need a real one.
"""

import shutil
import sys
from threading import Event, Thread

import numpy as np
import pytest
import torch
from torch import nn

from analysis import UserError, hyperalign, network_rdms, searchlight_rsa
from analysis.compute import devices
from tests.brain.plain import small_study
from tests.helpers import edit, run
from tests.networks.identities import write_identities
from tests.networks.test_runs import sources_of
from tests.networks.test_training import TINY

NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"


@pytest.fixture(autouse=True)
def untried_devices():
    """A process remembers which devices work, and a simulated fault must neither meet nor leave such a memory."""

    def forget():
        for value in vars(devices).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()

    forget()
    yield
    forget()


@pytest.fixture
def old_gpu(monkeypatch):
    """As with a V100 under a build for CUDA 13: the driver is there and torch lists the card, but nothing runs."""

    def fail():
        raise RuntimeError(f"{NO_KERNEL}\nCUDA kernel errors might be asynchronously reported")

    if torch.cuda.is_available():
        pytest.skip("a GPU that works cannot play one that does not")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "_lazy_init", fail)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **options: name if name == "nvidia-smi" else which(name))


def test_auto_takes_the_cpu_where_torch_cannot_use_the_gpu(old_gpu, arcface_folder, make_stimuli, capsys):
    rdms = [network_rdms(arcface_folder, make_stimuli(3), align=False, device=name) for name in ("auto", "cpu")]
    maps = [searchlight_rsa(*small_study(0), device=name) for name in ("auto", "cpu")]
    np.testing.assert_array_equal(rdms[0].values, rdms[1].values)
    np.testing.assert_array_equal(maps[0].r, maps[1].r)
    assert capsys.readouterr().err.count(f"Computing on the CPU, since no GPU can be used (cuda:0: {NO_KERNEL})") == 1


def test_a_named_gpu_that_torch_cannot_use_is_refused_with_the_reason(old_gpu):
    with pytest.raises(UserError, match=f"'cuda' is not available here \\({NO_KERNEL}\\)"):
        searchlight_rsa(*small_study(0), device="cuda")


def test_auto_needs_no_torch_on_a_node_with_a_gpu(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert np.isfinite(searchlight_rsa(*small_study(0)).r).all()


def test_a_device_without_float64_leaves_the_searchlights_to_the_cpu(monkeypatch, capsys):
    """torch on the CPU plays Apple's GPU."""

    def without_float64(make):
        def made(*arguments, **options):
            if options.get("device") and options.get("dtype") is torch.float64:
                raise TypeError("Cannot convert a MPS Tensor to float64 dtype")
            return make(*arguments, **options)

        return made

    for name in ("asarray", "eye"):
        monkeypatch.setattr(torch, name, without_float64(getattr(torch, name)))
    found = searchlight_rsa(*small_study(0), device="cpu:0")
    np.testing.assert_array_equal(found.r, searchlight_rsa(*small_study(0), device="cpu").r)
    assert "has no float64" in capsys.readouterr().err


@pytest.mark.parametrize("device", ["gpu", "cuda:99", "meta", "xla", "hpu", ""])
def test_every_function_refuses_a_device_that_does_not_work(device, make_stimuli):
    patterns, _, neighborhoods, _ = small_study(0)
    for call in (
        lambda: searchlight_rsa(*small_study(0), device=device),
        lambda: hyperalign(patterns, neighborhoods, device=device),
        lambda: network_rdms(nn.Conv2d(3, 2, 3), make_stimuli(3), device=device),
    ):
        with pytest.raises(UserError, match=f"The device '{device}' is not available"):
            call()


def test_analyze_refuses_a_device_before_it_reads_anything(make_study):
    study = make_study('[brain.b]\npatterns = "missing.npz"')
    assert "'cuda:99' is not available" in run("analyze", study, "--device", "cuda:99", succeeds=False)


def test_with_a_cluster_the_workers_device_is_tried_first(make_study):
    from distributed import LocalCluster

    study = make_study('[brain.b]\npatterns = "missing.npz"')
    with LocalCluster(n_workers=1, processes=False, dashboard_address="127.0.0.1:0") as cluster:
        options = ["--device", "cuda:99", "--scheduler", cluster.scheduler_address]
        assert "'cuda:99' is not available" in run("analyze", study, *options, succeeds=False)


def test_train_and_verify_refuse_a_device_before_they_write(tmp_path, arcface_folder):
    faces, out = write_identities(tmp_path / "faces", 4, 4, 0), tmp_path / "out"
    for command in (["train", faces, *TINY], ["verify", faces / "pairs.txt", arcface_folder]):
        assert "'cuda:99' is not available" in run(*command, "--out", out, "--device", "cuda:99", succeeds=False)
        assert not out.exists()


class Watcher(nn.Conv2d):
    """Fails unless it is run in full float32."""

    def forward(self, batch):
        assert torch.backends.cudnn.conv.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "ieee"
        assert not torch.backends.cudnn.allow_tf32  # reading these fails where torch's two kinds of switch disagree
        assert not torch.backends.cuda.matmul.allow_tf32
        output = super().forward(batch)
        assert output.dtype == torch.float32
        return output


def test_networks_run_without_tf32_or_autocast_and_leave_the_settings_alone(make_stimuli, hasty_program):
    with torch.autocast("cpu"):
        rdms = network_rdms(Watcher(3, 2, 3), make_stimuli(3), size=16, device="cpu")
    assert rdms.labels == ["input", "output"]
    assert torch.backends.cudnn.conv.fp32_precision == torch.backends.cuda.matmul.fp32_precision == "tf32"
    assert (torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()) == (True, "high")


def test_full_precision_lasts_until_the_last_thread_leaves():
    from analysis.compute.precision import full_precision

    entered, may_leave = Event(), Event()

    def stay():
        with full_precision():
            entered.set()
            may_leave.wait()

    thread = Thread(target=stay)
    with full_precision():
        thread.start()
        entered.wait()
    while_inside = torch.backends.cudnn.conv.fp32_precision
    may_leave.set()
    thread.join()
    assert (while_inside, torch.backends.cudnn.conv.fp32_precision) == ("ieee", "tf32")


def test_clips_from_two_devices_never_share_an_rdm(study, decoded):
    last = study / "stimuli" / "secret005.mp4"
    last.rename(study / "aside")
    sources_of(study)
    [record] = study.rglob("network.json")
    record.write_text(record.read_text().replace('"device": "cpu"', '"device": "cuda"'))
    assert sources_of(study)[0].details["device"] == "cuda"  # a whole RDM serves on any device
    assert decoded["secret001"] == 1
    (study / "aside").rename(last)
    assert sources_of(study)[0].details["device"] == "cpu"
    assert (decoded["secret001"], decoded["secret005"]) == (2, 1)


def test_two_networks_with_the_same_weights_run_once_and_agree(study, arcface_folder, decoded):
    twin = shutil.copytree(arcface_folder, study / "twin")
    edit(study, "[networks.net]", f'[networks.twin]\nmodel = "{twin}"\nalign = false\n[networks.net]')
    for _ in range(2):
        first, second = (source.sets["all"] for source in sources_of(study))
        assert first.labels == second.labels != []
        np.testing.assert_array_equal(first.values, second.values)
    assert set(decoded.values()) == {1}


@pytest.mark.parametrize("name", ["network.json", "products.npz"])
@pytest.mark.parametrize("length", [0, 100])
def test_a_cache_file_that_was_cut_short_is_made_again(study, name, length):
    expected = sources_of(study)[0].sets["all"].values
    [file] = study.rglob(name)
    file.write_bytes(file.read_bytes()[:length])
    np.testing.assert_array_equal(sources_of(study)[0].sets["all"].values, expected)


def test_auto_moves_a_network_that_does_not_fit_to_the_cpu(monkeypatch):
    from analysis.networks import loading

    def build(device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory")
        return device

    monkeypatch.setattr(loading, "choose_device", lambda _: torch.device("cuda:0"))
    assert loading.on_device(build, "auto") == torch.device("cpu")
    with pytest.raises(UserError, match="The GPU ran out of memory"):
        loading.on_device(build, "cuda")
