"""A seeded shard of PyTorch's own database of operators. Importing that changes PyTorch, so it gets its own process."""

from pathlib import Path

import pytest

pytest.importorskip("expecttest", reason="PyTorch's database of operators needs expecttest")


@pytest.fixture(autouse=True)
def tools_at_hand(tmp_path):
    (tmp_path / "tools").symlink_to(Path(__file__).parents[2] / "tools")


def test_a_shard_of_the_database(python):
    done = python(None, "-m", "tools.opinfo", "--shard", "24", "--samples", "1", "--at-least", "16", check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_shard_in_eager_on_the_wave_device(python):
    flags = "--device", "wave", "--shard", "16", "--samples", "1", "--at-least", "10"
    done = python(None, "-m", "tools.opinfo", *flags, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_judge_sees_a_bad_rule_forward_or_backward(python):
    script = """
        from unittest.mock import Mock, patch

        from tools.opinfo.judge import judge
        from tools.opinfo.verdicts import Settings
        from wave_gpu.torch._compiler.rules import RULES
        from wave_gpu.torch._compiler.tensors import Unsupported

        tangent, missing, broken = RULES["aten.tan"], Mock(side_effect=Unsupported("no")), Mock(side_effect=KeyError)
        for rules in {}, {"aten.sin": tangent}, {"aten.cos": tangent}, {"aten.cos": missing}, {"aten.sin": broken}:
            with patch.dict(RULES, rules):
                print(judge("sin", Settings(samples=1)).verdict)
    """
    assert python(script).stdout.splitlines() == ["compiles", "wrong", "wrong", "falls back", "failed"]
