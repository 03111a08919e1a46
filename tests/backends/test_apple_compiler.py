"""Apple's own compiler, which needs Xcode and no GPU. `WAVE_REQUIRE=xcrun` makes its absence a failure."""

import shutil
import subprocess
from pathlib import Path

from conftest import absent

import wave_gpu as wg

CASES = sorted((Path(__file__).parents[2] / "spec/conformance/cases").glob("*.wave"))
# Those that the driver gives the framework.
OPTIONS = ["-std=metal3.2", "-fmetal-math-mode=safe", "-fmetal-math-fp32-functions=precise"]


def test_the_conformance_suite_compiles(tmp_path):
    if not shutil.which("xcrun") or subprocess.run(["xcrun", "metal", "--version"], capture_output=True).returncode:
        absent("xcrun", "Apple's Metal compiler is not installed: it comes with Xcode")
    complaints = {}
    for case in CASES:
        try:
            source = wg.compile(case.read_text(), lang="asm").translate("metal")
        except ValueError as error:
            assert "needs the capability" in str(error)
            continue
        (tmp_path / f"{case.stem}.metal").write_text(source)
        command = ["xcrun", "metal", *OPTIONS, "-c", f"{case.stem}.metal", "-o", f"{case.stem}.air"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        if done.returncode:
            complaints[case.stem] = done.stderr
    assert not complaints, "\n".join(complaints.values())
    assert {"f16_pairs", "wave_flow", "tile_mma_f16"} <= {path.stem for path in tmp_path.glob("*.air")}
