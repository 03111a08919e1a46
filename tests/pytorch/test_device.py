"""The `wave` device. Registering it changes PyTorch for good, so its tests run in processes of their own."""

import socket
import sys
from pathlib import Path

import pytest
import torch
from conftest import absent

import wave_gpu.torch

sys.path.append(str(Path(__file__).parents[1] / "backends"))
import lavapipe

HERE = Path(__file__).parent


@pytest.fixture(params=["current", "lavapipe"])
def environment(request):
    if request.param == "current":
        return {}
    if not lavapipe.DRIVER.exists():
        absent("lavapipe", "lavapipe is not installed: run .ci/toolchains")
    return lavapipe.ENVIRONMENT


def test_importing_registers_nothing():
    assert callable(wave_gpu.torch.device)
    assert not hasattr(torch, "wave")
    assert torch._C._get_privateuse1_backend_name() == "privateuseone"


@pytest.mark.parametrize("cases", ["device_tensors.py", "device_models.py"])
def test_on_the_device(python, environment, cases):
    done = python(None, "-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / cases, env=environment, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Validation" not in done.stderr


def test_reproducible_eager_operators(python):
    done = python(None, "-m", "pytest", "-q", "-p", "no:cacheprovider", HERE / "device_same_bits.py", check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_two_processes_train_as_one_does(python, environment, tmp_path):
    import distributed_worker

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    python(None, *launcher, HERE / "device_worker.py", env=environment | loopback)
    start, model = distributed_worker.new_model(), distributed_worker.new_model()
    distributed_worker.train(model, slice(None))
    first, second = (torch.load(tmp_path / f"weights{rank}.pt", map_location="cpu") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first, model.state_dict())
    assert not any(map(torch.allclose, first.values(), start.state_dict().values()))
