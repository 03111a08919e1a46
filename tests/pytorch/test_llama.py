"""The Llama example's digests, on other backends and in two processes. `WAVE_LLAMA_STEPS=50` trains in full."""

import os
import re
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llama
import pytest
from conftest import absent

import wave_gpu as wg

sys.path.append(str(Path(__file__).parents[1] / "backends"))
import lavapipe

STEPS = int(os.environ.get("WAVE_LLAMA_STEPS", "0"))
ON_THE_CPU = {"WAVE_BACKEND": "emulator"}


@pytest.fixture
def vulkan():
    if not lavapipe.DRIVER.exists():
        absent("lavapipe", "lavapipe is not installed: run .ci/toolchains")
    return lavapipe.ENVIRONMENT


def digests(python, environment, *arguments):
    return re.findall(r"\b[0-9a-f]{64}\b", python(None, llama.__file__, *arguments, env=environment).stdout)


def test_a_short_run_is_the_same_at_another_wave_width():
    found = []
    for width in 32, 8:
        with wg.device("emulator", wave_width=width):
            model, options = llama.Llama(1), {"reproducible": "fast"}
            start = llama.digest(model.parameters())
            llama.train(model, 2, options)
            found.append((llama.digest(model.parameters()), llama.digest(llama.generate(model, 1, options))))
    assert found[0] == found[1] and found[0][0] != start


@pytest.mark.skipif(not STEPS, reason="this takes minutes: set WAVE_LLAMA_STEPS")
def test_lavapipe_gives_the_same_weights_and_logits(python, vulkan):
    arguments = f"--steps={STEPS}", f"--tokens={2 * STEPS}"
    expected = digests(python, ON_THE_CPU, *arguments)
    assert len(set(expected)) == 4 and digests(python, vulkan, *arguments) == expected


@pytest.mark.skipif(not STEPS, reason="this takes minutes: set WAVE_LLAMA_STEPS")
def test_two_processes_agree_whatever_their_backends(python, vulkan):
    def trained(*environments):
        with socket.create_server(("127.0.0.1", 0)) as free:
            group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1]), "WORLD_SIZE": "2"}
        group["GLOO_SOCKET_IFNAME"] = "lo" if sys.platform == "linux" else "lo0"

        def process(rank):
            return digests(python, environments[rank] | group | {"RANK": str(rank)}, f"--steps={STEPS}", "--tokens=0")

        with ThreadPoolExecutor(2) as threads:
            return list(threads.map(process, range(2)))

    first, second = trained(ON_THE_CPU, ON_THE_CPU)
    assert len(first) == 2 and [first, second] == trained(ON_THE_CPU, vulkan) == [first, first]
