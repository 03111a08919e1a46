"""`sh` blocks hold commands for a clone. Those that test run here; those that build or install are CI's own steps."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import absent
from pages import BLOCKS, ROOT, text_of

# Each command, the script that runs it, and the words there that do.
RUN_BY_CI = {
    "make run": (".ci/run", "make run"),
    "make test": (".ci/run", "make test"),
    "pip install .": (".ci/packages", "pip install --quiet ."),
    "cmake -S sdk-cpp -B build && cmake --build build && cmake --install build --prefix ~/wave": (
        ".ci/sdks",
        "cmake --install",
    ),
    "(cd sdk-ts && npm ci && npm pack)": (".ci/sdks", "npm pack"),
    "cd YOUR_PROJECT && npm install CLONE/sdk-ts/wave-gpu-0.2.0.tgz": (".ci/sdks", "wave-gpu-*.tgz"),
}
# A whole suite under a stand-in takes many minutes, so pytest is held to one test.
ONE_TEST = "-k test_division_floors -p no:cacheprovider"
NEEDS = {"lavapipe.py": ("lavapipe", "vulkan"), "stand_ins.py": ("cfamily", "sycl")}
TOOLCHAINS = Path(os.environ.get("WAVE_TOOLCHAINS") or ROOT / ".toolchains")


def test_the_workflow_and_the_manual_have_every_stage():
    stages = re.findall(r"^stage_(\S+)\(\)", text_of(".ci/run"), re.MULTILINE)
    assert f"STAGES=({' '.join(stages)})" in text_of(".ci/run")
    assert f"stage: [{', '.join(stages)}]" in text_of(".github/workflows/ci.yml")
    assert [stage for stage in stages if f"| `{stage}` |" not in text_of("docs/contributing.md")] == []


@pytest.mark.parametrize("block", [block for block in BLOCKS if block.language == "sh"], ids=repr)
def test_a_block_of_commands(block, tmp_path):
    for command in filter(None, (re.sub(r"(^|\s)#.*", "", line).strip() for line in block.code.splitlines())):
        if command in RUN_BY_CI:
            script, words = RUN_BY_CI[command]
            assert words in text_of(script)
            continue
        assert re.match(r"pytest |python tests/", command), f"nothing runs `{command}`"
        for script, (name, folder) in NEEDS.items():
            if script in block.code and not (TOOLCHAINS / folder).exists():
                absent(name, f"{TOOLCHAINS / folder} is missing: run .ci/toolchains")
        env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
        env |= {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}", "PYTEST_ADDOPTS": ONE_TEST}
        command = command.replace("/tmp/", f"{tmp_path}/")
        done = subprocess.run(command, shell=True, cwd=ROOT, env=env, capture_output=True, text=True)
        assert done.returncode == 0 and ("pytest" not in command or " passed" in done.stdout), done.stdout + done.stderr
